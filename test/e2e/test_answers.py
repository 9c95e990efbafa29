"""The verdict, the search for the most accelerators, and whole results under the rules.

Only what holds however busy the machine is belongs here. The unit tests have the exact verdicts and searches.
"""

import json
import os
import shlex
from pathlib import Path

import pytest
from harness import (
    ANY_AU,
    FEEDBENCH,
    OPEN_MPI,
    data_files,
    feedbench,
    needs_plain_build,
    read_json,
    run,
    simulated,
    strace,
    summary,
    tiny,
)

pytestmark = needs_plain_build("with them the CPU is always the limit")
# One accelerator needs 1 MiB a second.
STEADY = {"record_length": 16384, "num_samples_per_file": 1, "batch_size": 1, "computation_time": 1 / 64}


def verdict(result):
    own = result["feedbench"]
    return own["bottleneck"], own["verdict"]["cause"]


def judged(**limit):
    done = feedbench("run", *simulated(**STEADY | limit), "-n", 2, "-r", "out")
    done.says("Bottleneck: " + summary()["feedbench"]["verdict"]["finding"])
    return verdict(summary())


def test_a_run_that_meets_its_target_has_no_bottleneck():
    # With no step left out, no run is too short to tell.
    assert judged(au=ANY_AU, exclude_start_steps=0) == ("none", "")


@pytest.mark.parametrize("limit", [{"open_latency": 0.25}, {"read_latency": 0.25}, {"bandwidth": 2 * 65536}])
def test_the_verdict_blames_slow_storage_and_tells_opens_from_reads(limit):
    # Each file takes as long as 16 steps.
    bottleneck, cause = judged(read_threads=0, data_loader="pytorch", transfer_size=0, **limit)
    assert (bottleneck, cause == "open_latency") == ("storage", "open_latency" in limit)


def test_the_verdict_does_not_blame_storage_for_a_starved_cpu():
    flags = tiny(record_length=2**20, computation_time=0.00001, num_files_train=16, epochs=3)
    feedbench("datagen", *flags)
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    # Other work on that CPU also delays the steps themselves, which leaves the verdict open.
    assert verdict(run(*flags, "-n", 4, via=one_cpu))[0] in ("client_cpu", "unclear")


def test_the_verdict_names_one_slow_host(privileged):
    flags = tiny("unet3d", num_files_train=18, read_threads=1, **STEADY)
    feedbench("datagen", *flags)
    command = [str(FEEDBENCH), "run", *flags, "-r", "out"]
    only_data = [word for path in data_files() for word in ("-P", str(path.absolute()))]
    slowed = shlex.join([*strace("pread64"), *only_data, "-e", "inject=pread64:delay_exit=100ms", *command])
    on_slow_host = ["unshare", "--uts", "sh", "-c", f"hostname slow; exec {slowed}"]
    feedbench(*command[1:], ":", "-n", 1, *on_slow_host, via=[*OPEN_MPI, "--bind-to", "none", "-n", 2])
    assert verdict(summary()) == ("straggler", "") and summary()["feedbench"]["verdict"]["host"] == "slow"


def search(*flags):
    found = json.loads(feedbench("find-max", *flags, "-r", "out", "--probe-time", 0.1, "--json").out)
    assert found == read_json("out/find-max.json")
    return found


def test_find_max_stays_within_the_bandwidth_and_a_full_run_confirms_it():
    # Three accelerators can reach an AU of 35%, and four 26%. One has more than three times what it needs.
    threads = {"read_threads": 1, "computation_threads": 1}
    found = search(*simulated(num_files_train=100, bandwidth=1.05 * 2**20, au=0.32, **threads, **STEADY))
    assert 1 <= found["max_accelerators"] <= 3
    tried = found["probes"] + found["confirmations"]
    assert all(probe["passed"] == (probe["au_percentage"] >= 32) for probe in tried)
    lowest_failure = min((probe for probe in tried if not probe["passed"]), key=lambda probe: probe["accelerators"])
    assert lowest_failure["accelerators"] > found["max_accelerators"]
    assert found["limited_by"] == lowest_failure["bottleneck"]
    confirmed = read_json(found["confirmations"][-1]["folder"] + "/summary.json")
    assert confirmed["num_accelerators"] == found["max_accelerators"]
    assert confirmed["feedbench"]["steps_per_epoch"] == 100 // found["max_accelerators"]
    assert confirmed["metric"]["train_au_mean_percentage"] >= 32
    assert f"--num-accelerators {found['max_accelerators']} " in found["mlperf_storage_command"]
    feedbench("reportgen", "-r", "out")
    assert "The find-max curve" in Path("mlperf_storage_report.html").read_text()


def test_find_max_tunes_the_threads_and_says_when_the_dataset_is_the_limit():
    # One thread can reach an AU of 25%, two 50%, and so on. The files are enough for one accelerator.
    flags = simulated("unet3d", num_files_train=39, open_latency=4 / 64, read_threads=1, au=0.32, **STEADY)
    found = search(*flags, "--tune-read-threads")
    assert (found["probes"][0]["read_threads"], found["probes"][0]["passed"]) == (1, False)
    assert (found["max_accelerators"], found["limited_by"]) == (1, "dataset_size")
    assert found["read_threads"] == found["confirmations"][-1]["read_threads"] > 1


def test_find_max_answers_0_when_one_accelerator_is_too_many():
    found = search(*simulated("unet3d", num_files_train=20, open_latency=2 / 64, read_threads=1, **STEADY))
    assert (found["max_accelerators"], found["confirmations"]) == (0, [])


@pytest.mark.parametrize(
    ("edition", "folders", "seeds", "cleared"),
    [("v1.0", ["run1", "run2"], 1, True), ("v2.0", ["run1", "run2", "warm-up1"], 3, False)],
)
def test_runs_makes_a_whole_result_as_the_edition_asks(edition, folders, seeds, cleared):
    feedbench("datagen", *tiny())
    feedbench("run", *tiny(au=ANY_AU, computation_time=0.001), "--runs", 2, "--rules", edition, "-r", "out").says(
        "2 of 5 runs"
    )
    assert sorted(path.name for path in Path("out").iterdir() if path.is_dir()) == folders
    assert len({path.read_text() for path in Path("out").glob("*/configs/config.yaml")}) == seeds
    assert (read_json("out/run2/summary.json")["feedbench"]["hosts"][0]["cache_clearing"] != "none") == cleared


@pytest.mark.parametrize(
    ("flags", "runs", "cleared"),
    [
        ([], "5 runs", "cleared before each run"),
        (["--rules", "v2.0"], "1 warm-up and 5 runs", "never cleared"),
        (["--rules", "v2.0", "--drop-caches"], "1 warm-up and 5 runs", "cleared before each epoch"),
    ],
)
def test_a_dry_run_says_what_a_series_would_do(flags, runs, cleared):
    words = ["run", "-w", "resnet50", "-g", "h100", "--dry-run", *flags]
    series = f"Series:    {runs}, each as above; the clients' page caches are {cleared}\n"
    assert feedbench(*words, "--runs", 5).out.startswith(feedbench(*words).out + series + "In all:")


def test_a_run_is_checked_against_the_rules_before_it_starts():
    flags = ["-w", "cosmoflow", "-g", "h100", "-p", "dataset.num_files_train=4", "dataset.data_folder=data"]
    feedbench("datagen", *flags)
    done = feedbench("run", *flags, "-c", "closed", "-m", 64, "-r", "out")
    assert done.err.index("require 121477 for 1 accelerator and 64.0 GiB of stated") < done.err.index("Epoch 1")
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
