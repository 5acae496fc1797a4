#!/usr/bin/env bash
# The guide's `pip install` line on the working tree, and a kernel run by what it installs.
set -euo pipefail
checkout=$(dirname "$(realpath pyproject.toml)")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset TEST_TMPDIR # Bazel would put its own files there.
cd "$scratch"

mkdir source
git -C "$checkout" ls-files -z --cached --others --exclude-standard |
  tar -C "$checkout" --null --ignore-failed-read -T - -c | tar -C source -x
"$checkout/bindings/python/tests/install_line.sh" "$checkout/docs/python.md" "$scratch/source" \
  "$scratch/environment"
rm -rf source

environment/bin/keel devices
environment/bin/python - <<'END'
import array, keel
device = keel.device("opencl")
square = device.load("kernel void f(global int* x) { int i = get_global_id(0); x[i] = i * i; }")
queue, buffer = device.queue(), device.allocate(16)
queue.launch(square.kernel(), 4, 1, buffer)
assert array.array("i", queue.read(buffer)).tolist() == [0, 1, 4, 9]
END
