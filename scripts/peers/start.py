"""How soon a job reads, and the memory of a small one."""

import json
import subprocess
import time
from datetime import datetime

from bench import Bench
from datasets import RESNET50
from table import print_row
from tools import MPIEXEC, Footprint, Trainer

MANY_RANKS = 128
# Each rank prints the time at which it has started.
EMPTY_PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
#include <time.h>
int main(void) {
  MPI_Init(0, 0);
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  printf("%ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
  return MPI_Finalize();
}
"""


def compare_footprints(bench: Bench) -> None:
    ranks = 4
    data = bench.datasets.linked(RESNET50, RESNET50.files_for(ranks))
    tools = bench.builds() | ({"DLIO": bench.dlio} if bench.with_peers else {})
    runs: dict[str, list[Footprint]] = {name: [] for name in tools}
    for _ in range(bench.repeats):
        for name, tool in tools.items():
            runs[name].append(tool.footprint(data, ranks, after_seconds=3))
    seconds = {name: [run.seconds_to_read for run in runs[name]] for name in tools}
    print_row(f"Command to first read, {ranks} ranks, s", seconds)
    memory = {name: [run.mib_a_rank for run in runs[name]] for name in tools}
    print_row(f"Memory an accelerator (PSS), {ranks} ranks, MiB", memory)


def compare_many_ranks(bench: Bench) -> None:
    data = bench.datasets.linked(RESNET50, MANY_RANKS)
    empty = bench.folder / "empty"
    subprocess.run(["mpicc.openmpi", "-x", "c", "-", "-o", empty], input=EMPTY_PROGRAM, text=True, check=True)

    def to_first_epoch(tool: Trainer) -> float:
        command = tool.training(data, MANY_RANKS, "train.total_training_steps=2")
        began = time.time()
        subprocess.run(command, cwd=bench.folder, capture_output=True, check=True)
        epochs = json.loads((bench.folder / "out" / "per_epoch_stats.json").read_text())
        return datetime.fromisoformat(epochs["1"]["start"]).timestamp() - began

    def to_all_started() -> float:
        began = time.time()
        started = subprocess.check_output([*MPIEXEC, "-n", str(MANY_RANKS), empty], text=True)
        return max(map(float, started.split())) - began

    bench.row(f"Command to first epoch, {MANY_RANKS} ranks, s", to_first_epoch, {"empty MPI program": to_all_started})


def compare_start(bench: Bench) -> None:
    compare_footprints(bench)
    compare_many_ranks(bench)
