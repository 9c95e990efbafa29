"""Measures the emulated vector search beside the real DiskANN, and beside fio.

It prints a table for each check, with the medians of runs made in turn and their ranges.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import slowfs
from table import CPUS, Row

HERE = Path(__file__).resolve().parent
MIB = 2**20
SECTOR = 4096
SECONDS = 5  # Of each timed search.
# A line of `strace -y -s 0`, whose group is the offset.
INDEX_READ = re.compile(r"^pread64\(\d+<.*_disk\.index>, .*, (\d+)\) += \d+$", re.MULTILINE)

Figures = dict[str, float]  # Of one run, by their labels.
Results = dict[str, dict[str, list[float]]]  # By label, and then by program.


class NotMeasured(Exception):
    """A check lacks a program that it needs."""


@dataclass(frozen=True)
class Shape:
    """An index of float32 vectors."""

    points: int
    dimension: int = 128
    degree: int = 32
    segments: int = 1

    def keys(self) -> list[str]:
        return [f"vector.{name}={value}" for name, value in vars(self).items()]


@dataclass(frozen=True)
class Search:
    search_list: int
    beam_width: int
    cached_nodes: int = 0

    def keys(self) -> list[str]:
        return [f"vector.{name}={value}" for name, value in vars(self).items()]

    def __str__(self) -> str:
        cache = f", C = {self.cached_nodes}" if self.cached_nodes else ""
        return f"L = {self.search_list}, W = {self.beam_width}{cache}"


USUAL_SHAPE = Shape(100_000)
USUAL_SEARCH = Search(100, 4)
COUNTED_SEARCHES = {
    Shape(10_000): [Search(50, 4), Search(20, 2), Search(100, 16)],
    Shape(30_000, degree=64): [Search(50, 4), Search(200, 8)],
    USUAL_SHAPE: [
        Search(10, 1),
        Search(20, 8),
        Search(50, 2),
        Search(100, 4),
        Search(200, 8),
        Search(50, 4, cached_nodes=1000),
        Search(20, 2, cached_nodes=10_000),
        Search(100, 4, cached_nodes=10_000),
    ],
}


def run(*words: object, folder: Path) -> str:
    """The output of a command, which must succeed."""
    command = [str(word) for word in words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def figure(summary: Any, key: str) -> float:
    return float(summary["feedbench"]["figures"][key]["value"])


def index_file(index: Path) -> Path:
    """The file that searches read, in the folder of an index of one segment."""
    (path,) = index.glob("*_disk.index")
    return path


class Feedbench:
    def __init__(self, program: str, folder: Path) -> None:
        self.program = program
        self.folder = folder

    def call(self, words: str, index: Path, keys: list[str], via: Sequence[object] = ()) -> Any:
        """The summary of a command on the index in that folder."""
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        flags = ["-w", "diskann-1m", "-r", out, "-p", f"dataset.data_folder={index}", *keys]
        run(*via, self.program, *words.split(), *flags, folder=self.folder)
        return json.loads((out / "summary.json").read_text())

    @contextmanager
    def index(self, shape: Shape) -> Iterator[Path]:
        """The folder of a new index, which is removed afterwards."""
        with tempfile.TemporaryDirectory(dir=self.folder) as index:
            self.call("datagen -n 1", Path(index), shape.keys())
            yield Path(index)

    def answer(self, index: Path, shape: Shape, search: Search, queries: int, via: Sequence[object] = ()) -> Any:
        """The summary of so many queries."""
        return self.call("run -n 1", index, [*shape.keys(), *search.keys(), f"vector.max_queries={queries}"], via)

    def offsets(self, index: Path, shape: Shape, search: Search, queries: int) -> list[int]:
        """Of every read of so many queries. Without io_uring it makes plain reads, which strace can see."""
        with tempfile.TemporaryDirectory(dir=self.folder) as traces:
            calls = ["-e", "trace=pread64,io_uring_setup", "-e", "inject=io_uring_setup:error=ENOSYS"]
            strace = ["strace", "-ff", "--seccomp-bpf", "-y", "-s", "0", "-o", f"{traces}/thread", *calls]
            summary = self.answer(index, shape, search, queries, via=strace)
            found = [int(offset) for path in Path(traces).iterdir() for offset in INDEX_READ.findall(path.read_text())]
        offsets = [offset for offset in found if offset >= SECTOR]  # The first sector is the header.
        reported = figure(summary, "reads_per_query") * summary["query_count"]
        if abs(len(offsets) / reported - 1) > 0.01:
            raise SystemExit(f"feedbench reports {reported:.0f} reads, but strace saw {len(offsets)}")
        return offsets


class DiskAnn:
    """The real one, through diskann_peer.py. Its indexes stay in `folder`, since they are slow to build."""

    def __init__(self, python: Path | None, folder: Path) -> None:
        self.python = python
        self.folder = folder

    def call(self, *words: object, via: Sequence[object] = ()) -> None:
        if not self.python:
            raise NotMeasured("diskannpy is not installed")
        run(*via, self.python, HERE / "diskann_peer.py", *words, folder=self.folder)

    def index(self, shape: Shape) -> Path:
        index = self.folder / f"diskann-{shape.points}-{shape.degree}"
        if not index.exists():
            self.call("build", index, f"--points={shape.points}", f"--degree={shape.degree}")
        return index

    def seconds(self, index: Path, search: Search, queries: int, threads: int, via: Sequence[object] = ()) -> float:
        """For so many fresh queries, with one in flight on each thread."""
        settings = vars(search) | {"queries": queries, "threads": threads}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        result = self.folder / "seconds"
        self.call("search", index, result, *flags, via=via)
        return float(result.read_text())

    def rounds(self, index: Path, search: Search, queries: int) -> list[list[int]]:
        """The offsets of the reads in each round of so many queries."""
        shim = self.folder / "log_submits.so"
        if not shim.exists():
            run("cc", "-O2", "-shared", "-fPIC", HERE / "log_submits.c", "-o", shim, folder=self.folder)
        log = self.folder / "submits"
        self.seconds(index, search, queries, threads=2, via=["env", f"LD_PRELOAD={shim}", f"SUBMIT_LOG={log}"])
        lines = log.read_text().splitlines()
        if not lines:
            raise SystemExit("no call of io_submit by DiskANN was logged")
        return [[int(offset) for offset in line.split()] for line in lines]


def fio(folder: Path, options: str) -> Any:
    """The report on all jobs together."""
    flags = [f"--{option}" for option in f"name=vectors thread group_reporting {options}".split()]
    return json.loads(run("fio", "--output-format=json", *flags, folder=folder))["jobs"][0]


def cell(values: list[float]) -> str:
    """The median and the range, without the exponents that rates of reads would have in three digits."""
    middle, low, high = (
        f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"
        for value in (statistics.median(values), min(values), max(values))
    )
    return middle if len(values) == 1 else f"{middle} ({low}–{high})"


def ratio_of(values: dict[str, list[float]], peer: str) -> tuple[float, str]:
    """feedbench's median over the peer's, and a cell that shows it with both."""
    ratio = statistics.median(values["feedbench"]) / statistics.median(values[peer])
    return ratio, f"{ratio:.2f} ×: {cell(values['feedbench'])} and {cell(values[peer])}"


def near_diskann(what: str, values: dict[str, list[float]], tolerance: float) -> Row:
    ratio, measured = ratio_of(values, "DiskANN")
    return Row(what, f"within {tolerance:.0%} of DiskANN", measured, abs(ratio - 1) <= tolerance)


def up_to_fio(what: str, values: dict[str, list[float]]) -> Row:
    least = 0.85
    ratio, measured = ratio_of(values, "fio")
    return Row(what, f"at least {least} × fio", measured, ratio >= least)


def hottest_shares(offsets: list[int], index: Path) -> Figures:
    """The percentages of the reads that go to the most read of the index's sectors."""
    sectors = index_file(index).stat().st_size // SECTOR - 1
    counts = sorted(Counter(offsets).values(), reverse=True)
    return {
        f"the hottest {percent}% of sectors": 100 * sum(counts[: round(sectors * percent / 100)]) / len(offsets)
        for percent in (0.1, 1, 10)
    }


@dataclass(frozen=True)
class Bench:
    feedbench: Feedbench
    diskann: DiskAnn
    folder: Path
    slowfs_source: Path
    repeats: int

    def in_turn(self, measures: Mapping[str, Callable[[], Figures]]) -> Results:
        """As `table.in_turn`, for runs that give several figures each."""
        results: Results = {}
        for _ in range(self.repeats):
            for name, measure in measures.items():
                for label, value in measure().items():
                    results.setdefault(label, {}).setdefault(name, []).append(value)
        return results


def check_counts(bench: Bench) -> Iterator[Row]:
    queries = 500

    def ours(index: Path, shape: Shape, search: Search) -> Figures:
        summary = bench.feedbench.answer(index, shape, search, queries)
        return {"reads": figure(summary, "reads_per_query"), "rounds": figure(summary, "rounds_per_query")}

    def theirs(index: Path, search: Search) -> Figures:
        rounds = bench.diskann.rounds(index, search, queries)
        return {"reads": sum(len(reads) for reads in rounds) / queries, "rounds": len(rounds) / queries}

    for shape, searches in COUNTED_SEARCHES.items():
        real = bench.diskann.index(shape)
        with bench.feedbench.index(shape) as index:
            for search in searches:
                measures = {"feedbench": partial(ours, index, shape, search), "DiskANN": partial(theirs, real, search)}
                for label, values in bench.in_turn(measures).items():
                    yield near_diskann(f"N = {shape.points}, R = {shape.degree}, {search}: {label}", values, 0.08)


def check_hottest_sectors(bench: Bench) -> Iterator[Row]:
    # The same for both, since in fewer queries chance makes more sectors look hot.
    queries = 2000
    real = bench.diskann.index(USUAL_SHAPE)

    def ours(index: Path) -> Figures:
        return hottest_shares(bench.feedbench.offsets(index, USUAL_SHAPE, USUAL_SEARCH, queries), index)

    def theirs() -> Figures:
        rounds = bench.diskann.rounds(real, USUAL_SEARCH, queries)
        return hottest_shares([offset for reads in rounds for offset in reads], real)

    with bench.feedbench.index(USUAL_SHAPE) as index:
        results = bench.in_turn({"feedbench": partial(ours, index), "DiskANN": theirs})
    for label, values in results.items():
        yield near_diskann(f"Percent of the reads of {queries} queries, in {label}", values, 1 / 3)


def check_slow_mount(bench: Bench) -> Iterator[Row]:
    if not bench.slowfs_source.is_file():
        raise NotMeasured(f"there is no {bench.slowfs_source}: name the source of slowfs with --slowfs")
    real = bench.diskann.index(USUAL_SHAPE)
    program = slowfs.build(bench.slowfs_source, bench.folder)

    @contextmanager
    def slowed(index: Path) -> Iterator[Path]:
        # slowfs reads through the page cache, which must hold the index so that the disk adds no delay.
        index_file(index).read_bytes()
        with slowfs.mount(program, index, bench.folder / "mount", slowfs.Limits(read_ms=1)):
            yield bench.folder / "mount"

    def ours(index: Path, concurrency: int) -> Figures:
        keys = [*USUAL_SHAPE.keys(), *USUAL_SEARCH.keys(), f"vector.concurrency={concurrency}"]
        with slowed(index) as mounted:
            summary = bench.feedbench.call(f"run -n 1 --duration {SECONDS}", mounted, keys)
        rate = figure(summary, "queries_per_second")
        return {"rate": rate, "in flight": rate * summary["mean_latency_ms"] / 1000}

    def theirs(threads: int) -> Figures:
        queries = 30 * SECONDS * threads  # A query has about 30 rounds of 1 ms.
        with slowed(real) as mounted:
            return {"rate": queries / bench.diskann.seconds(mounted, USUAL_SEARCH, queries, threads)}

    with bench.feedbench.index(USUAL_SHAPE) as index:
        for count in 1, 8:
            results = bench.in_turn({"feedbench": partial(ours, index, count), "DiskANN": partial(theirs, count)})
            yield near_diskann(f"Queries a second, {count} in flight", results["rate"], 0.1)
            in_flight = results["in flight"]["feedbench"]
            is_near = abs(statistics.median(in_flight) / count - 1) <= 0.05
            yield Row("feedbench's rate × its mean latency", f"within 5% of {count}", cell(in_flight), is_near)


def check_read_rate(bench: Bench) -> Iterator[Row]:
    def rates(reads: float, seconds: float, cpu_seconds: float) -> Figures:
        return {"reads a second": reads / seconds, "reads a CPU second": reads / cpu_seconds}

    def ours(index: Path, shape: Shape, depth: int) -> Figures:
        keys = [*shape.keys(), *USUAL_SEARCH.keys(), f"vector.concurrency={depth // USUAL_SEARCH.beam_width}"]
        summary = bench.feedbench.call(f"run -n 1 --flat-out --duration {SECONDS}", index, keys)
        reads = figure(summary, "reads_per_query") * summary["query_count"]
        (host,) = summary["feedbench"]["hosts"]
        return rates(reads, reads / figure(summary, "reads_per_second"), host["benchmark_cpu_seconds"])

    def theirs(index: Path, kib: int, depth: int) -> Figures:
        reading = f"rw=randread bs={kib}k ioengine=io_uring direct=1 iodepth={depth} norandommap randrepeat=0"
        job = fio(index, f"readonly filename={index_file(index).name} {reading} time_based runtime={SECONDS}")
        cpu_seconds = (job["usr_cpu"] + job["sys_cpu"]) / 100 * job["job_runtime"] / 1000
        return rates(job["read"]["total_ios"], job["read"]["runtime"] / 1000, cpu_seconds)

    # Each index has 1 GiB.
    for kib, shape in (4, Shape(6 * 2**18)), (8, Shape(2**17, dimension=1536, degree=64)):
        with bench.feedbench.index(shape) as index:
            for depth in 32, 128:
                measures = {"feedbench": partial(ours, index, shape, depth), "fio": partial(theirs, index, kib, depth)}
                for label, values in bench.in_turn(measures).items():
                    yield up_to_fio(f"{kib} KiB, {depth} in flight: {label}", values)


def check_write_rate(bench: Bench) -> Iterator[Row]:
    mib = 2048

    def ours(writers: int) -> Figures:
        shape = Shape(mib * MIB // (2 * SECTOR), dimension=1536, degree=64)  # Two sectors a node.
        os.sync()
        with tempfile.TemporaryDirectory(dir=bench.folder) as index:
            summary = bench.feedbench.call(f"datagen -n {writers}", Path(index), shape.keys())
        return {"rate": figure(summary, "measured_write_MB_per_second")}

    def theirs(writers: int) -> Figures:
        os.sync()
        with tempfile.TemporaryDirectory(dir=bench.folder) as files:
            writing = f"rw=write bs=2m ioengine=io_uring direct=1 iodepth=8 numjobs={writers} size={mib // writers}m"
            job = fio(Path(files), f"{writing} end_fsync=1")
        return {"rate": job["write"]["bw_bytes"] / MIB}

    # A disk's rate of writing varies far more between runs than its rate of reading.
    patient = replace(bench, repeats=5 * bench.repeats)
    for writers in sorted({1, CPUS}):
        results = patient.in_turn({"feedbench": partial(ours, writers), "fio": partial(theirs, writers)})
        yield up_to_fio(f"MiB/s, with {writers} for ranks in one file and for fio's files", results["rate"])


def simulate(bench: Bench, words: str, *keys: str) -> Any:
    """The summary of a run on simulated storage, on which a read takes 1 ms."""
    storage = ["storage.storage_type=simulated", "storage.simulated.read_latency=1ms"]
    settings = [*storage, *USUAL_SHAPE.keys(), *USUAL_SEARCH.keys(), *keys]
    return bench.feedbench.call(f"run -n 1 {words}", bench.folder / "simulated", settings)


def check_growth(bench: Bench) -> Iterator[Row]:
    def costs(points: int) -> Figures:
        began = time.monotonic()
        (host,) = simulate(bench, "", f"vector.points={points}", "vector.max_queries=8")["feedbench"]["hosts"]
        return {"seconds": time.monotonic() - began, "MiB": host["benchmark_memory_bytes"] / MIB}

    results = bench.in_turn({"feedbench": partial(costs, 10**9), "million": partial(costs, 10**6)})
    seconds = results["seconds"]["feedbench"]
    yield Row("Seconds for a whole run of 8 queries", "at most 2", cell(seconds), statistics.median(seconds) <= 2)
    ratio, measured = ratio_of(results["MiB"], "million")
    yield Row("MiB of memory", "within 5% of a million's", measured, abs(ratio - 1) <= 0.05)


def check_tail(bench: Bench) -> Iterator[Row]:
    """With one read in a thousand delayed, 10.5% of the queries have a delayed round, and 0.55% have two.

    So their p99 is the delay plus what 95% of the queries take without it. With one in 100,000 it does not move.
    """
    delay_ms = 50

    def percentiles(share: float) -> Figures:
        tail = [f"storage.simulated.tail_share={share}", f"storage.simulated.tail_latency={delay_ms}ms"]
        summary = simulate(bench, f"--duration {SECONDS}", "vector.concurrency=32", *tail)
        return {"p95": summary["p95_latency_ms"], "p99": summary["p99_latency_ms"]}

    results = bench.in_turn({f"{share:g}": partial(percentiles, share) for share in (0, 1e-3, 1e-5)})
    expected = {
        "0.001": delay_ms + statistics.median(results["p95"]["0"]),
        "1e-05": statistics.median(results["p99"]["0"]),
    }
    for share, p99 in expected.items():
        measured = results["p99"][share]
        what = f"p99 in ms, with one read in {1 / float(share):,.0f} delayed by {delay_ms} ms"
        yield Row(what, f"within 5% of {p99:.3g}", cell(measured), abs(statistics.median(measured) / p99 - 1) <= 0.05)


CHECKS = {
    "Reads and rounds a query": check_counts,
    f"Which sectors are read, at N = {USUAL_SHAPE.points}, {USUAL_SEARCH}": check_hottest_sectors,
    f"On slowfs at 1 ms a read, at N = {USUAL_SHAPE.points}, {USUAL_SEARCH}": check_slow_mount,
    "Direct reads with no compute time": check_read_rate,
    "Writing and syncing an index of 2 GiB": check_write_rate,
    "A billion points on simulated storage": check_growth,
    "A rare delay on simulated storage": check_tail,
}


def compare_vector_search(feedbench: str, folder: Path, repeats: int, python: Path | None, slowfs_source: Path) -> bool:
    """Whether every check was made and has met its bound. `python` has diskannpy, if any has."""
    bench = Bench(Feedbench(feedbench, folder), DiskAnn(python, folder), folder, slowfs_source, repeats)
    passed = True
    for title, check in CHECKS.items():
        print(f"\n| {title} | Expected | Measured: feedbench and its peer |\n|---|---|---|", flush=True)
        try:
            for row in check(bench):
                print(row, flush=True)
                passed &= row.passed
        except NotMeasured as reason:
            print(Row("Not measured", "", str(reason), passed=False), flush=True)
            passed = False
    return passed
