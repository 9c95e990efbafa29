#!/usr/bin/env bash
# CMake's compiler launcher for the scripts' builds. Usage: compile.sh COMPILER ARGUMENT...
#
# It stands in for -Werror, which would change the flags and so compile everything again. An object that drew a
# warning is an error under FEEDBENCH_STRICT=1. Otherwise it keeps a file OBJECT.warnings, by which a later strict
# build finds it.
set -uo pipefail

object='' previous=''
for word; do
  [[ $previous != -o ]] || object=$word
  previous=$word
done

if command -v ccache >/dev/null; then
  # Checkouts, and build folders side by side, share objects. Depend mode spares a miss the preprocessor's pass.
  export CCACHE_BASEDIR=${0%/scripts/*} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
  set -- ccache "$@"
fi

messages=$(LC_ALL=C "$@" 2>&1)
status=$?
[[ -z $messages ]] || printf '%s\n' "$messages" >&2

if ((status != 0)) || [[ $messages != *'warning: '* ]]; then
  rm -f "$object.warnings"
  exit "$status"
elif [[ -n ${FEEDBENCH_STRICT:-} ]]; then
  echo "error: warnings are errors in this build" >&2
  rm -f "$object"
  exit 1
fi
printf '%s\n' "$messages" >"$object.warnings"
