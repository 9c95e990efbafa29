# shellcheck shell=bash
# Set-up that the other scripts share. Source it.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)

# shellcheck disable=SC2034 # The scripts that source this file use it.
build_packages=(g++ cmake make pkg-config libopenmpi-dev openmpi-bin libcli11-dev libcereal-dev libfmt-dev
  libyaml-cpp-dev nlohmann-json3-dev libisal-dev libssl-dev liburing-dev libbackward-cpp-dev libdw-dev
  libhdf5-dev libjpeg-dev libpng-dev zlib1g-dev libcurl4-openssl-dev libpugixml-dev)

say() { printf '==> %s\n' "$*" >&2; }

# install_packages NAME...: installs those that are missing, on Debian and Ubuntu. Elsewhere it lists them.
install_packages() {
  local missing=() sudo=() package
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu. Install your system's equivalents of: $*"
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      say "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}"
      return 1
    fi
    sudo=(sudo)
  fi
  say "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq >&2 || say "The package lists could not be updated; trying the old ones"
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# configure FOLDER [CMAKE ARGUMENT...]
configure() {
  local folder=$root/$1 cache=()
  shift
  if command -v ccache >/dev/null; then cache=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  cmake -S "$root" -B "$folder" -DCMAKE_BUILD_TYPE=Release --log-level=WARNING "${cache[@]}" "$@" >&2
}

# compile FOLDER [BUILD ARGUMENT...]
compile() {
  local folder=$1
  shift
  say "Building in $folder"
  # Lets checkouts, and build folders side by side, share compiled objects.
  CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 cmake --build "$root/$folder" --parallel "$(nproc)" "$@" >&2
}

# build FOLDER [CMAKE ARGUMENT...]
build() {
  configure "$@"
  compile "$1"
}

# Installs MinIO and rclone from conda-forge, in $s3_tools. False where there is no micromamba.
s3_tools=${XDG_CACHE_HOME:-$HOME/.cache}/feedbench/s3/bin
install_s3_tools() {
  [[ -x $s3_tools/minio && -x $s3_tools/rclone ]] && return
  command -v micromamba >/dev/null || return 1
  say "Installing MinIO and rclone in $s3_tools"
  micromamba create --quiet --yes --prefix "$(dirname "$s3_tools")" --channel conda-forge minio-server rclone >&2
}

# Installs the Python tools of the tests and the linters in build/venv.
python_tools() {
  local venv=$root/build/venv wanted=$root/test/requirements.txt python=/usr/bin/python3
  cmp -s "$wanted" "$venv/requirements.txt" && return
  [[ -x $python ]] || python=python3
  say "Installing the Python packages of test/requirements.txt in build/venv"
  "$python" -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$wanted"
  cp "$wanted" "$venv/requirements.txt"
}
