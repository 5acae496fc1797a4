#!/usr/bin/env bash
# `pip install git+file://...` of the working tree, and a kernel run by what it installs.
set -euo pipefail
checkout=$(dirname "$(realpath pyproject.toml)")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset TEST_TMPDIR # Bazel would put its own files there.
cd "$scratch"

git init -q source
git -C "$checkout" ls-files -z --cached --others --exclude-standard |
  tar -C "$checkout" --null --ignore-failed-read -T - -c | tar -C source -x
git -C source add .
git -C source -c user.name=test -c user.email=test@localhost commit -qm "The working tree"

python3 -m venv environment
environment/bin/pip install -v --no-index "git+file://$scratch/source"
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
