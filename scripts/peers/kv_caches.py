"""Measures both KV-cache loads beside fio, and on storage of a known speed.

It prints a row for each check, and ends with status 1 if any misses its bound.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import slowfs
from table import Row, in_turn

MIB = 2**20
GIB = 2**30
REPEATS = 3
USERS = 8
SMALL_LOAD = f"--model tiny-1b --num-users {USERS} --max-concurrent-allocs 4 --cpu-mem-gb 0 --generation-mode none"
OPTION_1 = "--model llama3.1-8b --num-users 200 --max-concurrent-allocs 16 --cpu-mem-gb 0 --generation-mode none"


@dataclass(frozen=True)
class Bench:
    feedbench: Path
    slowfs: Path
    memory: Path  # A folder on tmpfs.
    disk: Path

    def call(self, words: str, *more: object, via: tuple[str, ...] = ()) -> Any:
        command = [str(word) for word in (*via, self.feedbench, *words.split(), *more, "--json")]
        done = subprocess.run(command, cwd=self.memory, capture_output=True, check=False)
        if done.returncode != 0:
            raise SystemExit(done.stderr.decode())
        return json.loads(done.stdout)


def figure(summary: Any, key: str) -> float:
    return float(summary["feedbench"]["figures"][key]["value"])


def rates(summary: Any) -> tuple[float, float]:
    """GiB/s read and written."""
    option = summary["options"]["1"]
    return option["aggregated_read_bandwidth_gbps"], option["aggregated_write_bandwidth_gbps"]


def fio(folder: Path, direction: str, options: str) -> float:
    """GiB/s, by fio's own clock."""
    common = f"name=kv rw={direction} ioengine=psync thread group_reporting fallocate=none output-format=json"
    flags = [f"--{option}" for option in f"{common} {options}".split()]
    job = json.loads(subprocess.check_output(["fio", *flags], cwd=folder))["jobs"][0]
    return float(job[direction]["bw_bytes"]) / GIB


@contextmanager
def recycled_memory(tmpfs: Path) -> Iterator[None]:
    """Frees 300 MiB of used pages a second, for 35 s, so that files on `tmpfs` can grow into those.

    A virtual machine may give idle pages back to its host, and getting them again is slower than the mount.
    """
    step = 30 * MIB
    steps = 350
    done = threading.Event()

    def shrink(descriptor: int) -> None:
        for left in reversed(range(steps)):
            if done.wait(0.1):
                return
            os.ftruncate(descriptor, left * step)

    with tempfile.TemporaryFile(dir=tmpfs, buffering=0) as pool:
        pool.writelines([bytes(step)] * steps)
        thread = threading.Thread(target=shrink, args=[pool.fileno()])
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def check_slow_mount(bench: Bench) -> Iterator[Row]:
    limit = 1000
    (bench.memory / "store").mkdir()
    mount = slowfs.mount(bench.slowfs, bench.memory / "store", bench.memory / "mount", slowfs.Limits(limit))
    with mount, recycled_memory(bench.memory):
        read, written = rates(bench.call(f"kvcache {SMALL_LOAD} --duration 30 --cache-dir mount"))
    share = (read + written) * GIB / MIB / limit
    yield Row(f"On {limit} MiB/s: reads and writes, of the mount", "0.93 to 1", f"{share:.3f}", 0.93 <= share <= 1)
    reads = read / (read + written)
    yield Row("Reads, of those bytes", "78% to 90%", f"{reads:.1%}", 0.78 <= reads <= 0.9)


def check_tmpfs(bench: Bench) -> Iterator[Row]:
    read_shares = []

    def ours() -> float:
        read, written = rates(bench.call(f"kvcache {SMALL_LOAD} --duration 6 -p reader.checksums=false"))
        read_shares.append(read / (read + written))
        return read + written

    def theirs() -> float:
        """The rate at which fio would get through the same mix, from its rates for new files and for reading them."""
        files = f"bs=512k numjobs={USERS} size=512m"
        with tempfile.TemporaryDirectory(dir=bench.memory) as folder:
            written = fio(Path(folder), "write", f"{files} end_fsync=1")
            read = fio(Path(folder), "read", f"{files} loops=6")
        return 1 / (read_shares[-1] / read + (1 - read_shares[-1]) / written)

    yield ratio_row("On tmpfs, unverified", in_turn({"feedbench": ours, "fio": theirs}, REPEATS), 0.85)


def ratio_row(what: str, results: dict[str, list[float]], least: float) -> Row:
    ours, theirs = (statistics.median(results[name]) for name in ("feedbench", "fio"))
    measured = f"{ours / theirs:.2f} × ({ours:.2f} and {theirs:.2f} GiB/s)"
    return Row(what, f"{least} × fio", measured, ours / theirs >= least)


def check_memory(bench: Bench) -> Iterator[Row]:
    peak = bench.memory / "peak"
    via = ("/usr/bin/time", "--format=%M", f"--output={peak}")
    bench.call(f"kvcache {OPTION_1} --duration 30 --cache-dir", bench.disk, via=via)
    mib = int(peak.read_text()) / 1024
    yield Row("Option 1 on a disk: a rank's peak memory", "under 256 MiB", f"{mib:.0f} MiB", mib < 256)


def check_direct_reads(bench: Bench) -> Iterator[Row]:
    def ours(preset: str, depth: int) -> float:
        # Conversations that add nothing to their system prompts only load: 16 of those have 4 GiB.
        keys = "turn_tokens=0 system_prompts=16 speedup=0"
        overrides = [f"kvcache.{key}" for key in f"{keys} concurrency={depth}".split()]
        words = f"kvcache --preset {preset} --duration 5 -p reader.odirect=true reader.checksums=false"
        summary = bench.call(words, *overrides, "--cache-dir", bench.disk)
        return figure(summary, "measured_io_MB_per_second") * MIB / GIB

    def theirs(block_mib: int, depth: int) -> float:
        files = f"bs={block_mib}m numjobs={depth} size={4096 // depth}m direct=1"
        with tempfile.TemporaryDirectory(dir=bench.disk) as folder:
            fio(Path(folder), "write", files)
            return fio(Path(folder), "read", f"{files} time_based runtime=5")

    for preset, block_mib, depth in ("vllm", 2, 16), ("lmcache", 32, 4):
        measures = {"feedbench": partial(ours, preset, depth), "fio": partial(theirs, block_mib, depth)}
        what = f"Direct loads of {block_mib} MiB, {depth} in flight, unverified"
        yield ratio_row(what, in_turn(dict(measures), REPEATS), 0.9)


def simulated(mib_per_second: int, *keys: str) -> str:
    """Conversations of one turn: each request loads 4 blocks of 1 MiB, and stores one."""
    own = ["bytes_per_token=2048", "turns=1", "turn_tokens=512", "arrivals=even", *keys]
    storage = f"storage.storage_type=simulated storage.simulated.bandwidth={mib_per_second}MiB"
    return f"-w kvcache-blocks -p {storage} " + " ".join(f"kvcache.{key}" for key in own)


def near(what: str, expected: float, measured: float, tolerance: float) -> Row:
    return Row(what, f"{expected:.4g}", f"{measured:.4g}", abs(measured / expected - 1) <= tolerance)


def check_first_token(bench: Bench) -> Iterator[Row]:
    summary = bench.call(f"run --duration 5 {simulated(100, 'request_rate=5')}")
    what = "Median first token, s: 4 MiB at 100 MiB/s, and 512 tokens to compute"
    yield near(what, 4 / 100 + 512 / 10000, figure(summary, "ttft_latency_p50_seconds"), 0.03)
    what = "Speed over recomputing 2,048 tokens"
    yield near(what, (2048 / 10000) / (4 / 100), figure(summary, "speedup_over_recompute"), 0.03)

    # One request stores a prefix, and much later 100 arrive at once that only load it.
    request = {"input_length": 2048, "output_length": 1, "hash_ids": [1, 2, 3, 4]}
    times = [0] + [1000] * 100
    (bench.memory / "burst").write_text("".join(json.dumps({"timestamp": time} | request) + "\n" for time in times))
    summary = bench.call(f"run {simulated(100, 'trace=burst')}")
    yield near("p99 first token, s, of a burst of 100", 99 * 4 / 100, figure(summary, "ttft_latency_p99_seconds"), 0.03)


def check_search(bench: Bench) -> Iterator[Row]:
    for mib_per_second in 62, 202:
        job = simulated(mib_per_second, "ttft_target=0.2")
        found = bench.call(f"find-max --probe-time 4 --duration 10 {job}")
        what = f"find-max, requests a second of 5 MiB on {mib_per_second} MiB/s"
        yield near(what, mib_per_second // 5, found["max_load"], 0.03)


def main() -> None:
    checks = {"mount": check_slow_mount, "tmpfs": check_tmpfs, "memory": check_memory, "direct": check_direct_reads}
    checks |= {"first-token": check_first_token, "search": check_search}
    parser = argparse.ArgumentParser(prog="check-kvcache", description=__doc__)
    parser.add_argument("--feedbench", type=Path, required=True, help="the program; by default the one in build/")
    parser.add_argument("--only", nargs="+", choices=checks, default=checks, help="the checks to make")
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp"), help="on a disk with 40 GiB free")
    slowfs.add_source_option(parser)
    options = parser.parse_args()

    passed = True
    with (
        tempfile.TemporaryDirectory(prefix="feedbench-kvcache-", dir="/dev/shm") as memory,
        tempfile.TemporaryDirectory(prefix="feedbench-kvcache-", dir=options.folder.absolute()) as disk,
    ):
        program = slowfs.build(options.slowfs, Path(memory))
        bench = Bench(options.feedbench.absolute(), program, Path(memory), Path(disk))
        print("| Check | Expected | Measured |\n|---|---|---|")
        for name in options.only:
            for row in checks[name](bench):
                print(row, flush=True)
                passed &= row.passed
    raise SystemExit(0 if passed else 1)


if __name__ == "__main__":
    main()
