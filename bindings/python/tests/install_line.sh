#!/usr/bin/env bash
# Runs the guide's `pip install` line with the system's own pip, on a git repository of your choice.
# Usage: install_line.sh GUIDE REPOSITORY ENVIRONMENT
set -euo pipefail
line=$(grep -m1 '^pip install ' "$1")
git -C "$2" init -q
git -C "$2" add .
git -C "$2" -c user.name=test -c user.email=test@localhost commit -qm "The working tree"
/usr/bin/python3 -m venv "$3"
# The tests' own NumPy serves, so that nothing is downloaded.
"$KEEL_PYTHON" -c 'import sysconfig; print(sysconfig.get_path("purelib"))' \
  >"$(echo "$3"/lib/*/site-packages)/tests.pth"
PATH=$3/bin:$PATH PIP_NO_INDEX=1 bash -c "${line/\/path\/to\/keel/$2}"
