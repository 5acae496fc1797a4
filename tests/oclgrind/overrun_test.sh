#!/usr/bin/env bash
# A kernel that writes one word past its buffer must fail under oclgrind.sh.
set -euo pipefail
source tests/support/skip.sh
command -v oclgrind >/dev/null || skip "Oclgrind is not installed"
run() { tests/oclgrind/oclgrind.sh tests/oclgrind/overrun "$1"; }

run 0
if output=$(run 1); then
  echo "the overrun went unnoticed"
  exit 1
fi
grep "Invalid write of size 4" <<<"$output"
