#!/usr/bin/env python3
"""Compares `keel inspect` with cuobjdump: the counts, the time to list images, and peak memory.

Exits with 1 if any count differs. Needs no GPU.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter

MIB = 1 << 20
# cuobjdump looks nowhere else, whereas Keel also finds code in a library's data.
FATBIN_SECTIONS = (None, ".nv_fatbin", "__nv_relfatbin")
# A process inherits the peak of the one that starts it, so that one must be small.
PRINT_PEAK = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(usage.ru_maxrss * 1024)
sys.exit(status != 0)
"""


def peak_bytes(*command: str) -> int:
    return int(subprocess.check_output([sys.executable, "-I", "-S", "-c", PRINT_PEAK, *command]))


def seconds(*command: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def count_lines(pattern: bytes, *command: str) -> int:
    matches = re.compile(pattern).search
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        count = sum(matches(line) is not None for line in process.stdout or [])
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return count


def cuobjdump_counts(cuobjdump: str, library: str) -> dict[str, int]:
    queries = {
        "cubin images": (rb"^ELF file", "--list-elf"),
        "cubin kernels": (rb"^STT_FUNC .* STO_ENTRY +(?!U )\S", "--dump-elf-symbols"),
        "ptx images": (rb"^PTX file", "--list-ptx"),
        "ptx kernels": (rb"^(\.visible |\.weak )?\s*\.entry\s", "--dump-ptx"),
    }
    return {
        name: count_lines(pattern, cuobjdump, option, library)
        for name, (pattern, option) in queries.items()
    }


def compare(keel: str, cuobjdump: str, library: str, runs: int) -> bool:
    """Prints the results for one library, and returns whether the counts agree."""
    images = json.loads(subprocess.check_output([keel, "inspect", "--json", library]))["images"]
    ours: Counter[str] = Counter()
    for image in images:
        kind = image["format"] if image["section"] in FATBIN_SECTIONS else "other"
        ours[f"{kind} images"] += 1
        ours[f"{kind} kernels"] += len(image["kernels"])
    theirs = cuobjdump_counts(cuobjdump, library)
    print(f"\n{library}\n{'':24}{'keel':>10}{'cuobjdump':>12}")
    for name, count in theirs.items():
        print(f"{name:24}{ours[name]:10}{count:12}{'' if ours[name] == count else '  DIFFERENT'}")
    if ours["other images"]:
        print(f"{'images in other sections':24}{ours['other images']:10}")

    listings = [keel, "inspect", "--list", library], [cuobjdump, "--list-elf", library]
    times = [[seconds(*command) for command in listings] for _ in range(runs)]
    our_time, their_time = map(statistics.median, zip(*times, strict=True))
    speedup = their_time / our_time
    print(f"{'list, ms':24}{our_time * 1e3:10.1f}{their_time * 1e3:12.1f}  {speedup:.1f} times")
    our_peak, their_peak = (peak_bytes(*command) / MIB for command in listings)
    print(f"{'list, peak MiB':24}{our_peak:10.1f}{their_peak:12.1f}")
    reading = peak_bytes(keel, "inspect", "--json", library)
    largest = max((image["size"] for image in images), default=0)
    print(f"{'read all, peak MiB':24}{reading / MIB:10.1f}")
    print(f"{'largest image, MiB':24}{largest / MIB:10.1f}")
    print(f"{'file, MiB':24}{os.path.getsize(library) / MIB:10.1f}")
    return all(ours[name] == count for name, count in theirs.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keel", help="the keel command")
    parser.add_argument("libraries", nargs="+", help="such as /usr/local/cuda/lib64/libcublas.so")
    parser.add_argument(
        "--cuobjdump", default=shutil.which("cuobjdump") or "/usr/local/cuda/bin/cuobjdump"
    )
    parser.add_argument("--runs", type=int, default=9, help="the times are medians of this many")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    for program in options.keel, options.cuobjdump:
        if not shutil.which(program):
            parser.error(f"cannot run {program}")
    try:
        print(f"No peak can read below {peak_bytes(options.keel, '--version') / MIB:.1f} MiB.")
        agree = [
            compare(options.keel, options.cuobjdump, library, options.runs)
            for library in options.libraries
        ]
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
    sys.exit(0 if all(agree) else "The counts differ.")


if __name__ == "__main__":
    main()
