"""Runs feedbench and its peers in turn on the same files, and prints medians, ranges and ratios as Markdown.

The parts from `bytes` on have tables of their own. The status is 1 if a check of `fidelity`, `v3`, `jobs` or `vectors`
misses its bound. docs/performance.md has the method.
"""

import argparse
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import slowfs
from accelerators import compare_accelerators
from bench import Bench
from byte_rates import compare_byte_rates
from checkpoints import compare_checkpoints
from datasets import RESNET50, Datasets
from fidelity import compare_fidelity
from kinds import compare_formats, compare_inference
from objects import compare_objects
from reads import compare_direct_reads, compare_hdf5_and_small_files, compare_reads
from start import compare_start
from table import CPUS, HEADING, Measure, at_its_best, in_turn, print_row
from tools import fio_write
from vector_search import compare_vector_search

SCRIPTS = Path(__file__).resolve().parents[1]


def compare_datagen(bench: Bench) -> None:
    size = bench.datasets.real_files(RESNET50)[0].stat().st_size
    writers: dict[str, Measure] = {
        "feedbench": partial(bench.ours.generate, 16 * CPUS, CPUS),
        "fio": at_its_best(partial(fio_write, bench.folder, 16 * CPUS, size)),
        "DLIO": partial(bench.dlio.generate, 8 * CPUS, CPUS),
    }
    print_row("`datagen`, synced, GiB/s", in_turn(writers, bench.repeats))


# The parts of the main table that an older build can run too, and then the rest of them.
BASELINE_PARTS: dict[str, Callable[[Bench], None]] = {
    "accelerators": compare_accelerators,
    "reads": compare_reads,
    "formats": compare_hdf5_and_small_files,
    "direct": compare_direct_reads,
    "footprint": compare_start,
}
TABLE_PARTS = BASELINE_PARTS | {
    "more-formats": compare_formats,
    "inference": compare_inference,
    "datagen": compare_datagen,
    "checkpoints": lambda bench: compare_checkpoints(bench.feedbench, bench.folder, bench.repeats),
    "s3": lambda bench: compare_objects(bench.feedbench, bench.folder, bench.repeats),
}
SLOWFS_PARTS = ["fidelity", "v3", "jobs", "vectors"]
PARTS = [*TABLE_PARTS, "bytes", *SLOWFS_PARTS]


def passes_check(script: str, *words: object) -> bool:
    """Runs one of the scripts that set up their own peers."""
    print(flush=True)
    return subprocess.run([str(word) for word in (SCRIPTS / script, *words)], check=False).returncode == 0


def run_checks(bench: Bench, options: argparse.Namespace) -> bool:
    checks: dict[str, Callable[[], bool]] = {
        "fidelity": partial(compare_fidelity, bench),
        "v3": partial(passes_check, "check-v3", "--slowfs", bench.slowfs),
        "jobs": partial(passes_check, "check-jobs", "--slowfs", bench.slowfs),
        "vectors": partial(
            compare_vector_search, bench.feedbench, bench.folder, bench.repeats, options.diskann_python, bench.slowfs
        ),
    }
    outcomes = [check() for part, check in checks.items() if part in options.only]
    return all(outcomes)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="compare-peers", description=__doc__, allow_abbrev=False)
    parser.add_argument("--feedbench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--diskann-python", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--newer-isal", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--check-options", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, default="/var/tmp", help="on the file system to use; needs up to 30 GiB")
    parser.add_argument("--only", nargs="+", choices=PARTS, metavar="PART", help=f"some of: {', '.join(PARTS)}")
    parser.add_argument("--baseline", type=Path, metavar="PROGRAM", help="another feedbench, in place of the peers")
    parser.add_argument("--with-peers", action="store_true", help="with --baseline: run the peers too")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each measurement; by default 3")
    parser.add_argument("--searches", type=int, default=1, help="searches for the most accelerators; by default 1")
    parser.add_argument(
        "--slowfs", type=Path, default=slowfs.USUAL_SOURCE, help="its source; by default in ../shared/tools"
    )
    options = parser.parse_args()
    options.with_peers = options.with_peers or not options.baseline
    offered = PARTS if options.with_peers else list(BASELINE_PARTS)
    options.only = options.only or offered
    if not set(options.only) <= set(offered):
        parser.error(f"without --with-peers, --baseline has only the parts {', '.join(offered)}")
    if options.baseline and not options.baseline.is_file():
        parser.error(f"there is no {options.baseline}: name the program feedbench of another build")
    if not options.folder.is_dir():
        parser.error(f"there is no folder {options.folder}: make it, or name another with --folder")
    if min(options.repeats, options.searches) < 1:
        parser.error("--repeats and --searches must be 1 or more")
    if set(options.only) & set(SLOWFS_PARTS) and not options.slowfs.is_file():
        parts = ", ".join(SLOWFS_PARTS)
        parser.error(f"there is no {options.slowfs}: name it with --slowfs, or use --only to leave out {parts}")
    return options


def main() -> None:
    options = parse_options()
    if options.check_options:
        return
    # An exit by exception removes the data.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="feedbench-peers-", dir=options.folder.resolve()) as folder:
        bench = Bench(
            folder=Path(folder),
            datasets=Datasets(options.feedbench, Path(folder)),
            feedbench=options.feedbench,
            baseline=options.baseline and str(options.baseline.resolve()),
            with_peers=options.with_peers,
            repeats=options.repeats,
            searches=options.searches,
            slowfs=options.slowfs.resolve(),
        )
        in_table = [part for part in options.only if part in TABLE_PARTS]
        if in_table:
            print(HEADING, flush=True)
        for part in in_table:
            TABLE_PARTS[part](bench)
        if "bytes" in options.only:
            compare_byte_rates(Path(options.feedbench).with_name("byte_rates"), options.newer_isal, options.repeats)
        passed = run_checks(bench, options)
    raise SystemExit(0 if passed else 1)


if __name__ == "__main__":
    main()
