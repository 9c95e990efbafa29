"""Runs feedbench, DLIO and fio in turn on the same files, and prints medians, ranges and ratios as Markdown.

The part `vectors` has DiskANN as a peer and tables of its own. The status is 1 if one of its checks misses its bound.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import slowfs
from checkpoints import compare_checkpoints
from datasets import COSMOFLOW, RESNET50, RETINANET, UNET3D, UNET3D_HDF5, Datasets, Workload
from objects import compare_objects
from table import CPUS, HEADING, Measure, at_its_best, in_turn, print_row
from tools import Trainer, fio_read, fio_write
from vector_search import compare_vector_search


class Comparison:
    def __init__(self, feedbench: str, folder: Path, repeats: int, searches: int) -> None:
        self.feedbench = feedbench
        self.folder = folder
        self.repeats = repeats
        self.searches = searches
        self.datasets = Datasets(feedbench, folder)
        self.ours = Trainer(folder, feedbench)
        self.dlio = Trainer(folder)

    def probe(self, tool: Trainer, workload: Workload, count: int, steps: int | None = None) -> float:
        au = tool.train(self.datasets.linked(workload, workload.files_for(count, steps)), count).au
        print(f"{tool.name}, {count} × {workload.name}, {steps or workload.steps} steps: AU {au:.1f}", file=sys.stderr)
        return au

    def most_held(self, tool: Trainer, workload: Workload, count: int) -> float:
        """The highest count that passed a full epoch. The search ends within one accelerator or 4% of a failure."""
        # Once the client is the limit, count × AU is about constant, which aims each probe.
        while (au := self.probe(tool, workload, count, workload.steps // 4)) > 98:
            count *= 2
        passed, failed = 0, sys.maxsize
        while failed > max(passed + 1, math.ceil(passed * 1.04)):
            count = min(max(int(count * au / workload.target), passed + 1, math.ceil(passed * 1.04)), failed - 1)
            au = self.probe(tool, workload, count)
            passed, failed = (count, failed) if au >= workload.target else (passed, count)
        return passed

    def accelerators(self) -> None:
        for workload, ours, theirs in ((RESNET50, 40, 4), (COSMOFLOW, 16, 0), (UNET3D, 3, 0)):
            searches: dict[str, Measure] = {
                "feedbench": partial(self.most_held, self.ours, workload, ours * CPUS),
                "DLIO": partial(self.most_held, self.dlio, workload, max(theirs * CPUS, 1)),
            }
            label = f"{workload.name} accelerators held at {workload.target:.0f}% AU"
            print_row(label, in_turn(searches, self.searches), "DLIO", least=1)

    def rate(self, tool: Trainer, files: int, *keys: str) -> float:
        return tool.train(self.datasets.linked(RESNET50, files), CPUS, "train.computation_time=0", *keys).gib_per_second

    def reads(self) -> None:
        def fio(files: int, direct: bool, threads: int) -> float:
            return fio_read(self.datasets.linked(RESNET50, files).files, threads, direct)

        files = 128 * CPUS
        cached = in_turn(
            {
                "feedbench": partial(self.rate, self.ours, files, "reader.checksums=false"),
                "checked": partial(self.rate, self.ours, files),
                "DLIO": partial(self.rate, self.dlio, RESNET50.files_for(CPUS, 100)),
                "fio": at_its_best(partial(fio, files, False)),
            },
            self.repeats,
        )
        print_row("Buffered reads without checksums, GiB/s", cached | {"DLIO": []}, "fio")
        print_row("Buffered reads with checksums, GiB/s", cached | {"feedbench": cached["checked"]}, "fio")
        direct: dict[str, Measure] = {
            "feedbench": partial(self.rate, self.ours, 64, "reader.checksums=false", "reader.odirect=true"),
            "fio": at_its_best(partial(fio, 64, True)),
        }
        print_row("Direct reads without checksums, GiB/s", in_turn(direct, self.repeats), "fio")

    def formats(self) -> None:
        def rate(workload: Workload, files: int, *keys: str) -> float:
            data = self.datasets.linked(workload, files)
            return self.ours.train(data, CPUS, "train.computation_time=0", *keys).gib_per_second

        def fio(threads: int) -> float:
            data = self.datasets.linked(RETINANET, 48000)
            return fio_read(data.files, threads, block=str(data.files[0].stat().st_size))

        small: dict[str, Measure] = {"feedbench": partial(rate, RETINANET, 48000), "fio": at_its_best(fio)}
        print_row("retinanet reads, GiB/s", in_turn(small, self.repeats), "fio")
        large: dict[str, Measure] = {
            "feedbench": partial(rate, UNET3D_HDF5, 224),
            "npz": partial(rate, UNET3D, 224),
        }
        print_row("hdf5 reads, GiB/s", in_turn(large, self.repeats), "npz")

    def checkpoints(self) -> None:
        compare_checkpoints(self.feedbench, self.folder, self.repeats)

    def s3(self) -> None:
        compare_objects(self.feedbench, self.folder, self.repeats)

    def datagen(self) -> None:
        size = self.datasets.real_files(RESNET50)[0].stat().st_size
        writers: dict[str, Measure] = {
            "feedbench": partial(self.ours.generate, 16 * CPUS, CPUS),
            "DLIO": partial(self.dlio.generate, 8 * CPUS, CPUS),
            "fio": at_its_best(partial(fio_write, self.folder, 16 * CPUS, size)),
        }
        print_row("`datagen`, synced, GiB/s", in_turn(writers, self.repeats), "fio")

    def footprint(self) -> None:
        data = self.datasets.linked(RESNET50, RESNET50.files_for(4))
        runs = {tool.name: [tool.footprint(data, 4) for _ in range(self.repeats)] for tool in (self.ours, self.dlio)}
        print_footprints(runs, "DLIO")


class BaselineComparison(Comparison):
    """The rows that show a loss of speed or memory, with another build of feedbench as the only peer."""

    def __init__(self, feedbench: str, baseline: str, folder: Path, repeats: int, searches: int) -> None:
        super().__init__(feedbench, folder, repeats, searches)
        self.builds = {"feedbench": self.ours, "baseline": Trainer(folder, baseline)}

    def row(self, label: str, measure: Callable[[Trainer], float], repeats: int) -> None:
        measures: dict[str, Measure] = {name: partial(measure, tool) for name, tool in self.builds.items()}
        print_row(label, in_turn(measures, repeats), "baseline")

    def rate_row(self, label: str, workload: Workload, files: int, *keys: str) -> None:
        def rate(tool: Trainer) -> float:
            data = self.datasets.linked(workload, files)
            return tool.train(data, CPUS, "train.computation_time=0", *keys).gib_per_second

        self.row(f"{label}, GiB/s", rate, self.repeats)

    def accelerators(self) -> None:
        label = f"resnet50 accelerators held at {RESNET50.target:.0f}% AU"
        self.row(label, lambda tool: self.most_held(tool, RESNET50, 40 * CPUS), self.searches)

    def reads(self) -> None:
        self.rate_row("Buffered reads without checksums", RESNET50, 128 * CPUS, "reader.checksums=false")
        self.rate_row("Buffered reads with checksums", RESNET50, 128 * CPUS)
        self.rate_row("Direct reads without checksums", RESNET50, 64, "reader.checksums=false", "reader.odirect=true")

    def formats(self) -> None:
        self.rate_row("retinanet reads", RETINANET, 48000)
        self.rate_row("hdf5 reads", UNET3D_HDF5, 224)

    def footprint(self) -> None:
        data = self.datasets.linked(RESNET50, RESNET50.files_for(4))
        runs = {name: [tool.footprint(data, 4) for _ in range(self.repeats)] for name, tool in self.builds.items()}
        print_footprints(runs, "baseline")


def print_footprints(runs: dict[str, list[tuple[float, float]]], peer: str) -> None:
    for index, label in enumerate(["Command to first read, 4 ranks, s", "Memory an accelerator (PSS), MiB"]):
        print_row(label, {name: [run[index] for run in results] for name, results in runs.items()}, peer)


def main() -> None:
    parts = ["accelerators", "reads", "formats", "datagen", "footprint", "checkpoints", "s3", "vectors"]
    parser = argparse.ArgumentParser(prog="compare-peers", description=__doc__)
    parser.add_argument("--feedbench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--diskann-python", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--folder", default="/var/tmp", help="on the file system to use; needs 25 GiB")
    parser.add_argument("--only", nargs="+", choices=parts)
    parser.add_argument("--baseline", metavar="PROGRAM", help="another feedbench, to run in place of the peers")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each measurement")
    parser.add_argument("--searches", type=int, default=1, help="searches for the most accelerators, which are slow")
    parser.add_argument(
        "--slowfs",
        type=Path,
        default=slowfs.USUAL_SOURCE,
        help="its source, for vectors; by default in ../shared/tools",
    )
    options = parser.parse_args()
    offered = ["accelerators", "reads", "formats", "footprint"] if options.baseline else parts
    if not set(options.only or []) <= set(offered):
        parser.error(f"--baseline has only the parts {', '.join(offered)}")
    chosen = options.only or offered
    in_main_table = [part for part in chosen if part != "vectors"]
    if in_main_table:
        print(HEADING, flush=True)
    with tempfile.TemporaryDirectory(prefix="feedbench-peers-", dir=options.folder) as folder:
        place = Path(folder).resolve()
        comparison = (
            BaselineComparison(
                options.feedbench, str(Path(options.baseline).resolve()), place, options.repeats, options.searches
            )
            if options.baseline
            else Comparison(options.feedbench, place, options.repeats, options.searches)
        )
        for part in in_main_table:
            getattr(comparison, part)()
        if "vectors" in chosen:
            python = options.diskann_python
            passed = compare_vector_search(options.feedbench, place, options.repeats, python, options.slowfs)
            raise SystemExit(0 if passed else 1)


if __name__ == "__main__":
    main()
