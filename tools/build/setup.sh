# shellcheck shell=bash
# Installs what ./dev needs. Each function returns at once when nothing is missing.

readonly BAZEL_VERSION=7.7.1
readonly BUILDIFIER_VERSION=8.2.1
readonly TOOLS=${KEEL_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/keel-dev}

say() { echo "dev: $*" >&2; }

die() {
  say "$@"
  exit 1
}

# offered PACKAGE...: prints those that are required, and the optional ones that apt knows.
offered() {
  local package
  for package in "$@"; do
    if [[ $package != *\? ]] || LC_ALL=C apt-cache policy "${package%\?}" | grep 'Candidate: [0-9]' >/dev/null; then
      echo "${package%\?}"
    fi
  done
}

# need_packages GROUP...: the groups are those of packages.txt.
need_packages() {
  local group package wanted=() missing=() root=()
  for group in "$@"; do
    read -r -d '' -a wanted < <(sed -n "s/^$group://p" tools/build/packages.txt) || true
    if ! command -v dpkg-query >/dev/null; then
      say "not a Debian system; assuming the equivalents of: ${wanted[*]%\?}"
      continue
    fi
    local installed
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "${wanted[@]%\?}" 2>/dev/null || true)
    for package in "${wanted[@]}"; do
      grep -qxF "installed ${package%\?}" <<<"$installed" || missing+=("$package")
    done
  done
  [[ -n $(offered "${missing[@]}") ]] || return 0
  ((EUID == 0)) || root=(sudo)
  say "updating the package lists"
  "${root[@]}" apt-get update -qq >&2
  mapfile -t missing < <(offered "${missing[@]}")
  say "installing ${missing[*]}"
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# conda_prefix NAME SPEC...: installs from conda-forge into $TOOLS/NAME. Fails without a conda.
conda_prefix() {
  local prefix=$TOOLS/$1 conda output
  shift
  [[ -e $prefix/.complete ]] && return
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  say "installing $*"
  rm -rf "$prefix"
  # With --quiet, micromamba drops its errors too.
  if ! output=$("$conda" create -y -p "$prefix" --override-channels -c conda-forge "$@" 2>&1); then
    say "${conda##*/} could not install $*:"
    tail -n 40 <<<"$output" >&2
    return 1
  fi
  touch "$prefix/.complete"
}

# download URL FILE: fetches an executable.
download() {
  [[ -x $2 ]] && return
  say "fetching $1"
  mkdir -p "${2%/*}"
  curl -fsSL --retry 3 -o "$2.part" "$1" || die "could not fetch $1"
  chmod +x "$2.part"
  mv "$2.part" "$2"
}

# python_prefix NAME REQUIREMENT...: installs into the virtual environment $TOOLS/NAME.
python_prefix() {
  local prefix=$TOOLS/$1
  shift
  [[ -e $prefix/.complete && $(<"$prefix/.complete") == "$*" ]] && return
  say "installing $*"
  python3 -m venv "$prefix" && "$prefix/bin/pip" -q --disable-pip-version-check install "$@" >&2 &&
    echo "$*" >"$prefix/.complete"
}

# Sets BAZEL to a command line that runs Bazel 7.
# shellcheck disable=SC2034
need_bazel() {
  local prefix=$TOOLS/bazel
  if command -v bazelisk >/dev/null; then
    BAZEL=(bazelisk)
  elif command -v bazel >/dev/null && [[ $(bazel --version 2>/dev/null) == "bazel 7."* ]]; then
    BAZEL=(bazel)
  elif conda_prefix bazel "bazel=$BAZEL_VERSION"; then
    # Conda's Bazel needs conda's JDK and an output root inside its prefix, and its launcher script
    # splits arguments that hold spaces.
    BAZEL=("$prefix/bin/bazel-real" "--output_user_root=$prefix/share/bazel"
      "--server_javabase=$prefix/lib/jvm")
  else
    local file
    file=bazel-$BAZEL_VERSION-linux-$(uname -m | sed s/aarch64/arm64/)
    download "https://github.com/bazelbuild/bazel/releases/download/$BAZEL_VERSION/$file" "$TOOLS/$file"
    BAZEL=("$TOOLS/$file")
  fi
}

# Sets BUILDIFIER.
need_buildifier() {
  if conda_prefix buildifier buildifier; then
    BUILDIFIER=$TOOLS/buildifier/bin/buildifier
  else
    local file
    file=buildifier-linux-$(dpkg --print-architecture)
    BUILDIFIER=$TOOLS/$file
    download "https://github.com/bazelbuild/buildtools/releases/download/v$BUILDIFIER_VERSION/$file" \
      "$BUILDIFIER"
  fi
}

# Exports KEEL_CUDA_HOME, a folder that holds include/cuda.h: the toolkit, or NVIDIA's header wheel.
need_cuda_headers() {
  local root
  for root in "${KEEL_CUDA_HOME:-}" "${CUDA_HOME:-}" /usr/local/cuda; do
    if [[ -n $root ]] && grep -qs cuGetProcAddress_v12000 "$root/include/cudaTypedefs.h"; then
      export KEEL_CUDA_HOME=$root
      return
    fi
  done
  python_prefix cuda nvidia-cuda-runtime-cu12==12.8.90 || die "could not install cuda.h"
  KEEL_CUDA_HOME=$(echo "$TOOLS"/cuda/lib/python3*/site-packages/nvidia/cuda_runtime)
  export KEEL_CUDA_HOME
}

# Exports KEEL_CONDA_ROCR, a second ROCr for the HSA tests, with HIP. They use the system's LLVM 19.
# Without a conda, those tests skip.
need_conda_rocr() {
  if conda_prefix rocm --no-deps {rocr-runtime,hip-runtime-amd,rocm-comgr}=6.3.3 libstdcxx; then
    export KEEL_CONDA_ROCR=$TOOLS/rocm
  elif command -v micromamba mamba conda >/dev/null; then
    die "could not install ROCr and HIP from conda-forge"
  fi
}

# Exports KEEL_CONDA_DEVICES, a folder with three more implementations for the conformance suite.
# Each has a prefix of its own, since they need different LLVMs. Without a conda, those tests skip.
need_conda_devices() {
  if conda_prefix devices/lavapipe mesalib=26.2 && conda_prefix devices/pocl pocl-cpu=7.1 &&
    { [[ $(uname -m) != x86_64 ]] || conda_prefix devices/intel intel-opencl-rt=2026; }; then
    export KEEL_CONDA_DEVICES=$TOOLS/devices
  elif command -v micromamba mamba conda >/dev/null; then
    die "could not install lavapipe, PoCL and Intel's OpenCL from conda-forge"
  fi
}

# Exports KEEL_PYTHON, an interpreter that has what the Python package's tests need.
need_python() {
  python_prefix python numpy==2.3.4 pytest==8.4.2 auditwheel==6.8.2 tinygrad==0.14.0 ||
    die "could not install what the Python tests need"
  export KEEL_PYTHON=$TOOLS/python/bin/python
}

# Exports KEEL_JULIA, the command. Without a conda or Julia 1.12 on PATH, the Julia tests skip.
need_julia() {
  if conda_prefix julia julia=1.12; then
    export KEEL_JULIA=$TOOLS/julia/bin/julia
  elif command -v micromamba mamba conda >/dev/null; then
    die "could not install Julia from conda-forge"
  elif command -v julia >/dev/null; then
    KEEL_JULIA=$(julia --startup-file=no -e 'VERSION < v"1.12" || print(joinpath(Sys.BINDIR, "julia"))')
    export KEEL_JULIA
  fi
}
