"""The command line and workloads."""

import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import BUILD, FEEDBENCH, ROOT, counts, feedbench, run, simulated, summary, tiny


def test_benchmark_sh_takes_the_flags_of_mlperf_storage():
    # The script runs the build/ of its checkout, so it gets a checkout whose build/ is the one under test.
    shutil.copytree(ROOT / "scripts", "checkout/scripts")
    Path("checkout/build").symlink_to(BUILD.absolute())
    script = {"program": shutil.copy(ROOT / "benchmark.sh", "checkout", follow_symlinks=False)}
    workload = ["--workload", "resnet50", "--accelerator-type", "h100"]
    clients = ["--num-client-hosts", 1, "--client-host-memory-in-gb", 64]
    sized = feedbench("datasize", *workload, "--num-accelerators", 32, *clients, **script)
    sized.says("--param dataset.num_files_train=5115", "683 GiB", "9 minutes")
    workload += ["--hosts", "127.0.0.1", "--param", "dataset.num_files_train=4", "--param", "dataset.data_folder=data"]
    workload += ["--param", "dataset.record_length=64", "--param", "train.computation_time=0.001"]
    feedbench("datagen", *workload, "--num-parallel", 2, **script)
    assert run(*workload, "--num-accelerators", 2, **script)["num_accelerators"] == 2


@pytest.mark.parametrize("command", ["datasize", "datagen", "run", "configview", "doctor"])
def test_help_shows_an_example(command):
    assert f"feedbench {command} " in feedbench(command, "--help").out.split("Example:")[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (tiny() + ["-p", "reader.read_thread=8"], "did you mean reader.read_threads?"),
        (["-w", "resnet50"], "--accelerator-type a100 or h100"),
        (["-w", "resnet", "-g", "h100"], "resnet50_h100"),
        (tiny() + ["-n", "0"], "not a whole number from 1"),
        (tiny() + ["--stall-timeout", "nan"], "not a number"),
        (tiny() + ["--category", "closed"], "does not allow overriding"),
        (tiny() + ["--hosts", "a:x"], "is not a host"),
        (tiny() + ["--speed"], "feedbench run --help"),
    ],
)
def test_bad_usage_gets_one_error_and_touches_nothing(flags, message):
    done = feedbench("run", *flags, status=2).says(message, "fix:")
    assert done.err.count("error:") == 1
    assert not Path("results").exists()


def test_configview_prints_the_merged_workload():
    shown = yaml.safe_load(feedbench("configview", "-w", "unet3d", "-g", "a100", "-p", "reader.read_threads=16").out)
    assert shown["workload"]["reader"]["read_threads"] == 16
    assert shown["workload"]["train"]["computation_time"] == 0.636


def test_mlperf_v1_workload_files_load_and_match_the_built_in_ones(theirs):
    paths = sorted((theirs / "workloads" / "mlperf-v1.0").glob("*.yaml"))
    assert len(paths) == 6
    for path in paths:
        shown = yaml.safe_load(feedbench("configview", "-w", path).out)["workload"]
        assert shown == yaml.safe_load(path.read_text())
        shown["dataset"].pop("record_length_resize", None)
        shown["reader"].pop("dont_use_mmap", None)
        shown["dataset"]["data_folder"] = shown["dataset"]["data_folder"].rstrip("/")
        assert shown == yaml.safe_load(feedbench("configview", "-w", path.stem).out)["workload"]


def test_the_configuration_in_a_result_repeats_its_run():
    first = counts(run(*simulated(), "-n", 2))
    Path("again.yaml").write_bytes(Path("out/configs/config.yaml").read_bytes())
    assert counts(run("-w", "again.yaml", "-n", 2)) == first


def test_results_go_to_a_dated_folder_by_default():
    feedbench("run", *simulated())
    (path,) = Path("results/resnet50").glob("*/summary.json")
    assert re.fullmatch(r"\d{8}-\d{6}", path.parent.name)


def test_a_missed_target_is_an_exit_status_only_on_request():
    slow = simulated(num_files_train=2, read_threads=0, transfer_size=4096, read_latency=0.01)
    assert run(*slow)["metric"]["train_au_meet_expectation"] == "fail"
    feedbench("run", "-r", "out", "--require-au", *slow, status=3)
    assert summary()["feedbench"]["status"] == "complete"


def test_a_dry_run_prints_the_command_and_the_plan_and_starts_nothing():
    flags = ["--hosts", "a,b", "-n", 8, "--mpi-params", "-x 'A=1 2'", "-w", "resnet50", "-g", "h100"]
    done = feedbench("run", "--dry-run", *flags, "-r", "out")
    done.says(
        "--host a:4,b:4", "-x 'A=1 2'", "1024 tfrecord files", "136.4 GiB", "400 steps", "7 min 28 s", "1.53 GiB/s"
    )
    assert not Path("out").exists()


def test_progress_is_one_live_line_on_a_terminal_and_absent_from_a_pipe():
    flags = ["run", "-r", "out", *simulated(num_files_train=40)]
    ours, theirs = pty.openpty()
    subprocess.run([FEEDBENCH, *flags], stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    assert b"\r\x1b[KEpoch 1/1, step " in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert "\x1b" not in feedbench(*flags).err + Path("out/dlio.log").read_text()


def test_datasize_takes_the_overrides_of_any_workflow():
    flags = ["-w", "resnet50", "-g", "h100", "-n", 32, "-m", 64, "-p", "workflow.train=False"]
    feedbench("datasize", *flags).says("num_files_train=5115")


@pytest.mark.parametrize("command", [["find-max"], ["run", "--runs", 2]])
def test_a_store_without_an_endpoint_is_refused_before_a_results_folder_is_made(command):
    flags = tiny(data_folder="s3://bucket/data", num_files_train=800)
    feedbench(*command, *flags, "-r", "out", status=2).says("no S3 endpoint is named")
    assert not Path("out").exists()
