"""The package's classes, on every device. The conformance suite covers the runtime beneath."""

import ctypes
import dataclasses
import enum
import gc
import gzip
import os
import re
import struct
import tempfile
import threading
import weakref

import keel
import numpy as np
import pytest
from keel import _keel

SOURCE = """
kernel void affine(global float* x, float a, int b, ulong c) {
  const size_t i = get_global_id(0) + get_global_size(0) * get_global_id(1);
  x[i] = a * (float)i + (float)b + (float)(c >> 60);
}
kernel void reverse(global int* x, local int* staged) {
  staged[get_local_id(0)] = x[get_local_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[get_local_id(0)] = staged[get_local_size(0) - 1 - get_local_id(0)];
}
"""
SHADER = """#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint scale = 3;
layout(set = 0, binding = 2) buffer X { uint x[]; };
layout(push_constant) uniform P { uint add; };
void main() { x[gl_GlobalInvocationID.x] = gl_GlobalInvocationID.x * scale + add; }
"""
HALF_KERNEL = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void keep(global half* x, half value) { *x = value; }
"""
HALF_SHADER = """#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer X { float16_t x; };
layout(push_constant) uniform P { float16_t value; };
void main() { x = value; }
"""
PTX = """.version 7.0
.target sm_75
.address_size 64
.visible .global .align 4 .b8 table[12];
.visible .entry nothing(.param .u32 count) { ret; }
"""


def read(queue, buffer, dtype="f4"):
    return np.frombuffer(queue.read(buffer), dtype).tolist()


def needs(device, capability):
    if not device.capability(capability):
        pytest.skip(f"{device.id} lacks {capability}")


@pytest.fixture
def affine(device):
    return device.load(SOURCE).kernel("affine")


def test_every_function_of_the_c_api_is_bound_typed_and_used():
    folder = keel.package_folder()
    headers = "".join(path.read_text() for path in folder.glob("include/keel/*.h"))
    declared = set(re.findall(r"^KEEL_API [^(]*?keel_(\w+)\(", headers, re.M))
    assert len(declared) > 100
    wanted = {name for name in declared if not name.endswith(("_retain", "_release"))}
    wanted -= {"error_message", "queue_read", "queue_write"}
    wanted -= {"primitives_error_message", "array_reduce", "array_matmul"}  # Called from C++.
    stub = set(re.findall(r"^(?:def|class) (\w+)", (folder / "_keel.pyi").read_text(), re.M))
    package = "".join(path.read_text() for path in folder.rglob("*.py"))
    assert stub == {name for name in dir(_keel) if not name.startswith("__")}
    assert wanted - stub == set()
    assert wanted - set(re.findall(r"_keel\.(\w+)", package)) == set()


def test_every_status_has_its_own_exception():
    header = (keel.package_folder() / "include/keel/status.h").read_text()
    statuses = sorted(map(int, re.findall(r"KEEL_ERROR_\w+ = (\d+)", header)))
    assert sorted(kind.status for kind in keel.Error.__subclasses__()) == statuses
    with pytest.raises(keel.NotFoundError, match='no device "abacus:0"') as caught:
        keel.device("abacus:0")
    assert isinstance(caught.value, LookupError)


def test_devices_describe_themselves(device):
    properties = device.properties()
    assert properties["id"] == device["id"] == device.id
    assert properties["max_workgroup_size"] >= 128
    assert properties["graphs"] is device.capability("graphs") >= keel.Capability.EMULATED
    assert not device.capability("teleportation")
    assert {device, keel.device(device.id), keel.Device.from_handle(device.handle)} == {device}
    assert [it.available for it in keel.drivers() if it.name == device["driver"]] == [True]


def test_a_shut_down_instance_refuses_work(device):
    instance = keel.Instance([device["driver"]])
    queue, ran = instance.device(device.id).queue(), []
    queue.call(lambda: ran.append(1))
    instance.shutdown()
    assert ran == [1]
    with pytest.raises(keel.ShutDownError):
        queue.call(print)


@pytest.mark.parametrize(
    "values",
    [
        (0.5, -3, 2**63),
        (np.float32(0.5), np.int32(-3), np.uint64(2**63)),
        (ctypes.c_float(0.5), struct.pack("i", -3), ctypes.c_uint64(2**63)),
        (type("Ratio", (float,), {})(0.5), enum.IntEnum("Shift", {"DOWN": -3}).DOWN, 2**63),
    ],
    ids=["python", "numpy", "ctypes", "subclasses"],
)
def test_launches_take_each_kind_of_scalar(device, queue, affine, values):
    x = device.allocate(4 * 24)
    point = queue.launch(affine, (2, 3), 4, x, *values)
    assert point == queue.last_point == keel.Point(queue.timeline, 1)
    assert read(queue, x) == [0.5 * i - 3 + 8 for i in range(24)]


def test_an_int_is_converted_for_a_float_parameter(device, queue, affine):
    assert [it.type for it in affine.info.parameters] == [None, "float", "signed", "unsigned"]
    x = device.allocate(4 * 4)
    queue.launch(affine, 1, 4, x, 3, -(2**31), 0)
    assert read(queue, x) == [np.float32(3 * i - 2**31) for i in range(4)]
    queue.launch(affine, 1, 4, x, -3, 1, 2**64 - 1)
    assert read(queue, x) == [16, 13, 10, 7]


def test_a_number_is_rounded_for_a_half_parameter(device, queue):
    if device["driver"] not in ("hsa", "vulkan"):
        pytest.skip(f"{device.id} may have no type half")
    kernel = device.load(HALF_SHADER if device["driver"] == "vulkan" else HALF_KERNEL).kernel()
    ties = [1 + 2**-11, 1 + 3 * 2**-11, 2 - 2**-11, 2**-25, 3 * 2**-25, 2**-14 - 2**-25]
    values = [0, -0.0, 3, -0.1, 65504, 65519.99, 1e-300, -np.inf, np.nan, *ties]
    values += [float(np.nextafter(tie, towards)) for tie in ties for towards in (0, 9)]
    x = device.allocate(256)
    for value in values:
        queue.launch(kernel, 1, 1, x, value)
        assert queue.read(x[:2]) == np.float16(value).tobytes(), value
    for value in 65520, -1e300:
        with pytest.raises(OverflowError, match="argument 1 .* does not fit in 2 bytes"):
            queue.launch(kernel, 1, 1, x, value)


def test_a_half_passes_as_its_bits(device, queue):
    kernel = device.load("kernel void k(global uint* x, ushort bits) { *x = bits; }").kernel()
    x = device.allocate(4)
    queue.launch(kernel, 1, 1, x, np.float16(1))
    assert read(queue, x, "u4") == [0x3C00]


def test_a_number_is_refused_for_a_vector(device, queue):
    kernel = device.load("kernel void k(global float2* x, float2 v) { *x = v; }").kernel()
    with pytest.raises(TypeError, match="argument 1 is 1.0, but the kernel takes a struct or a"):
        queue.launch(kernel, 1, 1, device.allocate(8), 1.0)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({0: None}, keel.InvalidArgumentError, "kernel"),
        ({0: "affine"}, TypeError, "expected a kernel"),
        ({1: -1}, OverflowError, "the grid must be from 0 to 4294967295, not -1"),
        ({1: 1.5}, TypeError, "the grid must be an integer"),
        ({2: [1, 1, 1, 1]}, ValueError, "the workgroup size must have 1 to 3 dimensions"),
        ({3: np.zeros(4)}, TypeError, "argument 0 is <class 'numpy.ndarray'>"),
        ({4: "2"}, TypeError, "argument 1 is <class 'str'>"),
        ({4: 1e300}, OverflowError, "argument 1 .* does not fit in 4 bytes"),
        ({4: np.float64(2)}, keel.InvalidArgumentError, r"parameter 1 \(a\)"),
        ({4: np.int32(2)}, TypeError, r"argument 1 is np.int32\(2\), but the kernel takes a float"),
        ({4: np.array(2, np.uint32)}, TypeError, "argument 1 .* takes a float"),
        ({4: ctypes.c_int(2)}, TypeError, "argument 1 .* takes a float"),
        ({5: np.float32(2)}, TypeError, "argument 2 .* takes an integer"),
        ({6: ctypes.c_double(2)}, TypeError, "argument 3 .* takes an integer"),
        ({5: 2**32}, OverflowError, "argument 2 .* does not fit in 4 bytes"),
        ({5: -(2**31) - 1}, OverflowError, "argument 2 .* does not fit in 4 bytes"),
        ({5: 2**31}, OverflowError, "argument 2 .* does not fit in 4 bytes with a sign"),
        ({6: -1}, OverflowError, "argument 3 .* does not fit in 8 bytes without a sign"),
        ({4: 10**400}, OverflowError, "argument 1 .* does not fit in 4 bytes"),
        ({5: 2.0}, TypeError, "argument 2 is 2.0, but the kernel takes an integer"),
        ({6: 2**64}, OverflowError, "argument 3 .* does not fit in 8 bytes"),
        ({7: 1}, keel.InvalidArgumentError, "takes 4 arguments, but 5"),
    ],
)
def test_a_bad_launch_is_named_and_enqueues_nothing(device, queue, affine, change, error, message):
    call = dict(enumerate([affine, 1, 4, device.allocate(16), 1.0, 2, 3])) | change
    with pytest.raises(error, match=message):
        queue.launch(*call.values())
    assert queue.statistics().last_point == 0


def test_structures_are_passed_by_value(device, queue):
    class Pair(ctypes.Structure):
        _fields_ = ("first", ctypes.c_int), ("second", ctypes.c_float)

    source = """typedef struct { int first; float second; } Pair;
        kernel void add(global float* x, Pair pair) { *x = pair.first + pair.second; }"""
    x = device.allocate(4)
    queue.launch(device.load(source).kernel(), 1, 1, x, Pair(2, 0.5))
    assert read(queue, x) == [2.5]


def test_launch_options(device, queue, affine):
    x, grid = device.allocate(32), device.allocate(12)
    queue.fill(x, 0)
    queue.write(grid, np.array([1, 1, 1], "u4"))
    queue.launch(affine, 2, 4, x, 0.0, 7, 0, grid_from=grid, on_print=None)
    assert read(queue, x) == [7] * 4 + [0] * 4
    with pytest.raises(TypeError, match="no option 'shared'"):
        queue.launch(affine, 1, 4, x, 0.0, 7, 0, shared=1)
    with pytest.raises(keel.Error, match="cluster"):
        queue.launch(affine, 3, 1, x, 0.0, 7, 0, cluster=2)
    if affine.info.packed_size and x.device_address:
        queue.launch(affine, 2, 4, packed=struct.pack("QfiQ", x.device_address, 1, 2, 0), uses=[x])
        assert read(queue, x) == list(range(2, 10))


def test_local_arguments_and_signatures(device, queue):
    module = device.load(SOURCE)
    assert sorted(module.kernel_names()) == ["affine", "reverse"]
    reverse, x = module.kernel("reverse"), device.allocate(16)
    assert [(it.name, it.kind) for it in reverse.info.parameters] == [
        ("x", "buffer"),
        ("staged", "local"),
    ]
    queue.write(x, np.arange(4, dtype="i4"))
    queue.launch(reverse, 1, 4, x, keel.Local(16))
    assert read(queue, x, "i4") == [3, 2, 1, 0]
    if device.capability("occupancy"):
        assert reverse.occupancy(64) > 0
    if device.capability("module_binaries") and device["driver"] == "opencl":
        assert sorted(device.load(module.binary()).kernel_names()) == ["affine", "reverse"]


def test_shaders_take_named_bindings_and_constants():
    device = keel.device("vulkan")
    queue, x = device.queue(), device.allocate(16)
    kernel = device.load(SHADER).kernel().specialize({1: 10})
    kernel.prepare(4)
    queue.launch(kernel, 1, 4, keel.Binding(x, 9), 5, keel.Binding(x, 2))
    assert read(queue, x, "u4") == [5, 15, 25, 35]
    (constant,) = (
        it for it in keel.CodeObject(keel.compile(SHADER).code).read(0).constants() if it.id == 1
    )
    assert constant.default_bits == 3


def test_kernels_print_and_assert(device, queue):
    source = r"""#include <keel/kernel.h>
        kernel void f(int n, KEEL_SERVICES) { printf("n=%d\n", n); assert(n < 5); }"""
    kernel, printed = device.load(source).kernel(), []
    queue.launch(kernel, 1, 1, 4, on_print=printed.append).wait()
    assert "".join(printed) == "n=4\n"
    with pytest.raises(keel.AssertFailedError, match="n < 5"):
        queue.launch(kernel, 1, 1, 5, on_print=printed.append).wait()


def test_kernels_call_python(device, queue):
    needs(device, "host_calls")
    source = """#include <keel/kernel.h>
        kernel void f(global ulong* x, KEEL_SERVICES) { *x = keel_call_host(7, 1, 2, 3); }"""
    x = device.allocate(8)
    queue.launch(
        device.load(source).kernel(),
        1,
        1,
        x,
        on_call=lambda f, a, b, c: f * 1000 + a * 100 + b * 10 + c,
    )
    assert read(queue, x, "u8") == [7123]


def test_copies_fills_and_views(device, queue):
    x = device.allocate(64)
    queue.fill(x, 0xAB)
    queue.fill(x[8:16], np.uint16(0x0102))
    queue.copy(x[8:12], x[-4:])
    assert queue.read(x) == b"\xab" * 8 + b"\2\1" * 4 + b"\xab" * 44 + b"\2\1" * 2
    host, corner = np.arange(64, dtype="u1").reshape(8, 8), np.zeros((3, 2), "u1")
    queue.write(x, host)
    queue.copy(x[9:], corner, extent=(2, 3), source_pitch=8).wait()
    assert corner.tolist() == host[1:4, 1:3].tolist()
    assert queue.read(x[5:5]) == b""


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (bytearray(8), {}, "the source has 16 bytes and the target 8"),
        (bytes(16), {}, "read-only"),
        (np.zeros(32, "u1")[::2], {}, "not contiguous"),
        (bytearray(16), {"extent": (4, 4), "target_pitch": 5}, "spans 19 bytes of a target of 16"),
        (bytearray(16), {"extent": (np.uint8(16), np.uint8(16))}, "spans 256 bytes"),
        (np.empty(2, object), {}, "holds Python objects"),
        (np.empty(1, [("number", "i8"), ("text", object)]), {}, "holds Python objects"),
    ],
)
def test_copies_stay_inside_host_memory(device, queue, target, options, message):
    with pytest.raises(keel.InvalidArgumentError, match=message):
        queue.copy(device.allocate(16), target, **options)


def test_files_are_copied_from_and_to(device, queue, tmp_path):
    buffer = device.allocate(5)
    with open(tmp_path / "data", "w+b") as file:
        file.write(b"0123456789")
        queue.copy_from_file(file, buffer, 2)
        done = queue.copy_to_file(buffer[1:], file.fileno(), 9)
        with pytest.raises(TypeError, match="plain binary file"):
            queue.copy_from_file(gzip.GzipFile(fileobj=file, mode="r"), buffer)
    done.wait()
    assert (tmp_path / "data").read_bytes() == b"0123456783456"


@pytest.mark.parametrize("buffering", [0, -1])
def test_a_temporary_file_is_a_plain_file(device, queue, buffering):
    buffer = device.allocate(3)
    with tempfile.NamedTemporaryFile(buffering=buffering) as file:
        file.write(b"abc")
        queue.copy_from_file(file, buffer)
    assert queue.read(buffer) == b"abc"


def test_a_device_tells_its_peers_and_its_processes_or_refuses(device):
    assert device.reaches(device)
    if "load_percent" in device.properties():
        assert all(id > 0 for id in device.processes())
    else:
        with pytest.raises(keel.UnsupportedError, match="which processes"):
            device.processes()


def test_a_queued_copy_keeps_its_host_memory(device, queue):
    gate, x, host = keel.Signal(), device.allocate(1 << 20), np.full(1 << 20, 7, "u1")
    queue.wait(gate.at(1))
    copied, alive = queue.copy(host, x), weakref.ref(host)
    del host
    gc.collect()
    assert alive() is not None
    gate.raise_to(1)
    copied.wait()
    assert alive() is None
    assert queue.read(x) == b"\7" * (1 << 20)


def test_a_wait_gives_host_memory_back_while_other_queues_hold_theirs(device, queue):
    gate, held, x = keel.Signal(), device.queue(), device.allocate(4)
    held.wait(gate.at(1))
    for _ in range(20):
        held.copy(b"1234", x)
    for wait in keel.Point.wait, lambda point: keel.wait_all([point]), lambda _: queue.finish():
        host = bytearray(4)
        wait(queue.copy(host, x))
        host.clear()  # Refused while there is a view of it.
    gate.raise_to(1)


def test_a_pattern_without_a_type_is_one_byte(device, queue):
    for pattern in 1.0, 256, -1:
        with pytest.raises(keel.InvalidArgumentError, match="is no byte"):
            queue.fill(device.allocate(4), pattern)


def test_host_visible_memory_has_the_buffer_protocol(device, queue):
    pinned = device.allocate(16, "pinned")
    host = np.frombuffer(pinned[4:], "i4")
    queue.fill(pinned, np.int32(9)).wait()
    del pinned
    assert host.tolist() == [9, 9, 9]
    with pytest.raises(BufferError, match="cannot reach device memory"):
        memoryview(device.allocate(4))


def test_registered_memory_lives_as_long_as_its_buffer(device, queue):
    host, freed = np.zeros(1000, "u1"), threading.Event()
    weakref.finalize(host, freed.set)
    buffer = device.register(host)
    queue.fill(buffer, 3).wait()
    assert host.sum() == 3000
    del host
    assert not freed.is_set()
    del buffer
    assert freed.wait(30)


def test_out_of_memory_collects_garbage_and_retries(device):
    pool, size = device.pool(), 64 << 20
    gc.collect()
    pool.trim()
    pool.set_limit(pool.statistics().held_bytes + size * 3 // 2)
    gc.disable()
    try:
        cycle = [device.allocate(size)]
        cycle.append(cycle)
        with pytest.raises(MemoryError):
            device.allocate(size)
        del cycle
        assert device.allocate(size).size == size
    finally:
        gc.enable()
        pool.set_limit(None)
    assert pool.statistics().limit_bytes is None


def test_graphs_replay_and_change(device, queue, affine):
    x, y, graph = queue.allocate(32), queue.allocate(32), keel.Graph(device)
    cleared = graph.fill(x, 0)
    launched = graph.launch(affine, 1, 4, x, 1.0, 1, 0, after=[cleared])
    graph.copy(x, y, after=[launched])
    queue.replay(graph)
    assert read(queue, y) == [1, 2, 3, 4, 0, 0, 0, 0]
    graph.launch(affine, 2, 4, x, 0.0, 5, 0, replace=launched)
    queue.replay(graph)
    assert read(queue, y) == [5] * 8


def test_timestamps_bracket_work(device, queue):
    needs(device, "timestamps")
    start = queue.timestamp()
    queue.fill(device.allocate(1 << 24), 1)
    assert 0 < queue.timestamp() - start < 60


def test_a_queue_that_may_not_block_says_when_it_is_full(device):
    queue, gate = device.queue(max_pending=1, blocking=False), keel.Signal()
    queue.wait(gate.at(1))
    with pytest.raises(keel.QueueFullError):
        queue.call(print)
    queue.cancel()
    with pytest.raises(keel.CancelledError):
        queue.finish()


def test_native_handles_reach_the_vendor():
    device, opencl = keel.device("opencl"), ctypes.CDLL("libOpenCL.so.1")
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    opencl.clCreateBuffer.restype = pointer
    memory = opencl.clCreateBuffer(pointer(device.native()[0]), size(1), size(8), None, None)
    imported, queue = device.import_buffer([memory], 8), device.queue()
    assert imported[4:].native() == ((memory, 0, 0, 0), 4)
    queue.fill(imported, 1)
    with queue.native() as stream:
        status = opencl.clEnqueueFillBuffer(
            pointer(stream), pointer(memory), b"\2", size(1), size(0), size(4), 0, None, None
        )
        assert status == 0
    assert queue.read(imported) == b"\2\2\2\2\1\1\1\1"
    guest = keel.Instance.from_native("opencl", device.native()).device()
    assert guest.native()[0] == device.native()[0]


def test_exported_memory_opens_with_no_copy(device, queue):
    needs(device, "exportable_memory")
    first = device.allocate(4096, exportable=True)
    shared = first.export()
    second = keel.SharedMemory(**dataclasses.asdict(shared)).open(device)
    os.close(shared.descriptor)
    queue.fill(first, 5)
    assert queue.read(second) == b"\5" * 4096


def test_a_label_names_a_queue_in_the_trace(run_python, monkeypatch, tmp_path):
    monkeypatch.setenv("KEEL_TRACE", str(tmp_path / "trace.json"))
    run_python("""
        import keel
        queue = keel.device().queue()
        keel.set_label(queue, "the uploads")
        queue.fill(queue.allocate(16), 0).wait()
    """)
    assert "the uploads" in (tmp_path / "trace.json").read_text()


def test_code_objects_are_read_without_a_device(tmp_path):
    path = tmp_path / "café.ptx"
    path.write_text(PTX)
    file = keel.CodeObject(path)
    assert [(it.format, it.target, it.version_major) for it in file.images()] == [
        ("ptx", "sm_75", 7)
    ]
    code = file.read(file.choose("sm_90"))
    (kernel,) = code.kernels()
    assert (kernel.name, kernel.parameters[0].size, kernel.registers) == ("nothing", 4, None)
    assert (code.variables(), bytes(code).decode(), code.needs_linking) == (
        {"table": 12},
        PTX,
        False,
    )
    with pytest.raises(keel.WrongTargetError):
        file.choose(keel.device("vulkan"))
    with pytest.raises(keel.NotFoundError, match="missing.ptx"):
        keel.CodeObject(tmp_path / "missing.ptx")


def test_compiling_ahead(device):
    bundle = keel.compile(SOURCE, device["target"])
    assert device.load(bundle.code).kernel("affine").info.name == "affine"
    with pytest.raises(keel.CompileError, match="misspelt"):
        device.load("kernel void f() { misspelt = 1; }")
    with pytest.raises(keel.InvalidArgumentError, match="give a pathlib.Path"):
        device.load("kernels/saxpy.cl")
    with pytest.raises(keel.BadCodeObjectError):
        device.load(b"\xff\0\xff")
