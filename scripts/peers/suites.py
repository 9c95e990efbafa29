"""Holds suites to their budget, and their comparison to the arithmetic of two known mounts.

It prints a row for each check, and ends with status 1 if any misses its bound.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slowfs
from objects import minio
from slowfs import Limits
from table import Row

BUDGET_SECONDS = 300
PARTS = 6
TRIPPED = 4
# A second, in reads of 4 KiB. For more, FUSE may use up two cores before it fills its link.
MOST_MIB_IN_SMALL_READS = 100


@dataclass(frozen=True)
class Bench:
    feedbench: Path
    slowfs: Path
    folder: Path
    results: Path

    def command(self, name: str, target: object) -> list[str]:
        words = ["suite", "--folder", target, "--name", name, "--storage-cache", 0, "--budget", BUDGET_SECONDS]
        return [str(word) for word in (self.feedbench, *words, "-r", self.results / name)]

    def run(self, name: str, target: object, env: dict[str, str] | None = None) -> float:
        """Returns the seconds that the command took."""
        start = time.monotonic()
        with (self.results / f"{name}.txt").open("a") as log:
            subprocess.run(self.command(name, target), env=env, stdout=log, stderr=log, check=False)
        return time.monotonic() - start

    def complete_parts(self, name: str) -> list[Any]:
        record = self.results / name / "suite.json"
        parts = json.loads(record.read_text())["parts"] if record.exists() else []
        return [part for part in parts if part["status"] == "complete"]

    def compare(self, *names: str) -> tuple[int, Any]:
        words = ["compare", *names, "--fail-below", "0.95", "--need", "256", "--json", "-o", "-".join(names)]
        done = subprocess.run([self.feedbench, *words], cwd=self.results, capture_output=True, check=False)
        return done.returncode, json.loads(done.stdout)

    def judge(self, name: str, seconds: float, left: int) -> Row:
        complete = len(self.complete_parts(name))
        measured = f"{seconds:.0f} s, {complete} parts, {left} left"
        passed = seconds <= BUDGET_SECONDS and complete == PARTS and left == 0
        return Row(name, f"{BUDGET_SECONDS} s or less, {PARTS} parts complete, nothing left", measured, passed)


def count_entries(folder: Path) -> int:
    return len(list(folder.rglob("*")))


def check_folder(bench: Bench) -> Iterator[Row]:
    disk = bench.folder / "disk"
    disk.mkdir()
    yield bench.judge("A local folder", bench.run("A local folder", disk), count_entries(disk))


def check_bucket(bench: Bench) -> Iterator[Row]:
    with minio(bench.folder) as env:
        subprocess.run(["rclone", "--config=", "mkdir", "s3:suite"], env=env, check=True)
        seconds = bench.run("MinIO", "s3://suite/prefix", env)
        objects = subprocess.check_output(["rclone", "--config=", "lsf", "-R", "s3:suite"], env=env)
        uploads = subprocess.check_output(
            ["rclone", "--config=", "backend", "list-multipart-uploads", "s3:suite"], env=env
        )
    yield bench.judge("MinIO", seconds, len(objects.split()) + len(json.loads(uploads).get("suite") or []))


def run_on_mount(bench: Bench, mib_per_second: int) -> Row:
    name = f"Mount {mib_per_second}"
    source, point = bench.folder / f"source-{mib_per_second}", bench.folder / f"mount-{mib_per_second}"
    source.mkdir()
    with slowfs.mount(bench.slowfs, source, point, Limits(mib_per_second, read_ms=1)):
        seconds = bench.run(name, point)
    return bench.judge(name, seconds, count_entries(source))


def check_pair(bench: Bench, slower: int, at_once: bool) -> Iterator[Row]:
    with ThreadPoolExecutor(2 if at_once else 1) as pool:
        yield from pool.map(lambda rate: run_on_mount(bench, rate), (slower, 2 * slower))

    slow, fast = f"Mount {slower}", f"Mount {2 * slower}"
    status, found = bench.compare(slow, fast)
    yield Row(f"The faster of {slow} and {fast}", fast, str(found["fastest"]), found["fastest"] == fast)
    for row in found["rows"]:
        is_by_bandwidth = row["part"] != "vector search" or 2 * slower <= MOST_MIB_IN_SMALL_READS
        expected = "1.7 to 2.3" if is_by_bandwidth else "not limited by bandwidth"
        measured = f"{row['ratio']:.2f} ({row['value']:.1f} over {row['first']:.1f} MiB/s)"
        yield Row(row["title"], expected, measured, 1.7 <= row["ratio"] <= 2.3 or not is_by_bandwidth)
    reversed_status, _ = bench.compare(fast, slow)
    statuses = (status, reversed_status)
    yield Row("--fail-below 0.95, both ways round", str((0, TRIPPED)), str(statuses), statuses == (0, TRIPPED))


def check_resuming(bench: Bench) -> Iterator[Row]:
    name, source, point = "Killed half-way", bench.folder / "source-killed", bench.folder / "mount-killed"
    source.mkdir()
    with slowfs.mount(bench.slowfs, source, point, Limits(30, read_ms=1)):
        with subprocess.Popen(
            bench.command(name, point), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as suite:
            time.sleep(BUDGET_SECONDS / 2)
            suite.kill()
        before = bench.complete_parts(name)
        seconds = bench.run(name, point)
    yield bench.judge(name, seconds, count_entries(source))
    is_kept = bool(before) and bench.complete_parts(name)[: len(before)] == before
    yield Row("The parts from before the kill", "are kept as they were", f"{len(before)} parts", is_kept)


def main() -> None:
    checks: dict[str, Callable[[Bench], Iterator[Row]]] = {
        "folder": check_folder,
        "bucket": check_bucket,
        # These two feed no accelerator, and leave the CPUs nearly idle.
        "slow": lambda bench: check_pair(bench, 20, at_once=True),
        "fast": lambda bench: check_pair(bench, 250, at_once=False),
        "resume": check_resuming,
    }
    parser = argparse.ArgumentParser(prog="check-suite", description=__doc__)
    parser.add_argument("--feedbench", type=Path, required=True, help="the program; by default the one in build/")
    parser.add_argument("--only", nargs="+", choices=checks, default=checks, help="the checks to make")
    parser.add_argument("--results", type=Path, help="keep the suites and their comparisons in this folder")
    slowfs.add_source_option(parser)
    options = parser.parse_args()

    passed = True
    with tempfile.TemporaryDirectory(prefix="feedbench-suites-") as name:
        folder = Path(name)
        results = (options.results or folder / "results").absolute()
        results.mkdir(parents=True, exist_ok=True)
        bench = Bench(options.feedbench.absolute(), slowfs.build(options.slowfs, folder), folder, results)
        print("| Check | Expected | Measured |\n|---|---|---|")
        for check in options.only:
            for row in checks[check](bench):
                print(row, flush=True)
                passed &= row.passed
    raise SystemExit(0 if passed else 1)


if __name__ == "__main__":
    main()
