"""Loaded code, and what its kernels take. A number that is not known is None."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, final

from . import _keel
from ._buffers import Buffer
from ._handles import known, wraps

_PARAMETER_KINDS = "unknown", "value", "buffer", "local", "opaque", "hidden"
_VALUE_TYPES = {1: "signed", 2: "unsigned", 3: "integer", 4: "float", 5: "composite"}
# By keel_scalar_type_t.
SCALAR_TYPES = (
    None, "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64",
    "float16", "float32", "float64", "bfloat16",
)  # fmt: skip


@dataclass(frozen=True)
class Parameter:
    kind: str
    name: str
    size: int | None
    offset: int | None
    set: int | None
    binding: int | None
    detail: str
    type: str | None  # Of a value: "signed", "unsigned", "integer", "float" or "composite".
    pointee: str | None = None  # What a buffer points to, such as "float32".


@dataclass(frozen=True)
class KernelInfo:
    name: str
    parameters: tuple[Parameter, ...]
    workgroup_size: tuple[int, int, int] | None
    max_workgroup_size: int | None
    subgroup_size: int | None
    packed_size: int | None
    local_bytes: int | None
    scratch_bytes: int | None
    registers: int | None
    scalar_registers: int | None


def make_parameter(info: dict[str, Any]) -> Parameter:
    names = {"kind": _PARAMETER_KINDS[info["kind"]], "type": _VALUE_TYPES.get(info["type"])}
    return Parameter(**known(info | names | {"pointee": SCALAR_TYPES[info["pointee"]]}))


def kernel_fields(info: dict[str, Any], parameters: Iterable[Parameter]) -> dict[str, Any]:
    fields = known(info) | {"parameters": tuple(parameters)}
    del fields["parameter_count"]
    if not any(fields["workgroup_size"]):
        fields["workgroup_size"] = None
    return fields


@final
@wraps("kernel")
class Kernel(_keel.Handle):
    @cached_property
    def info(self) -> KernelInfo:
        info = _keel.kernel_info(self)
        indices = range(info["parameter_count"])
        parameters = (make_parameter(_keel.kernel_parameter(self, index)) for index in indices)
        return KernelInfo(**kernel_fields(info, parameters))

    def occupancy(self, workgroup_size: int, local_bytes: int = 0) -> int:
        """How many workgroups fit on one compute unit at once."""
        return _keel.kernel_occupancy(self, workgroup_size, local_bytes)

    def specialize(self, constants: Mapping[int, int]) -> Kernel:
        """The kernel with SPIR-V specialization constants set: the bits of each, by its id."""
        return _keel.kernel_specialize(
            self, len(constants), list(constants), list(constants.values())
        )

    def prepare(self, workgroup_size: int | Sequence[int]) -> None:
        """Compiles ahead what the first launch with this size would."""
        size = workgroup_size if isinstance(workgroup_size, Sequence) else [workgroup_size]
        if len(size) > 3:
            raise ValueError(f"the workgroup size must have 1 to 3 dimensions, not {len(size)}")
        _keel.kernel_prepare(self, [*size, 0, 0, 0])

    def __repr__(self) -> str:
        return f"<keel.Kernel {self.info.name}>"


@final
@wraps("module")
class Module(_keel.Handle):
    def kernel_names(self) -> list[str]:
        count = _keel.module_kernel_count(self)
        return [_keel.module_kernel_name(self, index) for index in range(count)]

    def kernel(self, name: str | None = None) -> Kernel:
        """The name can be left out if there is only one."""
        return _keel.module_kernel(self, name)

    def variable(self, name: str) -> Buffer:
        return _keel.module_variable(self, name)

    def binary(self) -> bytes:
        """The vendor's compiled form, which loads on the same kind of device."""
        return _keel.bytes_at(*_keel.module_binary(self))
