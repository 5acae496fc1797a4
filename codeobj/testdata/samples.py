"""Builds code objects for the tests, with the real compilers. Each is built once, on demand."""

import functools
import hashlib
import os
import shutil
import struct
import subprocess
import tempfile
import unittest
import zlib
from collections.abc import Sequence
from pathlib import Path

SOURCES = Path(__file__).parent
TEMPORARY = tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR"))
FOLDER = Path(TEMPORARY.name)
CUDA = Path(os.environ.get("KEEL_CUDA_HOME", "/usr/local/cuda"))


def run(*command: str | Path) -> str:
    """Returns all that the command prints."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}"
    return result.stdout


def write(data: bytes) -> Path:
    """The name has no suffix, so that only the content can tell the format."""
    path = FOLDER / hashlib.sha1(data).hexdigest()
    path.write_bytes(data)
    return path


@functools.cache
def build_with_log(*command: str | Path) -> tuple[Path, str]:
    path = FOLDER / hashlib.sha1(repr(command).encode()).hexdigest()
    return path, run(*command, "-o", path)


def build(*command: str | Path) -> Path:
    return build_with_log(*command)[0]


def toolkit(name: str) -> Path:
    """A file of the CUDA toolkit. Skips the test if it is missing."""
    if not (CUDA / name).exists():
        raise unittest.SkipTest(f"{CUDA / name} is not installed")
    return CUDA / name


def opencl_c(*flags: str) -> Path:
    return build("clang-19", "-cl-std=CL2.0", "-O2", "-nogpulib", *flags, SOURCES / "kernels.cl")


def amdgpu(target: str = "gfx90a", version: int = 5, linked: bool = True) -> Path:
    flags = [f"-mcpu={target}", f"-mcode-object-version={version}", "-cl-kernel-arg-info"]
    unlinked = opencl_c("--target=amdgcn-amd-amdhsa", "-c", *flags)
    return build("ld.lld-19", "-shared", unlinked) if linked else unlinked


def hip(*flags: str) -> Path:
    common = ["-x", "hip", "-O2", "-nogpulib", "-nogpuinc", "-fPIC", "-c"]
    targets = ["--offload-arch=gfx90a:xnack-", "--offload-arch=gfx1100"]
    tools = Path(os.path.realpath(shutil.which("clang-19") or "")).parent
    return build("clang-19", f"-B{tools}", *common, *targets, *flags, SOURCES / "kernels.cu")


def clang_ptx(target: str = "sm_80") -> Path:
    flags = ["--cuda-device-only", f"--cuda-gpu-arch={target}", "--cuda-feature=+ptx80", "-S"]
    bare = ["-nocudalib", "-nocudainc", "--cuda-path=/nonexistent"]
    return build("clang-19", "-x", "cuda", "-O2", *bare, *flags, SOURCES / "kernels.cu")


def nvcc(*flags: str) -> Path:
    return build(toolkit("bin/nvcc"), *flags, SOURCES / "kernels.cu")


def ptxas(ptx: Path, target: str, *flags: str) -> tuple[Path, str]:
    return build_with_log(toolkit("bin/ptxas"), "-v", f"-arch={target}", *flags, ptx)


def glsl(environment: str, *flags: str) -> Path:
    return build("glslangValidator", "--target-env", environment, *flags, SOURCES / "bindings.comp")


def assembled(name: str) -> Path:
    return build("spirv-as", "--target-env", "spv1.3", SOURCES / f"{name}.spvasm")


def bundle(images: dict[str, Path]) -> bytes:
    """`images` maps AMD targets to code objects."""
    ids = ["host-x86_64-unknown-linux-gnu"] + [f"hipv4-amdgcn-amd-amdhsa--{t}" for t in images]
    inputs = [f"--input={path}" for path in [write(b""), *images.values()]]
    output = FOLDER / "bundle"
    run(
        "clang-offload-bundler-19",
        "--type=o",
        f"--targets={','.join(ids)}",
        *inputs,
        f"--output={output}",
    )
    return output.read_bytes()


def offload_binaries(images: dict[str, Path]) -> bytes:
    """Of version 1, each with one image. `images` maps targets to code objects."""
    options = [f"--image=file={path},triple=any,arch={arch}" for arch, path in images.items()]
    return build("clang-offload-packager-19", *options).read_bytes()


def offload_binary_version_2(images: dict[str, Path]) -> bytes:
    """Clang 19 cannot write this version, in which one binary holds all images."""
    start = 32 + 40 * len(images)
    entries = rest = b""
    for target, path in images.items():
        at, strings, code = start + len(rest), f"arch\0{target}\0".encode(), path.read_bytes()
        entries += struct.pack("<HHIQQQQ", 1, 1, 0, at, 1, at + 24 + len(strings), len(code))
        rest += struct.pack("<QQQ", at + 24, at + 29, len(target)) + strings + code
    header = struct.pack("<IIQQQ", 0xAD10FF10, 2, start + len(rest), 32, len(images))
    return header + entries + rest


def compress(method: str, data: bytes) -> bytes:
    if method == "zlib":
        return zlib.compress(data)
    packed = subprocess.run([method, "-c", write(data)], capture_output=True, check=True).stdout
    if method == "zstd":
        return packed
    # A fatbin holds the one block that is inside this LZ4 frame.
    (size,) = struct.unpack_from("<I", packed, 7)
    if size >> 31 == 0:
        return packed[11 : 11 + size]
    # The frame stores what does not shrink. As a block, that is one run of literals.
    full, rest = divmod(len(data) - 15, 255)
    return b"\xf0" + b"\xff" * full + bytes([rest]) + data


def compressed_bundle(plain: bytes, version: int, method: str, size: int | None = None) -> bytes:
    """One Clang writes only one header version, so this follows the bundler's documentation."""
    packed = compress(method, plain)
    size = len(plain) if size is None else size
    sizes = {
        1: lambda: struct.pack("<I", size),
        2: lambda: struct.pack("<II", 24 + len(packed), size),
        3: lambda: struct.pack("<QQ", 32 + len(packed), size),
    }[version]()
    start = b"CCOB" + struct.pack("<HH", version, method == "zstd")
    return start + sizes + hashlib.md5(plain).digest()[:8] + packed


def fatbin(images: Sequence[tuple[str, bytes]], method: str = "", size: int | None = None) -> bytes:
    """For machines without NVIDIA's tools. Each image is a target and PTX 8.1 or a cubin."""
    entries = b""
    for target, image in images:
        packed = compress(method, image) if method else image
        payload = packed + bytes(8 - len(packed) % 8)
        flags = {"": 0, "lz4": 0x2000, "zstd": 0x8000}[method]
        flags |= {"a": 0x100000, "f": 0x200000}.get(target[-1], 0)
        kind, major, minor = (2, 1, image[8]) if image.startswith(b"\x7fELF") else (1, 8, 1)
        entries += struct.pack("<HHIQII", kind, 0x101, 64, len(payload), len(packed), 0)
        entries += struct.pack("<HHIII", minor, major, int(target[3:].rstrip("af")), 0, 0)
        entries += struct.pack("<QQQ", flags, 0, size or len(image)) + payload
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def assemble(text: str, *flags: str) -> Path:
    return build("clang-19", "-x", "assembler", "-c", *flags, write(text.encode()))


def host_object(sections: dict[str, bytes]) -> Path:
    lines = [f'.section {name},"a"\n.incbin "{write(data)}"\n' for name, data in sections.items()]
    return assemble("".join(lines))


def archive(*members: Path) -> Path:
    path = write(repr(members).encode()).with_suffix(".a")
    run("llvm-ar-19", "rcS", path, *members)
    return path


def cubin(abi: int, flags: int) -> bytes:
    """For ABI 7 and for machines without NVIDIA's tools. Holds k(int, void*), of 24 registers."""
    source = """
        .section .text.k,"ax"; .globl k; .type k,@function; k: .zero 16
        .section .nv.info; .byte 4, 0x2f, 8, 0; .long 1, 24
        .section .nv.info.k; .byte 4, 0x17, 12, 0; .long 0; .short 1, 8; .long 8 << 18
                             .byte 4, 0x17, 12, 0; .long 0; .short 0, 0; .long 4 << 18
    """
    data = bytearray(assemble(source, "--target=x86_64-linux").read_bytes())
    symbol = data.index(b"\x12\x00\x03\x00")  # A global function in section 3.
    data[symbol + 1] = 0x10
    data[7:9] = (0x41 if abi >= 8 else 0x33), abi
    struct.pack_into("<HH", data, 16, 2, 190)
    struct.pack_into("<I", data, 48, flags)
    return bytes(data)


def amdgpu_version_2() -> bytes:
    """Clang no longer writes version 2. Holds old(global int* out, char small), for gfx803."""
    metadata = """---
Version:         [ 1, 0 ]
Kernels:
  - Name:            old
    SymbolName:      'old@kd'
    Args:
      - Name:            small
        Size:            1
        Align:           1
        ValueKind:       ByValue
      - Name:            out
        Size:            8
        Align:           8
        ValueKind:       GlobalBuffer
      - Size:            8
        Align:           8
        ValueKind:       HiddenGlobalOffsetX
    CodeProps:
      KernargSegmentSize: 24
...
"""
    source = f"""
        .text; .globl old; .type old,@gnu_indirect_function
        old: .zero 60; .long 12, 400, 0; .quad 24; .long 0; .short 9, 5; .zero 12
             .byte 4, 4, 4, 6; .zero 156
        .section .note,"a",@note
        .long 4, 16, 3; .asciz "AMD"; .short 0, 0; .long 8, 0, 3
        .long 4, {len(metadata)}, 10; .asciz "AMD"; .incbin "{write(metadata.encode())}"; .p2align 2
    """
    data = bytearray(assemble(source, "--target=x86_64-linux").read_bytes())
    data[7:9] = 64, 0
    struct.pack_into("<H", data, 18, 224)
    return bytes(data)


def patched(data: bytes, offset: int, layout: str, *values: int) -> bytes:
    result = bytearray(data)
    struct.pack_into(layout, result, offset, *values)
    return bytes(result)


def empty_ptx(target: str = "sm_80", kernels: Sequence[str] = ("k",)) -> bytes:
    entries = "".join(f".entry {name} {{ ret; }}\n" for name in kernels)
    return f".version 8.1\n.target {target}\n.address_size 64\n{entries}".encode()
