# shellcheck shell=bash
# The formatters, linters and type checkers behind `./dev lint` and `./dev format`.

# select_files PATTERN: prints the files of $FILES whose names match.
select_files() { grep -E "$1" <<<"$FILES" || true; }

# each PATTERN COMMAND...: runs the command on the matching files, if there are any.
each() { select_files "$1" | xargs -r -d '\n' "${@:2}"; }

readonly C_FILES='\.(c|cc|h|hpp)$'
readonly BAZEL_FILES='(^|/)(BUILD|WORKSPACE|MODULE\.bazel)$|\.bzl$'

# prepare_linters [PATH...]: installs the tools and sets FILES.
prepare_linters() {
  need_packages build test lint
  need_buildifier
  need_cuda_headers
  need_python
  python_prefix lint clang-tidy==22.1.8 ruff==0.14.0 mypy==1.18.2 || die "could not install the linters"
  FILES=$(git ls-files --cached --others --exclude-standard -- "$@" |
    while read -r file; do [[ ! -e $file ]] || echo "$file"; done)
}

format() {
  prepare_linters "$@"
  each "$C_FILES" clang-format-19 -i
  each "$BAZEL_FILES" "$BUILDIFIER" -lint=fix
  each '\.pyi?$' "$TOOLS/lint/bin/ruff" format -q
}

# tidy PATTERN FLAG...
tidy() {
  local python
  python=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
  select_files "$1" | xargs -r -d '\n' -P "$(nproc)" -I{} \
    "$TOOLS/lint/bin/clang-tidy" --quiet {} -- -I. -Ihal -Iprimitives -isystem "$KEEL_CUDA_HOME/include" -isystem "$python" "${@:2}" 2>&1 |
    { grep -v '^[0-9]* warnings\? generated\.$' || true; }
}

lint() {
  prepare_linters "$@"
  local failed=0
  each "$C_FILES" clang-format-19 --dry-run -Werror || failed=1
  each "$BAZEL_FILES" "$BUILDIFIER" -mode=check -lint=warn -warnings=-module-docstring || failed=1
  each '\.sh$|^dev$|/(with-gpu|sanitize-cuda|generated-kernels)$|^\.ci/run$' shellcheck -x || failed=1
  each '\.pyi?$' "$TOOLS/lint/bin/ruff" format -q --check || failed=1
  each '\.pyi?$' "$TOOLS/lint/bin/ruff" check -q || failed=1
  select_files '\.py$' | { grep -vE '^tests/|_test\.py$' || true; } |
    xargs -r -d '\n' "$TOOLS/lint/bin/mypy" --python-executable "$KEEL_PYTHON" --no-error-summary || failed=1
  tidy '\.c$' -std=c99 || failed=1
  [[ -e $KEEL_CUDA_HOME/include/cublas_v2.h ]] || FILES=$(sed '\|^examples/cublas.cc$|d' <<<"$FILES")
  tidy '\.cc$' -std=c++20 -isystem "/usr/include/$(gcc -print-multiarch)/mpi" || failed=1
  ((failed == 0)) || die "lint found the problems above"
  say "lint is clean"
}
