"""Typed arrays and numbers against the types of a kernel's parameters."""

import ctypes

import keel
import keel.array as ka
import numpy as np
import pytest

SOURCE = """
typedef float real;
kernel void scale(global real* x, real factor) { x[0] *= factor; }
kernel void loose(global float2* pairs, global void* any, global ushort* halves, global uint* out) {
  out[0] = (uint)pairs[0].y + halves[0];
}"""


def test_an_array_of_another_type_is_refused_by_name(device):
    scale, queue = device.load(SOURCE).kernel("scale"), ka.queue(device)
    assert [it.pointee for it in scale.info.parameters] == ["float32", None]
    for dtype in "float64", "int32", "uint8", "float16":
        wrong = ka.ones(4, dtype, device=device)
        for launch in queue.launch, keel.Graph(device).launch:
            with pytest.raises(ValueError, match=rf"\(x\) of scale points to float32.* is {dtype}"):
                launch(scale, 1, 1, wrong, 2)
    bits = ka.asarray(np.float32([1.5]).view("i4"), device=device)
    queue.launch(scale, 1, 1, bits.view("f4"), 2)
    queue.launch(scale, 1, 1, bits.buffer, 2)
    assert bits.view("f4").item() == 6


def test_vectors_void_halves_and_signs_are_no_mismatch(device):
    given = np.complex64([5j]), np.float64([0]), np.float16([1]), np.int32([0])
    arrays = [ka.asarray(it, device=device) for it in given]
    ka.queue(device).launch(device.load(SOURCE).kernel("loose"), 1, 1, *arrays)
    assert arrays[3].item() == 5 + 0x3C00


def test_a_scalar_whose_bytes_would_be_misread_is_refused(device, queue):
    scale, x = device.load(SOURCE).kernel("scale"), device.allocate(4)
    for value in np.int32(2), np.array(2, ">f4"), ctypes.c_float.__ctype_be__(2), np.complex64(2):
        with pytest.raises(TypeError, match="argument 1 is"):
            queue.launch(scale, 1, 1, x, value)
    for value in 2, 2.0:
        with pytest.raises(ValueError, match="takes a buffer, but a value is given"):
            queue.launch(scale, 1, 1, value, 2)
