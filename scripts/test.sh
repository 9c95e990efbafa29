#!/usr/bin/env bash
# Sets up, builds and runs all tests.
#   test.sh [PYTEST ARGUMENT...]
#   test.sh --asan [PYTEST ARGUMENT...]   the same under AddressSanitizer and UBSan
#   test.sh --current [PYTEST ARGUMENT...]   the same with conda-forge's current compiler and libraries, and the
#                                         tests of the portable archive and the container image
#   test.sh --asan-unit                   only the unit tests under those two, in the build of fuzz.sh
#   test.sh --tsan                        the unit tests, the loaders' among them, under ThreadSanitizer
#   test.sh --gcc11                       builds with the oldest supported compiler, and runs the unit tests
#   test.sh --arm [PYTEST ARGUMENT...]    cross-builds for aarch64, and tests that under QEMU against the x86 build
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"
# shellcheck source=scripts/conda.sh
source "$root/scripts/conda.sh"
cd "$root"

folder=build preset=tests mpich_preset=mpich sanitize='' portable='' tools=()
case ${1:-} in
  --current)
    folder=build-current preset=current tools=(with_conda)
    install_conda_packages
    shift
    ;;
  --asan)
    folder=build-asan preset=asan mpich_preset=asan-mpich sanitize=address,undefined
    shift
    ;;
  --asan-unit)
    configure_fuzz_build
    compile build-fuzz unit_tests
    run_unit_tests build-fuzz
    exit
    ;;
  --tsan)
    configure_tsan_build
    compile_strictly build-tsan unit_tests
    run_unit_tests build-tsan
    exit
    ;;
  --gcc11)
    install_packages "${build_packages[@]}" catch2 g++-11
    configure gcc11
    compile_strictly build-gcc11 all unit_tests
    run_unit_tests build-gcc11
    exit
    ;;
  --arm)
    shift
    exec scripts/test-arm.sh "$@"
    ;;
esac

packages=("${build_packages[@]}" catch2 python3-venv strace mpich libmpich-dev openssl file dpkg-dev)
# Ubuntu has Chromium only as a snap.
if grep -qsx ID=debian /etc/os-release; then packages+=(chromium); fi
# Only root can make the test hosts, mounts and Slurm; for others those tests are skipped.
if ((EUID == 0)); then
  packages+=(iproute2 nftables openssh-client openssh-server munge slurmctld slurmd slurm-client fuse3 libfuse3-dev)
fi
install_packages "${packages[@]}"

"${tools[@]}" configure "$preset"
"${tools[@]}" compile_strictly "$folder" all tests
run_unit_tests "$folder"

mpich_folder=$folder-mpich
if [[ $preset == current ]]; then
  # The tests that need MPICH have the system's, as in any other run.
  mpich_folder=build-mpich
  portable=$(make_portable_archive)
  if ((EUID == 0)); then install_container_tools; fi
fi

if command -v mpicxx.mpich >/dev/null; then
  configure "$mpich_preset"
  compile_strictly "$mpich_folder" feedbench dlio_benchmark
fi
python_tools
if command -v micromamba >/dev/null; then install_s3_tools; else say "There is no micromamba to install an S3 server with"; fi
say "End-to-end tests"
# The tests mostly wait, so there is a worker more than there are cores. Each file stays with one, for its servers.
workers=$(($(nproc) < 8 ? $(nproc) + 1 : 8))
FEEDBENCH_BUILD=$root/$folder FEEDBENCH_MPICH_BUILD=$root/$mpich_folder FEEDBENCH_SANITIZE=$sanitize \
  FEEDBENCH_PORTABLE=$portable build/venv/bin/pytest --numprocesses="$workers" --dist=loadfile "$@"
