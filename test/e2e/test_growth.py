"""Below a limit, time and memory grow no faster than the job needs.

No test here takes the time. Each counts calls, or caps CPU time at several times what linear work needs.
"""

import hashlib
import json
import re
import resource
import shutil
import signal
from pathlib import Path

import growth
import h5py
import numpy
import pytest
from harness import (
    compile_c,
    data_files,
    feedbench,
    needs_plain_build,
    rank_pids,
    read_json,
    run,
    start,
    strace,
    take_trace,
)

pytestmark = needs_plain_build("they take more CPU time and memory than the caps allow")

MILLION = 10**6


def capped(seconds, mib=None):
    """Limits each process of a command in CPU time and, if that is given, in address space."""
    return ["prlimit", f"--cpu={seconds}", "--core=0", *([f"--as={mib << 20}"] if mib else [])]


AT_ONCE = capped(3, mib=256)


def hdf5(samples, dims, chunk, *keys):
    shape = [f"dataset.num_samples_per_file={samples}", f"dataset.record_dims={dims}"]
    return [*growth.chunked(1), *shape, f"dataset.hdf5.chunk_dims={chunk}", *keys]


def sample_bytes(path):
    with h5py.File(path) as file:
        return b"".join(file[name][:].tobytes() for name in sorted(file) if name.startswith("records_"))


@pytest.mark.parametrize(
    ("samples", "length", "keys"),
    [
        (1, 37_421, []),
        (40_000, 1, []),
        (2, 40_000, ["dataset.hdf5.num_dset_per_record=2"]),
        (1, 38_000, ["dataset.compression=gzip"]),
    ],
)
def test_an_hdf5_file_of_many_chunks_holds_the_samples_of_a_contiguous_one(samples, length, keys):
    flags = hdf5(samples, [length, 1], [1, 1], *keys)
    feedbench("datagen", *flags, via=capped(20))
    feedbench("datagen", *flags, "dataset.hdf5.chunk_dims=[]", "dataset.compression=none", "dataset.data_folder=plain")
    assert sample_bytes(data_files()[0]) == sample_bytes(data_files("plain")[0])
    feedbench("verify", "data", via=capped(20))


def test_the_most_hdf5_chunks_that_the_first_release_wrote_give_the_same_file():
    feedbench("datagen", *hdf5(1, [37_342, 1], [1, 1]))
    data = data_files()[0].read_bytes()
    with h5py.File(data_files()[0]) as file:
        assert file["records"].id.get_num_chunks() == 37_342
    if read_json("data/feedbench-manifest.json")["encoder"] == "libhdf5 1.10.8":
        assert hashlib.sha256(data).hexdigest() == "c9cf1111bb261270bb46920344ce4ccfe44c5403118f695b19efe5fc4ed21e62"


@pytest.mark.parametrize(
    ("under", "over", "limit"),
    [
        (hdf5(1, [10**7], [1]), hdf5(1, [10**7 + 1], [1]), "10000001 chunks, and the limit is 10^7"),
        (hdf5(10**7, [1], [1]), hdf5(10**7 + 1, [1], [1]), "10000001 chunks, and the limit is 10^7"),
        (hdf5(1, [2**30], [2**30]), hdf5(1, [2**30 + 1], [2**30 + 1]), "1073741825 bytes, and the limit is 1 GiB"),
    ],
)
def test_hdf5_past_a_limit_is_refused_at_once_by_name(under, over, limit):
    feedbench("datagen", *under, "--dry-run", via=AT_ONCE)
    for flags in (["--dry-run"], []):
        feedbench("datagen", *over, *flags, status=2, via=AT_ONCE).says(limit)
    simulated = [*over, growth.SIMULATED, "dataset.num_files_train=2", "--dry-run"]
    feedbench("run", *simulated, status=2, via=AT_ONCE).says(limit)
    assert not Path("data").exists()


def test_hdf5_is_refused_before_any_file_if_a_drawn_shape_is_past_a_limit():
    keys = ["format=hdf5", "compression=gzip", "record_length=1000MiB", "record_length_stdev=100MiB"]
    flags = ["-w", "unet3d", "-g", "h100", "-p", *(f"dataset.{key}" for key in keys)]
    feedbench("datagen", *flags, "--dry-run", status=2, via=AT_ONCE).says("the limit is 1 GiB")


def test_an_hdf5_file_cannot_be_planned_larger_than_its_max_shape():
    feedbench("datagen", *hdf5(2, [8], [1], "dataset.hdf5.max_shape=[7]"), "--dry-run", status=2).says("max_shape")


def test_simulated_hdf5_files_of_very_many_samples_are_read_in_linear_time():
    flags = hdf5(50_000, [8], [8], growth.SIMULATED, "train.total_training_steps=400")
    assert run(*flags, via=capped(5))["feedbench"]["samples_read"] == 400


def test_compressed_hdf5_files_of_one_shape_each_hold_their_own_samples():
    flags = hdf5(40, [700], [500], "dataset.compression=gzip", "dataset.num_files_train=6")
    feedbench("datagen", *flags)
    assert len({sample_bytes(path) for path in data_files()}) == 6


def write_with_h5py(chunks, written):
    """The dataset of growth.chunked, of whose chunks only the first so many of each sample are written."""
    Path("data/train").mkdir(parents=True)
    with h5py.File("data/train/img_0_of_1.hdf5", "w") as file:
        records = file.create_dataset("records", (2, chunks), "u1", chunks=(1, 1))
        for begin in range(0, written, 1000):
            records[:, begin : begin + 1000] = numpy.ones((2, 1000), "u1")


def test_a_sample_of_very_many_hdf5_chunks_is_read_in_linear_time():
    write_with_h5py(200_000, 200_000)
    result = run(*growth.chunked(200_000), via=capped(10))
    assert result["feedbench"]["storage"]["reads"] >= 400_000


def test_hdf5_chunks_that_were_never_written_are_passed_in_linear_time():
    write_with_h5py(100_000, 30_000)
    assert run(*growth.chunked(100_000), via=capped(10))["feedbench"]["samples_read"] == 2


def comparisons_to_write_down(saves, counter):
    """How often the typed command, which writes the results, compares two strings in a job of so many saves."""
    job = start(*growth.transfers(saves), env={"LD_PRELOAD": str(counter)}).wait_for("Saved")
    # Rewriting the files after each save would take several times as long.
    resource.prlimit(job.process.pid, resource.RLIMIT_CPU, (3, 3))
    job.finish()
    assert list(read_json("tree/per_epoch_stats.json")["1"])[3:] == [f"save_ckpt{n + 1}" for n in range(saves)]
    shutil.rmtree("tree")
    return int(Path(f"comparisons.{job.process.pid}").read_text())


def test_very_many_saves_are_written_down_in_linear_time(tmp_path):
    # A search through the earlier saves' names is too quick for a cap to notice below a minute's worth of saves.
    counter = compile_c("count_comparisons", tmp_path, None, "-shared", "-fPIC", "-O1", "-fno-builtin")
    few, many = comparisons_to_write_down(500, counter), comparisons_to_write_down(2000, counter)
    assert few < many < 4.5 * few


def test_very_many_saves_during_training_are_written_down_and_audited_in_linear_time():
    feedbench(*growth.training_with_saves(40_000), via=capped(15))
    assert len(read_json("tree/per_epoch_stats.json")["1"]) == 3 + 2 * 40_000
    feedbench(*growth.PACK, via=capped(20))


def test_a_json_object_of_very_many_keys_is_read_in_linear_time():
    feedbench(*growth.training(4))
    path = Path("tree/summary.json")
    path.write_text(json.dumps(read_json(path) | {"more": {f"key{n}": n for n in range(200_000)}}))
    feedbench("reportgen", "-r", "tree", via=capped(5))


def test_very_many_hosts_are_planned_in_linear_time():
    Path("hosts").write_text("".join(f"node{number}.test\n" for number in range(50_000)))
    feedbench(*growth.training(4, ranks=50_000), "--hostfile", "hosts", "--dry-run", via=capped(5))


def test_a_bundle_takes_no_more_calls_for_a_later_result_than_for_the_first():
    count = 40
    feedbench(*growth.training(4, into="one"))
    growth.copy_as_results(Path("one"), Path("tree"), count)
    feedbench(*growth.PACK, via=strace("%file"))
    calls = take_trace("/example-org/")
    assert sum("/systems/" in call and "O_WRONLY" in call and "ENOENT" not in call for call in calls) == 1

    def calls_on(folder):
        return sum(f'/{folder}"' in call for call in calls)

    assert calls_on("resnet50-h100-2") == calls_on(f"resnet50-h100-{count}")
    assert len(json.loads(feedbench(*growth.CHECK, "--json").out)["results"]) == count


def test_each_of_many_series_is_reported_with_its_own_warm_up():
    feedbench(*growth.training(4, into="one"))
    growth.copy_as_results(Path("one"), Path("tree"), 30, warm_ups=True)
    shutil.rmtree("tree/7/warm-up1")
    results = json.loads(feedbench("reportgen", "-r", "tree", "--rules", "v2.0", "--json").out)["feedbench"]["results"]
    details = {check["detail"] for result in results for check in result["checks"] if check["name"] == "warm-up"}
    expected = {f"{number}/warm-up1 came before {number}/run1" for number in range(30) if number != 7}
    assert details == expected | {"none came before the runs; `run --runs` makes one"}


@pytest.mark.parametrize("command", [["datasize"], ["datasize", "--json"], ["checkpoint", "--dry-run"]])
def test_a_checkpoint_of_a_million_ranks_is_sized_at_once(command):
    feedbench(*command, "-w", "llama3-8b", "-n", MILLION, via=AT_ONCE).says(358_044_000_000)


def test_a_checkpoint_of_many_layers_on_many_ranks_is_sized_at_once():
    job = ["-w", "llama3-8b", "-n", MILLION, "-p", "model.num_layers=10000"]
    feedbench("datasize", *job, via=AT_ONCE).says("in 2000000 files")


@pytest.mark.parametrize("command", [["datasize"], ["checkpoint", "--dry-run"], ["checkpoint"]])
def test_a_checkpoint_whose_size_would_overflow_is_refused_by_name(command):
    keys = {"model": {"model_size_bytes": 10**15}, "workflow": {"train": False, "checkpoint": True}}
    keys["checkpoint"] = {"type": "all_ranks", "num_checkpoints_write": 1}
    Path("huge.yaml").write_text(json.dumps(keys))
    feedbench("datasize", "-w", "huge.yaml", "-n", 18_446, via=AT_ONCE).says(f"({18_446 * 10**15} bytes)")
    feedbench(*command, "-w", "huge.yaml", "-n", 18_447, status=2, via=AT_ONCE).says("limit of 2^64 - 1 bytes")


def peak_bytes(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()).group(1))


def peaks_after_an_epoch(steps, ranks):
    """Of the typed command, and then of each rank."""
    job = start(*growth.training(steps, "train.epochs=100000", ranks=ranks)).wait_for("Epoch 1/100000: ")
    peaks = [peak_bytes(job.process.pid)] + [peak_bytes(pid) for _, pid in sorted(rank_pids().items())]
    job.process.send_signal(signal.SIGTERM)
    job.finish(None)
    return peaks


@pytest.mark.parametrize(("steps", "bytes_a_step"), [(MILLION, [40, 16]), (MILLION // 4, [40, 48, 32])])
def test_a_step_takes_the_memory_that_the_manual_says(steps, bytes_a_step):
    ranks = len(bytes_a_step) - 1
    few, many = peaks_after_an_epoch(1000, ranks), peaks_after_an_epoch(steps, ranks)
    for before, after, each in zip(few, many, bytes_a_step, strict=True):
        assert after - before <= steps * each + 4 * 2**20, (few, many)
