"""Fuzzes one parser, with seeds from the real compilers: fuzz PARSER [LIBFUZZER OPTION...]"""

import contextlib
import itertools
import struct
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path

from codeobj.testdata import samples

FUZZER = Path(__file__).parent / "code_object_fuzzer"

ANNOTATION = b"// keel.kernel k x:buffer:8:4 y:local:0:16 z:value:4:0:float\n"


def ptx_seeds() -> list[bytes]:
    plain = [(samples.SOURCES / "declarations.ptx").read_bytes(), samples.clang_ptx().read_bytes()]
    entry = b".version 7.0\n.target sm_75\n.entry k(.param .u64 a, .param .u64 b) { ret; }\n"
    return [*plain, ANNOTATION + entry]


def cubin_seeds() -> list[bytes]:
    seeds = [samples.cubin(7, 0x5A0D5A), samples.cubin(8, 0x6005A04)]
    with contextlib.suppress(unittest.SkipTest):
        for flags in ([], ["-c"]):
            path, _ = samples.ptxas(samples.SOURCES / "declarations.ptx", "sm_90a", *flags)
            seeds.append(path.read_bytes())
    return seeds


def amdgpu_seeds() -> list[bytes]:
    built = [samples.amdgpu(), samples.amdgpu(linked=False)]
    return [samples.amdgpu_version_2(), *(path.read_bytes() for path in built)]


def spirv_seeds() -> list[bytes]:
    built = [samples.glsl("vulkan1.0"), samples.glsl("vulkan1.3")]
    built += [samples.assembled("entry_points"), samples.assembled("opencl")]
    return [path.read_bytes() for path in built]


def fatbin_seeds() -> list[bytes]:
    images = [("sm_90a", cubin_seeds()[0]), ("sm_80", ptx_seeds()[0])]
    return [samples.fatbin(images, method) for method in ("", "lz4", "zstd")]


def bundle_seeds() -> list[bytes]:
    images = {"gfx803": samples.write(samples.amdgpu_version_2())}
    plain = samples.bundle(images)
    forms = itertools.product((1, 2, 3), ("zlib", "zstd"))
    compressed = [samples.compressed_bundle(plain, *form) for form in forms]
    binaries = [samples.offload_binaries(images), samples.offload_binary_version_2(images)]
    source = b"// keel.opencl-c -DX\n" + ANNOTATION + b"kernel void k() {}"
    name = b"openmp-spirv64-unknown-unknown--opencl"
    header = struct.pack("<4Q", 1, 56 + len(name), len(source), len(name))
    return [plain, *compressed, *binaries, b"__CLANG_OFFLOAD_BUNDLE__" + header + name + source]


def host_seeds() -> list[bytes]:
    fatbins, bundles = fatbin_seeds(), bundle_seeds()
    loose = [spirv_seeds()[3], cubin_seeds()[0], fatbins[1], ptx_seeds()[0], bundles[1]]
    sections = {".nv_fatbin": fatbins[2], ".hip_fatbin": bundles[0], ".rodata": b"\0".join(loose)}
    archive = samples.archive(samples.host_object({".nv_fatbin": fatbins[1]}))
    return [samples.host_object(sections).read_bytes(), archive.read_bytes()]


SEEDS: dict[str, Callable[[], list[bytes]]] = {
    "ptx": ptx_seeds,
    "cubin": cubin_seeds,
    "amdgpu": amdgpu_seeds,
    "spirv": spirv_seeds,
    "fatbin": fatbin_seeds,
    "offload-bundle": bundle_seeds,
    "host": host_seeds,
}


def fuzz(parser: str, *options: str) -> int:
    """Returns the exit status. libFuzzer writes an input that fails to the current folder."""
    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(SEEDS[parser]()):
            Path(corpus, f"seed{index}").write_bytes(seed)
        # The memory limit leaves room for the largest zstd window that the reader allows.
        limits = ["-timeout=25", "-rss_limit_mb=4096", "-print_funcs=0"]
        return subprocess.call([FUZZER, f"--parser={parser}", *limits, corpus, *options])


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in SEEDS:
        sys.exit(f"{__doc__}\nThe parsers are {', '.join(SEEDS)}.")
    sys.exit(fuzz(*sys.argv[1:]))
