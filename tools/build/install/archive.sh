#!/usr/bin/env bash
# Puts each file in its place under a prefix, and packs that. No file records the prefix.
# Usage: archive.sh TAR FILE...
set -euo pipefail
tar=$1
shift
prefix=$(mktemp -d)
trap 'rm -r "$prefix"' EXIT

objects=() templates=()
for file in "$@"; do
  case $file in
    *.o) objects+=("$file") ;;
    *.in) templates+=("$file") ;;
    *.flags) libraries="$(<"$file") -lstdc++ -lm" ;;
    *.h | *.hpp) install -D -m644 -t "$prefix/include/keel" "$file" ;;
    *.so.*) install -D -s -t "$prefix/lib" "$file" && soname=${file##*/} ;;
    *LICENSE) install -D -m644 -t "$prefix/share/doc/keel" "$file" ;;
    *) install -D -s -t "$prefix/bin" "$file" ;;
  esac
done

version=$(sed -n 's/^#define KEEL_VERSION_[A-Z]* //p' "$prefix/include/keel/status.h" | paste -sd.)
mv "$prefix/lib/$soname" "$prefix/lib/libkeel.so.$version"
ln -s "libkeel.so.$version" "$prefix/lib/$soname"
ln -s "$soname" "$prefix/lib/libkeel.so"

# One object whose only global symbols are the API, so that none clashes with a program's own. That
# takes dissolving the section groups, and weakening the unique symbols, which objcopy passes over.
ld -r --force-group-allocation -o "$prefix/keel.o" "${objects[@]}"
nm "$prefix/keel.o" | awk '$2 == "u" { print $3 } END { print "none" }' >"$prefix/unique"
objcopy --weaken-symbols="$prefix/unique" "$prefix/keel.o"
objcopy --wildcard --keep-global-symbol='keel_*' --strip-unneeded "$prefix/keel.o"
ar rcsD "$prefix/lib/libkeel.a" "$prefix/keel.o"
rm "$prefix/keel.o" "$prefix/unique"

mkdir -p "$prefix"/lib/{pkgconfig,cmake/keel}
for template in "${templates[@]}"; do
  name=$(basename "$template" .in)
  [[ $name == *.pc ]] && folder=pkgconfig || folder=cmake/keel
  sed "s/@VERSION@/$version/; s/@SONAME@/$soname/; s/@LIBRARIES@/$libraries/" "$template" \
    >"$prefix/lib/$folder/$name"
done

# With no entries for folders, unpacking leaves those that exist as they are.
find "$prefix" ! -type d -printf '%P\n' | sort |
  tar -c -f "$tar" -C "$prefix" --owner=0 --group=0 --mtime=@0 --mode=u=rwX,go=rX -T -
