#!/usr/bin/env bash
# Runs a program with Oclgrind as its only device, and fails if Oclgrind reports anything.
# Usage: oclgrind.sh PROGRAM [ARGUMENT...]
set -euo pipefail
source tests/support/skip.sh
command -v oclgrind >/dev/null || skip "Oclgrind is not installed"
folder=$(mktemp -d "$TEST_TMPDIR/oclgrind.XXXXXX")
realpath -e "$(dirname "$(command -v oclgrind)")/../lib/oclgrind/liboclgrind-rt-icd.so" >"$folder/oclgrind.icd"
export OCL_ICD_VENDORS=$folder OPENCL_LAYERS=${OPENCL_LAYERS-$PWD/tests/oclgrind/libone_at_a_time.so}
export KEEL_DRIVERS=opencl KEEL_POOLING=0 XDG_CACHE_HOME=$folder
export OCLGRIND_CHECK_API=1 OCLGRIND_NUM_THREADS=1

status=0
"$@" 2>"$folder/errors" || status=$?
# Oclgrind's reports are paragraphs. The suite gives it bad code on purpose.
reports=$(sed -E '/^[0-9]+ (errors?|warnings?).* generated\.$/d' "$folder/errors" |
  awk -v RS= '!/Error: +CL_(BUILD_PROGRAM_FAILURE|INVALID_BINARY)/')
[[ -z $reports ]] || {
  printf 'Oclgrind reports:\n%s\n' "$reports"
  exit 1
}
exit $status
