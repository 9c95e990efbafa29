"""Measures goodput, saves in the background and a mix on storage of a known speed, and sets dcp beside PyTorch.

It prints a row for each check, and ends with status 1 if any misses its bound.
"""

import argparse
import contextlib
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dcp_peer
import killed_saves
import slowfs
from table import Row

MIB = 2**20
LINK_MIB_PER_SECOND = 100
STEP_SECONDS = 0.1
STEPS = 110
SAMPLE_BYTES = 64 * 1024
SAVE_MIB = 120
RANKS = 2
WORKLOAD = f"""
model: {{name: small, model_size_bytes: {SAVE_MIB // RANKS}MiB, parallelism: {{zero_stage: 3}}}}
workflow: {{train: true, checkpoint: true}}
dataset: {{data_folder: mount/data, format: npy, num_files_train: {RANKS * STEPS}, record_length_bytes: {SAMPLE_BYTES}}}
reader: {{data_loader: pytorch, batch_size: 1, read_threads: 4}}
train: {{computation_time: {STEP_SECONDS}}}
checkpoint: {{checkpoint_folder: mount/saves, fsync: true, snapshot_bandwidth: 600MiB, keep_last: 1}}
"""
SNAPSHOT_SECONDS = SAVE_MIB / RANKS / 600
SIMULATED = ["storage.storage_type=simulated", f"storage.simulated.bandwidth={LINK_MIB_PER_SECOND}MiB"]
LARGE_SAMPLES = ["dataset.data_folder=mount/large", "dataset.record_length_bytes=4MiB"]


@dataclass(frozen=True)
class Bench:
    """A folder with job.yaml, and disk/, which slowfs shows as mount/."""

    feedbench: Path
    slowfs: Path
    folder: Path

    def call(self, *words: object) -> Any:
        command = [str(word) for word in (self.feedbench, *words, "--json", "--quiet")]
        return json.loads(subprocess.check_output(command, cwd=self.folder))

    def run(self, *keys: str, ranks: int = RANKS) -> Any:
        return self.call("run", "-w", "job.yaml", "-n", ranks, "-r", "results", "-p", *keys)["feedbench"]

    @contextlib.contextmanager
    def mounted(self, mib_per_second: float = LINK_MIB_PER_SECOND) -> Iterator[None]:
        with slowfs.mount(self.slowfs, self.folder / "disk", self.folder / "mount", slowfs.Limits(mib_per_second)):
            yield
        shutil.rmtree(self.folder / "disk" / "saves", ignore_errors=True)


def goodput_by_hand(steps_between: int, in_background: bool) -> float:
    """A save in the background also lets the reads of its steps pass on the link."""
    saves = STEPS // steps_between
    write = SAVE_MIB / LINK_MIB_PER_SECOND
    interval = steps_between * STEP_SECONDS
    compute = (STEPS - 1) * STEP_SECONDS
    if not in_background:
        return 100 * compute / (compute + saves * write)
    drain = write + min(interval, write) / STEP_SECONDS * RANKS * SAMPLE_BYTES / MIB / LINK_MIB_PER_SECOND
    after_last_save = (STEPS - saves * steps_between) * STEP_SECONDS
    wall = interval - STEP_SECONDS + saves * SNAPSHOT_SECONDS + (saves - 1) * max(interval, drain)
    return 100 * compute / (wall + max(after_last_save, drain))


def check_goodput(bench: Bench) -> Iterator[Row]:
    cases = [("blocking saves", 30, False), ("hidden saves", 30, True), ("saves that overrun", 8, True)]
    for storage, keys in ("simulated", SIMULATED), ("slowfs", []):
        for name, steps_between, in_background in cases:
            with bench.mounted():
                schedule = f"checkpoint.steps_between_checkpoints={steps_between}"
                own = bench.run(schedule, f"checkpoint.async={in_background}", *keys)
            expected, measured = goodput_by_hand(steps_between, in_background), own["goodput_percentage"]
            yield Row(
                f"Goodput, {name}, {storage}", f"{expected:.1f}%", f"{measured:.1f}%", abs(measured - expected) <= 2
            )


def check_shared_link(bench: Bench) -> Iterator[Row]:
    """The reads take 80 MiB/s of the link's 100."""
    keys = [*LARGE_SAMPLES, "checkpoint.steps_between_checkpoints=45", "checkpoint.async=true", "metric.au=0.95"]
    keys.append("reader.read_threads=1")
    for storage, more in ("simulated", SIMULATED), ("slowfs", []):
        with bench.mounted():
            without = bench.run(*keys, *more, "workflow.checkpoint=false")
            beside = bench.run(*keys, *more)
        au = [own["figures"]["train_au_mean_percentage"]["value"] for own in (without, beside)]
        cause = beside["verdict"]["cause"]
        measured = f"AU {au[0]:.1f}% falls to {au[1]:.1f}%; {cause}"
        yield Row(f"Reads beside saves, {storage}", "background_saves", measured, cause == "background_saves")


def check_mix(bench: Bench) -> Iterator[Row]:
    only_saves = ["kind=checkpoint", "checkpoint.num_checkpoints_write=2"]
    only_reads = [*LARGE_SAMPLES, "workflow.checkpoint=false"]
    for name, second in ("two readers", only_reads), ("a reader and a saver", only_saves):
        with bench.mounted():
            keys = [*(f"1:{key}" for key in only_reads), *(f"2:{key}" for key in second)]
            mix = bench.call("mix", "job.yaml:2", "job.yaml:1", "--duration", "10", "-r", "mixed", "-p", *keys)
        rates = [job["together"]["MB_per_second"] for job in mix["jobs"]]
        measured = f"{rates[0]:.1f} + {rates[1]:.1f} = {sum(rates):.1f} MiB/s"
        is_close = abs(sum(rates) / LINK_MIB_PER_SECOND - 1) <= 0.05
        yield Row(f"A mix of {name}, slowfs", f"{LINK_MIB_PER_SECOND} MiB/s", measured, is_close)


def compare_saves(bench: Bench, storage: str, keys: list[str], turns: list[bool]) -> Row:
    """Makes a run for each of `turns`, which says whether it saves in the background."""
    rates: dict[bool, list[float]] = {False: [], True: []}
    for in_background in turns:
        own = bench.run(*keys, f"checkpoint.async={in_background}")
        rates[in_background] += [save["GB_per_second"] for save in own["checkpoints"]["saves"]]
    # The saves are of one size, so this is all their bytes over all their time.
    blocking, background = statistics.harmonic_mean(rates[False]), statistics.harmonic_mean(rates[True])
    measured = f"{1024 * background:.0f} against {1024 * blocking:.0f} MiB/s, {background / blocking:.2f} ×"
    what = f"A background save beside a blocking one, {storage}"
    return Row(what, "0.9 × or more", measured, background >= 0.9 * blocking)


def check_save_rate(bench: Bench) -> Iterator[Row]:
    """A virtual machine's disk varies twofold from save to save, so it takes many of them, in turns."""
    with bench.mounted():
        yield compare_saves(bench, "slowfs", ["checkpoint.steps_between_checkpoints=30"], [False, True])
    keys = ["dataset.data_folder=disk/data", "checkpoint.checkpoint_folder=disk/saves", "model.model_size_bytes=128MiB"]
    keys.append("checkpoint.steps_between_checkpoints=10")
    yield compare_saves(bench, "local disk", keys, [False, True, True, False] * 4)
    shutil.rmtree(bench.folder / "disk" / "saves")


def memory_mib(pid: int) -> tuple[float, float]:
    """The proportional and the resident set size."""
    kib = dict(line.split()[:2] for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()[1:])
    return int(kib["Pss:"]) / 1024, int(kib["Rss:"]) / 1024


def check_memory(bench: Bench) -> Iterator[Row]:
    """Looks at every rank for as long as all of them have a file of the checkpoint open."""
    ranks = 64
    keys = ["checkpoint.async=true", "checkpoint.steps_between_checkpoints=2", "model.model_size_bytes=16MiB"]
    command = [str(bench.feedbench), "run", "-w", "job.yaml", "-n", str(ranks), "-r", "results", "--quiet", "-p", *keys]
    sizes: list[tuple[float, float]] = []
    with bench.mounted(), subprocess.Popen(command, cwd=bench.folder, stdout=subprocess.DEVNULL) as job:
        while job.poll() is None:
            with contextlib.suppress(OSError, KeyError):
                saving = killed_saves.processes_writing_below(job.pid, bench.folder / "mount" / "saves" / "global")
                if len(saving) == ranks:
                    sizes += [memory_mib(pid) for pid in saving]
            time.sleep(0.5)
    if job.returncode != 0 or not sizes:
        raise SystemExit("the 64 ranks were never seen saving")
    proportional, resident = (max(column) for column in zip(*sizes, strict=True))
    measured = f"{proportional:.1f} MiB as PSS, {resident:.1f} as RSS"
    yield Row("The largest of 64 ranks that save at once", "under 24 MiB", measured, proportional < 24)


def check_kills(bench: Bench) -> Iterator[Row]:
    with bench.mounted():
        count = killed_saves.kill_and_restart(bench.feedbench, bench.folder, runs=50)
    measured = f"{count.wrong} of 50; {count.loaded} restarted from a whole one, and {count.refused} had none"
    yield Row("Incomplete checkpoints loaded after a kill", "0", measured, count.wrong == 0)


def check_dcp(bench: Bench, python: Path) -> Iterator[Row]:
    for case in dcp_peer.CASES:
        theirs, ours = dcp_peer.save_both(bench.feedbench, python, bench.folder, case)
        is_alike = theirs.keys() == ours.keys()
        furthest = max(abs(ours[name] / theirs[name] - 1) for name in theirs) if is_alike else 1
        expected = f"{len(theirs)} files, {sum(theirs.values())} bytes"
        measured = f"{len(ours)} files, {sum(ours.values())} bytes; each within {100 * furthest:.1f}%"
        yield Row(f"dcp beside PyTorch, {case.name}", expected, measured, furthest <= 0.05)


def prepare(feedbench: Path, source: Path, folder: Path) -> Bench:
    bench = Bench(feedbench, slowfs.build(source, folder), folder)
    (folder / "job.yaml").write_text(WORKLOAD)
    for keys in ["dataset.data_folder=disk/data"], [*LARGE_SAMPLES, "dataset.data_folder=disk/large"]:
        bench.call("datagen", "-w", "job.yaml", "-p", *keys)
    return bench


def main() -> None:
    checks = {"goodput": check_goodput, "link": check_shared_link, "mix": check_mix, "rate": check_save_rate}
    checks |= {"memory": check_memory, "kills": check_kills}
    parser = argparse.ArgumentParser(prog="check-goodput", description=__doc__)
    parser.add_argument("--feedbench", type=Path, required=True, help="the program; by default the one in build/")
    parser.add_argument("--python", type=Path, required=True, help="a Python with PyTorch; by default one is installed")
    parser.add_argument(
        "--only", nargs="+", choices=[*checks, "dcp"], default=[*checks, "dcp"], help="the checks to make"
    )
    slowfs.add_source_option(parser)
    options = parser.parse_args()

    passed = True
    with tempfile.TemporaryDirectory(prefix="feedbench-goodput-") as folder:
        bench = prepare(options.feedbench.absolute(), options.slowfs, Path(folder))
        print("| Check | Expected | Measured |\n|---|---|---|")
        for name in options.only:
            for row in check_dcp(bench, options.python.absolute()) if name == "dcp" else checks[name](bench):
                print(row, flush=True)
                passed &= row.passed
    raise SystemExit(0 if passed else 1)


if __name__ == "__main__":
    main()
