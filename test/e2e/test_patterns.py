"""The format `pattern` makes the calls that its workload lists."""

import re
from pathlib import Path

import pytest
from harness import data_files, feedbench, flip, needs_s3, run, strace, take_trace

ROOM = 10000


def pattern(*keys, calls="[]", files=1, samples=8, folder="data"):
    Path("w.yaml").write_text(
        "reader: {data_loader: pytorch, read_threads: 1, batch_size: 2}\ntrain: {computation_time: 0.001}"
    )
    dataset = [f"data_folder={folder}", "format=pattern", f"num_files_train={files}", f"num_samples_per_file={samples}"]
    dataset.append(f"record_length_bytes={ROOM}")
    return ["-w", "w.yaml", "-p", *[f"dataset.{key}" for key in dataset], f"reader.calls={calls}", *keys]


def reads_of(flags):
    """The file's ending, the offset and the bytes of each read."""
    feedbench("datagen", *flags)
    run(*flags, via=strace("pread64,preadv"))
    found = (re.search(r"img_[^>]*\.(\w+)>.*, (\d+)\) += (\d+)", line).groups() for line in take_trace())
    return [(ending, int(offset), int(size)) for ending, offset, size in found]


@pytest.mark.parametrize(
    ("calls", "keys", "expected"),
    [
        ("[]", [], [(ROOM * sample, ROOM) for sample in range(8)]),
        ("[]", ["reader.iterable=true", "reader.read_sizes=[buffered,64KiB]"], [(0, 65536), (65536, 14464)]),
        ("[{call: read, share: 0.5}]", [], [(ROOM * sample, ROOM // 2) for sample in range(8)]),
        ("[{call: read, times: 0.25}]", [], [(0, 4 * ROOM), (4 * ROOM, 4 * ROOM)]),
        ("[{call: read, places: 2, bytes: 9}]", [], [(0, 9)] * 4 + [(4 * ROOM, 9)] * 4),
        ("[{call: read, at: -800, from: 0.5}]", [], [(79600 + 50 * sample, 50) for sample in range(8)]),
        ("[{call: read, times: 2}]", [], [(half + 5000 * sample, 5000) for sample in range(8) for half in (0, 40000)]),
        ("[{call: read, times: 0.125, sizes: 1000 50000}]", [], [(0, 1000), (1000, 50000), (51000, 29000)]),
        ("[{call: read, times: 0.125, bytes: 9000, sizes: buffered rest}]", [], [(0, 8192), (8192, 4096)]),
        ("[{call: read, times: 0.125, bytes: 5000, sizes: buffered 4KiB}]", [], [(0, 4096), (4096, 4096)]),
        (
            "[{call: header, at: -5, bytes: 9}, {call: read, times: 0.125}]",
            [],
            [(79995, 5), (0, 80000)] + [(79995, 5)] * 7,
        ),
        ("[{call: header, bytes: 9}, {call: read, times: 0.125}]", ["reader.read_type=memory"], [(0, 9), (0, 80000)]),
        ("[{call: reopen, at: 7, bytes: 9, times: 0.125}, {call: read, times: 0.125}]", [], [(7, 9), (0, 80000)]),
    ],
)
def test_each_member_places_its_reads(calls, keys, expected):
    assert [read[1:] for read in reads_of(pattern(*keys, calls=calls))] == expected


def test_rooms_of_unequal_sizes_fill_their_file():
    flags = pattern("dataset.record_length_quantiles=[0:100,100:20000]", calls="[{call: read}]", samples=100)
    reads = reads_of(flags)
    ends = [offset + size for _, offset, size in reads]
    assert [offset for _, offset, _ in reads] == [0, *ends[:-1]] and ends[-1] == data_files()[0].stat().st_size
    assert max(size for _, _, size in reads) > 5 * min(size for _, _, size in reads)


SIDE_FILES = "dataset.side_files=[{bytes: 300}, {bytes: 5000, stdev: 2000}]"
WITH_SIDE_FILES = "[{call: stat}, {call: read}, {call: side_file, number: 1}, {call: side_file, number: 2, times: 0.5}]"


def test_side_files_are_written_read_checked_and_replaced_with_their_files():
    flags = pattern(SIDE_FILES, calls=WITH_SIDE_FILES, files=100, samples=1)
    endings = [ending for ending, _, _ in reads_of(flags)]
    assert (endings.count("pattern"), endings.count("side1")) == (100, 100) and 35 < endings.count("side2") < 65
    assert len({path.stat().st_size for path in Path("data").rglob("*.side2")}) > 90

    feedbench("datagen", *flags, "dataset.num_files_train=120")
    assert len(data_files()) == 360
    feedbench("verify", "data")
    flip(data_files()[1])
    feedbench("verify", "data", status=1).says(data_files()[1].name)
    feedbench("datagen", *pattern(files=4, samples=1), "--replace")
    assert len(data_files()) == 4
    feedbench("run", *pattern(SIDE_FILES, calls=WITH_SIDE_FILES, files=4, samples=1), status=2).says("side_files")


def test_simulated_storage_has_side_files():
    flags = pattern(SIDE_FILES, "storage.storage_type=simulated", calls="[{call: read}, {call: side_file, number: 1}]")
    assert run(*flags)["feedbench"]["bytes_read"] == 8 * (ROOM + 300)


@needs_s3
def test_a_pattern_is_read_from_s3(bucket):
    flags = pattern(
        SIDE_FILES, calls="[{call: read, sizes: 3000}, {call: side_file, number: 1}]", folder=f"s3://{bucket}/d"
    )
    feedbench("datagen", *flags)
    assert run(*flags)["feedbench"]["bytes_read"] == 8 * (ROOM + 300)


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ("[{call: seek}]", "names no known call"),
        ("[{call: stat, bytes: 3}]", "a stat takes times"),
        ("[{call: read, from: 2}]", "has from: 2, which"),
        ("[{call: read, from: 0.6, to: 0.5}]", "from is above its to"),
        ("[{call: read, sizes: fast}]", "is no known pattern"),
        ("[{call: header, at: 3}]", "a header without bytes"),
        ("[{call: stat}]", "has no read"),
        ("[{call: read}, {call: side_file, number: 1}]", "dataset.side_files has 0"),
        ("[" + ", ".join(["{call: read}"] * 257) + "]", "more than 256 calls"),
    ],
    ids=lambda value: value[:30],
)
def test_calls_that_cannot_be_right_are_refused(calls, message):
    feedbench("datagen", *pattern(calls=calls), status=2).says(message)
    assert not Path("data").exists()


def test_a_batch_that_is_ready_still_takes_its_hand_over():
    flags = pattern("storage.storage_type=simulated", "reader.handover_time=0.03", "train.computation_time=0.01")
    result = run(*flags, "dataset.num_files_train=4")
    assert result["metric"]["train_au_mean_percentage"] <= 25.01
