"""The size of a dataset: what is foretold of it, and whether its files have the record length of a run."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import data_files, feedbench, of_format

MANIFEST = Path("data/feedbench-manifest.json")
CHUNKED = ["dataset.enable_chunking=true", "dataset.chunk_size=900"]
# The format, the samples of a file, and more keys.
ENCODINGS = {
    "csv": ("csv", 1, []),
    "csv-gzip": ("csv", 2, ["dataset.compression=gzip"]),
    "jpeg": ("jpeg", 1, ["dataset.record_length=1000"]),
    "png": ("png", 1, ["dataset.record_length=1000"]),
    "hdf5-chunked": ("hdf5", 4, [*CHUNKED, "dataset.record_length=16384"]),
    "indexed": ("indexed_binary", 8, ["dataset.record_length=64"]),
    "tfrecord-drawn": ("tfrecord", 1, ["dataset.record_length_stdev=20000"]),
}


@pytest.mark.parametrize(("name", "samples", "keys"), ENCODINGS.values(), ids=ENCODINGS)
def test_datasize_and_dry_run_give_the_size_on_disk(name, samples, keys):
    flags = of_format(name, *keys, num_samples_per_file=samples, num_files_train=4, record_length=40000)
    feedbench("datagen", *flags)
    real = sum(path.stat().st_size for path in data_files())
    number, unit = re.search(r"Size: +([\d.]+) (\w+)", feedbench("datagen", *flags, "--dry-run").out).groups()
    assert float(number) * {"B": 1, "KiB": 2**10, "MiB": 2**20}[unit] == pytest.approx(real, rel=0.03)
    if "dataset.record_length_stdev=20000" in keys:
        return
    sized = json.loads(feedbench("datasize", *flags, "-n", 1, "-m", 64, "--json").out)
    expected = real / 4 * sized["num_files_train"]
    assert sized["size_GB"] == pytest.approx(expected / 2**30, rel=0.03)
    assert sized["bytes_on_disk"] == pytest.approx(expected, rel=0.03)


def sparse_files(sizes, split="train"):
    """Of npy files too large for a check to read, only the sizes matter."""
    Path("data", split).mkdir(parents=True)
    for index, size in enumerate(sizes):
        path = Path("data", split, f"img_{index:0{len(str(len(sizes)))}}_of_{len(sizes)}.npy")
        header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({size}, 1, 1), }}".ljust(117) + "\n"
        path.write_bytes(b"\x93NUMPY\x01\x00\x76\x00" + header.encode())
        os.truncate(path, 128 + size)


def stock_unet3d(files, *keys):
    sizes = {"record_length": None, "record_length_stdev": None, "num_samples_per_file": 1, "batch_size": 1}
    return of_format("npy", *keys, num_files_train=files, exclude_start_steps=0, **sizes)


@pytest.mark.parametrize(
    ("sizes", "record_length"),
    [
        ([4096] * 16, 3145728),
        ([4096], 3145728),
        ([2_000_000, 2_000_100, 2_000_200], 3145728),
        ([4096] * 15 + [8_000_000], 2_000_000),
    ],
    ids=["far", "one file", "alike", "one outlier"],
)
def test_files_far_from_the_record_length_are_refused_whatever_the_workloads_stdev(sizes, record_length):
    sparse_files(sizes)
    done = feedbench("doctor", *stock_unet3d(len(sizes), f"dataset.record_length={record_length}"), status=2)
    done.says("figures would be false", f"dataset.record_length={sum(sizes) // len(sizes)}")


@pytest.mark.parametrize("sizes", [[15865 * 14125], [15865 * 14125, 7745 * 12083], [90_000_000, 110_000_000]])
def test_few_files_that_are_drawn_with_the_stock_stdev_pass(sizes):
    sparse_files(sizes)
    feedbench("doctor", *stock_unet3d(len(sizes)))


def test_evaluation_files_must_have_the_record_length_too():
    sparse_files([146600628] * 2)
    sparse_files([4096] * 2, "valid")
    evaluates = ["workflow.evaluation=true", "dataset.num_files_eval=2", "reader.batch_size_eval=1"]
    feedbench("doctor", *stock_unet3d(2, *evaluates), status=2).says("data/valid has record_length 4096")


def test_a_dataset_whose_stdev_makes_its_files_far_larger_runs_only_with_that_stdev():
    wide = of_format("npy", record_length_stdev=50000)
    feedbench("datagen", *wide)
    feedbench("doctor", *of_format("npy"), status=2).says("--param dataset.record_length_stdev=50000")
    MANIFEST.unlink()
    feedbench("doctor", *wide)


def test_real_images_do_not_pass_for_raw_bytes_of_the_record_length():
    feedbench("datagen", *of_format("jpeg"))
    as_raw = of_format("jpeg", "dataset.image_encoding=raw")
    feedbench("doctor", *as_raw, status=2).says("--param dataset.image_encoding=real")
    MANIFEST.unlink()
    feedbench("doctor", *as_raw, status=2).says("--param dataset.image_encoding=real")
