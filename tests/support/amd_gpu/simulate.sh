#!/usr/bin/env bash
# Runs a program on real ROCr with the simulator in place of libhsakmt.
# Usage: simulate.sh system|conda SIMULATOR PROGRAM [ARGUMENT...]
set -euo pipefail
source tests/support/skip.sh
rocr=$1 simulator=$2
shift 2

# ROCr looks for libhsakmt beside itself first, so both go into one folder.
libraries=$(mktemp -d "${TEST_TMPDIR:-/tmp}/rocr.XXXXXX")
trap 'rm -r "$libraries"' EXIT
ln -s "$(realpath "$simulator")" "$libraries/libhsakmt.so.1"
if [[ $rocr == conda ]]; then
  [[ -n ${KEEL_CONDA_ROCR:-} ]] ||
    skip "conda-forge's ROCr 6.1 is not installed. ./dev test installs it if micromamba, mamba or conda is on PATH."
  ln -s "$(realpath -e "$KEEL_CONDA_ROCR/lib/libhsa-runtime64.so.1")" "$libraries/libhsa-runtime64.so.1"
else
  # Each allocation then has its own poison and guard page. The other ROCr keeps its default.
  export HSA_DISABLE_FRAGMENT_ALLOCATOR=1
fi
LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$@"
