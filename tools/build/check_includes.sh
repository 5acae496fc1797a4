#!/usr/bin/env bash
# Usage: check_includes.sh TARGET DECLARED SOURCE...
# Fails if a source has an #include "..." of a file that is not among the lines of DECLARED.
set -euo pipefail
awk -v target="$1" '
  FILENAME == ARGV[1] {
    # A header may be included by any ending of its path.
    do { declared[$0] = 1 } while (sub(/^[^\/]*\//, ""))
    next
  }
  /^[ \t]*#[ \t]*include[ \t]*"/ {
    split($0, parts, "\"")
    if (parts[2] in declared) next
    print FILENAME ":" FNR ": " parts[2] " is not a header of " target " or of its direct deps"
    failed = 1
  }
  END { exit failed }
' "${@:2}" >&2
