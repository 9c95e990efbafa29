"""Measures each cost that grows with a job at one size and at ten times that size.

It ends with status 1 if a command fails, or takes more than 12 times the CPU time or the memory at the larger size.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OWN_BUILD = ROOT / "build" / "bin" / "feedbench"
FACTOR, MOST_GROWTH = 10, 12
SIMULATED = "storage.storage_type=simulated"
PACK = ["bundle", "-r", "tree", "--system", str(ROOT / "configs" / "system.yaml")]
CHECK = ["bundle", "--check", "example-org-nvme-4-nodes"]

Words = list[str]


def transfers(saves: int, loads: int = 0) -> Words:
    """Saves and loads of a checkpoint of about 2 KiB, into tree/."""
    sizes = "vocab_size=1 hidden_size=8 ffn_hidden_size=1 num_attention_heads=1 num_kv_heads=1"
    keys = [SIMULATED, "model.num_layers=1", *(f"model.transformer.{size}" for size in sizes.split())]
    keys += [f"checkpoint.num_checkpoints_write={saves}", f"checkpoint.num_checkpoints_read={loads}"]
    keys += ["checkpoint.time_between_checkpoints=0"]
    return ["checkpoint", "-w", "llama3-8b", "-n", "1", "-r", "tree", "-p", *keys]


def training(steps: int, *more_keys: str, ranks: int = 1, into: str = "tree") -> Words:
    """An epoch of steps that read nothing, last a nanosecond each, and meet their target."""
    keys = [SIMULATED, "dataset.format=synthetic", "reader.data_loader=synthetic", "reader.batch_size=1"]
    keys += [f"dataset.num_files_train={steps * ranks}", "dataset.num_samples_per_file=1", "train.epochs=1"]
    keys += ["train.computation_time=1e-9", "metric.au=0"]
    return ["run", "-w", "resnet50", "-g", "h100", "-n", str(ranks), "-r", into, "-p", *keys, *more_keys]


def training_with_saves(saves: int) -> Words:
    keys = ["workflow.checkpoint=true", "checkpoint.steps_between_checkpoints=1", "model.model_size_bytes=64"]
    return training(saves, *keys)


def chunked(chunks: int) -> Words:
    """The workload of one HDF5 file, whose two samples have so many chunks of one byte each."""
    keys = ["dataset.format=hdf5", "dataset.data_folder=data", "dataset.num_files_train=1"]
    keys += ["dataset.num_samples_per_file=2", f"dataset.record_dims=[{chunks}]", "dataset.hdf5.chunk_dims=[1]"]
    keys += ["reader.batch_size=1", "reader.read_threads=1", "train.epochs=1", "train.computation_time=0.001"]
    return ["-w", "unet3d", "-g", "h100", "-n", "1", "-p", *keys, "workflow.checkpoint=false"]


def copy_as_results(run: Path, tree: Path, count: int, *, warm_ups: bool = False) -> None:
    """Fills a tree with copies of a run, a minute apart, each with a setting and a series of its own."""
    summary = json.loads((run / "summary.json").read_text())
    settings = (run / "configs" / "config.yaml").read_text()
    own = summary["feedbench"]
    moment = datetime(2030, 1, 1)
    for number in range(count):
        for name in ("warm-up1", "run1") if warm_ups else ("run1",):
            copy = shutil.copytree(run, tree / str(number) / name)
            moment += timedelta(minutes=1)
            summary["start"] = summary["end"] = moment.isoformat(timespec="microseconds")
            own["start"] = own["end"] = summary["start"] + "+00:00"
            own.update(warm_up=name != "run1", campaign={"type": "series", "id": str(number)})
            (copy / "summary.json").write_text(json.dumps(summary))
            changed = re.sub(r"(?m)^( *read_threads:) .*", rf"\1 {number % 1000 + 1}", settings)
            (copy / "configs" / "config.yaml").write_text(changed)


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    mib: float

    def growth_from(self, smaller: "Cost") -> float:
        return max(self.cpu_seconds / smaller.cpu_seconds, self.mib / smaller.mib)


class Failed(Exception):
    """A command has ended with an error."""


@dataclass(frozen=True)
class Bench:
    """A program, and an empty folder in which it runs."""

    program: Path
    folder: Path

    def run(self, words: Words) -> Cost:
        """The CPU time of all of the command's processes, and the peak memory of the largest."""
        # A child of Python would count Python's memory as its own, so GNU time stands between them.
        command = ["time", "--format=%M", "--output=peak", str(self.program), *words]
        with (self.folder / "log").open("w") as log:
            process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise Failed(" ".join((self.folder / "log").read_text().splitlines()[-2:]))
        return Cost(usage.ru_utime + usage.ru_stime, int((self.folder / "peak").read_text()) / 1024)

    def make_results(self, count: int, *, warm_ups: bool = False) -> None:
        self.run(training(4, into="one"))
        copy_as_results(self.folder / "one", self.folder / "tree", count, warm_ups=warm_ups)


# Each of these prepares what its commands need, and returns their costs.


def saves_alone(bench: Bench, size: int) -> list[Cost]:
    return [bench.run(transfers(size)), bench.run(PACK)]


def saves_in_training(bench: Bench, size: int) -> list[Cost]:
    return [bench.run(training_with_saves(size)), bench.run(PACK)]


def loads(bench: Bench, size: int) -> list[Cost]:
    return [bench.run(transfers(1, size))]


def epochs(bench: Bench, size: int) -> list[Cost]:
    return [bench.run(training(2, f"train.epochs={size}")), bench.run(PACK)]


def steps(bench: Bench, size: int) -> list[Cost]:
    return [bench.run(training(size))]


def json_keys(bench: Bench, size: int) -> list[Cost]:
    bench.run(training(4))
    path = bench.folder / "tree" / "summary.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"more": {f"key{n}": n for n in range(size)}}))
    return [bench.run(["reportgen", "-r", "tree"])]


def hosts(bench: Bench, size: int) -> list[Cost]:
    (bench.folder / "hosts").write_text("".join(f"node{number}.test\n" for number in range(size)))
    return [bench.run([*training(4, ranks=size), "--hostfile", "hosts", "--dry-run"])]


def results(bench: Bench, size: int) -> list[Cost]:
    bench.make_results(size)
    return [bench.run(PACK), bench.run(CHECK)]


def series(bench: Bench, size: int) -> list[Cost]:
    bench.make_results(size, warm_ups=True)
    return [bench.run(["reportgen", "-r", "tree"])]


def chunks_written(bench: Bench, size: int) -> list[Cost]:
    return [bench.run(["datagen", *chunked(size)])]


def chunks_read(bench: Bench, size: int) -> list[Cost]:
    # The measured program may be one that cannot write so many.
    Bench(OWN_BUILD, bench.folder).run(["datagen", *chunked(size)])
    return [bench.run(["run", *chunked(size)])]


def simulated_samples(bench: Bench, size: int) -> list[Cost]:
    keys = [SIMULATED, f"dataset.num_samples_per_file={size}", "train.computation_time=1e-9"]
    return [bench.run(["run", *chunked(1), *keys])]


def checkpoint_ranks(bench: Bench, size: int) -> list[Cost]:
    job = ["-w", "llama3-8b", "-n", str(size)]
    return [bench.run(["datasize", *job]), bench.run(["checkpoint", *job, "--dry-run"])]


def scratch_folder() -> str | None:
    """In memory where there is room, since a disk's journal adds CPU time that is none of the program's."""
    return "/dev/shm" if shutil.disk_usage("/dev/shm").free > 2**30 else None


@dataclass(frozen=True)
class Case:
    what: str
    commands: Words
    size: int
    measure: Callable[[Bench, int], list[Cost]]

    def costs(self, program: Path, size: int) -> list[Cost]:
        with tempfile.TemporaryDirectory(prefix="feedbench-growth-", dir=scratch_folder()) as folder:
            return self.measure(Bench(program, Path(folder)), size)

    def pairs(self, program: Path) -> list[tuple[Cost, Cost]]:
        return list(zip(self.costs(program, self.size), self.costs(program, FACTOR * self.size), strict=True))


CASES = [
    Case("Saves", ["checkpoint", "bundle"], 10_000, saves_alone),
    Case("Saves during training", ["run", "bundle"], 3_000, saves_in_training),
    Case("Loads", ["checkpoint"], 2_000, loads),
    Case("Epochs", ["run", "bundle"], 1_000, epochs),
    Case("Steps", ["run"], 100_000, steps),
    Case("Keys in one JSON object", ["reportgen"], 10_000, json_keys),
    Case("Hosts", ["run --dry-run"], 1_000, hosts),
    Case("Distinct results", ["bundle", "bundle --check"], 100, results),
    Case("Series with a warm-up", ["reportgen"], 100, series),
    Case("HDF5 chunks a sample, written", ["datagen"], 13_100, chunks_written),
    Case("HDF5 chunks a sample, read", ["run"], 13_100, chunks_read),
    Case("Samples in a simulated HDF5 file", ["run"], 300, simulated_samples),
    Case("Ranks of a checkpoint", ["datasize", "checkpoint --dry-run"], 100_000, checkpoint_ranks),
]


def worst_growth(pairs: list[tuple[Cost, Cost]]) -> float:
    return max(large.growth_from(small) for small, large in pairs)


def check(case: Case, program: Path) -> bool:
    """Prints the rows of a case, and returns whether it has passed."""
    sizes = f"{case.size:,} and {FACTOR * case.size:,}"
    try:
        pairs = case.pairs(program)
        # Other work on the machine can tip a case that is near the bound.
        if MOST_GROWTH < worst_growth(pairs) < 1.5 * MOST_GROWTH:
            pairs = min(pairs, case.pairs(program), key=worst_growth)
    except Failed as failure:
        print(f"| {case.what} | {sizes} | | | | fails: {failure} |", flush=True)
        return False
    for command, (small, large) in zip(case.commands, pairs, strict=True):
        growth = large.growth_from(small)
        cells = [case.what, sizes, f"`{command}`", f"{small.cpu_seconds:.2f}, {large.cpu_seconds:.2f}"]
        cells += [f"{small.mib:.0f}, {large.mib:.0f}", f"{growth:.1f} ×{' (too much)' if growth > MOST_GROWTH else ''}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    return worst_growth(pairs) <= MOST_GROWTH


def main() -> None:
    parser = argparse.ArgumentParser(prog="check-growth", description=__doc__)
    parser.add_argument("--feedbench", type=Path, default=OWN_BUILD, help="the program; by default the one in build/")
    parser.add_argument("--only", default="", help="the rows whose first cell has this text")
    options = parser.parse_args()
    if not options.feedbench.is_file():
        parser.error(f"there is no {options.feedbench}")
    cases = [case for case in CASES if options.only in case.what]
    if not cases:
        parser.error(f"no row has the text {options.only!r}")
    print("| What grows | Sizes | Command | CPU seconds | Peak MiB | Growth |\n|---|---|---|---|---|---|")
    passed = [check(case, options.feedbench.resolve()) for case in cases]
    raise SystemExit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
