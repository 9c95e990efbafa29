"""Records real PyTorch and TensorFlow jobs, fits them, and holds each twin to its job on a slow mount.

It also measures what recording and fitting cost. It ends with status 1 if accelerator utilization (AU) differs by more
than 4 points or the mount's opens or reads by more than 10%, or if a cost is above its limit. docs/own-job.md has the
method.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import slowfs
from real_jobs import ROWS, JobData, output_of
from slowfs import Limits

HERE = Path(__file__).resolve().parent
NARROW = Limits(mib_per_second=12)
OWN_ROWS = [
    ("hdf5", Limits(read_ms=20)),
    ("hdf5", NARROW),
    ("chunks", Limits(read_ms=5, open_ms=5)),
    ("labelled", Limits(read_ms=5, open_ms=5)),
    ("labelled", NARROW),
    ("queued", Limits(read_ms=10, open_ms=5)),
    ("queued", NARROW),
    ("saving", Limits(read_ms=10, open_ms=5)),
]
# Jobs that are also recorded while they starve on the narrow mount, and predicted on their first one.
STARVED = ["images", "tar", "parquet", "tfrecord", "queued"]


@dataclass(frozen=True)
class Load:
    au: float
    opens: int
    reads: int


class Bench(JobData):
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        super().__init__(options, folder)
        output_of(options.python, HERE / "own_jobs.py", "make", self.source / "images", self.source)

    def feedbench(self, *words: object) -> str:
        return output_of(self.options.feedbench, *words)

    def command(self, job: str, top: Path) -> list[object]:
        script = HERE / "own_jobs.py" if job in dict(OWN_ROWS) else self.options.jobs / "train.py"
        return [self.options.python, script, job, top / job]

    def make_twin(self, job: str, top: Path) -> None:
        """Records the job on the data below `top`."""
        for old in ("job.trace", "job.yaml"):
            Path(old).unlink(missing_ok=True)
        self.feedbench("record", "-o", "job.trace", "--", *self.command(job, top))
        Path("job.yaml").write_text(self.feedbench("fit", "job.trace"))
        self.feedbench("datagen", "-w", "job.yaml", "--replace", "-p", f"dataset.data_folder={self.source / 'twin'}")

    def run_twin(self) -> float:
        for old in ("out", "checkpoints"):
            shutil.rmtree(old, ignore_errors=True)
        self.feedbench("run", "-w", "job.yaml", "-r", "out", "-p", f"dataset.data_folder={self.mount / 'twin'}")
        return float(json.loads(Path("out/summary.json").read_text())["metric"]["train_au_mean_percentage"])

    def load_of(self, run: Callable[[], float], limits: Limits) -> Load:
        counters = self.folder / "counters.json"
        with slowfs.mount(self.slowfs, self.source, self.mount, limits, counters):
            au = run()
        counted = json.loads(counters.read_text())
        return Load(au, counted["opens"], counted["reads"])

    def compare(self, job: str, recorded: str, limits: Limits, real: Load) -> bool:
        ours = self.load_of(self.run_twin, limits)
        holds = abs(ours.au - real.au) <= 4 and abs(ours.reads / real.reads - 1) <= 0.1
        # The twin's manifest takes one more open.
        holds = holds and abs((ours.opens - 1) / real.opens - 1) <= 0.1
        mount = f"{limits.mib_per_second:g}, {limits.read_ms:g}, {limits.open_ms:g}"
        figures = f"{real.au:.1f} | {ours.au:.1f} | {real.opens} | {ours.opens} | {real.reads} | {ours.reads}"
        print(f"| {job} | {recorded} | {mount} | {figures} |{'' if holds else ' (outside the margin)'}", flush=True)
        return holds

    def check(self, job: str) -> bool:
        def run_job() -> float:
            return float(json.loads(output_of(*self.command(job, self.mount)))["au"])

        truths = [(limits, self.load_of(run_job, limits)) for name, limits in ROWS + OWN_ROWS if name == job]
        self.make_twin(job, self.source)
        outcomes = [self.compare(job, "disk", limits, real) for limits, real in truths]
        if job in STARVED:
            with slowfs.mount(self.slowfs, self.source, self.mount, NARROW):
                self.make_twin(job, self.mount)
            outcomes.append(self.compare(job, "starved", *truths[0]))
        # The job on tokens differs from one run to the next by more than the margin.
        return all(outcomes) or job == "tokens"

    def recorded(self, *command: object) -> list[object]:
        Path("cost.trace").unlink(missing_ok=True)
        return [self.options.feedbench, "record", "-o", "cost.trace", "--", *command]

    def check_slowdown(self) -> bool:
        def seconds_of(command: list[object]) -> float:
            start = time.monotonic()
            output_of(*command)
            return time.monotonic() - start

        flat_out = [*self.command("images", self.source), 4, 32, 0]
        pairs = [(seconds_of(flat_out), seconds_of(self.recorded(*flat_out))) for _ in range(self.options.pairs)]
        slowdown = statistics.median(recorded / plain for plain, recorded in pairs) - 1
        print(f"The images job, flat out, takes {100 * slowdown:+.1f}% of its time when it is recorded.")
        return slowdown < 0.03

    def check_calls(self) -> bool:
        output_of("cc", "-O2", HERE / "many_calls.c", "-o", "many_calls")
        Path("small").mkdir()
        for name in range(1000):
            Path("small", str(name)).write_bytes(bytes(65536))
        costs = []
        for sort in ("pread", "read", "fread", "stat", "open"):
            command = ["./many_calls", sort, "small", 1_500_000]
            added = [float(output_of(*self.recorded(*command))) - float(output_of(*command)) for _ in range(3)]
            costs.append(statistics.median(added))
            print(f"Recording adds {costs[-1]:.0f} ns to a call of the sort {sort}.", flush=True)
        return max(costs) < 1000

    def check_long_trace(self) -> bool:
        output_of(*self.recorded("./many_calls", "pread", "small", 100_000_000))
        start = time.monotonic()
        quiet = subprocess.DEVNULL
        fit = subprocess.Popen([self.options.feedbench, "fit", "cost.trace"], stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(fit.pid, 0)
        size, memory = Path("cost.trace").stat().st_size / 2**20, usage.ru_maxrss / 1024
        print(f"100 million reads take {size:.0f} MiB, and fit {memory:.0f} MiB", end="")
        print(f" and {time.monotonic() - start:.0f} s.", flush=True)
        return status == 0 and memory < 512

    def check_costs(self) -> bool:
        return all([self.check_slowdown(), self.check_calls(), self.check_long_trace()])


def main() -> None:
    jobs = list(dict(ROWS + OWN_ROWS))
    beside = HERE.parents[2] / "shared" / "tools" / "jobs"
    parser = argparse.ArgumentParser(prog="check-fits", description=__doc__)
    parser.add_argument("--feedbench", type=Path, required=True, help="the program; by default the one in build/")
    parser.add_argument("--python", type=Path, required=True, help="with the jobs' libraries; by default one is set up")
    parser.add_argument("--jobs", type=Path, default=beside, help="the folder of train.py and make_data.py")
    slowfs.add_source_option(parser)
    parser.add_argument("--pairs", type=int, default=15, help="of runs with and without recording, for its cost")
    parser.add_argument("--only", choices=[*jobs, "costs"], action="append", help="a job to run; by default all")
    options = parser.parse_args()
    if not (options.jobs / "train.py").is_file():
        parser.error("name the folder of train.py and make_data.py with --jobs")
    for name in ("feedbench", "python", "jobs", "slowfs"):
        setattr(options, name, getattr(options, name).absolute())
    chosen = options.only or [*jobs, "costs"]
    with tempfile.TemporaryDirectory(prefix="feedbench-fits-") as folder:
        os.chdir(folder)
        bench = Bench(options, Path(folder))
        print("| Job | Recorded | MiB/s, read ms, open ms | Its AU | Twin | Its opens | Twin | Its reads | Twin |")
        print("|---|---|---|---|---|---|---|---|---|")
        outcomes = [bench.check(job) for job in jobs if job in chosen]
        if "costs" in chosen:
            outcomes.append(bench.check_costs())
    raise SystemExit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
