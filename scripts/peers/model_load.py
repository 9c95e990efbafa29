"""Times one replica's load of a model on a slow mount, with feedbench and with the real libraries in turn.

It prints a row for each reader and mount, and ends with status 1 if any two times differ by more than 10%.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import slowfs
from slowfs import Limits
from table import cell, in_turn

TOLERANCE = 0.1
# A Llama 3 8B with a quarter of its width, a tenth of its vocabulary and 8 layers: 258 MiB in three files.
SHAPE = ["vocab_size=12800", "hidden_size=1024", "ffn_hidden_size=3584"]
MODEL = [*(f"model.transformer.{key}" for key in SHAPE), "model.num_layers=8", "model_load.file_size=100MiB"]
MOUNTS = {
    "bandwidth": ("50 MiB/s", Limits(mib_per_second=50)),
    "latency": ("60 MiB/s, 15 ms a read", Limits(mib_per_second=60, read_ms=15)),
}


@dataclass(frozen=True)
class Case:
    reader: str
    ranks: int = 1
    keys: tuple[str, ...] = ()
    # How Run:ai's streamer reads files.
    strategy: str = "sync_buffered"
    # slowfs forgets a file's pages at each open. Threads that open a file many times then read it several times over.
    keeps_pages: bool = False


DIRECT = ("reader.odirect=true", "reader.io_depth=64", "model_load.threads=1", "model_load.read_size=8MiB")
CASES = {
    "mmap": Case("mmap"),
    "mmap-2-ranks": Case("mmap", ranks=2),
    "eager": Case("eager"),
    "streamer": Case("streamer", keeps_pages=True),
    "streamer-direct": Case("streamer", keys=DIRECT, strategy="io_uring_direct"),
}


@dataclass(frozen=True)
class Programs:
    """They work in a folder with disk/, which slowfs shows as mount/."""

    feedbench: Path
    python: Path
    folder: Path

    def output_of(self, *words: object, **variables: str) -> str:
        command = [str(word) for word in words]
        done = subprocess.run(command, cwd=self.folder, env=os.environ | variables, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        return done.stdout

    def call(self, command: str, *words: object) -> str:
        return self.output_of(self.feedbench, command, "--json", "-w", "load-llama3-8b", "-p", *MODEL, *words)

    def our_seconds(self, case: Case) -> float:
        keys = [f"model_load.reader={case.reader}", f"model.parallelism.tensor={case.ranks}", *case.keys]
        summary = json.loads(self.call("run", "dataset.data_folder=mount", *keys, "-n", case.ranks))
        return float(summary["feedbench"]["figures"]["last_replica_ready_seconds"]["value"])

    def their_seconds(self, case: Case) -> float:
        words = [self.python, Path(__file__).resolve().with_name("model_readers.py"), case.reader, "mount", case.ranks]
        return float(self.output_of(*words, RUNAI_STREAMER_FS_STRATEGY=case.strategy))

    def compare(self, label: str, case: Case, server: Path, limits: Limits, repeats: int) -> bool:
        """Prints a row, and returns whether the two agree. Each load gets a new mount, and so is cold."""

        def on_new_mount(load: Callable[[Case], float]) -> float:
            with slowfs.mount(server, self.folder / "disk", self.folder / "mount", limits):
                return load(case)

        loads = {"ours": self.our_seconds, "theirs": self.their_seconds}
        seconds = in_turn({name: partial(on_new_mount, load) for name, load in loads.items()}, repeats)
        ratio = statistics.median(seconds["ours"]) / statistics.median(seconds["theirs"])
        agrees = abs(ratio - 1) <= TOLERANCE
        cells = [label, cell(seconds["ours"]), cell(seconds["theirs"]), f"{ratio:.2f}{'' if agrees else ' MISSED'}"]
        print(f"| {' | '.join(cells)} |", flush=True)
        return agrees


def build_keeping_pages(source: Path, folder: Path) -> Path:
    """Compiles a slowfs under which the kernel keeps a file's pages from one open to the next, as under NFS."""
    folder.mkdir()
    text, count = re.subn(r"(?=config->hard_remove)", "config->kernel_cache = 1;", source.read_text())
    if count != 1:
        raise SystemExit(f"{source} has no place to set kernel_cache")
    (folder / source.name).write_text(text)
    return slowfs.build(folder / source.name, folder)


def main() -> None:
    parser = argparse.ArgumentParser(prog="check-model-load", description=__doc__)
    parser.add_argument("--feedbench", type=Path, required=True, help="the program; by default the one in build/")
    parser.add_argument("--python", type=Path, required=True, help="one with torch, safetensors and Run:ai's streamer")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES, help="the readers to time")
    parser.add_argument("--mounts", nargs="+", choices=MOUNTS, default=MOUNTS, help="what limits the mount")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each program; the median counts")
    slowfs.add_source_option(parser)
    options = parser.parse_args()

    passed = True
    # In memory, so that no disk adds its own latency to the mount's.
    with tempfile.TemporaryDirectory(prefix="feedbench-model-load-", dir="/dev/shm") as name:
        folder = Path(name)
        programs = Programs(options.feedbench.absolute(), options.python.absolute(), folder)
        programs.call("datagen", "dataset.data_folder=disk")
        forgetting = slowfs.build(options.slowfs, folder)
        keeping = build_keeping_pages(options.slowfs, folder / "keeping")
        print("| Mount | Reader | feedbench, s | Library, s | Ratio |\n|---|---|---|---|---|")
        for label, limits in (MOUNTS[mount] for mount in options.mounts):
            for case in options.only:
                server = keeping if CASES[case].keeps_pages else forgetting
                passed &= programs.compare(f"{label} | {case}", CASES[case], server, limits, options.repeats)
    raise SystemExit(0 if passed else 1)


if __name__ == "__main__":
    main()
