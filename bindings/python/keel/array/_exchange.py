"""DLPack and __cuda_array_interface__, both ways. CUDA's streams are ordered on the GPU."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _devices, _keel
from .._devices import Device
from .._errors import Error, UnsupportedError
from . import _hip, _layout, _libcuda, _pinning, _streams
from ._context import Context, DeviceLike, Storage, context_of
from ._dtypes import DType, storable
from ._layout import Shape
from ._ndarray import ndarray, over, upload

_CPU, _CUDA, _CUDA_HOST, _ROCM, _ROCM_HOST, _CUDA_MANAGED = 1, 2, 3, 10, 11, 13
_DEVICE_TYPES = {"cuda": _CUDA, "opencl": 4, "vulkan": 7, "hsa": _ROCM}
_OTHER_DEVICE = 12
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_CODES = {kind: code for code, kind in _KINDS.items()}
_READ_ONLY, _COPIED = 1, 2
_NO_STREAM = -1


def _lend(array: ndarray, streams: dict[int, object | None]) -> None:
    """Makes the streams wait for the array, and its memory for them."""
    array.queue._refuse_in_capture("sharing an array with another library")
    storage = array._storage
    storage.loan = storage.loan or _streams.Loan(storage.buffer)
    for stream, owner in streams.items():
        storage.loan.streams.setdefault(stream, owner)
        _streams.make_wait(stream, array.queue)


def _address(array: ndarray) -> int:
    base = array._storage.buffer.device_address or 0
    return base + array._offset * array.itemsize if array.size else 0


def _check_lendable(array: ndarray) -> None:
    """Keel gives no handle for memory that would crash the consumer."""
    try:
        if array.size:
            array._storage.buffer.native()
    except UnsupportedError as error:
        raise BufferError(str(error)) from None


def dlpack_device(storage: Storage) -> tuple[int, int]:
    device, kind = storage.context.device, storage.buffer.kind
    device_type = _DEVICE_TYPES.get(device["driver"], _OTHER_DEVICE)
    if device_type == _CUDA and kind in ("device", "managed"):
        return _CUDA if kind == "device" else _CUDA_MANAGED, device["cuda.ordinal"]
    if kind != "device":
        return _CPU, 0
    if device_type == _ROCM:
        return _ROCM, _hip.ordinal_of(device)
    number = device.id.rpartition(":")[2]
    return device_type, int(number) if number.isdigit() else 0


def to_dlpack(
    array: ndarray,
    stream: int | None,
    max_version: tuple[int, int] | None,
    wanted: tuple[int, int] | None,
    copy: bool | None,
) -> object:
    device = dlpack_device(array._storage)
    wanted = device if wanted is None else (int(wanted[0]), wanted[1])
    versioned = max_version is not None and max_version[0] >= 1
    dtype = _CODES[array.dtype.kind], 8 * array.itemsize
    if wanted == (_CPU, 0) and (copy or (wanted != device and copy is None)):
        host = array.get()
        steps = _layout.dense_strides(host.shape)
        return _keel.dlpack_export(
            host, host.ctypes.data, wanted, dtype, host.shape, steps, _COPIED, versioned
        )
    if wanted != device:
        raise BufferError(f"the array is on the DLPack device {device}, not {wanted}")
    if device[0] not in (_CPU, _CUDA, _CUDA_MANAGED, _ROCM):
        raise BufferError(
            f"DLPack cannot share the context of {array.device.id}. "
            "Use pinned memory, or ask for a copy on the CPU."
        )
    if copy:
        array = array.copy()
        device = dlpack_device(array._storage)
    if not array.writeable and not versioned:
        raise BufferError(
            "a read-only array needs DLPack 1.0, and the consumer has not asked for it"
        )

    storage, address = array._storage, _address(array)
    if device[0] in (_CUDA, _CUDA_MANAGED):
        if stream == _NO_STREAM:
            _lend(array, {})
        else:
            stream = _streams.LEGACY if stream is None else _streams.checked(stream)
            _lend(array, {stream: _streams.current_streams(array.device).get(stream)})
    elif device[0] == _CPU:
        if stream is not None:
            raise ValueError("memory on the host takes no stream")
        array.queue.finish()
        address = _keel.address_of(storage.buffer) + array._offset * array.itemsize
    else:
        _check_lendable(array)
        if stream != _NO_STREAM:
            array.queue.finish()  # The consumer's stream is HIP's, which HSA cannot reach.
        if _hip.is_loaded():  # The memory is then held until the whole device has got that far.
            storage.loan = storage.loan or _streams.Loan(storage.buffer)
            storage.loan.streams[stream or 0] = None
    flags = (0 if array.writeable else _READ_ONLY) | (_COPIED if copy else 0)
    return _keel.dlpack_export(
        storage, address, device, dtype, array.shape, array._steps, flags, versioned
    )


def to_cuda_interface(array: ndarray) -> dict[str, Any]:
    if array.device["driver"] != "cuda":
        raise AttributeError(f"an array on {array.device.id} has no __cuda_array_interface__")
    # The consumer names no stream, and may ignore "stream", as PyTorch does.
    _lend(array, _streams.current_streams(array.device))
    return {
        "version": 3,
        "shape": array.shape,
        "strides": None if array.contiguous else array.strides,
        "typestr": array.dtype.str,
        "data": (_address(array), not array.writeable),
        "stream": _streams.LEGACY,
    }


def _borrow(
    context: Context,
    owner: object,
    address: int,
    dtype: DType,
    shape: Shape,
    steps: Shape,
    writeable: bool,
) -> ndarray:
    if address % dtype.itemsize:
        raise BufferError(f"the elements are not aligned to their {dtype.itemsize} bytes")
    low, high = _layout.bounds(shape, steps)
    size = (high - low) * dtype.itemsize
    buffer = context.device.import_buffer([address + low * dtype.itemsize], size, owner=owner)
    return over(Storage(context, buffer, size, imported=True), dtype, shape, steps, -low, writeable)


def _from_host(source: Any, context: Context, copy: bool | None, is_pinned: bool) -> ndarray:
    host = np.from_dlpack(source)
    dtype = storable(host.dtype)
    if copy or not host.size:
        return upload(context, host)
    try:
        reachable = context.device.capability("registered_in_kernels")
        is_aligned = not any(it % dtype.itemsize for it in (host.ctypes.data, *host.strides))
        if not (reachable and host.flags.writeable and is_aligned):
            raise BufferError(
                "it takes only writable, aligned memory in place, and only with the capability "
                '"registered_in_kernels"'
            )
        buffer = _pinning.pin(context.device, source, host, is_pinned)
    except (BufferError, Error) as cause:  # The vendor may refuse too, as for a file's mapping.
        if copy is False:
            raise BufferError(f"{context.device.id} would need a copy: {cause}") from None
        return upload(context, host)
    steps = tuple(stride // dtype.itemsize for stride in host.strides)
    storage = Storage(context, buffer, buffer.size, imported=True)
    return over(storage, dtype, host.shape, steps, -_layout.bounds(host.shape, steps)[0])


def _ask(source: Any, stream: int | None) -> object:
    try:
        return source.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # From before DLPack 1.0.
        return source.__dlpack__(stream=stream)


def _cuda_device(ordinal: int) -> Device:
    for device in _devices.devices():
        if device["driver"] == "cuda" and device["cuda.ordinal"] == ordinal:
            return device
    return _devices.device(f"cuda:{ordinal}")  # Says why there is none.


def _device_of(address: int) -> Device:
    """The CUDA array interface does not tell. An empty array has no address to ask about."""
    first = _devices.device("cuda")  # Starts the driver, or says why it cannot.
    ordinal = _libcuda.ordinal_of(address) if address else None
    return first if ordinal is None else _cuda_device(ordinal)


def _refuse_capture(source: Any, device: Device) -> None:
    """The producer would make Keel's stream wait for its own, and so draw it into the graph."""
    streams = _streams.current_streams(device).keys() - {_streams.LEGACY}
    if any(_libcuda.is_capturing(device, stream) for stream in streams):
        raise BufferError(
            f"cannot take a {type(source).__name__} while the current stream is being captured "
            "into a CUDA graph: its work has not run, and Keel's cannot become part of the graph"
        )


def _ask_cuda(source: Any, number: int) -> tuple[Context, object]:
    context = context_of(_cuda_device(number))
    _refuse_capture(source, context.device)
    # The arrays' own stream could be lent only once all of their work had started.
    handover = context.device.queue()
    with handover.native() as stream:
        capsule = _ask(source, stream)
    context.wait_for(handover.last_point)
    return context, capsule


def _from_gpu(source: Any, device_type: int, number: int) -> ndarray:
    if device_type in (_CUDA, _CUDA_MANAGED):
        context, capsule = _ask_cuda(source, number)
    elif device_type == _ROCM:
        context = context_of(_hip.device_of(number))
        capsule = _hip.after_producer(number, lambda stream: _ask(source, stream))
    elif device_type == _ROCM_HOST:  # HIP has pinned it already. Memory on the host has no stream.
        context, capsule = context_of(_hip.device_of(number)), _ask(source, None)
    else:
        raise BufferError(f"DLPack cannot share the context of a device of type {device_type}")
    owner, address, _, (code, bits, lanes), shape, steps, flags = _keel.dlpack_import(capsule)
    if code not in _KINDS or lanes != 1 or bits % 8:
        raise BufferError(f"NumPy has no type for DLPack's code {code} of {lanes} x {bits} bits")
    dtype = storable(f"{_KINDS[code]}{bits // 8}")
    steps = _layout.dense_strides(shape) if steps is None else steps
    return _borrow(context, owner, address, dtype, shape, steps, not flags & _READ_ONLY)


def from_dlpack(source: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> ndarray:
    """Shares another library's memory. That of the host is pinned in place, or else copied."""
    if isinstance(source, ndarray):
        result = source[...]
    else:
        device_type, number = source.__dlpack_device__()
        if device_type in (_CPU, _CUDA_HOST):
            return _from_host(source, context_of(device), copy, device_type == _CUDA_HOST)
        result = _from_gpu(source, device_type, number)
    if device is None or context_of(device) is result._context:
        return result.copy() if copy else result
    if copy is False:
        raise BufferError(f"the memory is on {result.device.id}, so this would copy")
    return result.to_device(device)


def from_cuda_array_interface(source: Any, /, *, device: DeviceLike = None) -> ndarray:
    """Shares the memory, and keeps `source` alive. By default it is on the GPU that has it."""
    interface = source.__cuda_array_interface__
    address, read_only = interface["data"]
    context = context_of(_device_of(address) if device is None else device)
    if context.device["driver"] != "cuda":
        raise ValueError(f"{context.device.id} is not a CUDA device")
    dtype, shape = storable(interface["typestr"]), tuple(interface["shape"])
    strides = interface.get("strides")
    if interface.get("mask") is not None or not np.dtype(interface["typestr"]).isnative:
        raise BufferError("masked and byte-swapped arrays cannot be shared")
    if any(stride % dtype.itemsize for stride in strides or ()):
        raise BufferError(f"the strides {strides} are not multiples of {dtype.itemsize} bytes")
    steps = (
        tuple(it // dtype.itemsize for it in strides) if strides else _layout.dense_strides(shape)
    )
    if "stream" not in interface:  # Before version 3, as from PyTorch.
        _refuse_capture(source, context.device)
        streams = list(_streams.current_streams(context.device))
    else:
        streams = [] if interface["stream"] is None else [_streams.checked(interface["stream"])]
    for stream in streams:
        context.wait_for(_streams.point_after(context.device, stream))
    return _borrow(context, source, address, dtype, shape, steps, not read_only)


def from_gpu_library(source: Any) -> ndarray | None:
    """None for what is on the host."""
    if hasattr(source, "__dlpack_device__"):
        return None if source.__dlpack_device__()[0] in (_CPU, _CUDA_HOST) else from_dlpack(source)
    return (
        from_cuda_array_interface(source) if hasattr(source, "__cuda_array_interface__") else None
    )
