"""Reads one dataset through one slowfs mount of 100 MiB/s, and then through two.

It ends with status 1 unless the two give 190 MiB/s or more, and their counters show that each sample was read once.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import slowfs
from table import cell

MIB = 2**20
MOUNT_MIB_PER_SECOND = 100
LEAST_MIB_PER_SECOND_OF_TWO = 190
SAMPLE_BYTES = 4 * MIB
KEYS = [
    "dataset.num_files_train=256",
    f"dataset.record_length={SAMPLE_BYTES}",
    "dataset.record_length_stdev=0",
    "reader.batch_size=2",
    "train.computation_time=0",
    "train.epochs=1",
    "workflow.checkpoint=false",
]
WORKLOAD = ["-w", "unet3d", "-g", "h100", "-n", "4", "-p", *KEYS]


@dataclass(frozen=True)
class Outcome:
    mib_per_second: float
    by_mount: list[float]
    bytes_served: int  # By slowfs's own counters.


def measure(feedbench: Path, program: Path, folder: Path, mounts: int) -> Outcome:
    """One run on the dataset in FOLDER/disk."""
    points = [folder / f"mount{index}" for index in range(mounts)]
    limits = slowfs.Limits(mib_per_second=MOUNT_MIB_PER_SECOND)
    with contextlib.ExitStack() as stack:
        for point in points:
            stack.enter_context(slowfs.mount(program, folder / "disk", point, limits, point.with_suffix(".json")))
        listed = f"dataset.data_folder={json.dumps([str(point) for point in points])}"
        command = [str(feedbench), "run", *WORKLOAD, listed, "-r", str(folder / "results"), "--json", "--quiet"]
        own = json.loads(subprocess.check_output(command))["feedbench"]
    return Outcome(
        mib_per_second=own["measured_io_MB_per_second"],
        by_mount=[mount["measured_io_MB_per_second"] for mount in own.get("mounts", [own])],
        bytes_served=sum(json.loads(point.with_suffix(".json").read_text())["bytes"] for point in points),
    )


def check(feedbench: Path, source: Path, folder: Path, repeats: int) -> bool:
    program = slowfs.build(source, folder)
    subprocess.run([feedbench, "datagen", *WORKLOAD, "dataset.data_folder=disk", "--quiet"], cwd=folder, check=True)
    stored = sum(path.stat().st_size for path in (folder / "disk" / "train").iterdir())
    print("\n| Mounts | MiB/s | Each mount | Bytes served over bytes stored |\n|---|---|---|---|")
    rates, is_read_once = {}, True
    for mounts in (1, 2):
        runs = [measure(feedbench, program, folder, mounts) for _ in range(repeats)]
        rates[mounts] = [run.mib_per_second for run in runs]
        each = cell([rate for run in runs for rate in run.by_mount])
        served = max(run.bytes_served for run in runs)
        print(f"| {mounts} | {cell(rates[mounts])} | {each} | {served / stored:.4f} |", flush=True)
        is_read_once &= all(0 <= run.bytes_served - stored < SAMPLE_BYTES for run in runs)
    return is_read_once and statistics.median(rates[2]) >= LEAST_MIB_PER_SECOND_OF_TWO


def main() -> None:
    parser = argparse.ArgumentParser(prog="check-mounts", description=__doc__)
    parser.add_argument("--feedbench", type=Path, required=True, help="the program; by default the one in build/")
    slowfs.add_source_option(parser)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each; by default 3")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="feedbench-mounts-") as folder:
        passed = check(options.feedbench.absolute(), options.slowfs, Path(folder), max(options.repeats, 1))
    raise SystemExit(0 if passed else 1)


if __name__ == "__main__":
    main()
