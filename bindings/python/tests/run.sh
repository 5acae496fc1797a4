#!/usr/bin/env bash
# Runs pytest on the package as the wheel holds it.
set -euo pipefail
: "${KEEL_PYTHON:?run this through ./dev test}"
tar -xmf bindings/python/wheel.tar -C "$TEST_TMPDIR"
unzip -q "$TEST_TMPDIR"/keel_gpu-*.whl -d "$TEST_TMPDIR/site"
export PYTHONPATH=$TEST_TMPDIR/site XDG_CACHE_HOME=$TEST_TMPDIR XDG_RUNTIME_DIR=$TEST_TMPDIR
exec "$KEEL_PYTHON" -m pytest -q -ra -p no:cacheprovider --junitxml="$XML_OUTPUT_FILE" "$@"
