"""Whether storage sees the same load from feedbench as from DLIO, on a mount with a set bandwidth and set delays."""

import json
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import slowfs
from bench import Bench
from datasets import COSMOFLOW, RESNET50, UNET3D, Datasets, Workload
from slowfs import Limits
from tools import Trainer

ACCELERATORS = 2
MOST_AU_POINTS_APART = 3
SMALL_UNET3D = replace(UNET3D, keys=("dataset.record_length=4194304", "dataset.record_length_stdev=0"))
SMALL_COSMOFLOW = replace(COSMOFLOW, keys=("dataset.record_length=65536", "dataset.record_length_stdev=0"))


@dataclass(frozen=True)
class Case:
    label: str
    workload: Workload
    files: int
    limits: Limits
    keys: str = ""

    @property
    def mount(self) -> str:
        limits = self.limits
        if limits.mib_per_second:
            return f"{limits.mib_per_second:g} MiB/s"
        return f"{limits.read_ms:g} ms a read" if limits.read_ms else f"{limits.open_ms:g} ms an open"


CASES = [
    Case("resnet50", RESNET50, 32, Limits(mib_per_second=250)),
    Case("resnet50", RESNET50, 16, Limits(read_ms=40)),
    Case(
        "resnet50, 2 read and 2 computation threads, no prefetch",
        RESNET50,
        16,
        Limits(read_ms=10),
        "reader.read_threads=2 reader.computation_threads=2 reader.prefetch_size=0",
    ),
    Case("unet3d, 4 MiB records", SMALL_UNET3D, 560, Limits(mib_per_second=100)),
    Case("The same", SMALL_UNET3D, 560, Limits(read_ms=25)),
    Case(
        "The same, 8 read threads, no prefetch",
        SMALL_UNET3D,
        560,
        Limits(read_ms=50),
        "reader.read_threads=8 reader.prefetch_size=0",
    ),
    Case("cosmoflow, 64 KiB records", SMALL_COSMOFLOW, 2000, Limits(open_ms=120)),
]


@dataclass(frozen=True)
class Load:
    au: float
    opens: int
    reads: int
    most_open: int


def load_of(tool: Trainer, case: Case, datasets: Datasets, program: Path) -> Load:
    data = datasets.linked(case.workload, case.files)
    point, counters = program.parent / "mount", program.parent / "counters.json"
    with slowfs.mount(program, data.folder, point, case.limits, counters):
        au = tool.train(replace(data, folder=point), ACCELERATORS, *case.keys.split()).au
    seen = json.loads(counters.read_text())
    return Load(au, seen["opens"], seen["reads"], seen["open_peak"])


def compare_fidelity(bench: Bench) -> bool:
    """Prints the table, and returns whether AU, opens and reads agree in each row."""
    print("\n| Workload | Files | The mount | AU: feedbench, DLIO | Opens | Reads | Most files open at once |")
    print("|---|---|---|---|---|---|---|")
    agreements = []
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        program = slowfs.build(bench.slowfs, Path(folder))
        for case in CASES:
            ours, theirs = (load_of(tool, case, bench.datasets, program) for tool in (bench.ours, bench.dlio))
            # Before the epoch, feedbench checks one file of a dataset that has no manifest.
            has_like_calls = ours.opens == theirs.opens + 1 and abs(ours.reads / theirs.reads - 1) <= 0.02
            agrees = has_like_calls and abs(ours.au - theirs.au) <= MOST_AU_POINTS_APART
            agreements.append(agrees)
            cells = [case.label, str(case.files), case.mount, f"{ours.au:.1f}, {theirs.au:.1f}"]
            cells += [f"{ours.opens}, {theirs.opens}", f"{ours.reads}, {theirs.reads}"]
            cells += [f"{ours.most_open}, {theirs.most_open}{'' if agrees else ' MISSED'}"]
            print(f"| {' | '.join(cells)} |", flush=True)
    return all(agreements)
