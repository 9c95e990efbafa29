"""Measures ceilings, compares mounts and sweeps read threads on storage of a known speed.

It prints a row for each check, and ends with status 1 if any misses its bound.
"""

import argparse
import contextlib
import itertools
import json
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slowfs
from slowfs import Limits
from table import Row

MIB = 2**20
STEP_SECONDS = 0.1
TRIPPED = 4


@dataclass(frozen=True)
class Workload:
    name: str
    model: str
    files: int
    samples_per_file: int
    sample_bytes: int
    batch_size: int

    def flags(self, folder: str = "mount") -> list[str]:
        dataset = {
            "data_folder": f"{folder}/{self.name}",
            "num_files_train": self.files,
            "num_samples_per_file": self.samples_per_file,
            "record_length": self.sample_bytes,
            "record_length_stdev": 0,
        }
        keys = [f"dataset.{key}={value}" for key, value in dataset.items()]
        keys += [f"reader.batch_size={self.batch_size}", f"train.computation_time={STEP_SECONDS}", "train.epochs=1"]
        return ["-w", self.model, "-g", "h100", "-p", *keys]

    def mib_per_accelerator(self) -> float:
        return self.batch_size * self.sample_bytes / STEP_SECONDS / MIB


RECORDS = Workload("records", "resnet50", files=128, samples_per_file=50, sample_bytes=128 * 1024, batch_size=10)
VOLUMES = Workload("volumes", "unet3d", files=192, samples_per_file=1, sample_bytes=4 * MIB, batch_size=1)


@dataclass(frozen=True)
class Bench:
    """A folder with disk/, which slowfs shows as mount/."""

    feedbench: Path
    slowfs: Path
    folder: Path

    def start(self, *words: object) -> "subprocess.CompletedProcess[bytes]":
        command = [str(word) for word in (self.feedbench, *words, "--json")]
        return subprocess.run(command, cwd=self.folder, capture_output=True, check=False)

    def call(self, *words: object) -> Any:
        done = self.start(*words)
        if done.returncode != 0:
            raise SystemExit(done.stderr.decode())
        return json.loads(done.stdout)

    @contextlib.contextmanager
    def mounted(self, limits: Limits) -> Iterator[None]:
        with slowfs.mount(self.slowfs, self.folder / "disk", self.folder / "mount", limits):
            yield

    def three_runs(self, workload: Workload, limits: Limits, folder: str) -> str:
        with self.mounted(limits):
            self.call("run", *workload.flags(), "-n", 2, "--flat-out", "--duration", 3, "--runs", 3, "-r", folder)
        return folder

    def gate(self, first: str, second: str) -> int:
        return self.start("compare", first, second, "--fail-below", 0.95).returncode


def describe(limits: Limits) -> str:
    return f"{limits.mib_per_second:g} MiB/s, {limits.read_ms:g} ms"


def rows_of_ceiling(what: str, workload: Workload, limits: Limits, figures: Any) -> Iterator[Row]:
    expected = limits.mib_per_second / workload.mib_per_accelerator()
    accelerators = figures["ceiling_accelerators"]
    yield Row(
        f"{what}: accelerators", f"{expected:.2f}", f"{accelerators:.2f}", abs(accelerators / expected - 1) <= 0.03
    )
    idle_ms = 1000 * figures["idle_read_latency_seconds"]
    is_near = abs(idle_ms - limits.read_ms) <= max(0.1 * limits.read_ms, 0.3)
    yield Row(f"{what}: idle latency, ms", f"{limits.read_ms:g}", f"{idle_ms:.2f}", is_near)


def check_ceilings(bench: Bench) -> Iterator[Row]:
    cases: list[tuple[Workload, Limits, list[str]]] = [
        (RECORDS, Limits(100, 1), ["-n", "1"]),
        (RECORDS, Limits(200, 6), ["-n", "8"]),
        (RECORDS, Limits(40, 20, 5), ["-n", "2", "--duration", "10"]),
        (RECORDS, Limits(150, 0), ["-n", "4", "-p", "reader.odirect=true"]),
        (VOLUMES, Limits(300, 1), ["-n", "4"]),
        (VOLUMES, Limits(100, 6), ["-n", "4", "--duration", "5"]),
    ]
    for workload, limits, flags in cases:
        with bench.mounted(limits):
            result = bench.call("run", *workload.flags(), *flags, "--flat-out", "-r", "ceiling")
        what = f"{workload.model}, {describe(limits)}, `{' '.join(flags)}`"
        yield from rows_of_ceiling(what, workload, limits, result["feedbench"])


def check_search(bench: Bench) -> Iterator[Row]:
    limits = Limits(94, 1)
    with bench.mounted(limits):
        found = bench.call("find-max", *RECORDS.flags(), "reader.read_threads=2", "--probe-time", 4, "-r", "search")
    yield from rows_of_ceiling(f"find-max, {describe(limits)}", RECORDS, limits, found)
    most = int(limits.mib_per_second / RECORDS.mib_per_accelerator() / 0.9)
    measured = f"{found['max_accelerators']}, in {len(found['probes'])} paced probes"
    yield Row("find-max: the maximum", str(most), measured, found["max_accelerators"] == most)


def check_gate(bench: Bench) -> Iterator[Row]:
    for workload, bandwidth in (RECORDS, 100), (VOLUMES, 250):
        good = Limits(bandwidth, 1)
        first = bench.three_runs(workload, good, f"{workload.name}-good")
        for number, worse in enumerate([Limits(0.92 * bandwidth, 1), Limits(bandwidth, 6)]):
            second = bench.three_runs(workload, worse, f"{workload.name}-worse{number}")
            statuses = [bench.gate(first, second), bench.gate(second, first)]
            what = f"Gate, {workload.model}: {describe(worse)} after {describe(good)}, and the other way round"
            yield Row(what, str([TRIPPED, 0]), str(statuses), statuses == [TRIPPED, 0])


def check_false_alarms(bench: Bench) -> Iterator[Row]:
    for limits in Limits(100, 1), Limits(200, 0):
        folders = [bench.three_runs(RECORDS, limits, f"same-{limits.read_ms}-{number}") for number in range(6)]
        statuses = [bench.gate(*pair) for pair in itertools.permutations(folders, 2)]
        passed = statuses.count(0)
        what = f"Gate: six series on {describe(limits)}, each against each other"
        yield Row(what, f"{len(statuses)} pass", f"{passed} pass", passed == len(statuses))


def check_sweep(bench: Bench) -> Iterator[Row]:
    """With O_DIRECT, each thread has one request of the transfer size in flight."""
    threads = [1, 2, 4, 8, 16, 32]
    transfer_mib = 0.125
    keys = ["reader.odirect=true", "reader.transfer_size=128KiB", f"reader.read_threads={','.join(map(str, threads))}"]
    for limits in Limits(60, 10), Limits(100, 2):
        one_thread = transfer_mib / (limits.read_ms / 1000 + transfer_mib / limits.mib_per_second)
        knee = next(count for count in threads if count * one_thread >= limits.mib_per_second)
        with bench.mounted(limits):
            swept = bench.call("sweep", *RECORDS.flags(), *keys, "--duration", 2, "-r", "sweep")
        recommended = int(swept["recommended"]["reader.read_threads"])
        yield Row(
            f"Sweep of 1 to 32 read threads, {describe(limits)}", str(knee), str(recommended), recommended == knee
        )


def main() -> None:
    checks = {"ceiling": check_ceilings, "search": check_search, "gate": check_gate}
    checks |= {"same": check_false_alarms, "sweep": check_sweep}
    parser = argparse.ArgumentParser(prog="check-ceilings", description=__doc__)
    parser.add_argument("--feedbench", type=Path, required=True, help="the program; by default the one in build/")
    parser.add_argument("--only", nargs="+", choices=checks, default=checks, help="the checks to make")
    slowfs.add_source_option(parser)
    options = parser.parse_args()

    passed = True
    # In memory, since find-max clears the page cache, after which a disk would add its own latency to the mount's.
    with tempfile.TemporaryDirectory(prefix="feedbench-ceilings-", dir="/dev/shm") as folder:
        bench = Bench(options.feedbench.absolute(), slowfs.build(options.slowfs, Path(folder)), Path(folder))
        for workload in RECORDS, VOLUMES:
            bench.call("datagen", *workload.flags("disk"))
        print("| Check | Expected | Measured |\n|---|---|---|")
        for name in options.only:
            for row in checks[name](bench):
                print(row, flush=True)
                passed &= row.passed
    raise SystemExit(0 if passed else 1)


if __name__ == "__main__":
    main()
