#!/usr/bin/env bash
# Usage: embed.sh NAMESPACE::FUNCTION FILE...   Prints C++ that holds the files.
set -euo pipefail
function=$1
shift
echo '#include "base/embedded_files.h"'
echo "namespace ${function%::*} {"
index=0
for file in "$@"; do
  echo "alignas(16) static const char kFile$((index++))[] = \"\""
  od -An -v -to1 -w64 "$file" | sed 's/ /\\/g; s/.*/"&"/'
  echo ';'
done
echo "keel::base::EmbeddedFiles ${function##*::}() {"
echo 'static constexpr keel::base::EmbeddedFile kFiles[] = {'
index=0
for file in "$@"; do
  echo "{\"${file##*/}\", {kFile$index, sizeof kFile$index - 1}},"
  index=$((index + 1))
done
echo '}; return {kFiles}; } }'
