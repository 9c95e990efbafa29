#!/usr/bin/env bash
# From a bare system to a first result. Usage: quickstart.sh [FOLDER on the storage to try]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

with_progress "$root/build/quickstart.log" build_programs

# The real resnet50 records in a dataset of 1.1 GiB, with batches small enough to give it 50 steps.
folder=${1:-$root/data}/quickstart
workload=(--workload resnet50 --accelerator-type h100 --param dataset.num_files_train=8
  --param "dataset.data_folder=$folder")

say "Generating a small dataset"
"$root/build/bin/feedbench" datagen "${workload[@]}" --num-parallel 2
say "Training on 4 emulated accelerators"
"$root/build/bin/feedbench" run "${workload[@]}" --num-accelerators 4 --results-dir results/quickstart \
  --param reader.batch_size=50 --param train.computation_time=0.028 --param train.epochs=3
say "That was a trial, small enough for the page cache. For a real result, start with: ./benchmark.sh datasize --help"
say "To free its space: rm -r $(printf %q "$folder")"
