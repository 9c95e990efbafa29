#!/usr/bin/env bash
# Runs the libFuzzer targets of test/fuzz from the inputs in test/fuzz/seeds, and from files that feedbench writes.
#   fuzz.sh                      a short pass from a fixed seed
#   fuzz.sh SECONDS [TARGET...]  each for that long
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

length=(-seed=1 -runs=5000)
if (($#)); then length=("-max_total_time=$1") && shift; fi
targets=("$@")
((${#targets[@]})) || targets=(formats own_files workload text records traces)

[[ -x $root/build/bin/feedbench ]] || build_programs
configure_fuzz_build
compile build-fuzz "${targets[@]/#/fuzz_}"

work=$(mktemp -d -p "$([[ -w /dev/shm ]] && echo /dev/shm || echo "${TMPDIR:-/tmp}")")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p seeds/{formats,own_files,workload,text,records,traces}

# seed TARGET CHOICE: makes standard input a seed for one of the target's parsers.
seed() { { printf '%b' "\\0$(printf %o "$2")" && cat; } >"$(mktemp -p "seeds/$1")"; }
quietly() { "$root/build/bin/feedbench" "$@" >log 2>&1 || { cat log >&2 && return 1; }; }

small=(-w unet3d -g h100 -p dataset.num_files_train=2 dataset.record_length=64 dataset.record_length_stdev=0
  reader.batch_size=1 train.epochs=1 train.computation_time=0.01)
for kind in 0:tfrecord:none 1:npz:none 1:npz:zip 2:npy:none 3:jpeg:none 4:png:none 5:csv:none 5:csv:gzip; do
  IFS=: read -r choice format compression <<<"$kind"
  quietly datagen "${small[@]}" "dataset.format=$format" "dataset.compression=$compression" --replace
  for variant in 0 8 24; do cat data/unet3d/train/img_0_* | seed formats $((choice + variant)); done
done
quietly run "${small[@]}" dataset.format=csv -r out
several=(dataset.data_folder=own dataset.num_samples_per_file=3 dataset.sequence_length=3 dataset.tar_format=pax
  dataset.parquet.row_group_size=2 'dataset.parquet.columns=[int8,{name:b,size:2},string]')
for kind in 0:webdataset:none 0:webdataset:gzip 1:parquet:none 2:tfrecord:none 2:tfrecord:zlib 3:tokens:none \
  4:indexed_binary:none 5:npz:zip 6:csv:none; do
  IFS=: read -r choice format compression <<<"$kind"
  quietly datagen "${small[@]}" "${several[@]}" "dataset.format=$format" "dataset.compression=$compression" --replace
  for file in own/train/img_0_*; do
    for variant in 0 24 40; do seed own_files $((choice + variant)) <"$file"; done
  done
done
# Jobs that read whole files, seek, and stream. A trace's second block has their events.
cc "$root/test/e2e/stand_in_job.c" -o job -ldl
for job in 'labelled . 12 1' 'rows . 2 8' 'stream . 2 8'; do
  for number in {0..11}; do
    for ending in dat tag; do head -c $((150000 + 999 * number)) /dev/zero >"secret-$number.$ending"; done
  done
  for notes in notes none; do
    rm -f job.trace
    read -ra words <<<"$job 2 1 0 $notes saves"
    quietly record -o job.trace -- ./job "${words[@]}"
    seed traces 0 <job.trace
    first_block=$(od -An -tu4 -j20 -N4 job.trace)
    tail -c +$((20 + 8 + first_block + 8 + 1)) job.trace | seed traces 1
  done
done
printf 1/0123456789abcdef/3/5x1+7 | seed own_files 7
seed records 0 <out/summary.json
seed records 1 <data/unet3d/feedbench-manifest.json
for file in "$root"/workloads/*.yaml "$root/configs/s3.yaml"; do seed workload 0 <"$file"; done
seed text 0 <"$root/configs/hosts.example"

# The kept inputs lie in TARGET/CHOICE-PARSER/, as the parser gets them.
for file in "$root"/test/fuzz/seeds/*/*/*; do
  IFS=/ read -r target parser _ <<<"${file#"$root"/test/fuzz/seeds/}"
  seed "$target" "${parser%%-*}" <"$file"
done

for target in "${targets[@]}"; do
  say "Fuzzing $target"
  "$root/build-fuzz/bin/fuzz_$target" "${length[@]}" -timeout=20 -malloc_limit_mb=256 \
    "-artifact_prefix=$root/build-fuzz/$target-" "seeds/$target" >log 2>&1 || { tail -n 60 log >&2 && exit 1; }
  tail -n 1 log >&2
done
