"""The verdict, the search for the most accelerators, and whole results under the rules."""

import json
import os
import shlex
from pathlib import Path

import pytest
from harness import (
    FEEDBENCH,
    OPEN_MPI,
    SANITIZED,
    feedbench,
    needs_root,
    read_json,
    run,
    simulated,
    strace,
    summary,
    tiny,
)

pytestmark = pytest.mark.skipif(SANITIZED, reason="under a sanitizer the CPU is always the limit")
# One accelerator needs 1 MiB a second.
STEADY = {"record_length": 16384, "num_samples_per_file": 1, "batch_size": 1, "computation_time": 1 / 64}


def verdict(result):
    own = result["feedbench"]
    return own["bottleneck"], own["verdict"]["cause"]


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({}, ("none", "")),
        ({"bandwidth": "1MiB"}, ("storage", "bandwidth")),
        ({"open_latency": 0.5}, ("storage", "open_latency")),
        ({"read_latency": 0.5}, ("storage", "read_latency")),
        ({"read_latency": 0.04, "read_threads": 0}, ("storage", "unsettled")),
    ],
)
def test_the_verdict_names_the_limit_of_the_storage(limit, expected):
    flags = simulated(num_files_train=96, **STEADY | {"read_threads": 4} | limit)
    done = feedbench("run", *flags, "-n", 2, "-r", "out")
    assert verdict(summary()) == expected, done.out
    done.says("Bottleneck: " + summary()["feedbench"]["verdict"]["finding"])


def test_the_verdict_names_a_starved_cpu():
    flags = tiny(record_length=2**20, computation_time=0.00001, num_files_train=16, epochs=3)
    feedbench("datagen", *flags)
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    assert verdict(run(*flags, "-n", 4, via=one_cpu)) == ("client_cpu", "")


@needs_root
def test_the_verdict_names_one_slow_host():
    flags = tiny("unet3d", num_files_train=96, read_threads=1, **STEADY)
    feedbench("datagen", *flags)
    command = [str(FEEDBENCH), "run", *flags, "-r", "out"]
    slowed = shlex.join([*strace("pread64"), "-e", "inject=pread64:delay_exit=15ms", *command])
    on_slow_host = ["unshare", "--uts", "sh", "-c", f"hostname slow; exec {slowed}"]
    feedbench(*command[1:], ":", "-n", 1, *on_slow_host, via=[*OPEN_MPI, "--bind-to", "none", "-n", 2])
    assert verdict(summary()) == ("straggler", "") and summary()["feedbench"]["verdict"]["host"] == "slow"


def search(*flags):
    found = json.loads(feedbench("find-max", *flags, "-r", "out", "--probe-time", 1, "--json").out)
    assert found == read_json("out/find-max.json")
    return found


def test_find_max_lands_on_the_arithmetic_and_a_full_run_confirms_it():
    found = search(*simulated(num_files_train=1600, bandwidth=9.5 * 2**20, read_threads=1, **STEADY))
    assert found["max_accelerators"] == pytest.approx(9.5 / 0.9, abs=1)
    assert len(found["probes"]) <= 8 and found["limited_by"] == "storage"
    assert read_json(found["confirmations"][-1]["folder"] + "/summary.json")["metric"]["train_au_mean_percentage"] >= 90
    assert f"--num-accelerators {found['max_accelerators']} " in found["mlperf_storage_command"]
    feedbench("reportgen", "-r", "out")
    assert "The find-max curve" in Path("mlperf_storage_report.html").read_text()


def test_find_max_tunes_the_threads_and_says_when_the_dataset_is_the_limit():
    flags = simulated("unet3d", num_files_train=100, open_latency=0.024, read_threads=1, **STEADY)
    assert search(*flags)["max_accelerators"] == 0
    found = search(*flags, "--tune-read-threads")
    assert (found["max_accelerators"], found["read_threads"], found["limited_by"]) == (5, 2, "dataset_size")


@pytest.mark.parametrize(
    ("edition", "folders", "seeds", "cleared"),
    [("v1.0", ["run1", "run2"], 1, True), ("v2.0", ["run1", "run2", "warm-up1"], 3, False)],
)
def test_runs_makes_a_whole_result_as_the_edition_asks(edition, folders, seeds, cleared):
    feedbench("datagen", *tiny())
    feedbench("run", *tiny(computation_time=0.03), "--runs", 2, "--rules", edition, "-r", "out").says("2 of 5 runs")
    assert sorted(path.name for path in Path("out").iterdir() if path.is_dir()) == folders
    assert len({path.read_text() for path in Path("out").glob("*/configs/config.yaml")}) == seeds
    assert (read_json("out/run2/summary.json")["feedbench"]["hosts"][0]["cache_clearing"] != "none") == cleared


def test_a_run_is_checked_against_the_rules_before_it_starts():
    flags = ["-w", "cosmoflow", "-g", "h100", "-p", "dataset.num_files_train=4", "dataset.data_folder=data"]
    feedbench("datagen", *flags)
    done = feedbench("run", *flags, "-c", "closed", "-m", 64, "-r", "out")
    assert done.err.index("64.0 GiB of stated client memory need 121477") < done.err.index("Epoch 1")
    refused = feedbench("run", *flags, "-c", "closed", "--runs", 5, status=2).says("would not count")
    assert "Epoch" not in refused.err
    for key in [
        "transfer_size=0",
        "transfer_size=256",
        "transfer_size=104857600",
        "prefetch_size=0",
        "read_threads=96",
    ]:
        assert run(*flags, f"reader.{key}", "-c", "closed")["feedbench"]["rules"]["division"] == "closed"
    assert run(*flags, "reader.data_loader=pytorch")["feedbench"]["rules"]["division"] == "open"
    assert run(*flags, "train.epochs=1")["feedbench"]["rules"]["division"] == "none"
