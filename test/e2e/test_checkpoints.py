"""Saving and loading the checkpoints of large models."""

import os
import re
import zlib
from pathlib import Path

import pytest
from harness import (
    DLIO_BENCHMARK,
    OPEN_MPI,
    checkpoint,
    feedbench,
    model,
    needs_disk,
    needs_plain_build,
    read_json,
    run,
    simulated,
    strace,
    summary,
    take_trace,
)

LOAD_ONLY = ["--num-checkpoints-write", 0]


def saved(step=1):
    return sorted(Path(f"data/global_epoch1_step{step}").iterdir())


@pytest.mark.parametrize(("pipeline", "stage", "files", "size"), [(1, 3, 8, 38633472), (2, 1, 22, 38694912)])
def test_the_files_on_disk_have_the_published_count_and_size(pipeline, stage, files, size):
    result = checkpoint(*model(pipeline=pipeline, zero_stage=stage), "-n", 4 * pipeline)
    assert (len(saved()), sum(path.stat().st_size for path in saved())) == (files, size)
    assert result["metric"]["checkpoint_size_GB"] == size / 2**30
    (save,) = result["feedbench"]["checkpoints"]["saves"]
    assert save["GB_per_second"] == pytest.approx(size / 2**30 / save["duration_seconds"])
    assert 0 <= save["slowest_rank"] < 4 * pipeline


def test_checkpoints_differ_and_do_not_compress_and_only_the_last_are_kept():
    checkpoint(*model(), "-n", 4, "--num-checkpoints-write", 4, "--keep-last", 2)
    assert sorted(path.name[-1] for path in Path("data").glob("global*")) == ["3", "4"]
    starts = [path.read_bytes()[:65536] for path in saved(3) + saved(4)]
    assert len(set(starts)) == 16
    assert all(len(zlib.compress(start)) >= len(start) for start in starts)


@needs_plain_build("they multiply memory")
def test_2_gib_on_8_ranks_take_less_than_512_mib():
    result = checkpoint(*model(hidden_size=2048, ffn_hidden_size=4608), "-n", 8)
    assert result["metric"]["checkpoint_size_GB"] > 2
    assert result["feedbench"]["hosts"][0]["benchmark_memory_bytes"] < 512 * 2**20
    # No rank could have held its 256 MiB even for a moment.
    checkpoint(*model(hidden_size=2048, ffn_hidden_size=4608), "-n", 8, via=["prlimit", f"--data={200 * 2**20}"])


def test_each_file_is_synced_and_evicted_before_it_is_loaded():
    checkpoint(*model(), "-n", 4, via=strace("fsync,fdatasync,fadvise64,read,pread64"))
    trace = take_trace("_states.pt>")
    assert len(saved()) == 8
    for path in saved():
        calls = [line for line in trace if f"/{path.name}>" in line]
        synced, evicted, read = (
            next((at for at, line in enumerate(calls) if re.search(call, line)), None)
            for call in (r" f(data)?sync\(", r", 0, 0, POSIX_FADV_DONTNEED\) += 0", r" p?read(64)?\(")
        )
        assert None not in (synced, evicted, read) and synced < evicted < read, calls


@needs_disk
def test_a_load_on_the_host_that_saved_comes_from_the_disk():
    result = checkpoint(*model(), "-n", 4)["feedbench"]
    (load,), (host,) = result["checkpoints"]["loads"], result["hosts"]
    assert load["cached"] is False
    assert host["block_device_bytes_read"] >= sum(path.stat().st_size for path in saved())


def test_a_load_from_memory_is_marked(mount):
    mount("memory", "-t", "tmpfs", "none")
    result = checkpoint(*model(folder="memory"), "-n", 4)["feedbench"]
    assert result["checkpoints"]["loads"][0]["cached"] is True
    assert "client cache" in result["warnings"][0]


def test_ranks_must_fit_the_model_unless_they_are_a_subset_of_8():
    feedbench("checkpoint", "-w", "llama3-405b", "-n", 408, status=2).says("408", "256")
    sized = feedbench("datasize", "-w", "llama3-70b", "-n", 8, "-c", 1).out
    assert "113.9 GiB" in sized and re.search("a rank writes at most 14.2 GiB", sized)


def test_too_little_space_is_refused_first_and_a_disk_that_fills_names_the_file(mount):
    mount("small", "-t", "tmpfs", "-o", "size=50m", "none")
    flags = ["checkpoint", *model(folder="small"), "-n", 4]
    feedbench(*flags, "--num-checkpoints-write", 2, status=1).says("not enough space")
    assert not list(Path("small").glob("global*"))
    full = [*strace("write,fsync"), "-P", Path("small/global_epoch1_step1").absolute() / FILE]
    feedbench(*flags, via=[*full, "-e", "inject=write:error=ENOSPC"], status=1).says(FILE, "No space left")
    feedbench(*flags, via=[*full, "-e", "inject=fsync:error=EIO"], status=1).says("cannot sync", FILE)
    feedbench(*flags, *LOAD_ONLY, status=1).says("incomplete")


FILE = "zero_pp_rank_1_mp_rank_1_optim_states.pt"


def test_a_flipped_byte_or_a_short_file_fails_a_load_and_is_named():
    checkpoint(*model(), "-n", 4, "--num-checkpoints-read", 0)
    victim = Path("data/global_epoch1_step1", FILE)
    data = bytearray(victim.read_bytes())
    data[70001] ^= 1
    victim.write_bytes(data)
    feedbench("checkpoint", *model(), "-n", 4, *LOAD_ONLY, status=1).says(FILE, "byte 70001")
    os.truncate(victim, 4096)
    feedbench("checkpoint", *model(), "-n", 4, *LOAD_ONLY, status=1).says(FILE, "4096 bytes")


def test_a_checkpoint_that_feedbench_did_not_write_is_never_replaced():
    Path("data/global_epoch1_step1").mkdir(parents=True)
    Path("data/global_epoch1_step1", FILE).write_text("real weights")
    feedbench("checkpoint", *model(), "-n", 4, status=2).says("did not write")
    assert saved()[0].read_text() == "real weights"


def test_a_site_command_runs_timed_between_the_phases():
    result = checkpoint(*model(), "-n", 4, "--between-phases", "ls data/global* > seen; sleep 0.2")
    assert len(Path("seen").read_text().split()) == 8
    assert result["feedbench"]["checkpoints"]["between_phases_seconds"] >= 0.2


def test_a_training_run_saves_the_same_files():
    shape = [word for word in model() if word.startswith("model.")]
    run(*simulated(checkpoint=True), "-n", 4, "-p", *shape, "model.type=transformer", "model.parallelism.zero_stage=3")
    assert summary()["metric"]["checkpoint_size_GB"] == 38633472 / 2**30


def test_dlio_benchmark_gives_the_summary_keys_of_dlio(theirs):
    keys = [f"++workload.{word}" for word in model() if "=" in word]
    feedbench("workload=llama3_8b", "++hydra.run.dir=out", *keys, program=DLIO_BENCHMARK, via=[*OPEN_MPI, "-n", 4])
    folder = theirs / "results" / "dlio-checkpoint"
    metric, epochs = read_json(folder / "summary.json")["metric"], read_json(folder / "0_per_epoch_stats.json")
    assert summary()["metric"].keys() == metric.keys()
    assert summary()["metric"]["checkpoint_size_GB"] == metric["checkpoint_size_GB"]
    assert read_json("out/0_per_epoch_stats.json")["1"].keys() >= epochs["1"].keys()


def test_many_saves_do_not_hold_back_the_times_of_an_epoch():
    flags = simulated(epochs=4, checkpoint=True, model_size=100, steps_between_checkpoints=1, computation_time=0.001)
    # An epoch has 32 saves. The hook waits for the third epoch's times, and gives up after a minute.
    wait = """timeout 60 sh -c 'until grep -q "^    .3.: " out/per_epoch_stats.json; do sleep 0.05; done'"""
    run(*flags, "--before-epoch", f"[ $FEEDBENCH_EPOCH != 4 ] || {wait}")


@needs_disk
@pytest.mark.parametrize(("key", "direct"), [("storage.storage_type=direct_fs", True), ("reader.odirect=true", False)])
def test_saves_go_past_the_page_cache_on_direct_fs(key, direct):
    checkpoint(*model(), key, "-n", 2, via=strace("openat"))
    lines = [line for path in Path().glob("trace.*") for line in path.read_text().splitlines()]
    creations = [line for line in lines if '.pt"' in line and "O_CREAT" in line]
    assert creations and all(("O_DIRECT" in line) == direct for line in creations)
