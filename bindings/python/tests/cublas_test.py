"""What Keel asks of cuBLAS, done by NumPy. The stand-in for libcuda keeps memory on the host."""

import ctypes
import os

import keel.array as ka
import numpy as np
import pytest
from comparing import check, whole_numbers

FIELDS = """transpose_a transpose_b m n k batches type alpha a b beta c
    a_leading b_leading c_leading a_next b_next c_next"""
TYPES = {0: "f4", 1: "f8", 2: "f2", 4: "c8", 5: "c16"}  # cudaDataType


def memory_at(address, dtype, shape=(), steps=()):
    first = np.frombuffer((ctypes.c_char * 16).from_address(address), dtype)
    return np.lib.stride_tricks.as_strided(first, shape, [it * first.itemsize for it in steps])


@pytest.fixture
def calls():
    """The number of terms in each call."""
    terms = []

    @ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_int64))
    def multiply(fields):
        it = {name: fields[at] for at, name in enumerate(FIELDS.split())}
        dtype = TYPES[it["type"]]

        def matrices(name, rows, columns):
            steps = (1, it[name + "_leading"])[:: -1 if it.get("transpose_" + name) else 1]
            shape = it["batches"], it[rows], it[columns]
            return memory_at(it[name], dtype, shape, (it[name + "_next"], *steps))

        computed = np.promote_types(dtype, "f4")
        alpha, beta = (memory_at(it[name], computed) for name in ("alpha", "beta"))
        a, b, c = matrices("a", *"mk"), matrices("b", *"kn"), matrices("c", *"mn")
        c[...] = alpha * (a.astype(computed) @ b.astype(computed)) + (beta * c if beta else 0)
        terms.append(it["k"])

    library = ctypes.CDLL(os.environ["KEEL_CUBLAS"])
    ctypes.c_void_p.in_dll(library, "on_product").value = ctypes.cast(
        multiply, ctypes.c_void_p
    ).value
    yield terms


@pytest.mark.parametrize("dtype", TYPES.values())
def test_batches_slices_and_transposes(calls, dtype):
    a, b = whole_numbers((3, 200, 310)).astype(dtype), whole_numbers((320, 300), 1).astype(dtype)
    for product in lambda x, y: x[..., 5:305] @ y[20:], lambda x, y: y[:310].T @ x.mT:
        check(product(ka.asarray(a), ka.asarray(b)), product(a, b))
    assert calls == [300, 310]


def test_a_long_sum_is_made_in_parts(calls):
    a = whole_numbers((512, 4100))
    x = ka.asarray(a)
    check(x @ x.T, a @ a.T)
    assert calls == [4096, 4]
