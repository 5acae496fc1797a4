# shellcheck shell=bash

# skip REASON: ends a shell test, and reports it to Bazel as skipped.
skip() {
  echo "skipped: $1"
  cat >"${XML_OUTPUT_FILE:-/dev/null}" <<END
<testsuites><testsuite><testcase name="${TEST_TARGET:-}"><skipped message="$1"/></testcase></testsuite></testsuites>
END
  : >"${TEST_SHARD_STATUS_FILE:-/dev/null}"
  exit 0
}
