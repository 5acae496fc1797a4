"""Writes and launches the arrays' kernels. They are in OpenCL C, which every driver takes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._context import Context, Storage

DType = np.dtype[Any]

# Up to here kernels count in 32 bits, with room for a last workgroup that runs past the end.
LARGEST_NARROW_INDEX = 2**31 - 2**24
# All that Vulkan promises for push constants. More would go through a buffer, which is slower.
ARGUMENT_BYTES = 128

C_TYPES: dict[DType, str] = {
    np.dtype(code): name
    for code, name in {
        "i1": "char", "i2": "short", "i4": "int", "i8": "long",
        "u1": "uchar", "u2": "ushort", "u4": "uint", "u8": "ulong",
        "f2": "float", "f4": "float", "f8": "double", "?": "uchar",
    }.items()
}  # fmt: skip

HALF, SINGLE, DOUBLE = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)

# Not every target has a type for float16, so it is stored as bits and computed with as float.
_HALF_CONVERSIONS = """
float k_from_half(uint bits) {
  const uint size = bits & 0x7fff;
  const uint wide = size >= 0x7c00 ? 0x7f800000 | size << 13
                    : size < 0x400 ? as_uint((float)size / 16777216.0f)
                                   : (size << 13) + 0x38000000;
  return as_float(wide | (bits & 0x8000) << 16);
}
ushort k_to_half(float value) {
  const uint size = as_uint(value) & 0x7fffffff;
  const uint narrow = size > 0x7f800000 ? 0x7e00 : size >= 0x477ff000 ? 0x7c00
                      : size < 0x38800000 ? (uint)rint(as_float(size) * 16777216.0f)
                                          : (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
  return (ushort)(narrow | (as_uint(value) >> 16 & 0x8000));
}"""


# Rounds to an odd last bit, so that the second rounding, to float16, sees no false tie.
_DOUBLE_CONVERSION = """
float k_toward_half(double value) {
  const float nearest = (float)value;
  const uint inward = as_uint(nearest) - (fabs((double)nearest) > fabs(value) ? 1 : 0);
  return (double)nearest == value ? nearest : as_float(inward | 1);
}"""


def c_type(dtype: DType) -> str:
    if dtype not in C_TYPES:
        raise TypeError(f"arrays of {dtype} can be stored and copied, but not computed with")
    return C_TYPES[dtype]


def stored_type(dtype: DType) -> str:
    return "ushort" if dtype == HALF else c_type(dtype)


def _cast(value: str, source: DType, target: DType) -> str:
    if source == target:
        return value
    if (source, target) == (DOUBLE, HALF):
        return f"k_toward_half({value})"
    return f"({c_type(target)})({value}{' != 0' if target.kind == 'b' else ''})"


def load(element: str, stored: DType, target: DType) -> str:
    if stored.kind == "b":  # Any byte but zero is true, as in NumPy.
        element = f"(uchar)({element} != 0)"
    return _cast(f"k_from_half({element})" if stored == HALF else element, stored, target)


def store(value: str, source: DType, stored: DType) -> str:
    value = _cast(value, source, stored)
    return f"k_to_half({value})" if stored == HALF else value


def layout_names(prefix: str, rank: int, operands: int) -> list[str]:
    """The parameters that `locate` uses, and `layout_numbers` fills."""
    sizes = [f"{prefix}_size{axis}" for axis in range(1, rank)]
    return sizes + [f"{prefix}_stride{it}_{axis}" for it in range(operands) for axis in range(rank)]


def layout_numbers(sizes: list[int], strides: list[list[int]]) -> list[int]:
    return sizes[1:] + [stride for operand in strides for stride in operand]


def locate(prefix: str, rank: int, position: str, offsets: Sequence[str]) -> str:
    """Adds to each operand's offset the place of an element. Rank 0 stands for no gaps."""
    if rank == 0:
        return " ".join(f"{offset} += {position};" for offset in offsets)
    lines = [f"index_t k_rest = {position};"]
    for axis in reversed(range(rank)):
        along = f"k_rest % {prefix}_size{axis}" if axis else "k_rest"
        lines += [
            f"{name} += {along} * {prefix}_stride{it}_{axis};" for it, name in enumerate(offsets)
        ]
        if axis:
            lines.append(f"k_rest /= {prefix}_size{axis};")
    return "{ " + " ".join(lines) + " }"


@dataclass(frozen=True, eq=False)
class Program:
    """A kernel whose body sees `k_group`, `k_local`, and the type `index_t` of its numbers.

    It is written for one `workgroup_size`.
    """

    name: str
    parameters: list[str]
    numbers: list[str]
    body: str
    workgroup_size: int
    preamble: str = ""

    def source(self, wide: bool, tabled: bool) -> str:
        if tabled:
            last = ["global const index_t* k_table"]
            reads = [f"const index_t {it} = k_table[{at}];" for at, it in enumerate(self.numbers)]
        else:
            last, reads = [f"index_t {name}" for name in self.numbers], []
        text = self.preamble + self.body
        helpers = _HALF_CONVERSIONS * ("_half(" in text) + _DOUBLE_CONVERSION * (
            "k_toward_half(" in text
        )
        return f"""\
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define index_t {"long" if wide else "int"}
{helpers}
{self.preamble}
kernel __attribute__((reqd_work_group_size({self.workgroup_size}, 1, 1)))
void array_{self.name}({", ".join(self.parameters + last)}) {{
  const index_t k_group = (index_t)(get_group_id(1) * get_num_groups(0) + get_group_id(0));
  const index_t k_local = (index_t)get_local_id(0);
  {" ".join(reads)}
{self.body}
}}
"""

    def launch(
        self,
        context: Context,
        groups: int,
        arguments: Sequence[Storage | np.generic],
        numbers: list[int],
    ) -> None:
        """A few more workgroups than `groups` may run."""
        sizes = [it.size for it in arguments if isinstance(it, Storage)]
        wide = max(*sizes, *numbers) > LARGEST_NARROW_INDEX
        width = 8 if wide else 4
        tabled = 8 * len(arguments) + width * len(numbers) > ARGUMENT_BYTES
        key = self, wide, tabled
        if key not in context.kernels:
            context.kernels[key] = context.device.load(self.source(wide, tabled), "-x cl").kernel()

        given: list[object] = [it.buffer if isinstance(it, Storage) else it for it in arguments]
        words = [number.to_bytes(width, sys.byteorder, signed=True) for number in numbers]
        if tabled:
            table = context.allocate(width * len(words), "device").buffer
            context.upload(b"".join(words), table)
            given.append(table)
        else:
            given += words
        rows = -(-groups // context.max_grid)
        context.queue.launch(
            context.kernels[key], (-(-groups // rows), rows), self.workgroup_size, *given
        )
