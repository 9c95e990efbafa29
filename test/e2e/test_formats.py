"""Every format: what other programs make of our files, and what we make of theirs and of damage."""

import csv
import gzip
import os
from pathlib import Path

import h5py
import numpy
import pytest
from harness import assert_no_success, data_files, feedbench, flip, of_format, run, tiny
from PIL import Image

CHUNKED = ["dataset.enable_chunking=true", "dataset.chunk_size=900"]
# The name, more keys, and whether the format has a checksum.
VARIANTS = {
    "npy": ("npy", [], False),
    "npz-v3": ("npz", ["reader.loader_version=v3.0"], True),
    "npz-zip-v3": ("npz", ["reader.loader_version=v3.0", "dataset.compression=zip"], True),
    "hdf5": ("hdf5", [], False),
    "hdf5-chunked": ("hdf5", CHUNKED, False),
    "hdf5-gzip": ("hdf5", [*CHUNKED, "dataset.compression=gzip"], True),
    "jpeg": ("jpeg", [], False),
    "jpeg-raw": ("jpeg", ["dataset.image_encoding=raw"], False),
    "png": ("png", [], True),
    "csv": ("csv", [], False),
    "csv-gzip": ("csv", ["dataset.compression=gzip"], True),
    "indexed": ("indexed_binary", [], False),
    "mmap-indexed": ("mmap_indexed_binary", [], False),
}


def generated(name, *keys, **overrides):
    feedbench("datagen", *of_format(name, *keys, **overrides))
    return [path for path in data_files() if path.suffix != ".idx"]


@pytest.mark.parametrize(("name", "keys", "has_checksum"), VARIANTS.values(), ids=VARIANTS)
def test_each_format_runs_and_shows_its_damage_and_is_repaired(name, keys, has_checksum):
    flags = of_format(name, *keys)
    files = generated(name, *keys)
    samples = 8 if name in ("jpeg", "png") else 64
    assert run(*flags, "-n", 2)["feedbench"]["samples_read"] == samples
    whole = {path: path.read_bytes() for path in files}
    faults = {"empty": lambda path: os.truncate(path, 0), "missing": Path.unlink}
    faults["cut short"] = lambda path: os.truncate(path, path.stat().st_size - 1000)
    for fault, damage in (faults | ({"damaged": flip} if has_checksum else {})).items():
        damage(files[5])
        feedbench("run", *flags, "-r", "out", status=1).says(files[5].name, fault)
        assert_no_success()
        files[5].write_bytes(whole[files[5]])

    for path, damage in zip(files[1:], [*faults.values(), flip], strict=False):
        damage(path)
    found = feedbench("verify", "data", "-n", 2, status=1)
    found.says("every byte of 4 of 8 files", "4 bad", f"{files[4].name} is damaged: byte {len(whole[files[4]]) // 2} ")
    assert [path.name in found.out for path in files] == [False, True, True, True, True, False, False, False]
    feedbench("datagen", *flags).says("Generated 4 files", "kept 4 files")
    assert {path: path.read_bytes() for path in files} == whole
    feedbench("verify", *flags).says("every byte of 8 files", "0 bad")


@pytest.mark.parametrize(("name", "keys", "_"), VARIANTS.values(), ids=VARIANTS)
def test_each_format_runs_simulated_and_with_direct_reads_of_odd_sizes(name, keys, _):
    odd = {"record_length": 5041, "record_length_stdev": 500}
    generated(name, *keys, **odd)
    direct = run(*of_format(name, *keys, odirect=True, **odd))["feedbench"]
    simulated = run(*of_format(name, *keys, storage_type="simulated", **odd))["feedbench"]
    assert direct["samples_read"] == simulated["samples_read"] > 0


@pytest.mark.parametrize("variant", ["hdf5", "hdf5-chunked", "hdf5-gzip"])
def test_h5py_reads_ours(variant):
    with h5py.File(generated("hdf5", *VARIANTS[variant][1])[0]) as file:
        records = file["records"]
        assert (records.shape, records.dtype) == ((8, 64, 64), numpy.uint8)
        assert records.chunks == (None if variant == "hdf5" else (1, 30, 30))
        assert records.compression == ("gzip" if variant == "hdf5-gzip" else None)
        assert (file["records_0"][:] == records[:]).all()
        assert all(120 < sample.mean() < 135 and sample[-1].any() and sample[:, -1].any() for sample in records)
        assert file["labels"][:].tolist() == [0] * 8


@pytest.mark.parametrize("element", ["int16", "uint64", "float16", "float32"])
def test_a_shape_and_type_replace_the_record_length(element):
    keys = ["dataset.record_dims=[4,5,6]", f"dataset.record_element_type={element}"]
    array = numpy.load(generated("npy", *keys, data_folder="data/a")[0])
    assert (array.shape, array.dtype) == ((4, 5, 6, 8), element)
    keys += ["dataset.hdf5.num_dset_per_record=2", "dataset.hdf5.chunk_dims=[1,5,6]"]
    keys += ["dataset.hdf5.max_shape=[null,2,5,6]"]
    with h5py.File(generated("hdf5", *keys, data_folder="data/b")[-1]) as file:
        part = file["records_1"]
        assert (part[:].shape, part.dtype, part.chunks) == ((8, 2, 5, 6), element, (1, 1, 5, 6))
        assert part.maxshape == (None, 2, 5, 6)
    result = run(*of_format("hdf5", *keys, data_folder="data/b"))["feedbench"]
    assert result["record_length_bytes"] == array[..., 0].nbytes


def test_a_layout_that_cannot_be_written_leaves_the_folder_alone():
    feedbench("datagen", *of_format("hdf5", "dataset.hdf5.max_shape=[2,2]"), status=2).says("max_shape")
    assert not Path("data").exists()


@pytest.mark.parametrize("name", ["jpeg", "png"])
def test_pillow_reads_ours_and_we_read_pillows(name):
    for path in generated(name):
        with Image.open(path) as image:
            assert (image.format, image.mode, image.size) == (name.upper(), "L", (64, 64))
            assert numpy.asarray(image).std() > 60
            image.copy().save(path, optimize=True)
    Path("data/feedbench-manifest.json").unlink()
    assert run(*of_format(name))["feedbench"]["samples_read"] == 8
    feedbench("run", *of_format(name, record_length=9000), status=2).says("dataset.record_length=4096")


@pytest.mark.parametrize(("compression", "opener"), [("none", open), ("gzip", gzip.open)])
def test_a_csv_reader_reads_ours_however_large(compression, opener):
    keys = {"compression": compression, "record_length": 1_000_000, "num_files_train": 1}
    with opener(generated("csv", "dataset.compression_level=1", **keys)[0], "rt") as file:
        rows = list(csv.reader(file))
    assert [row[0] for row in rows] == ["", *map(str, range(8))]
    assert {len(row) for row in rows} == {1_000_001} and max(map(int, rows[8][1:])) == 255


def test_the_index_of_an_indexed_binary_file_describes_it():
    path = generated("indexed_binary")[0]
    assert numpy.fromfile(f"{path}.off.idx", "<u8").tolist() == list(range(0, path.stat().st_size, 4096))
    assert numpy.fromfile(f"{path}.sz.idx", "<u8").tolist() == [4096] * 8
    assert len(generated("indexed_binary", num_files_train=10)) * 3 == len(data_files()) == 30


@pytest.mark.parametrize("options", [{}, {"chunks": (2, 3, 5)}, {"compression": "gzip", "shuffle": True}])
def test_files_that_h5py_wrote_run_and_a_sample_costs_only_itself(options):
    Path("data/train").mkdir(parents=True)
    with h5py.File("data/train/img_0_of_1.hdf5", "w", libver=("v110", "v110") if options else "earliest") as file:
        file.create_dataset("records", data=numpy.ones((8, 256, 256), numpy.uint8), **options)
    result = run(*of_format("hdf5", num_files_train=1, record_length=65536))["feedbench"]
    assert result["samples_read"] == 8
    assert options or result["bytes_read"] == 8 * (65536 + 4096)


@pytest.mark.parametrize(
    ("folder", "name", "samples", "bytes_read"),
    [
        ("csv", "csv", 3, lambda sizes: 3 * sizes),
        ("npy", "npy", 2, lambda sizes: 2 * sizes),
        ("jpeg", "jpeg", 1, lambda sizes: sizes),
        ("png", "png", 1, lambda sizes: sizes),
        ("hdf5", "hdf5", 3, lambda _: 12 * (4096 + 1024)),
        ("hdf5_records_0", "hdf5", 3, lambda _: 12 * (4096 + 1024)),
        ("hdf5_chunked_gzip", "hdf5", 3, None),
        ("indexed_binary", "indexed_binary", 8, lambda sizes: sizes),
    ],
)
def test_datasets_in_dlios_layouts_run_and_verify(theirs, folder, name, samples, bytes_read):
    data = theirs / "datasets" / folder
    flags = tiny("unet3d", format=name, num_files_train=4, num_samples_per_file=samples, data_folder=data)
    flags += ["-p", "reader.batch_size=1", "dataset.record_length=1024"]
    if name == "csv":
        flags[-1] = f"dataset.record_length={data_files(data)[0].read_text().splitlines()[0].count(',')}"
    result = run(*flags, "-n", 2)["feedbench"]
    assert result["samples_read"] == 4 * samples
    assert not bytes_read or result["bytes_read"] == bytes_read(sum(path.stat().st_size for path in data_files(data)))
    feedbench("verify", *flags).says("structure and any checksums of 4 files", "0 bad")
