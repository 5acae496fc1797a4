#!/usr/bin/env bash
# Runs a program with a cache folder that the vendors' compilers can write to.
export XDG_CACHE_HOME=$TEST_TMPDIR XDG_RUNTIME_DIR=$TEST_TMPDIR
exec "$@"
