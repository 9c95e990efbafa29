"""Crashes, stalls and signals: the job ends, says why, and leaves nothing behind."""

import contextlib
import os
import re
import signal
import socket
from pathlib import Path

import pytest
from harness import (
    MPICH_FEEDBENCH,
    OPEN_MPI,
    PATIENCE,
    assert_no_success,
    assert_nothing_left,
    data_files,
    endless,
    feedbench,
    needs_mpich,
    own_processes,
    rank_pids,
    read_json,
    simulated,
    start,
    summary,
    tiny,
    wait_until,
)

HOST = socket.gethostname()


def training(*flags, **how):
    return start("run", *endless(), "-r", "out", *flags, **how).wait_for("Epoch 2/")


@pytest.mark.parametrize(
    "how", [{}, pytest.param({"program": MPICH_FEEDBENCH}, marks=needs_mpich)], ids=["ompi", "mpich"]
)
@pytest.mark.parametrize("cause", [signal.SIGSEGV, signal.SIGKILL], ids=lambda cause: cause.name)
@pytest.mark.parametrize("rank", [0, 2])
def test_a_dead_rank_is_named_with_its_host_and_signal(rank, cause, how):
    running = training("-n", 3, **how)
    os.kill(rank_pids()[rank], cause)
    unsure = how and cause == signal.SIGKILL
    done = running.finish(1).says(f" on {HOST}", "may have named another" if unsure else f"rank {rank} on", cause.name)
    assert done.err.count("error:") == 1
    if cause == signal.SIGSEGV:
        assert re.search(r"#\d+ .*feedbench::.* at .*\.cpp:\d+", Path("out/dlio.log").read_text())
    assert summary()["feedbench"]["status"] == "failed"
    assert_no_success()
    assert_nothing_left()


def test_a_read_that_never_returns_names_rank_host_and_file():
    feedbench("datagen", *tiny())
    stuck = data_files()[5]
    stuck.unlink()
    os.mkfifo(stuck)
    for launch in (["-n", 2], []):
        via = [] if launch else [*OPEN_MPI, "-n", 2]
        done = feedbench("run", *tiny(), *launch, "-r", "out", "--stall-timeout", 1, via=via, status=1)
        done.says(f"rank 1 on {HOST}", stuck.name, "after 1 s", "--stall-timeout")
        assert_no_success()
        assert_nothing_left()


def test_a_slow_read_is_a_stall_only_past_the_timeout():
    never = simulated(num_files_train=2, read_latency=1000)
    feedbench("run", *never, "--stall-timeout", 0.3, status=1).says("stalled: reading", "img_")
    feedbench("run", *simulated(num_files_train=2, read_latency=0.6), "--stall-timeout", PATIENCE)


@pytest.mark.parametrize(("ranks", "frozen"), [(3, 1), (1, 0)])
def test_a_frozen_rank_is_named(ranks, frozen):
    running = training("-n", ranks, "--stall-timeout", 1)
    os.kill(rank_pids()[frozen], signal.SIGSTOP)
    running.finish(1).says(f"rank {frozen} on {HOST}", "stalled")
    assert_nothing_left()


def assert_finished_epochs_kept():
    result = summary()
    assert result["feedbench"]["status"] == "interrupted"
    assert result["epochs"] == len(result["metric"]["train_au_percentage"]) >= 2
    assert len(read_json("out/per_epoch_stats.json")) == result["epochs"]
    assert str(result["epochs"]) in read_json("out/1_output.json")
    assert_no_success()
    assert_nothing_left()


@pytest.mark.parametrize("cause", [signal.SIGINT, signal.SIGTERM], ids=lambda cause: cause.name)
def test_a_stop_signal_keeps_the_finished_epochs(cause):
    running = training("-n", 2)
    running.process.send_signal(cause)
    running.finish(128 + cause).says(cause.name, "interrupted")
    assert_finished_epochs_kept()


def test_a_scheduler_that_signals_every_process_keeps_the_finished_epochs():
    running = training("-n", 2)
    for pid in own_processes():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    running.finish(143)
    assert_finished_epochs_kept()


def test_a_stop_signal_explains_a_launcher_that_dies_right_after_it():
    running = training("-n", 2)
    command = Path(f"/proc/{running.process.pid}")
    launcher = int((command / "task" / command.name / "children").read_text().split()[0])
    # Suspended, it cannot end in order before it is killed.
    os.kill(launcher, signal.SIGSTOP)
    running.process.terminate()
    wait_until(lambda: re.search(r"ShdPnd:\s+0+\n", (command / "status").read_text()))
    os.kill(launcher, signal.SIGKILL)
    running.finish(143)
    assert_finished_epochs_kept()


def test_sigterm_to_a_users_launcher_keeps_the_finished_epochs():
    running = training(via=[*OPEN_MPI, "-n", 2])
    running.process.terminate()
    running.finish(None)
    assert_finished_epochs_kept()


@pytest.mark.parametrize("victim", ["command", "launcher", "users launcher"])
def test_no_process_outlives_a_killed_parent(victim):
    running = training(via=[*OPEN_MPI, "-n", 2]) if victim == "users launcher" else training("-n", 2)
    (launcher,) = set(own_processes()) - set(rank_pids().values()) - {running.process.pid} or {running.process.pid}
    os.kill(running.process.pid if victim == "command" else launcher, signal.SIGKILL)
    running.finish(1 if victim == "launcher" else -signal.SIGKILL)
    assert_nothing_left()
    assert_no_success()


def test_a_site_command_does_not_outlive_the_job():
    running = start("run", *simulated(), "--before-epoch", "touch began; sleep 1000; true")
    wait_until(Path("began").exists)
    running.process.terminate()
    running.finish(143)
    assert_nothing_left()


def test_a_results_folder_that_fills_fails_the_run(mount):
    mount("out", "-t", "tmpfs", "-o", "size=64k", "none")
    feedbench("run", *endless(), "-r", "out", "-n", 2, status=1).says("No space left on device")
    assert_no_success()
    assert_nothing_left()
