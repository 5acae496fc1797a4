#!/usr/bin/env bash
# Runs a program once for each device, with the device's id as its last argument.
# Usage: on_every_device.sh KEEL PROGRAM [ARGUMENT...]
set -euo pipefail
keel=$1
shift
devices=$("$keel" devices --json |
  python3 -c 'import json, sys; print(*(device["id"] for device in json.load(sys.stdin)["devices"]))')
if [[ -z $devices ]]; then
  echo "There is no device to run ${1##*/} on." >&2
  exit 1
fi
failed=()
for device in $devices; do
  "$@" "$device" || failed+=("$device")
done
if ((${#failed[@]})); then
  echo "${1##*/} failed on: ${failed[*]}" >&2
  exit 1
fi
