"""Arrays on any of Keel's devices: the Python array API standard, with NumPy's rules."""

# ruff: noqa: I001
# fmt: off
from numpy import (
    bool, complex64, complex128, e, float16, float32, float64, inf, int8, int16, int32, int64, nan,
    newaxis, pi, uint8, uint16, uint32, uint64,
)

from . import _exchange, _indexing, _ndarray, random
from ._context import queue, set_queue
from ._creation import (
    arange, array, asarray, ascontiguousarray, asnumpy, astype, empty, empty_like, eye, frombuffer,
    full, full_like, linspace, ones, ones_like, zeros, zeros_like,
)
from ._dtypes import can_cast, finfo, iinfo, isdtype, result_type
from ._elementwise import copyto
from ._exchange import from_cuda_array_interface, from_dlpack
from ._indexing import flatnonzero, nonzero, take, take_along_axis
from ._inspection import __array_namespace_info__
from ._manipulation import (
    broadcast_arrays, broadcast_shapes, broadcast_to, concatenate, diagonal, diff, expand_dims,
    flip, hstack, matrix_transpose, meshgrid, moveaxis, ravel, repeat, reshape, roll, split,
    squeeze, stack, swapaxes, tile, transpose, tril, triu, unstack, vstack,
)
from ._maths import (
    absolute, acos, acosh, add, allclose, angle, asin, asinh, atan, atan2, atanh, bitwise_and,
    bitwise_or, bitwise_xor, cbrt, ceil, clip, conj, copysign, cos, cosh, divide, equal, exp, exp2,
    expm1, floor, floor_divide, greater, greater_equal, hypot, imag, invert, isclose, isfinite,
    isinf, isnan, left_shift, less, less_equal, log, log1p, log2, log10, logaddexp, logical_and,
    logical_not, logical_or, logical_xor, maximum, minimum, multiply, negative, nextafter,
    not_equal, positive, power, real, reciprocal, remainder, right_shift, rint, round, sign,
    signbit, sin, sinh, sqrt, square, subtract, tan, tanh, trunc, where,
)
from ._ndarray import ndarray
from ._products import dot, matmul, outer, tensordot, vecdot
from ._reductions import (
    all, any, argmax, argmin, count_nonzero, cumprod, cumsum, cumulative_prod, cumulative_sum, max,
    mean, min, prod, std, sum, var,
)
from ._sorting import (
    argsort, isin, searchsorted, sort, unique, unique_all, unique_counts, unique_inverse,
    unique_values,
)
from ._user_kernels import ElementwiseKernel

__array_api_version__ = _ndarray.API_VERSIONS[-1]

# Where the standard and NumPy have different names, both work.
abs, pow, concat, permute_dims = absolute, power, concatenate, transpose
bitwise_invert, bitwise_left_shift, bitwise_right_shift = invert, left_shift, right_shift
arccos, arccosh, arcsin, arcsinh = acos, acosh, asin, asinh
arctan, arctan2, arctanh = atan, atan2, atanh
conjugate, mod, true_divide = conj, remainder, divide

__all__ = [
    "ElementwiseKernel", "__array_namespace_info__", "abs", "absolute", "acos", "acosh", "add",
    "all", "allclose", "angle", "any", "arange", "arccos", "arccosh", "arcsin", "arcsinh", "arctan",
    "arctan2", "arctanh", "argmax", "argmin", "argsort", "array", "asarray", "ascontiguousarray",
    "asin", "asinh", "asnumpy", "astype", "atan", "atan2", "atanh", "bitwise_and", "bitwise_invert",
    "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "bool",
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "can_cast", "cbrt", "ceil", "clip",
    "complex128", "complex64", "concat", "concatenate", "conj", "conjugate", "copysign", "copyto",
    "cos", "cosh", "count_nonzero", "cumprod", "cumsum", "cumulative_prod", "cumulative_sum",
    "diagonal", "diff", "divide", "dot", "e", "empty", "empty_like", "equal", "exp", "exp2",
    "expand_dims", "expm1", "eye", "finfo", "flatnonzero", "flip", "float16", "float32", "float64",
    "floor", "floor_divide", "from_cuda_array_interface", "from_dlpack", "frombuffer", "full",
    "full_like", "greater", "greater_equal", "hstack", "hypot", "iinfo", "imag", "inf", "int16",
    "int32", "int64", "int8", "invert", "isclose", "isdtype", "isfinite", "isin", "isinf", "isnan",
    "left_shift", "less", "less_equal", "linspace", "log", "log10", "log1p", "log2", "logaddexp",
    "logical_and", "logical_not", "logical_or", "logical_xor", "matmul", "matrix_transpose", "max",
    "maximum", "mean", "meshgrid", "min", "minimum", "mod", "moveaxis", "multiply", "nan",
    "ndarray", "negative", "newaxis", "nextafter", "nonzero", "not_equal", "ones", "ones_like",
    "outer", "permute_dims", "pi", "positive", "pow", "power", "prod", "queue", "random", "ravel",
    "real", "reciprocal", "remainder", "repeat", "reshape", "result_type", "right_shift", "rint",
    "roll", "round", "searchsorted", "set_queue", "sign", "signbit", "sin", "sinh", "sort", "split",
    "sqrt", "square", "squeeze", "stack", "std", "subtract", "sum", "swapaxes", "take",
    "take_along_axis", "tan", "tanh", "tensordot", "tile", "transpose", "tril", "triu",
    "true_divide", "trunc", "uint16", "uint32", "uint64", "uint8", "unique", "unique_all",
    "unique_counts", "unique_inverse", "unique_values", "unstack", "var", "vecdot", "vstack",
    "where", "zeros", "zeros_like",
]
# fmt: on

_ndarray.FUNCTIONS.update(
    {name: globals()[name] for name in __all__ if callable(globals()[name])},
    get_selection=_indexing.get_selection,
    set_selection=_indexing.set_selection,
    dlpack_device=_exchange.dlpack_device,
    to_dlpack=_exchange.to_dlpack,
    to_cuda_interface=_exchange.to_cuda_interface,
)
