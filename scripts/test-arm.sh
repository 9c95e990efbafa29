#!/usr/bin/env bash
# What `test.sh --arm` runs, on an x86 host with Debian: it cross-builds for aarch64 in build-arm/, runs the unit tests
# under QEMU's user mode, and compares that build with the one in build/. Arguments go to pytest.
# The arm64 libraries are unpacked in ~/.cache/feedbench/arm64, and are not installed on the host.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"
cd "$root"

# cmake/aarch64.cmake and the tests find the sysroot by this variable.
export FEEDBENCH_SYSROOT=${XDG_CACHE_HOME:-$HOME/.cache}/feedbench/arm64

# download_arm_packages FOLDER NAME...: puts those packages and all that they depend on in FOLDER/archives.
# apt has the host's sources and settings, but a state of its own, in which nothing is installed.
download_arm_packages() {
  local folder=$1
  shift
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::State=$folder" -o "Dir::State::status=$folder/status" -o "Dir::Cache=$folder")
  mkdir -p "$folder/lists/partial" "$folder/archives/partial"
  touch "$folder/status"
  "${apt[@]}" update >&2 || say "Some package lists for arm64 could not be fetched; trying the others"
  "${apt[@]}" install --yes --download-only --no-install-recommends "$@" >&2
}

# make_arm_sysroot NAME...: unpacks those arm64 packages in the sysroot, unless it holds just those already.
make_arm_sysroot() {
  local sysroot=$FEEDBENCH_SYSROOT downloads=$FEEDBENCH_SYSROOT/downloads package link
  [[ -f $sysroot/packages && $(<"$sysroot/packages") == "$*" ]] && return
  say "Unpacking the arm64 libraries in $sysroot"
  rm -rf "$sysroot"
  download_arm_packages "$downloads" "$@"
  for package in "$downloads"/archives/*.deb; do dpkg-deb --extract "$package" "$sysroot"; done
  rm -r "$downloads"
  # A link to an absolute path would lead out of the sysroot.
  while IFS= read -r -d '' link; do
    ln --symbolic --relative --force --no-target-directory "$sysroot$(readlink "$link")" "$link"
  done < <(find "$sysroot" -type l -lname '/*' -print0)
  echo "$*" >"$sysroot/packages"
}

install_packages "${build_packages[@]}" g++-aarch64-linux-gnu qemu-user python3-venv strace
mapfile -t libraries < <(printf '%s\n' "${build_packages[@]}" | grep -e '-dev$')
make_arm_sysroot "${libraries[@]}" catch2

configure arm
compile_strictly build-arm all unit_tests
# Unlike `run_unit_tests`, this allows skips in CI too, since QEMU has no io_uring.
say "Unit tests in build-arm, under QEMU"
slow_test='an npz file past 4 GiB reads'
say "skipped: '$slow_test', since QEMU takes minutes to generate and checksum that much"
qemu-aarch64 -L "$FEEDBENCH_SYSROOT" build-arm/bin/unit_tests "~$slow_test"

build_programs
python_tools
say "The Arm build against the x86 build"
build/venv/bin/pytest --numprocesses=auto test/e2e/arm_against_x86.py "$@"
