#!/usr/bin/env bash
# The command line of MLPerf Storage's script of this name, which is feedbench's own. Builds on first use.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

if [[ ! -x $root/build/bin/feedbench ]]; then
  install_packages "${build_packages[@]}"
  build build
fi
exec "$root/build/bin/feedbench" "$@"
