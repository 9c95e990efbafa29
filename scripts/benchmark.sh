#!/usr/bin/env bash
# The command line of MLPerf Storage's script of this name, which is feedbench's own. Builds on first use.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

[[ -x $root/build/bin/feedbench ]] || with_progress "$root/build/benchmark.log" build_programs
exec "$root/build/bin/feedbench" "$@"
