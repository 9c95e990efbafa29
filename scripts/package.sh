#!/usr/bin/env bash
# Makes packages in build/packages.
#   package.sh              an archive that needs this system's glibc and MPI and, on Debian or Ubuntu, a .deb
#   package.sh --portable   an archive with its own MPI, for any Linux from RHEL 8 on
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"
# shellcheck source=scripts/conda.sh
source "$root/scripts/conda.sh"

case ${1:-} in
  '') ;;
  --portable)
    install_conda_packages
    with_conda configure current
    with_conda compile build-current
    make_portable_archive
    exit
    ;;
  *)
    say "Usage: package.sh [--portable]"
    exit 2
    ;;
esac

install_packages "${build_packages[@]}" dpkg-dev file
build_programs
cd "$root/build"

read -r _ version _ mpi < <(bin/feedbench --version | sed 's/([^)]*) //')
name=feedbench-$version-linux-$(uname -m)
stage=packages/$name
rm -rf "$stage"
cmake --install . --prefix "$stage" >/dev/null
cmake --install . --prefix "$stage" --component libraries >/dev/null

glibc=$(objdump -p "$stage"/bin/* "$stage"/lib/feedbench/*.so* | grep -o 'GLIBC_2[0-9.]*' | sort -V | tail -n 1)
library=$(objdump -p bin/feedbench | grep -o 'libmpi[a-z]*\.so[0-9.]*' | head -n 1)
printf 'Unpack anywhere, at the same path on every host, and run bin/feedbench. It needs:\n  glibc %s or later\n  %s, and mpiexec on PATH; it was built with %s\n' \
  "${glibc#GLIBC_}" "$library" "$mpi" | tee "$stage/REQUIREMENTS" >&2

if command -v dpkg-query >/dev/null; then
  # The licences of the libraries travel with them.
  for file in "$stage"/lib/feedbench/*.so*; do
    [[ $file != */libfeedbench-* ]] || continue
    package=$(dpkg-query -S "*/$(basename "$file")" | head -n 1 | cut -d: -f1)
    notice=/usr/share/doc/$package/copyright
    if [[ -f $notice ]]; then install -D -m 644 "$notice" "$stage/share/doc/feedbench/libraries/$package"; fi
  done
  cpack >/dev/null
fi
tar --owner=0 --group=0 -czf "$stage.tar.gz" -C packages "$name"
rm -rf "$stage" packages/_CPack_Packages
ls "$PWD"/packages/*
