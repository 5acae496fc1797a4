"""keel.array against NumPy. Each function and type costs a compilation, so shapes vary instead."""

import gc
import operator
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import keel
import keel.array as ka
import numpy as np
import pytest
from comparing import SHAPES, SPECIAL, check, compare, sample, whole_numbers
from keel.array import _context, _formulas

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.usefixtures("default_device"),
]


def test_transfers_keep_shape_type_and_bits():
    for shape, dtype in product(
        SHAPES, ["?", "i1", "u2", "f2", "i4", "f4", "u8", "f8", "c8", "c16"]
    ):
        compare(lambda xp, x: x.copy(), sample(shape, dtype))
    check(ka.asarray(sample((4, 6)).T[::-2]), sample((4, 6)).T[::-2])
    check(ka.asarray(np.array([1, 2], ">i4")), np.array([1, 2], "i4"))
    check(ka.array([[1, 2], [3, 4]], "u1"), np.array([[1, 2], [3, 4]], "u1"))
    assert (ka.asarray(2.5).item(), int(ka.asarray([7])), bool(ka.asarray(0))) == (2.5, 7, False)


def test_creation():
    for shape, dtype in product(SHAPES, ["?", "i2", "f4", "f8"]):
        compare(lambda xp: xp.zeros(shape, dtype))  # noqa: B023
        compare(lambda xp: xp.full_like(xp.ones(shape, dtype), 3))  # noqa: B023
    for arguments in [(0,), (5,), (2, 2000, 3), (10, -10, -7), (5, 1), (2**62, 2**62 + 3)]:
        check(ka.arange(*arguments), np.arange(*arguments))
    check(ka.arange(0.5, 3, 0.25), np.arange(0.5, 3, 0.25))
    for arguments in [(0, 10, 2.5), (-3, 3, 0.5), (-1.5, 3, 1), (5, 0, -1.5), (0.5, 5, 1)]:
        check(ka.arange(*arguments, dtype="i8"), np.arange(*arguments, dtype="i8"))
    for count, endpoint in product([0, 1, 11], [True, False]):
        check(ka.linspace(-1, 2, count, endpoint), np.linspace(-1, 2, count, endpoint), 1e-15)
    check(ka.linspace(1j, 2, 5), np.linspace(1j, 2, 5))
    for arguments in [(3,), (0,), (2, 5, 1), (5, 2, -2), (2, 2, 7)]:
        check(ka.eye(*arguments), np.eye(*arguments))
    compare(lambda xp, *parts: xp.concatenate(parts, -1), *(sample((3, n)) for n in (2, 0, 5)))


KEYS = [
    1,
    -1,
    (2, 3, 4),
    slice(1, None),
    slice(None, None, -1),
    slice(3, 1),
    slice(-99, 99, 2),
    ...,
    (),
    (..., 2),
    (None, 1, ..., None),
    (slice(None, None, -2), slice(1, 4), slice(None, None, 3)),
    (0, slice(9, None)),
    np.int64(2),
    slice(None, None, 10**12),
]


def test_slices_read_and_write_as_in_numpy():
    host = sample((4, 5, 7))
    for key in KEYS:
        compare(lambda xp, x: x[key], host)  # noqa: B023
        for value in 9, sample(host[key].shape, seed=1), sample(host[key].shape[-1:], seed=2):
            wanted, got = host.copy(), ka.asarray(host)
            wanted[key] = got[key] = value
            check(got, wanted)


def test_an_element_is_a_value_and_not_a_view():
    def shuffle(xp, x):
        x[0], x[1] = x[1], x[0]
        total, kept = x[2], x[3]
        total += x[1]
        x[3] = total
        x[4] += kept
        x[x.argmin(), ...][...] = 77
        return x

    compare(shuffle, np.arange(1, 6, dtype="i4"))
    compare(lambda xp, x: x[1], np.array([1j, 2j], "c8"))


def test_arrays_of_no_dimensions_stand_for_numbers():
    x = ka.asarray(np.array([[1, 2], [3, 4]], "i4"))
    assert (list(range(x[1, 0])), f"{x.sum():05.1f}") == ([0, 1, 2], "010.0")
    assert (3 in x, 5 in x) == (True, False)


def test_sizes_may_be_numpys_integers():
    compare(lambda xp, x: x.reshape(np.int8(100), np.int8(2)).T.copy(), sample(200))
    compare(lambda xp: xp.zeros(np.array([2, 3])))
    compare(lambda xp: xp.eye(3, k=np.uint8(1)))
    compare(lambda xp: xp.linspace(np.uint8(5), np.uint8(1), np.uint8(3)))
    check(ka.arange(2**63, 2**63 + 3), np.arange(2**63, 2**63 + 3))


def test_functions_take_what_is_on_the_host():
    compare(lambda xp: xp.ones_like(sample(3)))
    compare(lambda xp: xp.transpose(xp.reshape(sample(6), (2, 3))))
    compare(lambda xp: xp.broadcast_to([1, 2], (2, 2)))
    compare(lambda xp, x: xp.concatenate([[[1.5]], x], None), sample((2, 2), "f8"))
    compare(lambda xp, x: x == range(3), np.array([0, 5, 2]))


def test_arguments_may_be_named(device):
    host = sample(7)
    x = ka.asarray(host)
    check(x.to_device(device=device), host)
    check(ka.concatenate(arrays=[x, x]), np.concatenate([host, host]))
    check(ka.clip(x=x, max=0), host.clip(max=0))
    check(ka.where(condition=x > 0, x=x, y=0), np.where(host > 0, host, 0))


def test_reshape_gives_a_view_when_numpy_does():
    for key, shape in product(
        [..., np.s_[::2], np.s_[:, ::2], np.s_[::-1, :2]], [(-1,), (2, -1), (2, 1, -1, 2)]
    ):
        host = sample((4, 6))
        array = ka.asarray(host)
        for it in host, array:
            it[key].reshape(shape)[...] = 5
        check(array, host)
    compare(lambda xp, x: x.transpose(1, -1, 0).reshape(6, 4).T.ravel(), sample((2, 3, 4)))


def test_overlapping_operands_are_read_before_they_are_written():
    def shuffle(xp, x):
        x[1:] = x[:-1]
        x += x[::-1]
        x += x[:1]
        return x

    compare(shuffle, sample(5000))


def test_arrays_over_one_memory_are_seen_to_overlap(device):
    host, wanted = np.arange(8192, dtype="f4"), np.arange(8192, dtype="f4")
    wanted[256:] = -host[:-256]
    array = ka.asarray(host)
    early, late = (ka.frombuffer(it, "f4") for it in (array.buffer[:-1024], array.buffer[1024:]))
    ka.negative(early, out=late)
    check(array, wanted)
    if device.capability("registered_in_kernels"):
        ka.negative(ka.from_dlpack(host[:-256]), out=ka.from_dlpack(host[256:])).queue.finish()
        np.testing.assert_array_equal(host, wanted)


def test_overlaps_are_seen_where_buffers_have_no_address(device, run_python, monkeypatch):
    if device["driver"] != "opencl":
        pytest.skip("only OpenCL has such buffers")
    monkeypatch.setenv("KEEL_OPENCL_SVM", "0")
    program = """
        import keel.array as ka
        x = ka.arange(8192)
        ka.positive(ka.frombuffer(x.buffer[:-8192], int), out=ka.frombuffer(x.buffer[8192:], int))
        print(x.tolist() == [*range(1024), *range(7168)])
    """
    assert run_python(program) == "True\n"


def test_broadcasting():
    pairs = [((), (3,)), ((5, 1), (1, 7)), ((0, 3), (3,)), ((2, 1, 4), (3, 1)), ((1,), ())]
    for first, second in pairs + [(shape, shape) for shape in SHAPES]:
        compare(lambda xp, x, y: x + y, sample(first), sample(second, seed=1))


def test_many_axes_that_do_not_merge():
    compare(lambda xp, x, y: x.T + y, sample((2,) * 9), sample((2, 1) * 4))


def test_types_promote_as_in_numpy():
    small = sample(9, "i1")
    compare(lambda xp, x, y: x * y, small, sample(9, "u1"))
    compare(lambda xp, x: 100 * x, small)
    compare(lambda xp, x: np.float32(3) - x, small)
    compare(lambda xp, x: x / 4, small)
    compare(lambda xp, x: (x > 0) + (x > 2), small)
    compare(lambda xp, x: x.astype(bool), SPECIAL)
    compare(lambda xp, x: x < 300, small)
    compare(lambda xp, x, y: x < y, np.array([-1, 5, 5]), np.array([2**63, 2**63, 4], "u8"))
    with pytest.raises(OverflowError):
        ka.asarray(small) + 300


def test_python_integers_may_lie_beyond_the_type():
    host = np.array([0, 7, 255], "u1")
    compare(lambda xp, x: x.clip(-1, 300), host)
    compare(lambda xp, x: x.clip(-1, 100), host)
    for number in 2**64, -(2**63) - 1, 10**400:
        compare(lambda xp, x: x < number, host)  # noqa: B023
    compare(lambda xp: xp.less(-1, 2**63))


def test_integers_wrap_round_before_they_are_widened():
    host = np.array([-(2**31), 46341, 2**31 - 1], "i4")
    for name in "absolute", "square":
        compare(lambda xp, x: getattr(xp, name)(x, out=xp.zeros(3, "f8")), host)  # noqa: B023


EXACT = """negative positive absolute sign square floor ceil trunc rint isnan isinf isfinite
    logical_not signbit conj"""
CLOSE = """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos
    arctan arcsinh arccosh arctanh reciprocal"""
BINARY = """subtract multiply divide floor_divide remainder power maximum minimum hypot arctan2
    copysign equal not_equal less less_equal greater greater_equal logical_and logical_or
    logical_xor logaddexp nextafter"""
INTEGER = """floor_divide remainder maximum minimum bitwise_and bitwise_or bitwise_xor left_shift
    right_shift"""


COMPLEX = """sqrt exp expm1 log log1p sin cos tanh arcsin arccos arccosh arctanh sign absolute
    square reciprocal conj isnan isinf isfinite rint"""
COMPLEX_BINARY = "add multiply divide power maximum equal less_equal"


def fused(names, *hosts):
    """The functions' own statements, in one kernel, since a kernel for each would take a minute."""
    dtype, outputs, body = hosts[0].dtype, [], ""
    for name in names:
        statement, (*seen, result) = getattr(ka, name).resolve([dtype] * len(hosts), None)
        body += f"if (which == {len(outputs)}) {{ {_formulas.C_TYPES[result]} z = 0;"
        for own, given, it in zip("xy", "pq", seen, strict=False):
            body += f"const {_formulas.C_TYPES[it]} {own} = {_formulas.convert(given, dtype, it)};"
        body += f"{statement}; out = {_formulas.convert('z', result, dtype)}; }}\n"
        outputs.append(result)
    inputs = "".join(f"{dtype} {name}, " for name in "pq"[: len(hosts)]) + "int which"
    kernel = ka.ElementwiseKernel(
        inputs, f"{dtype} out", body, preamble=_formulas.declare_types(dtype)
    )
    arrays = [ka.asarray(host) for host in hosts]
    for index, name in enumerate(names):
        wanted = getattr(np, name)(*hosts)
        assert outputs[index] == wanted.dtype, name
        got, wanted = kernel(*arrays, index).get(), wanted.astype(dtype)
        is_exact = dtype.kind in "iu" or name in [*EXACT.split(), "nextafter"] and dtype.kind == "f"
        tolerance = 0 if is_exact else 2e-5
        np.testing.assert_allclose(got, wanted, tolerance, tolerance or 1e-38, err_msg=name)


def all_pairs(values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


def test_unary_maths():
    fused((EXACT + " " + CLOSE).split(), np.concatenate([SPECIAL, sample(99)]))


def test_binary_maths():
    fused(BINARY.split(), *all_pairs(np.concatenate([SPECIAL, sample(9)])))


def test_complex_maths():
    finite = sample(99, "c8")
    cuts = np.array([complex(x, y) for x in (-3, -0.5, 0.5, 3) for y in (0.0, -0.0)], "c8")
    fused(COMPLEX.split(), np.concatenate([finite, cuts, 1j * cuts, 1e-4 * finite, 30 * finite]))
    fused(COMPLEX_BINARY.split(), *all_pairs(np.append(finite[:9], np.complex64([2, -3]))))


def test_the_parts_of_an_array_can_be_assigned_to():
    def change_the_parts(xp, x):
        x.imag *= 2
        x.real = x.imag[0]
        x.real.real += 1
        return x

    compare(change_the_parts, sample((3, 5), "c8"))


def test_complex_arrays_have_parts_and_convert():
    def double_the_imaginary_part(xp, x):
        x.imag[...] = x.imag + x.imag
        return x, x.real, xp.real(x.T[::-1]), xp.imag(x.real)

    host = sample((3, 5), "c8")
    compare(double_the_imaginary_part, host)
    compare(lambda xp, x: x.real * 2j, host)
    compare(lambda xp, x: (x.sum(0), x.var(1)), host, tolerance=1e-5)
    compare(lambda xp, x: x.astype("c16"), host)
    assert complex(ka.asarray(host)[1, 2]) == complex(host[1, 2])
    with pytest.raises(TypeError, match="T cannot be complex"):
        ka.ElementwiseKernel("T x", "T z", "z = x * x")(host)


def test_floor_division_and_remainder_sign_their_zeros():
    hosts = all_pairs(np.array([0, -0.0, 1, -1, 4, -4, 0.5, 2**23 + 1], "f4"))
    for function in np.floor_divide, np.remainder:
        got, wanted = function(*map(ka.asarray, hosts)).get(), function(*hosts)
        assert list(map(str, got)) == list(map(str, wanted))


@pytest.mark.parametrize("dtype", ["i1", "i4", "u4"])
def test_integer_maths_with_zero_divisors_and_wide_shifts(dtype):
    limits = np.iinfo(dtype)
    values = np.array([0, 1, -1, 2, -3, 7, 31, 33, limits.min, limits.max]).astype(dtype)
    fused(INTEGER.split(), *all_pairs(values))


def test_operators_reach_their_functions(monkeypatch):
    x = ka.zeros(1)
    names = dict(
        sub="subtract",
        mul="multiply",
        truediv="divide",
        floordiv="floor_divide",
        mod="remainder",
        pow="power",
        xor="bitwise_xor",
        and_="bitwise_and",
        or_="bitwise_or",
        lshift="left_shift",
        rshift="right_shift",
        matmul="matmul",
    )
    for symbol, name in names.items():
        monkeypatch.setitem(
            ka._ndarray.FUNCTIONS, name, lambda *given, name=name, out=None: (name, *given, out)
        )
        assert getattr(operator, symbol)(x, [2]) == (name, x, [2], None)
        assert getattr(operator, symbol)(range(2), x) == (name, range(2), x, None)
        assert getattr(operator, "i" + symbol.rstrip("_"))(x, [2]) == (name, x, [2], x)


def test_compound_functions():
    compare(lambda xp, x: x**3, sample(20, "i4"))
    compare(lambda xp, x: np.exp(x), sample(20), tolerance=1e-5)
    compare(lambda xp, x: xp.where(x > 0, x, 0.5), SPECIAL)
    compare(lambda xp, x: x.clip(-1, 1), SPECIAL)
    compare(lambda xp, x: 2 - x, SPECIAL)


def test_float16_converts_exactly_and_is_summed_in_float32():
    every = np.arange(65536, dtype="u2").view("f2")
    compare(lambda xp, x: x.astype("f4"), every)
    compare(lambda xp, x: x * 1.5, every)  # Half of these lie midway between two numbers.
    assert ka.full(100_000, 3, "f2").mean().get() == np.float16(3)


def test_float64_is_rounded_once_on_its_way_to_float16():
    every = np.arange(0x7C00, dtype="u2").view("f2").astype("f8")
    ties = (every + np.append(every[1:], 65536)) / 2
    near = [
        np.nextafter(ties, 0),
        ties,
        np.nextafter(ties, np.inf),
        -ties,
        [1e300, 1e-300],
        SPECIAL,
    ]
    compare(lambda xp, x: x.astype("f2"), np.concatenate(near))


def test_a_user_kernel_counts_in_64_bits_and_can_leave_an_element():
    body = "z = i * i; if (i % 3 == 0) continue; if (i % 3 == 1) break; z = x; // return"
    got = ka.ElementwiseKernel("long x", "long z", body)(ka.full(50_000, -1))
    places = np.arange(50_000)
    check(got, np.where(places % 3 == 2, -1, places**2))
    with pytest.raises(ValueError, match="cannot return"):
        ka.ElementwiseKernel("T x", "T z", "if (x < 0) return; z = x")
    with pytest.raises(ValueError, match="the name 'my kernel'"):
        ka.ElementwiseKernel("T x", "T z", "z = x", "my kernel")


def test_user_kernels():
    split = ka.ElementwiseKernel(
        "T x, float scale",
        "T twice, int32 place",
        "twice += double_of(x) * scale; place = i",
        preamble="#define double_of(x) (2 * (x))",
    )
    host = sample((3, 5))
    twice, place = split(ka.asarray(host).T, 0.5)
    check(twice, host.T)
    check(place, np.arange(15, dtype="i4").reshape(5, 3))
    split(twice, 1, out=(twice, place))
    check(twice, 3 * host.T, 1e-6)
    with pytest.raises(keel.CompileError, match="misspelt"):
        ka.ElementwiseKernel("T x", "T z", "z = misspelt")(twice)
    with pytest.raises(ValueError, match="'real x' is not a type and a name"):
        ka.ElementwiseKernel("real x", "T z", "z = x")


def test_sums_along_every_choice_of_axes():
    for shape in [(5, 3, 7), (3, 0, 2), (1, 1, 1), (2, 1100, 35), (300, 2, 129)]:
        host = whole_numbers(shape)
        array = ka.asarray(host)
        for axis, keepdims in product([None, 0, 1, -1, (0, 2), (1, 2), ()], [False, True]):
            check(array.sum(axis, keepdims=keepdims), np.asarray(host.sum(axis, keepdims=keepdims)))
        check(array[::-1, ::2].T.sum(1), host[::-1, ::2].T.sum(1))
    for count in 0, 1, 2047, 2048, 32768, 32769:
        compare(lambda xp, x: xp.sum(x), np.ones(count, "f4"))


def test_a_long_sum_stays_accurate():
    assert ka.full(3_000_001, 0.1, "f4").sum().item() == pytest.approx(300_000.1, rel=1e-6)


def test_other_reductions():
    host = sample((6, 300))
    host[2, 17] = np.nan
    for name in "max", "min", "argmax", "any", "mean", "std":
        function = getattr(np, name)  # NumPy calls the array's method.
        check(function(ka.asarray(host), 1), function(host, 1), 1e-5 * (name in ("mean", "std")))
    compare(lambda xp, x: x.sum(1), np.full((2, 300), 127, "i1"))
    compare(lambda xp, x: x.prod(1), sample((9, 5), "i4"))
    compare(lambda xp, x: x.max(1), np.array([[-(2**63), -(2**63)], [-5, -7]]))
    compare(lambda xp, x: x.all(1), np.array([[True, False], [True, True]]))
    compare(lambda xp, x: x.all(1), np.zeros((2, 0), bool))
    for rows in (2, 0):
        with pytest.raises(ValueError, match="no max of no elements"):
            ka.zeros((rows, 0)).max(1)
    compare(lambda xp, x: x.max(1), np.zeros((0, 2)))


def test_reductions_heed_dtype_and_out():
    compare(lambda xp, x: x.mean(dtype="i4"), np.array([1, 2], "i4"))
    compare(lambda xp, x: x.var(ddof=np.int64(1)), np.array([1, 2], "f4"))
    compare(lambda xp, x: x.sum(out=xp.zeros((), "f4")), np.array([60000, 60000], "f2"))
    compare(lambda xp, x: x.prod(out=xp.zeros(())), np.array([2**40, 2**40]))
    check(ka.full(70_000, 0.5, "f2").mean(dtype="f2"), np.array(0.5, "f2"))


def test_random_views_agree_with_numpy():
    random = np.random.default_rng(1)
    for _ in range(int(os.environ.get("KEEL_TEST_ROUNDS", 60))):
        host = whole_numbers(random.choice([1, 2, 3, 17, 40], 3))
        steps, order = random.choice([1, 1, -1, 2, -3], 3), random.permutation(3).tolist()
        key = tuple(slice(random.choice([None, None, 1]), None, step) for step in steps)
        wanted, got = (it[key].transpose(order) for it in (host, ka.asarray(host)))
        axes = tuple(order[: random.integers(4)])
        check(got.sum(axes), np.asarray(wanted.sum(axes)))
        check(got + got[:, ::-1, :1], wanted + wanted[:, ::-1, :1])
        check(got @ got.transpose(0, 2, 1), wanted @ wanted.transpose(0, 2, 1))


def test_threads_share_a_device():
    def work(seed):
        host = whole_numbers(3000, seed)
        compare(lambda xp, x: (x + x).sum(), host)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(100)))


def test_matmul():
    pairs = [
        ((1, 1), (1, 1)),
        ((65, 17), (17, 130)),
        ((64, 32), (32, 64)),
        ((3, 0), (0, 4)),
        ((0, 3), (3, 4)),
        ((9,), (9,)),
        ((9,), (2, 9, 4)),
        ((3, 5, 9), (9,)),
    ]
    for first, second in pairs:
        compare(lambda xp, a, b: a @ b, sample(first), sample(second, seed=1), tolerance=2e-5)
    compare(lambda xp, a: a.T[::-1] @ a[:, ::2], sample((70, 33)), tolerance=2e-5)
    compare(lambda xp, a, b: a @ b, sample((2, 1, 5, 40), "i1"), sample((3, 40, 2), "i1"))


def test_matmul_of_complex_numbers_and_halves():
    compare(lambda xp, a: a @ a.T, sample((19, 9), "c8"), tolerance=2e-5)
    compare(lambda xp, a: a @ a.T, whole_numbers((19, 9)).astype("f2"))


def test_large_matrix_products(device):
    if device["type"] == "cpu" or device["driver"] == "hsa":
        pytest.skip("these are for cuBLAS and the large tiles, and would take a CPU too long")
    a, b = whole_numbers((1500, 4200)), whole_numbers((4200, 1700), 1)
    compare(lambda xp, x, y: (x @ y, y.T @ x.T, x[:, :99] @ y[:99]), a, b)
    compare(lambda xp, x, y: x.reshape(3, 500, -1)[..., :300] @ y[:300], a, b)
    for dtype in "f2", "f8", "c8":
        compare(lambda xp, x, y: x @ y, a[:700, :24].astype(dtype), b[:24].astype(dtype))
    x, y = ka.asarray(a), ka.asarray(b)
    with ka.queue().capture() as graph:
        product = x @ y
    ka.queue().replay(graph)
    check(product, a @ b)


def test_matmul_takes_more_terms_than_lavapipe_allows_a_loop():
    compare(lambda xp, a: a @ a, np.ones(66_000, "f4"))
    compare(lambda xp, a: a @ a.T, sample((2, 2100), "i1"))


def test_large_arrays_have_kernels_of_their_own():
    host = whole_numbers((260, 268))
    compare(lambda xp, x: (x + x, x.T + x.reshape(268, 260), x.sum(), x.sum(1), x.sum(0)), host)
    compare(lambda xp, x: x @ x[0], host)


def test_arrays_move_between_devices(device):
    for other in keel.devices():
        array = ka.arange(1000)
        moved = ka.array(array[::-1], device=other)
        array.fill(0)
        assert moved.device == other
        check(moved, np.arange(1000)[::-1])
        if other != device:
            with pytest.raises(ValueError, match="to_device"):
                array + moved


def test_arrays_are_arguments_of_kernels(device):
    kernel = device.load("kernel void mark(global int* x) { x[get_global_id(0)] = 7; }").kernel()
    array = ka.zeros((3, 256), "i4")
    array.queue.launch(kernel, 1, 2, array[1])
    assert array.get()[:, :3].tolist() == [[0, 0, 0], [7, 7, 0], [0, 0, 0]]
    with pytest.raises(ValueError, match="not contiguous"):
        array.queue.launch(kernel, 1, 2, array.T)


def test_a_buffer_becomes_an_array_with_no_copy(device):
    buffer = device.allocate(16, "pinned")
    memoryview(buffer)[:] = np.arange(4, dtype="i4").tobytes()
    check(ka.frombuffer(buffer[4:], "i4"), np.array([1, 2, 3], "i4"))
    with pytest.raises(ValueError, match="multiples of 4 bytes"):
        ka.frombuffer(buffer[:6], "i4")


def test_a_failed_queue_can_be_replaced(device):
    array = ka.ones(3)
    array.queue.finish()
    ka.queue().cancel()
    with pytest.raises(keel.CancelledError):
        array.get()
    ka.set_queue(device.queue())
    check(array, np.ones(3))


def test_memory_returns_to_the_pool(device):
    gc.collect()
    ka.queue().finish()
    before = device.pool().statistics().used_bytes
    view = ka.zeros(1 << 20, "u1")[5:]
    ka.queue().finish()
    assert device.pool().statistics().used_bytes >= before + (1 << 20)
    del view
    assert device.pool().statistics().used_bytes <= before


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda x: x[2], IndexError, "index 2 is out of bounds for axis 0"),
        (lambda x: x[0, 0, 0], IndexError, "too many indices"),
        (lambda x: x[[0.5]], IndexError, "can be indices, not float64"),
        (lambda x: x["text"], IndexError, "can be indices, not <class 'str'>"),
        (lambda x: x[:, [0, -4]], IndexError, "index -4 is out of bounds for axis 1 with size 3"),
        (lambda x: x[[0, 1], [0, 1, 2]], IndexError, "do not broadcast"),
        (lambda x: x[[True] * 3], IndexError, r"mask of the shape \(3,\) does not fit"),
        (lambda x: x[..., ...], IndexError, "only one ellipsis"),
        (lambda x: x[(None,) * 63], ValueError, "at most 64 dimensions"),
        (lambda x: x.T.reshape(6, copy=False), ValueError, "without a copy"),
        (lambda x: x.transpose(0, 0), ValueError, "repeated axis"),
        (lambda x: ka.broadcast_to(x, (2**40, 2**40, 2, 3)), ValueError, "too big"),
        (lambda x: ka.asarray(x, "f4", copy=False), ValueError, "needs a copy"),
        (lambda x: ka.cumulative_sum(x), ValueError, "needs an axis"),
        (lambda x: x + "text", TypeError, "unsupported operand"),
        (lambda x: ka.floor(ka.zeros(1, "c8")), TypeError, "floor"),
        (lambda x: range(x), TypeError, "integer array of no dimensions"),
        (lambda x: x[0, 0].buffer, ValueError, "a copy of an element"),
        (lambda x: x.sum(out=x[0, 0]), ValueError, "read-only"),
        (lambda x: x.sum(out=np.zeros(())), TypeError, "an output must be"),
        (lambda x: x.reshape(2, 3.0), TypeError, "integer"),
        (lambda x: x.queue.read(x), TypeError, "give its .buffer"),
        (lambda x: x.queue.copy(x, bytearray(24)), TypeError, "give its .buffer"),
        (lambda x: x + ka.zeros(4), ValueError, "broadcast"),
        (lambda x: ka.add(x, x, out=x[0]), ValueError, r"broadcast the shape \(2, 3\) to \(3,\)"),
        (lambda x: ka.add(x, 0.5, out=x), TypeError, "cannot put the float64 of add in int32"),
        (lambda x: x.reshape(4, -1), ValueError, "size 6 into the shape"),
        (lambda x: x.sum(2), ValueError, "axis 2 is out of bounds"),
        (lambda x: x @ x, ValueError, r"shapes \(2, 3\) and \(2, 3\)"),
        (lambda x: ka.broadcast_to(x, (4, 2, 3)).fill(1), ValueError, "read-only"),
        (lambda x: ka.asarray(["text"]), TypeError, "holds numbers"),
        (lambda x: ka.zeros((-1, -1)), ValueError, "negative size"),
        (lambda x: setattr(x, "imag", 1), TypeError, "no imaginary part"),
        (lambda x: ka.frombuffer(b"text", "u1"), TypeError, "expected a keel.Buffer"),
        (lambda x: ka.random.shuffle([1, 2]), TypeError, "only an array"),
        (lambda x: ka.random.permutation(x, 2), ValueError, "axis 2 is out of bounds"),
    ],
)
def test_mistakes_are_named(action, error, message):
    with pytest.raises(error, match=message):
        action(ka.zeros((2, 3), "i4"))


def test_any_byte_but_zero_is_true():
    a, b = np.uint8([0, 4, 1, 255, 2, 0]).view(bool), np.uint8([1, 1, 0, 2, 1, 7]).view(bool)
    x, y, plain = ka.asarray(a), ka.asarray(b), (a.view("u1") != 0, b.view("u1") != 0)
    for function in (
        lambda p, q: p.astype("i1"),
        lambda p, q: p.sum(),
        lambda p, q: p == q,
        lambda p, q: p ^ q,
        lambda p, q: p[1:5].all(),
        lambda p, q: p.argmax(),
        lambda p, q: p[1:2] @ q[3:4],
    ):
        check(function(x, y), np.asarray(function(*plain)))


def test_long_sums_and_products_of_matrices_stay_accurate():
    count = 2**14  # One after another, these terms would add up to 1.5e-4 too much.
    tenths, ones = ka.full(count, 0.1, "f4"), ka.ones(count, "f4")
    exact = count * float(np.float32(0.1))
    for total in tenths @ ones, tenths.sum(), tenths.reshape(-1, 2).sum(0).sum():
        assert total.item() == pytest.approx(exact, rel=2e-6)
    square = ka.broadcast_to(tenths, (17, count)) @ ka.broadcast_to(ones[:, None], (count, 17))
    assert square.get() == pytest.approx(exact, rel=1e-5)
    tenths[5] = np.inf
    assert (tenths[:1000] @ ones[:1000]).item() == np.inf


def test_pickles_hold_the_elements_and_the_device(device):
    host = sample((3, 4), "f2")
    for protocol in 0, pickle.HIGHEST_PROTOCOL:
        back = pickle.loads(pickle.dumps(ka.asarray(host).T[1:], protocol))
        check(back, host.T[1:])
        assert back.device == device
    pinned = pickle.dumps(ka.asarray(host, memory="pinned"), 0)
    assert pickle.loads(pinned).buffer.kind == "pinned"
    check(pickle.loads(pinned.replace(device.id.encode(), b"cuda:99")), host)
    with pytest.raises(TypeError, match="cannot pickle"):
        pickle.dumps(back.buffer)


def test_out_of_memory_does_not_wait_for_work_that_waits_for_the_caller(device, monkeypatch):
    monkeypatch.setattr(_context, "PATIENCE_SECONDS", 0.05)
    gate = keel.Signal()
    ka.queue().wait(gate.at(1))
    try:
        with pytest.raises(keel.OutOfMemoryError):
            ka.empty(device["max_allocation"] + 1, "u1")
    finally:
        gate.raise_to(1)


@pytest.mark.parametrize("items", [32, 3])
def test_a_device_with_small_workgroups(device, items, monkeypatch, run_python):
    if device.properties().get("opencl.platform") != "Portable Computing Language":
        pytest.skip("only PoCL's workgroups can be made smaller")
    monkeypatch.setenv("POCL_MAX_WORK_GROUP_SIZE", str(items))
    program = """
        import keel.array as ka, numpy as np
        host = np.arange(70 * 300, dtype="f4").reshape(70, 300) % 7
        x = ka.asarray(host)
        for f in lambda a: a + a, lambda a: a.sum(), lambda a: a.sum(0), lambda a: a @ a.T:
            np.testing.assert_array_equal(f(x).get(), f(host))
        print(x.device["max_workgroup_size"])
    """
    assert run_python(program) == f"{items}\n"
