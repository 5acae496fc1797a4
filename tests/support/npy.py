"""Writes and reads NumPy's .npy files, independently of the code in `keel run`."""

import ast
import struct
from pathlib import Path
from typing import Any


def npy_of_bytes(
    data: bytes, shape: tuple[int, ...], descr: str, order: bool = False, version: int = 1
) -> bytes:
    header = repr({"descr": descr, "fortran_order": order, "shape": shape}).ljust(117) + "\n"
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header.encode() + data


def read_npy(path: Path) -> tuple[dict[str, Any], bytes]:
    """Returns the header and the data."""
    contents = path.read_bytes()
    start = 10 + struct.unpack_from("<H", contents, 8)[0]
    return ast.literal_eval(contents[10:start].decode()), contents[start:]
