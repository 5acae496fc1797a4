#!/usr/bin/env bash
# Runs runtests.jl for Bazel, with a depot and caches of its own. Usage: run.sh LIBKEEL
set -euo pipefail
source tests/support/skip.sh
[[ -n ${KEEL_JULIA:-} ]] || skip "needs Julia 1.12"
export KEEL_LIBRARY=$PWD/$1 HOME=$TEST_TMPDIR XDG_CACHE_HOME=$TEST_TMPDIR XDG_RUNTIME_DIR=$TEST_TMPDIR
export JULIA_DEPOT_PATH=$TEST_TMPDIR/depot: JULIA_LOAD_PATH=$PWD/bindings/julia:@stdlib
export KEEL_TEST_REPORT=$TEST_TMPDIR/cases.xml

# Nearly all the time goes to compiling code that then runs for a moment. So neither Julia nor
# lavapipe optimises its machine code, and the parts with small arrays are interpreted on the host.
export GALLIVM_PERF=nopt
julia=("$KEEL_JULIA" --startup-file=no "--threads=3,0" --gcthreads=1 -O0 -g0)
status=0
"${julia[@]}" bindings/julia/test/runtests.jl operations runtime || status=$?
"${julia[@]}" --compile=min bindings/julia/test/runtests.jl kernels arrays algorithms || status=$?
echo "<testsuite>$(cat "$KEEL_TEST_REPORT")</testsuite>" >"$XML_OUTPUT_FILE"
exit $status
