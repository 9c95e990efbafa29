"""Generated datasets: what other programs make of them, and what datagen does to a folder."""

import hashlib
import os
import shutil
import signal
import zipfile
import zlib
from pathlib import Path

import numpy
import pytest
from harness import contents, data_files, feedbench, read_json, run, start, tiny, wait_until
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import PyRecordReader_New
from tfrecord.reader import tfrecord_loader

MANIFEST = Path("data/feedbench-manifest.json")


def test_other_programs_read_our_tfrecords():
    feedbench("datagen", *tiny(num_files_train=2, num_samples_per_file=3, record_length=20000))
    for path in data_files():
        examples = list(tfrecord_loader(str(path), None))
        assert [(len(example["image"]), list(example["size"])) for example in examples] == [(141 * 141, [141])] * 3
        # TensorBoard's reader raises on a wrong checksum.
        reader = PyRecordReader_New(str(path))
        for example in examples:
            reader.GetNext()
            assert bytes(example["image"]) in reader.record()


@pytest.mark.parametrize("compression", ["none", "zip"])
def test_numpy_reads_our_npz_files_in_the_shapes_of_its_own_draws(compression):
    flags = tiny("unet3d", num_files_train=5, num_files_eval=2, num_samples_per_file=2, compression=compression)
    feedbench("datagen", *flags, "-p", "dataset.record_length=90000", "-p", "dataset.record_length_stdev=30000")
    sides = numpy.random.RandomState(10).normal(300, 50, 14).astype(int).reshape(7, 2)
    for path, (rows, columns) in zip(data_files(), sides, strict=True):
        arrays = numpy.load(path)
        assert (arrays["x"].shape, arrays["x"].dtype) == ((rows, columns, 2), numpy.uint8)
        assert (arrays["y"].shape, arrays["y"].dtype) == ((2,), numpy.int64)
        assert zipfile.ZipFile(path).testzip() is None
        if compression == "none":
            numpy.savez("theirs.npz", x=arrays["x"], y=arrays["y"])
            assert path.stat().st_size == Path("theirs.npz").stat().st_size


@pytest.mark.parametrize(("workload", "digest"), [("resnet50", "9b29b836620a82ac"), ("unet3d", "a1093b78fad00ece")])
def test_the_bytes_and_manifest_of_format_version_1_never_change(workload, digest):
    feedbench("datagen", *tiny(workload, num_files_train=3, record_length_stdev=500))
    assert hashlib.sha256(b"".join(contents("data").values())).hexdigest()[:16] == digest
    manifest = read_json(MANIFEST)
    assert manifest["format_version"] == 1
    assert manifest["dataset"]["num_files_train"] == 3
    assert manifest["bytes"] == sum(path.stat().st_size for path in data_files())


@pytest.mark.parametrize("workload", ["resnet50", "unet3d"])
def test_any_number_of_processes_writes_the_same_files(workload):
    for processes in (1, 3):
        flags = tiny(workload, num_files_train=101, record_length_stdev=900, data_folder=f"by{processes}")
        feedbench("datagen", *flags, "-n", processes)
    assert len(contents("by1")) == 101
    assert contents("by1") == contents("by3")


@pytest.mark.parametrize("workload", ["resnet50", "unet3d"])
def test_the_payload_neither_compresses_nor_repeats(workload):
    feedbench("datagen", *tiny(workload, num_files_eval=4, record_length=65536), "-n", 3)
    whole = b"".join(contents("data").values())
    assert len(zlib.compress(whole, 9)) > 0.998 * len(whole)
    if workload == "unet3d":
        samples = [numpy.load(path)["x"].tobytes() for path in data_files()]
    else:
        samples = [bytes(example["image"]) for path in data_files() for example in tfrecord_loader(str(path), None)]
    blocks = [sample[at : at + 512] for sample in samples for at in range(0, len(sample), 512)]
    assert len(set(blocks)) == len(blocks) == 12 * 8 * 128


def assert_refused_then_resumed(flags, expected):
    assert not MANIFEST.exists()
    feedbench("run", *flags, status=1).says("incomplete", "resumes")
    assert "kept" in feedbench("datagen", *flags).out
    feedbench("datagen", *flags, "-p", "dataset.data_folder=whole")
    assert len(contents("data")) == expected
    assert contents("data") == contents("whole")
    shutil.rmtree("whole")


def test_a_dataset_with_both_manifests_is_incomplete_and_resumes():
    feedbench("datagen", *tiny())
    incomplete = Path("data/feedbench-incomplete.json")
    incomplete.write_bytes(MANIFEST.read_bytes())
    feedbench("verify", "data", status=1).says("is incomplete")
    feedbench("datagen", *tiny()).says("Generated 0 files")
    assert not incomplete.exists()
    feedbench("verify", "data")


def test_a_killed_datagen_leaves_no_manifest_and_resumes():
    flags = tiny(num_files_train=20000, num_samples_per_file=1)
    running = start("datagen", *flags)
    wait_until(lambda: Path("data/train/img_00020_of_20000.tfrecord").exists())
    running.process.send_signal(signal.SIGTERM)
    running.finish(143)
    assert_refused_then_resumed(flags, 20000)


def test_a_full_disk_is_named_and_datagen_resumes(mount):
    mount("data", "-t", "tmpfs", "-o", "size=1m", "none")
    feedbench("datagen", *tiny(num_files_train=100), status=1).says("not enough space", "is free")
    assert not list(Path("data").iterdir())
    # These fit by their bytes, but each takes a whole page.
    flags = tiny(num_files_train=400, num_samples_per_file=1, record_length=100)
    feedbench("datagen", *flags, "-n", 2, status=1).says("No space left on device", "img_")
    mount("data", "-o", "remount,size=8m")
    assert_refused_then_resumed(flags, 400)


def test_too_few_inodes_are_named(mount):
    mount("data", "-t", "tmpfs", "-o", "nr_inodes=20", "none")
    feedbench("datagen", *tiny(num_files_train=100), status=1).says("not enough inodes")


def test_another_dataset_is_replaced_only_on_request_and_other_files_stay():
    feedbench("datagen", *tiny(num_subfolders_train=2))
    Path("data/train/0/notes.txt").write_text("mine")
    before = contents("data")
    for other in (tiny(record_length=1024), tiny(num_files_train=4)):
        feedbench("datagen", *other, status=2).says("another dataset", "--replace")
    assert contents("data") == before
    feedbench("datagen", *tiny("unet3d", num_files_train=3), "--replace", "-n", 2)
    assert list(contents("data")) == [f"train/img_{i}_of_3.npz" for i in range(3)]
    assert Path("data/train/0/notes.txt").read_text() == "mine"


def test_more_files_extend_a_dataset_by_renaming():
    kind = {"num_files_eval": 2, "record_length_stdev": 700}
    feedbench("datagen", *tiny(**kind))
    before = [(path.stat().st_ino, path.stat().st_mtime_ns) for path in data_files("data/train")]
    larger = kind | {"num_files_train": 12, "num_subfolders_train": 3}
    feedbench("datagen", *tiny(**larger), "-n", 2).says("kept 8 files")
    after = sorted(data_files("data/train"), key=lambda path: path.name)
    assert [(path.stat().st_ino, path.stat().st_mtime_ns) for path in after[:8]] == before
    feedbench("datagen", *tiny(**larger, data_folder="whole"))
    assert contents("data") == contents("whole")


def test_a_dataset_that_we_did_not_write_is_never_touched():
    feedbench("datagen", *tiny())
    MANIFEST.unlink()
    before = contents("data")
    feedbench("datagen", *tiny(record_length=100), "--replace", status=2).says("did not write")
    assert contents("data") == before


def test_repeating_datagen_repairs_what_is_missing_or_short():
    feedbench("datagen", *tiny())
    before = contents("data")
    data_files()[0].unlink()
    os.truncate(data_files()[3], 100)
    feedbench("datagen", *tiny()).says("Generated 2 files", "kept 6")
    assert contents("data") == before


def test_two_datagens_in_one_folder_are_refused():
    Path("data").mkdir()
    feedbench("datagen", *tiny(), via=["flock", "data"], status=2).says("another datagen")


def test_one_run_can_generate_and_then_train():
    assert run(*tiny(generate_data=True), "-n", 2)["feedbench"]["samples_read"] == 64
