#!/usr/bin/env bash
# Puts each file in its place under a prefix, and packs that. No file records the prefix.
# Usage: archive.sh TAR FILE... [--static NAME FILE...]...
set -euo pipefail
tar=$1
shift
prefix=$(mktemp -d)
trap 'rm -r "$prefix"' EXIT

templates=() sonames=()
while (($#)) && [[ $1 != --static ]]; do
  case $1 in
    *.o | *.flags) ;;
    *.in) templates+=("$1") ;;
    *.h | *.hpp) install -D -m644 -t "$prefix/include/keel" "$1" ;;
    *.so.*) install -D -s -t "$prefix/lib" "$1" && sonames+=("${1##*/}") ;;
    *LICENSE) install -D -m644 -t "$prefix/share/doc/keel" "$1" ;;
    *) install -D -s -t "$prefix/bin" "$1" ;;
  esac
  shift
done

mkdir -p "$prefix/share/bash-completion/completions"
"$prefix/bin/keel" completion bash >"$prefix/share/bash-completion/completions/keel"

version=$(sed -n 's/^#define KEEL_VERSION_[A-Z]* //p' "$prefix/include/keel/status.h" | paste -sd.)
for soname in "${sonames[@]}"; do
  mv "$prefix/lib/$soname" "$prefix/lib/${soname%.*}.$version"
  ln -s "${soname%.*}.$version" "$prefix/lib/$soname"
  ln -s "$soname" "$prefix/lib/${soname%.*}"
done

# One object whose only global symbols are the API, so that none clashes with a program's own. That
# takes dissolving the section groups, and weakening the unique symbols, which objcopy passes over.
while (($#)); do
  name=$2 objects=()
  shift 2
  while (($#)) && [[ $1 != --static ]]; do
    [[ $1 != *.o ]] || objects+=("$1")
    [[ $1 != *.flags || $name != keel ]] || libraries="$(<"$1") -lstdc++ -lm"
    shift
  done
  object=$prefix/$name.o
  ld -r --force-group-allocation -o "$object" "${objects[@]}"
  nm "$object" | awk '$2 == "u" { print $3 } END { print "none" }' >"$prefix/unique"
  objcopy --weaken-symbols="$prefix/unique" "$object"
  objcopy --wildcard --keep-global-symbol='keel_*' --strip-unneeded "$object"
  ar rcsD "$prefix/lib/lib$name.a" "$object"
  rm "$object" "$prefix/unique"
done

mkdir -p "$prefix"/lib/{pkgconfig,cmake/keel}
for template in "${templates[@]}"; do
  name=$(basename "$template" .in)
  [[ $name == *.pc ]] && folder=pkgconfig || folder=cmake/keel
  sed "s/@VERSION@/$version/; s/@MAJOR@/${version%%.*}/; s/@LIBRARIES@/$libraries/" "$template" \
    >"$prefix/lib/$folder/$name"
done

# With no entries for folders, unpacking leaves those that exist as they are.
find "$prefix" ! -type d -printf '%P\n' | sort |
  tar -c -f "$tar" -C "$prefix" --owner=0 --group=0 --mtime=@0 --mode=u=rwX,go=rX -T -
