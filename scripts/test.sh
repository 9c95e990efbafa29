#!/usr/bin/env bash
# Sets up, builds and runs all tests.
#   test.sh [PYTEST ARGUMENT...]
#   test.sh --asan [PYTEST ARGUMENT...]   the same under AddressSanitizer and UBSan
#   test.sh --tsan                        the unit tests, the loaders' among them, under ThreadSanitizer
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"
cd "$root"

folder=build sanitize=
case ${1:-} in
  --asan) folder=build-asan sanitize=address,undefined && shift ;;
  --tsan) folder=build-tsan sanitize=thread && shift ;;
esac

packages=("${build_packages[@]}" catch2 ccache python3-venv strace mpich libmpich-dev openssl file dpkg-dev)
# Ubuntu has Chromium only as a snap.
if grep -qsx ID=debian /etc/os-release; then packages+=(chromium); fi
# Only root can make the test hosts and the test Slurm; for others those tests are skipped.
if ((EUID == 0)); then
  packages+=(iproute2 nftables openssh-client openssh-server munge slurmctld slurmd slurm-client)
fi
install_packages "${packages[@]}"

options=(-DFEEDBENCH_WERROR=ON "-DFEEDBENCH_SANITIZE=$sanitize")
build "$folder" "${options[@]}" -DFEEDBENCH_TESTS=ON
say "Unit tests"
"$folder/bin/unit_tests"
[[ $sanitize != thread ]] || exit 0

if command -v mpicxx.mpich >/dev/null; then build "$folder-mpich" "${options[@]}" -DFEEDBENCH_MPI=mpich; fi
python_tools
if command -v micromamba >/dev/null; then install_s3_tools; else say "There is no micromamba to install an S3 server with"; fi
say "End-to-end tests"
FEEDBENCH_BUILD=$root/$folder FEEDBENCH_SANITIZE=$sanitize build/venv/bin/pytest "$@"
