#!/usr/bin/env bash
# Runs runtests.jl for Bazel, with a depot and caches of its own. Usage: run.sh LIBKEEL
set -euo pipefail
source tests/support/skip.sh
[[ -n ${KEEL_JULIA:-} ]] || skip "needs Julia 1.12"
export KEEL_LIBRARY=$PWD/$1 HOME=$TEST_TMPDIR XDG_CACHE_HOME=$TEST_TMPDIR XDG_RUNTIME_DIR=$TEST_TMPDIR
export JULIA_DEPOT_PATH=$TEST_TMPDIR/depot: JULIA_LOAD_PATH=$PWD/bindings/julia:@stdlib
exec "$KEEL_JULIA" --startup-file=no --threads=3,0 -O0 bindings/julia/test/runtests.jl
