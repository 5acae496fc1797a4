#!/usr/bin/env bash
# Runs a program on one of the implementations that ./dev installs from conda-forge, and no other.
# Usage: other_implementation.sh lavapipe|pocl|intel PROGRAM [ARGUMENT...]
set -euo pipefail
source tests/support/skip.sh
name=$1
shift

[[ -n ${KEEL_CONDA_DEVICES:-} ]] ||
  skip "conda-forge's $name is not installed. ./dev test installs it if micromamba, mamba or conda is on PATH."
prefix=$KEEL_CONDA_DEVICES/$name
[[ $name != intel || $(uname -m) == x86_64 ]] || skip "Intel's OpenCL is only for x86-64."
if [[ $name == lavapipe ]]; then
  VK_ICD_FILENAMES=$(echo "$prefix"/share/vulkan/icd.d/lvp_icd.*.json)
  export KEEL_DRIVERS=vulkan VK_ICD_FILENAMES
else
  export KEEL_DRIVERS=opencl OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors KEEL_TEST_SPIRV=1
fi
[[ $name != intel ]] || export LD_LIBRARY_PATH=$prefix/lib
exec tests/conformance/run.sh "$@"
