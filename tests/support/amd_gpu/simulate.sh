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
    skip "conda-forge's ROCr is not installed. ./dev test installs it if micromamba, mamba or conda is on PATH."
  # With HIP, if it is there. static_thunk.h explains the simulator's second name.
  shopt -s nullglob
  ln -s "$KEEL_CONDA_ROCR"/lib/lib{hsa-runtime64,amdhip64,amd_comgr,hiprtc,hiprtc-builtins,stdc++}.so.? "$libraries"
  ln -s libhsakmt.so.1 "$libraries/libdrm_amdgpu.so.1"
  # Images are not simulated. The second makes HIP flush its arguments in a way that can be seen.
  export HSA_DISABLE_IMAGE=1 DEBUG_CLR_KERNARG_HDP_FLUSH_WA=1
else
  # Each allocation then has its own poison and guard page. The other ROCr keeps its default.
  export HSA_DISABLE_FRAGMENT_ALLOCATOR=1
fi
# So that a second GPU need not compile the same source again.
[[ -z ${TEST_TMPDIR:-} ]] || export XDG_CACHE_HOME=$TEST_TMPDIR
LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$@"
