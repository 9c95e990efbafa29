"""A vector index on storage: its layout, and generating, resuming, verifying, repairing and removing it."""

import contextlib
import json
import os
import signal
import struct
from pathlib import Path

import numpy as np
import pytest
from harness import (
    assert_nothing_left,
    feedbench,
    flip,
    llama,
    needs_s3,
    needs_sshd,
    own_processes,
    read_json,
    start,
    strace,
    take_trace,
    tiny,
    wait_until,
)

SECTOR, MIB = 4096, 2**20
RECORD = Path("data/feedbench-index.json")


def index(*keys, folder="data", points=20000, dimension=128, degree=32, segments=1):
    """The flags of an index of 13 MiB. More KEY=VALUE words may follow the result."""
    shape = [f"vector.{key}" for key in f"{points=} {dimension=} {degree=} {segments=}".split()]
    return ["-w", "diskann-1m", "-p", *shape, f"dataset.data_folder={folder}", *keys]


def segment(number=0, folder="data"):
    return Path(folder, f"segment-{number:04}_disk.index")


def written(*args, **how):
    """The bytes that a datagen writes."""
    return json.loads(feedbench("datagen", *args, "--json", **how).out)["bytes_written"]


def overwrite(path, offset, text):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(text)


@pytest.mark.parametrize(
    ("points", "dimension", "degree", "node_bytes", "per_sector", "file_bytes"),
    [(100000, 128, 32, 644, 6, 68272128), (5000, 1536, 64, 6404, 0, 40964096)],
)
def test_the_layout_is_that_of_diskann(points, dimension, degree, node_bytes, per_sector, file_bytes):
    assert written(*index(points=points, dimension=dimension, degree=degree), "-n", 2) == file_bytes
    stored = np.fromfile(segment(), np.uint8)
    header = struct.unpack_from("<2i9Q", stored)
    entry = header[4]
    assert header == (9, 1, points, dimension, entry, node_bytes, per_sector, 0, 0, 0, file_bytes)
    assert entry < points and stored.size == file_bytes

    blocks = stored[SECTOR:].reshape(-1, -(-node_bytes // SECTOR) * SECTOR)
    nodes = np.ascontiguousarray(blocks[:, : max(per_sector, 1) * node_bytes]).reshape(-1, node_bytes)[:points]
    assert np.isfinite(nodes.view("<f4")[:, :dimension]).all()
    words = nodes.view("<u4")
    neighbours = np.sort(words[:, dimension + 1 :], axis=1)
    assert (words[:, dimension] == degree).all() and neighbours.max() < points
    assert (neighbours[:, 1:] != neighbours[:, :-1]).all() and (neighbours != np.arange(points)[:, None]).all()


def test_a_killed_datagen_goes_on_with_other_ranks_and_gives_the_same_bytes():
    flags = {"points": 60000, "segments": 2}
    total = written(*index(folder="whole", **flags))
    # Each thread has two or three chunks, and the first sync is due when it has written one.
    hanging = [*strace("pwrite64"), "-e", "inject=pwrite64:delay_enter=6s"]
    paths = [word for number in (0, 1) for word in ("-P", segment(number).absolute())]
    start("datagen", *index(**flags), "-n", 2, via=[*hanging, *paths])

    def bytes_left():
        return sum(each["end"] - each["begin"] for each in read_json(RECORD)["to_write"])

    wait_until(lambda: RECORD.exists() and bytes_left() < total)
    for pid in own_processes():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    assert_nothing_left()
    left = bytes_left()
    feedbench("run", *index(**flags), status=1).says("is incomplete", "goes on where it was stopped")
    assert 0 < written(*index(**flags), "-n", 3) == left < total
    assert all(segment(number).read_bytes() == segment(number, "whole").read_bytes() for number in (0, 1))

    before = RECORD.read_text()
    assert (written(*index(**flags)), RECORD.read_text()) == (0, before)


def test_each_file_is_synced_after_its_last_write():
    feedbench("datagen", *index(segments=3), "-n", 1, via=strace("pwrite64,fsync"))
    lines = take_trace("_disk.index")
    for number in range(3):
        calls = [line for line in lines if segment(number).name in line]
        assert "fsync(" in calls[-1] and any("pwrite64(" in call for call in calls)


def test_verify_names_the_damage_and_datagen_repairs_only_that():
    flags = index(segments=4)
    feedbench("datagen", *flags)
    sound = [segment(number).read_bytes() for number in range(4)]
    os.truncate(segment(1), 3 * MIB + 5)
    feedbench("run", *flags, status=1).says(segment(1), f"ends at offset {3 * MIB + 5}", "feedbench verify")
    overwrite(segment(0), 100, bytes([255]) * SECTOR)
    overwrite(segment(0), 2 * MIB + 7, b"wrong")
    segment(2).unlink()
    done = feedbench("verify", *flags, "-n", 2, status=1)
    done.says(f"{segment(0)} has 3 bad sectors, at offsets 0, 4096 and {2 * MIB}", f"{segment(1)} is cut short")
    done.says(f"{segment(2)} is missing", "3 bad files")
    feedbench("run", *flags, status=1).says("verify has found 3 bad files", "repeat the datagen command")

    os.link(segment(0), "snapshot")
    feedbench("datagen", *flags, status=2).says("has a hard link")
    feedbench("run", *flags, status=1).says("verify has found 3 bad files")
    Path("snapshot").unlink()
    assert written(*flags, "-n", 2) == 2 * 65536 + len(sound[1]) - 3 * MIB + len(sound[2])
    assert [segment(number).read_bytes() for number in range(4)] == sound
    feedbench("verify", "data", "-w", "diskann-1m").says("every byte of 4 files", "0 bad")


def test_other_indexes_and_strangers_files_are_left_alone():
    feedbench("run", *index(), status=2).says("does not exist", "feedbench datagen")
    Path("data").mkdir()
    segment(1).write_text("mine")
    feedbench("run", *index(), status=2).says(segment(1).name, "only an index that feedbench has generated")
    feedbench("datagen", *index())
    feedbench("run", *index(degree=16), status=2).says("another index", "--param vector.degree=32")
    feedbench("datagen", *index(degree=16), status=2).says("another index", "--replace")
    feedbench("datagen", *index(segments=2), "--replace", status=2).says(f"{segment(1)} is not a file that feedbench")
    assert written(*index(points=600), "--replace") == segment().stat().st_size == 101 * SECTOR

    real = segment().read_bytes()[:SECTOR] + b"r" * 100 * SECTOR
    segment().write_bytes(real)
    feedbench("datagen", *index(points=600), "--replace", status=2).says(f"{segment()} is not a file that feedbench")
    feedbench("clean", "data")
    assert {path: path.read_bytes() for path in Path("data").iterdir()} == {segment(): real, segment(1): b"mine"}


def test_an_index_shares_its_folder_and_is_cleaned_by_itself():
    for flags in tiny(), llama(), index(segments=2):
        feedbench("datagen", *flags)
    flip(segment())
    feedbench("clean", "data", "--dry-run").says("a vector index", "a model")
    feedbench("clean", *index())
    assert not RECORD.exists() and not list(Path("data").glob("*.index"))
    assert Path("data/feedbench-model.json").exists() and Path("data/feedbench-manifest.json").exists()


def test_an_index_that_cannot_be_written_is_refused_at_once():
    feedbench("datagen", *index("storage.storage_type=simulated"), status=2).says("needs no datagen")
    feedbench("datagen", *index(points=4 * 10**9, dimension=65536), status=1).says("not enough space for the index")
    assert not RECORD.exists()


@pytest.mark.parametrize("quirks", [["--objects", "--allow-delete"], ["--alignment=65536"]])
def test_mounts_that_refuse_writes_in_place_or_small_direct_writes(quirky, quirks):
    quirky(*quirks)
    flags = index(folder="mnt/data", points=5000, segments=2)
    done = feedbench("datagen", *flags, "-n", 2)
    assert ("takes only whole files" in done.err) == ("--objects" in quirks)
    feedbench("verify", *flags).says("0 bad")


@needs_s3
def test_an_object_store(minio, data):
    folder = data["data_folder"]
    too_large = index(folder=folder, points=10**9, dimension=1536)
    feedbench("datagen", *too_large, status=2).says("raise vector.segments to 2 or more")
    flags = index(folder=folder, points=30000, segments=2)
    total = written(*flags, "-n", 2)
    minio.rclone("deletefile", f"s3:{folder.removeprefix('s3://')}/{segment(1).name}")
    feedbench("verify", *flags, status=1).says(f"{segment(1).name} is missing", "1 bad")
    assert written(*flags) == total / 2
    feedbench("clean", folder).says("Removed 3 files")


@needs_sshd
def test_two_hosts_fill_one_file(bed, quirky, head):
    for host in "h1", "h2":
        quirky("--cache-seconds=1000", "--close-to-open", via=bed.on(host))
    flags = [*index(folder="mnt/data"), "--hosts", "h1,h2", "-n", 2]
    feedbench("datagen", *flags, **head)
    feedbench("verify", *flags, **head).says("0 bad")
    feedbench("doctor", *flags, **head)
