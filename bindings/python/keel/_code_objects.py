"""Reads code objects, with no device."""

from __future__ import annotations

from dataclasses import dataclass
from typing import final

from . import _keel
from ._devices import Device
from ._handles import UNKNOWN, CodeSource, describe_code, wraps
from ._modules import KernelInfo, kernel_fields, make_parameter


@dataclass(frozen=True)
class Image:
    group: int
    format: str
    target: str
    version_major: int
    version_minor: int
    size: int
    compression: str
    section: str


@dataclass(frozen=True)
class Constant:
    id: int
    name: str
    size: int
    default_bits: int


@dataclass(frozen=True)
class KernelDetails(KernelInfo):
    """Its parameters end with the hidden ones."""

    dynamic_stack: bool
    parameters_known: bool
    workgroup_size_constants: tuple[int | None, ...]


@final
@wraps("code")
class Code(_keel.Handle):
    """An image that has been decompressed and checked."""

    def __bytes__(self) -> bytes:
        info = _keel.code_info(self)
        return _keel.bytes_at(info["bytes"], info["size"])

    @property
    def needs_linking(self) -> bool:
        return bool(_keel.code_info(self)["flags"] & 1)

    def kernels(self) -> list[KernelDetails]:
        return [self._kernel(index) for index in self._indices("kernel_count")]

    def variables(self) -> dict[str, int]:
        """The size of each, by name."""
        found = (_keel.code_variable(self, index) for index in self._indices("variable_count"))
        return {variable["name"]: variable["size"] for variable in found}

    def constants(self) -> list[Constant]:
        return [Constant(**_keel.code_constant(self, at)) for at in self._indices("constant_count")]

    def _indices(self, count: str) -> range:
        return range(_keel.code_info(self)[count])

    def _kernel(self, kernel: int) -> KernelDetails:
        info, details = _keel.code_kernel(self, kernel)
        indices = range(info["parameter_count"] + details["hidden_parameter_count"])
        parameters = (make_parameter(_keel.code_parameter(self, kernel, at)) for at in indices)
        ids = details["workgroup_size_constants"]
        return KernelDetails(
            **kernel_fields(info, parameters),
            dynamic_stack=bool(details["flags"] & 1),
            parameters_known=not details["flags"] & 2,
            workgroup_size_constants=tuple(None if id == UNKNOWN else id for id in ids),
        )


@final
@wraps("code_object")
class CodeObject(_keel.Handle):
    """A file of images, each of which is code for one target."""

    def __new__(cls, code: CodeSource) -> CodeObject:
        return _keel.code_object_open(describe_code(code))

    @property
    def format(self) -> str:
        return _keel.code_object_format(self)

    def images(self) -> list[Image]:
        count = _keel.code_object_image_count(self)
        return [Image(**_keel.code_object_image(self, index)) for index in range(count)]

    def choose(self, target: Device | str, newest: tuple[int, int] = (0, 0)) -> int:
        """The image for a device, or for a target whose driver takes versions up to `newest`."""
        if isinstance(target, str):
            return _keel.code_object_choose_for_target(self, target, *newest)
        return _keel.code_object_choose(self, target)

    def read(self, image: int) -> Code:
        return _keel.code_object_read(self, image)
