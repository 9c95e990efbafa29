"""The verdict on storage whose limit is known. Each load leaves so much room that a busy machine changes nothing."""

import contextlib
import os
import re
import signal
import time
from itertools import groupby
from pathlib import Path

import pytest
import slowfs
from harness import (
    ANY_AU,
    SLOWFS,
    feedbench,
    needs_fuse,
    needs_plain_build,
    needs_slowfs,
    own_processes,
    read_json,
    require,
    run,
    simulated,
    start,
    strace,
    summary,
    take_trace,
    tiny,
)

pytestmark = needs_plain_build("with them the CPU is always the limit")
SMALL_FILES = {"num_samples_per_file": 1, "record_length": 65536, "batch_size": 1}


def verdict(result):
    return result["feedbench"]["verdict"] | {"bottleneck": result["feedbench"]["bottleneck"]}


@pytest.fixture(scope="module")
def slowfs_program(privileged, tmp_path_factory):
    require(needs_slowfs)
    require(needs_fuse)
    return slowfs.build(SLOWFS, tmp_path_factory.mktemp("slowfs"))


@pytest.fixture
def slow_mount(slowfs_program):
    """slow_mount(FLAGS, LIMITS) generates a dataset, and shows it at data/."""
    with contextlib.ExitStack() as mounts:

        def attach(flags, limits):
            feedbench("datagen", *flags, "dataset.data_folder=disk")
            return mounts.enter_context(slowfs.mount(slowfs_program, Path("disk"), Path("data"), limits))

        yield attach


def test_small_files_on_a_narrow_link_are_limited_by_bandwidth(slow_mount):
    flags = tiny("unet3d", num_files_train=32, read_threads=4, **SMALL_FILES)
    slow_mount(flags, slowfs.Limits(mib_per_second=1))
    unaided = verdict(run(*flags))
    assert unaided["cause"] in ("bandwidth", "unsettled") and "transfer_size" not in unaided["advice"]
    explained = verdict(run(*flags, "--explain"))
    assert (explained["cause"], explained["more_in_flight_helps"]) == ("bandwidth", False)


def test_traffic_that_no_counter_sees_is_not_called_cached(slow_mount):
    slow_mount(tiny(), slowfs.Limits())
    own = run(*tiny(odirect=True))["feedbench"]
    assert own["hosts"][0]["served_from_cache"] == "unknown" and "cache" not in "".join(own["warnings"])


@pytest.mark.parametrize("target", [0.9, ANY_AU])
def test_a_mount_that_stops_for_a_while_is_an_outage_whether_or_not_au_survives(slow_mount, target):
    flags = tiny("unet3d", num_files_train=40, computation_time=0.04, au=target, **SMALL_FILES)
    mounted = slow_mount(flags, slowfs.Limits(mib_per_second=100))
    running = start("run", *flags, "-r", "out").wait_for("Training")
    mounted.stop_for(3)
    running.finish().says("storage did not answer for", "into epoch 1")
    assert (verdict(summary())["bottleneck"], verdict(summary())["cause"]) == ("storage", "outage")


def stop_for(job, seconds):
    for pid in job:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(seconds)
    for pid in job:
        os.kill(pid, signal.SIGCONT)


def test_a_job_that_is_stopped_for_a_while_has_had_a_pause():
    running = start("run", *simulated(num_files_train=32), "-n", 2, "-r", "out").wait_for("Training")
    time.sleep(0.2)
    stop_for(own_processes(), 2.5)
    running.finish().says("the job was paused for")
    assert verdict(summary())["bottleneck"] == "pause"


def test_short_stops_of_the_job_are_no_stalls_of_the_storage():
    flags = simulated("unet3d", num_files_train=240, read_threads=1, read_latency=0.003, **SMALL_FILES)
    running = start("run", *flags, "train.computation_time=0.008", "-r", "out").wait_for("Training")
    job = own_processes()
    for _ in range(6):
        time.sleep(0.1)
        stop_for(job, 0.7)
    running.finish()
    assert "but so did the ranks" in verdict(summary())["finding"]


def test_probes_settle_a_latency_and_stay_out_of_the_figures():
    flags = simulated("unet3d", num_files_train=16, read_threads=1, read_latency=0.03, **SMALL_FILES)
    plain = run(*flags)
    assert verdict(plain)["cause"] == "unsettled" and "--explain" in verdict(plain)["advice"]
    explained = run(*flags, "--explain")
    assert (verdict(explained)["cause"], verdict(explained)["more_in_flight_helps"]) == ("read_latency", True)
    assert explained["feedbench"]["bytes_read"] == plain["feedbench"]["bytes_read"]


@pytest.mark.parametrize("latency", [0, 0.002])
def test_ranks_whose_compute_times_differ_wait_for_each_other_and_not_for_storage(latency):
    flags = simulated(num_files_train=32, computation_time=0.05, read_latency=latency, batch_size=1)
    found = verdict(run(*flags, "train.computation_time_stdev=0.015", "-n", 16))
    assert found["bottleneck"] == "uneven_compute" and "storage is not the cause" in found["finding"]


def test_without_a_compute_time_a_run_is_a_throughput_test():
    done = feedbench("run", *simulated(computation_time=0, au=0), "-r", "out").says("Throughput test: ")
    assert verdict(summary())["bottleneck"] == "throughput_test" and "against a target" not in done.out
    assert "goal" not in summary()["feedbench"]
    assert "AU" not in feedbench("reportgen", "-r", "out").out
    feedbench("run", *simulated(computation_time=0), "--require-au", status=3).says("no target to meet")


def test_accelerators_that_starve_in_evaluation_were_not_kept_fed():
    starved = {"evaluation": True, "num_files_eval": 32, "bandwidth": 2**20}
    found = verdict(run(*simulated(au=ANY_AU, **starved), "evaluation.eval_time=0.0001"))
    assert found["bottleneck"] == "evaluation" and "in time" not in found["finding"]
    assert verdict(run(*simulated(au=ANY_AU, **starved)))["bottleneck"] == "none"


def test_the_time_that_saves_take_is_named():
    saves = {"checkpoint": True, "steps_between_checkpoints": 8, "model_size": 2**20, "bandwidth": 2**22}
    found = verdict(run(*simulated(au=ANY_AU, **saves)))
    assert found["cause"] == "checkpoint_saves" and "4 checkpoint saves" in found["evidence"]


def test_a_slow_delete_after_the_last_save_of_an_epoch_is_time_lost_to_saves():
    saves = {"checkpoint_folder": "saved", "checkpoint_after_epoch": 1}
    flags = tiny("unet3d", au=ANY_AU, epochs=2, checkpoint=True, model_size=4096, **saves)
    flags += ["checkpoint.epochs_between_checkpoints=1", "checkpoint.keep_last=1"]
    feedbench("datagen", *flags)
    first = Path("saved/global_epoch1_step2").absolute()
    slow = [*strace("rmdir"), "-P", first, "-e", "inject=rmdir:delay_exit=2s"]
    found = verdict(run(*flags, "train.total_training_steps=2", via=slow))
    assert found["cause"] == "checkpoint_saves"
    assert re.search(r"stood still for [2-9]\.\d+ s in 2 checkpoint saves", found["evidence"])
    assert float(read_json("out/per_epoch_stats.json")["2"]["duration"]) >= 2


@pytest.mark.parametrize("workload", ["unet3d", "resnet50"])
def test_the_probes_read_no_file_that_the_storage_has_just_had_in_its_cache(workload):
    slow = {"read_threads": 1, "computation_time": 0.001, "total_training_steps": 10}
    flags = tiny(workload, num_files_train=400, **SMALL_FILES | slow)
    feedbench("datagen", *flags)
    feedbench("run", *flags, "reader.preprocess_time=0.02", "--explain", via=strace("read,pread64,fadvise64")).says(
        "Probing"
    )
    calls = ["evict" if "fadvise" in line else re.search(r"img_\d+", line)[0] for line in take_trace()]
    # Each probe begins by evicting its files.
    epoch, first, second = (set(part) for evicts, part in groupby(calls, "evict".__eq__) if not evicts)
    assert epoch.isdisjoint(first) and second.isdisjoint(epoch | first)


def test_the_probes_after_a_partial_epoch_evict_only_the_files_that_they_can_reach():
    slow = {"read_threads": 1, "computation_time": 0.001, "batch_size": 1, "num_samples_per_file": 1}
    flags = tiny("unet3d", num_files_train=500, **slow)
    feedbench("datagen", *flags)
    more = ["reader.preprocess_time=0.05", "--explain", "--duration", "0.5s"]
    feedbench("run", *flags, *more, via=strace("fadvise64")).says("partial with", "Probing")
    # Each of the two has time for ten files, and evicts three times as many and those that are read ahead.
    assert 0 < len(take_trace()) < 150


def test_probes_that_a_host_s_limits_forbid_are_a_warning():
    flags = tiny("unet3d", num_files_train=128, read_threads=64, computation_time=1e-6, **SMALL_FILES)
    feedbench("datagen", *flags)
    result = run(*flags, "reader.preprocess_time=0.05", "--explain", via=["prlimit", "--nofile=130"])
    assert "the probes of the storage failed: the limit on open files" in "".join(result["feedbench"]["warnings"])
