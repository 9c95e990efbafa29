"""No figure, success or record that the job has not earned."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    ANY_AU,
    FEEDBENCH,
    OPEN_MPI,
    assert_no_success,
    checkpoint,
    data_files,
    endless,
    feedbench,
    model,
    needs_plain_build,
    of_format,
    read_json,
    run,
    simulated,
    start,
    strace,
    summary,
    take_trace,
    tiny,
)

QUICK = {"au": ANY_AU, "computation_time": 0.001}


def warnings(result):
    return "\n".join(result["feedbench"]["warnings"])


# What was read, against what is reported


@pytest.mark.parametrize("size", [10, 9000])
def test_one_of_your_own_files_that_changes_its_size_fails_the_run(size):
    Path("own").mkdir()
    for number in range(8):
        Path(f"own/{number}").write_bytes(bytes(5000))
    flags = tiny("unet3d", format="raw", data_folder="own", num_samples_per_file=1, **QUICK)
    done = feedbench("run", *flags, "-r", "out", "--before-epoch", f"truncate -s {size} own/5", status=1)
    done.says(f"own/5 has changed: it has {size} bytes, and had 5000")
    assert_no_success()


def test_files_of_your_own_that_are_all_empty_are_refused():
    Path("own").mkdir()
    for number in range(8):
        Path(f"own/{number}").touch()
    feedbench("run", *of_format("raw", data_folder="own", num_samples_per_file=1), status=2).says("all empty")


@pytest.mark.parametrize("name", ["npz", "hdf5", "csv"])
def test_sound_files_that_are_far_smaller_than_stated_cannot_pass(name):
    sizes = {"num_samples_per_file": 1, "record_length_stdev": 100}
    flags = of_format(name, record_length=90000, **sizes, **QUICK)
    feedbench("datagen", *flags)
    feedbench("datagen", *of_format(name, record_length=900, data_folder="small", **sizes))
    ledger = {line["what"]: line for line in run(*flags)["feedbench"]["ledger"]}
    assert ledger["samples"]["asked"] == ledger["samples"]["delivered"] == 8
    assert ledger["bytes read"]["delivered"] == summary()["feedbench"]["bytes_read"] >= 0.99 * 8 * 90000
    assert "far below" not in warnings(summary())

    feedbench("run", *flags, "-r", "out", "--before-epoch", "cp small/train/* data/train", "--require-au", status=3)
    assert "far below the 703.1 KiB of its samples times their record length" in warnings(summary())
    feedbench("reportgen", "-r", "out").says("AU reaches the target in a run that cannot pass")
    assert_no_success()


def test_other_files_under_a_manifest_are_refused_whatever_their_spread():
    sizes = {"num_samples_per_file": 1, "record_length_stdev": 30000}
    flags = of_format("npz", record_length=90000, **sizes, **QUICK)
    feedbench("datagen", *flags)
    feedbench("datagen", *of_format("npz", record_length=40000, data_folder="small", **sizes))
    shutil.copytree("small/train", "data/train", dirs_exist_ok=True)
    feedbench("run", *flags, "-r", "out", status=1).says("img_0_of_8.npz is damaged")
    assert_no_success()


def test_compressed_files_that_are_smaller_than_their_samples_are_a_warning():
    flags = of_format("jpeg", record_length=90000, **QUICK)
    feedbench("datagen", *flags)
    assert "far below" in warnings(run(*flags))
    assert summary()["metric"]["train_au_meet_expectation"] == "success"


def test_au_that_rests_on_what_was_read_before_the_first_step_does_not_pass():
    # All seven batches arrive together, after ten times the compute time of the whole epoch.
    slow = {"num_samples_per_file": 1, "batch_size": 1, "read_threads": 7, "open_latency": 1, "au": 0.3}
    flags = simulated("unet3d", num_files_train=7, computation_time=0.014, **slow)
    feedbench("run", *flags, "--require-au", "-r", "out", status=3)
    assert_no_success()


@needs_plain_build("they and strace both need ptrace")
@pytest.mark.parametrize("call", ["fsync", "close"])
def test_a_file_whose_sync_failed_is_written_again_and_those_that_are_kept_are_synced(call):
    victim = Path("data/train/img_7_of_8.tfrecord").absolute()
    fail = ["strace", "-f", "-qq", "-o", "/dev/null", "-P", victim, "-e", f"inject={call}:error=EIO"]
    feedbench("datagen", *tiny(), via=fail, status=1).says(victim)
    assert not victim.exists() and not Path("data/feedbench-manifest.json").exists()
    kept = len(data_files())
    assert json.loads(feedbench("datagen", *tiny(), "--json", via=strace("fsync")).out)["files_kept"] == kept > 0
    assert len(take_trace()) == 8


@pytest.mark.parametrize(
    ("key", "loads", "direct"),
    [
        ("reader.odirect=true", 0, (False, False)),
        ("storage.storage_options.storage_library=direct", 0, (False, False)),
        ("reader.odirect=true", 1, (True, False)),
        ("storage.storage_type=direct_fs", 0, (True, True)),
    ],
)
def test_buffered_saves_are_not_called_direct(key, loads, direct):
    storage = checkpoint(*model(), key, "-n", 2, "--num-checkpoints-read", loads)["feedbench"]["storage"]
    assert (storage["direct"], storage["direct_writes"]) == direct


def test_records_are_read_back_on_storage_that_has_no_direct_reads(mount):
    mount("data", "-t", "ramfs", "plain")
    feedbench("datagen", *tiny(odirect=True))
    feedbench("checkpoint", *model("data/saved"), "reader.odirect=true", "-n", 2, "--num-checkpoints-read", 0)


# Series and searches


def test_a_series_retires_the_whole_earlier_one_and_nothing_else():
    feedbench("run", *simulated(**QUICK), "--runs", 3, "--rules", "v2.0", "-r", "out")
    Path("out/run9").mkdir()
    Path("out/run9/notes.txt").write_text("mine")
    printed = json.loads(feedbench("run", *simulated(**QUICK), "--runs", 2, "-r", "out", "--json").out)
    assert printed["overall"]["num_benchmark_runs"] == 2
    assert sorted(path.name for path in Path("out").iterdir() if path.is_dir()) == ["earlier", "run1", "run2", "run9"]
    earlier = sorted(path.name for path in Path("out/earlier/1").iterdir() if path.is_dir())
    assert earlier == ["run1", "run2", "run3", "warm-up1"]
    assert read_json("out/earlier/1/mlperf_storage_report.json")["overall"]["num_benchmark_runs"] == 3
    ids = [
        read_json(f"out/{name}/summary.json")["feedbench"]["campaign"] for name in ("run1", "run2", "earlier/1/run1")
    ]
    assert ids[0] == ids[1] != ids[2]


def test_a_search_that_reaches_its_cap_says_at_least_and_gives_the_same_job():
    flags = simulated(num_files_train=64, read_threads=1, **QUICK)
    done = feedbench("find-max", *flags, "-n", 2, "--probe-time", 0.01, "-r", "out").says("At least 2 accelerators")
    assert "At most" not in done.out and done.err.startswith("Storage: ")
    command = read_json("out/find-max.json")["mlperf_storage_command"]
    for key in ("dataset.record_length_bytes=4096", "reader.batch_size=2", "train.computation_time=0.001"):
        assert f"--param {key}" in command
    assert read_json("out/confirm-2/summary.json")["feedbench"]["campaign"]["type"] == "search"


def test_a_search_retires_the_earlier_one():
    search = ["find-max", *simulated(num_files_train=64, read_threads=1, **QUICK), "--probe-time", 0.01, "-r", "out"]
    feedbench(*search, "-n", 2)
    feedbench(*search, "-n", 1)
    assert Path("out/earlier/1/confirm-2/summary.json").exists()
    (result,) = json.loads(feedbench("reportgen", "-r", "out", "--json").out)["feedbench"]["results"]
    assert list(result["runs"]) == ["confirm-1"]


def test_compare_does_not_call_two_storages_equal_that_were_both_fast_enough():
    for name, bandwidth, target in (("slow", 2**21, ANY_AU), ("fast", 2**30, ANY_AU), ("starved", 2**18, 0.9)):
        feedbench("run", *simulated(bandwidth=bandwidth, au=target), "-r", name)
    feedbench("compare", "slow", "fast").says("does not show which storage is faster")
    assert "does not show" not in feedbench("compare", "starved", "fast").out


# Rules


@pytest.mark.parametrize(
    ("words", "allowed"),
    [
        ("llama3-8b -n 1 -c closed -p checkpoint.mode=subset model.parallelism.data=100000", False),
        ("llama3-8b -n 1 -c open", False),
        ("llama3-8b -n 16 -c closed", False),
        ("llama3-8b -n 8 -c closed -p checkpoint.mode=subset model.parallelism.data=16", False),
        ("llama3-70b -n 16 -c closed -p checkpoint.mode=subset model.parallelism.data=8", False),
        ("llama3-70b -n 8 -c closed -p model.parallelism.data=4096", False),
        ("unet3d -g h100 -n 1 -c closed --num-checkpoints-write 10", False),
        ("llama3-8b -n 8 -c closed", True),
        ("llama3-8b -n 16 -c open", True),
        ("llama3-70b -n 8 -c closed", True),
        ("llama3-405b -n 512 -c closed", True),
    ],
)
def test_a_category_takes_only_the_rules_own_subsets_and_ranks(words, allowed):
    feedbench("checkpoint", "-w", *words.split(), "--dry-run", status=0 if allowed else 2)


def test_a_sliver_of_a_checkpoint_is_in_no_division():
    keys = "checkpoint.mode=subset model.parallelism.data=100000 checkpoint.num_checkpoints_write=1"
    flags = ["-w", "llama3-8b", "-n", 1, "--num-checkpoints-read", 0, "-r", "out", "-p", *keys.split()]
    feedbench("checkpoint", *flags, "-c", "closed", status=2).says("runs llama3-8b on 8 ranks")
    assert "meets" not in feedbench("checkpoint", *flags).err
    assert summary()["feedbench"]["rules"]["division"] == "none"


def test_only_a_run_that_claims_the_rules_is_told_of_them():
    assert "v1.0" not in feedbench("run", *simulated(), "-r", "out").err
    rules = summary()["feedbench"]["rules"]
    assert (rules["division"], rules["claimed"], len(rules["checks"])) == ("none", False, 3)
    feedbench("run", *simulated(), "--rules", "v1.0").says("would not count under the v1.0 rules")


def test_less_stated_memory_than_the_hosts_have_is_a_warning():
    assert "states 0.001 GiB of client memory" in warnings(run(*simulated(), "-m", 0.001))
    assert "client memory" not in warnings(run(*simulated(), "-m", 100000))


def test_the_rules_come_after_the_checks_that_could_refuse_the_job():
    flags = ["-w", "cosmoflow", "-g", "h100", "-p", "dataset.data_folder=data"]
    feedbench("datagen", *flags, "dataset.num_files_train=2")
    assert "v1.0" not in feedbench("run", *flags, status=2).says("dataset.num_files_train=2").err


# Settings that ask for what will not happen


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ("checkpoint.steps_between_checkpoints=33", "nothing will be saved"),
        ("checkpoint.checkpoint_after_epoch=2", "nothing will be saved"),
        ("workflow.checkpoint=false checkpoint.steps_between_checkpoints=2", "needs workflow.checkpoint=true"),
        ("checkpoint.time_between_checkpoints=5", "no effect in training"),
        ("checkpoint.recovery_rank_shift=true", "no effect in training"),
        ("workflow.evaluation=true dataset.num_files_eval=1 evaluation.eval_after_epoch=2", "nothing will be eval"),
    ],
)
def test_a_save_or_an_evaluation_that_will_not_happen_is_a_warning(keys, warning):
    feedbench("run", *simulated("unet3d"), *keys.split(), "--dry-run").says("warning: ", warning)


def test_such_a_warning_is_in_the_summary_and_a_shortened_workload_has_none():
    assert "nothing will be saved" in warnings(run(*simulated("unet3d", steps_between_checkpoints=33, **QUICK)))
    assert "warning" not in feedbench("run", *simulated("unet3d"), "--dry-run").err


@pytest.mark.parametrize(("noun", "calls"), [("save", "fsync"), ("load", "openat")])
def test_one_transfer_that_stood_still_is_named_beside_the_mean_rate(noun, calls):
    flags = [*model("saved"), "-n", 2, "--num-checkpoints-write", 3, "--num-checkpoints-read", 3]
    assert "the shortest" not in warnings(checkpoint(*flags))
    victim = Path("saved/global_epoch1_step2/zero_pp_rank_0_mp_rank_1_model_states.pt").absolute()
    slow = [*strace(calls), "-P", victim, "-e", f"inject={calls}:delay_exit=3s"]
    warned = warnings(checkpoint(*flags, via=slow))
    assert f"the {noun} of global_epoch1_step2 took" in warned
    assert f"The 3 {noun}s together ran at 0.0" in warned


# The storage that is measured


@pytest.mark.parametrize("command", ["doctor", "datagen", "checkpoint"])
def test_a_job_begins_by_naming_its_file_system_and_can_insist_on_it(mount, command):
    flags = [*model("mnt/saved"), "-n", 2] if command == "checkpoint" else tiny(data_folder="mnt/data")
    Path("mnt").mkdir()
    below = subprocess.check_output(["findmnt", "-no", "TARGET", "-T", "mnt"], text=True).split()[-1]
    expect = ["--expect-mount", Path("mnt").absolute()]
    feedbench(command, *flags, *expect, status=1).says(f"mounted at {below}, and --expect-mount asks for")
    assert not list(Path("mnt").iterdir())

    mount("mnt", "-t", "tmpfs", "fast")
    first_line = feedbench(command, *flags, *expect).err.splitlines()[0]
    assert first_line.startswith("Storage: ") and f"tmpfs from fast, mounted at {Path('mnt').absolute()}" in first_line


def test_every_folder_of_a_job_must_be_on_storage_that_is_expected(mount):
    mount("data", "-t", "tmpfs", "fast")
    mount("saved", "-t", "ramfs", "other")
    flags = [*tiny("unet3d", checkpoint_folder="saved"), "--expect-mount", "fast"]
    feedbench("doctor", *flags, status=1).says("saved is on ramfs")
    feedbench("doctor", *flags, "--expect-mount", "ramfs")


def test_a_mount_that_is_expected_inside_another_must_be_there(mount):
    mount("data", "-t", "tmpfs", "outer")
    flags = [*tiny("unet3d", checkpoint_folder="data/fast/saved"), "--expect-mount", "./data"]
    feedbench("doctor", *flags)
    feedbench("doctor", *flags, "--expect-mount", "./data/fast", status=1).says("saved is on tmpfs from outer")
    feedbench("doctor", *flags, "--expect-mount", "", status=2)


def test_the_storage_of_a_dataset_is_that_of_its_training_files(mount):
    mount("data", "-t", "tmpfs", "fast")
    mount("elsewhere", "-t", "tmpfs", "slow")
    Path("data/train").symlink_to("../elsewhere")
    feedbench("datagen", *tiny(), "--expect-mount", "fast", status=1).says("data/train is on tmpfs from slow")
    feedbench("datagen", *tiny(), "--expect-mount", "slow")


def test_synthetic_data_needs_only_its_checkpoints_on_the_expected_storage(mount):
    mount("saved", "-t", "tmpfs", "fast")
    flags = of_format("synthetic", checkpoint_folder="saved")
    feedbench("doctor", *flags, "--expect-mount", "fast")
    feedbench("doctor", *flags, "--expect-mount", "nfs4", status=1).says("saved is on tmpfs")


def test_a_mount_that_vanishes_during_a_job_fails_it(mount):
    mount("mnt", "-t", "tmpfs", "fast")
    flags = [*model("mnt/saved"), "-n", 2, "--num-checkpoints-read", 0, "-r", "out"]
    feedbench("checkpoint", *flags, "--between-phases", "mount -t tmpfs other mnt", status=1).says("mount has changed")
    subprocess.run(["umount", "mnt"], check=True)
    assert summary()["feedbench"]["status"] == "failed"


def test_a_dataset_that_vanishes_between_runs_is_a_failure_and_no_typing_mistake():
    feedbench("datagen", *tiny())
    running = start("run", *tiny(**QUICK), "--runs", 50, "--json", "-r", "out").wait_for("Results are in")
    Path("data").rename("gone")
    assert json.loads(running.finish(1).out)["status"] == "failed"


def test_a_search_whose_full_run_cannot_be_right_ends_with_a_usage_error():
    flags = tiny(num_files_train=64, read_threads=1, **QUICK)
    feedbench("datagen", *flags)
    search = ["find-max", *flags, "workflow.evaluation=true", "dataset.num_files_eval=2", "-n", 1, "--probe-time", 0.01]
    assert "mounted\n" not in feedbench(*search, status=2).says("Probe with").err


# Errors for scripts


@pytest.mark.parametrize(
    "words",
    [
        "run --frobnicate",
        "doctor -w nothing",
        "datasize -w resnet50 -g h100 -n 0",
        "reportgen -r missing",
        "bundle",
        "run -w resnet50 -g h100 --runs 5",
        "find-max -w resnet50 -g h100 -p dataset.num_files_train=64",
    ],
)
def test_any_error_is_one_json_document(words):
    done = feedbench(*words.split(), "--json", status=2)
    printed = json.loads(done.out)
    assert printed["status"] == "failed" and printed["error"] in done.err


def test_an_error_under_your_own_launcher_is_one_json_document():
    done = feedbench("run", "-w", "nothing", "--json", via=[*OPEN_MPI, "-n", 2], status=2)
    assert "nothing" in json.loads(done.out)["error"]


def test_a_run_that_fails_after_its_start_has_its_error_in_the_same_place():
    done = feedbench("run", *simulated(), "--before-epoch", "false", "--json", status=1)
    assert "`false` exited" in json.loads(done.out)["error"]


def test_a_series_that_is_stopped_says_so_in_json():
    running = start("run", *endless(), "--runs", 5, "--json").wait_for("Epoch 2/")
    running.process.send_signal(signal.SIGTERM)
    printed = json.loads(running.finish(128 + signal.SIGTERM).out)
    assert printed["status"] == "interrupted" and "SIGTERM" in printed["error"]


@pytest.mark.parametrize("words", ["verify data --json", "verify data", "--version", "configview --keys"])
def test_output_that_cannot_be_written_fails_the_command(words):
    feedbench("datagen", *tiny())
    done = feedbench("-c", f"exec {FEEDBENCH} {words} > /dev/full", program="sh", status=1)
    done.says("cannot write")
