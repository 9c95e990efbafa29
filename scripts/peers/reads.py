"""The rate of training's reads with no compute time, and the CPU time of direct reads, beside fio."""

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import Bench
from datasets import RESNET50, RETINANET, SHUFFLED, UNET3D, UNET3D_HDF5, Dataset
from table import CPUS, TURNS, Measure, at_its_best
from tools import FLAT_OUT, Trainer, fio_read, fio_ring_cost

UNCHECKED = "reader.checksums=false"
DIRECT = "reader.odirect=true"


def rate_of(data: Dataset, *keys: str) -> Callable[[Trainer], float]:
    return lambda tool: tool.train(data, CPUS, FLAT_OUT, SHUFFLED, *keys).gib_per_second


def shuffled(data: Dataset) -> list[Path]:
    return random.Random(1).sample(data.files, len(data.files))


def best_fio(data: Dataset, block: str = "256k", direct: bool = False) -> dict[str, Measure]:
    return {"fio": at_its_best(partial(fio_read, shuffled(data), block=block, direct=direct))}


def compare_reads(bench: Bench) -> None:
    data = bench.datasets.linked(RESNET50, 128 * CPUS)
    fio = best_fio(data)
    bench.row("tfrecord without checksums, GiB/s", rate_of(data, UNCHECKED), fio, TURNS)
    bench.row("tfrecord with checksums, GiB/s", rate_of(data), fio, TURNS)
    data = bench.datasets.linked(UNET3D, 112 * CPUS)
    bench.row("npz with checksums, GiB/s", rate_of(data), best_fio(data), TURNS)


def compare_hdf5_and_small_files(bench: Bench) -> None:
    data = bench.datasets.linked(UNET3D_HDF5, 112 * CPUS)
    bench.row("hdf5, large samples, GiB/s", rate_of(data), best_fio(data, "1m"))
    data = bench.datasets.linked(RETINANET, 48000)
    size = data.files[0].stat().st_size
    fio_rate = best_fio(data, str(size))["fio"]

    def ours(tool: Trainer) -> float:
        return tool.train(data, CPUS, FLAT_OUT).samples_per_second / 1000

    bench.row("retinanet, thousands of files a second", ours, {"fio": lambda: fio_rate() * 2**30 / size / 1000}, TURNS)


def compare_direct_reads(bench: Bench) -> None:
    data = bench.datasets.linked(RESNET50, 64)
    # The first reads of new data can be several times slower on a virtual disk, and must fall on neither program.
    fio_read(data.files, 4 * CPUS, direct=True)
    bench.row("Direct reads without checksums, GiB/s", rate_of(data, UNCHECKED, DIRECT), best_fio(data, direct=True))

    def cost(*keys: str) -> Callable[[Trainer], float]:
        return lambda tool: 1000 * tool.train(data, 1, FLAT_OUT, SHUFFLED, UNCHECKED, DIRECT, *keys).cpu_seconds_a_gib

    in_flight = 8
    fio: dict[str, Measure] = {
        "fio": lambda: 1000 * fio_ring_cost(shuffled(data), in_flight, registered=False),
        "fio, registered": lambda: 1000 * fio_ring_cost(shuffled(data), in_flight, registered=True),
    }
    for how, keys in (
        (f"{in_flight} threads", [f"reader.read_threads={in_flight}"]),
        (f"`reader.io_depth={in_flight}`", ["reader.read_threads=1", f"reader.io_depth={in_flight}"]),
    ):
        bench.row(f"Direct reads by {how}, CPU ms a GiB", cost(*keys), fio)
