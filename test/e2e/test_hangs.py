"""Every wait is watched: whatever stands still, the command ends and says what it was."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from datetime import datetime
from pathlib import Path

import kills
import pytest
import slowfs
from harness import (
    DLIO_BENCHMARK,
    FEEDBENCH,
    HAS_PRRTE,
    MPICH_FEEDBENCH,
    OPEN_MPI,
    PATIENCE,
    SLOWFS,
    assert_nothing_left,
    copy_for_another_user,
    endless,
    feedbench,
    model,
    needs_fuse,
    needs_mpich,
    needs_plain_build,
    needs_root,
    needs_slowfs,
    own_processes,
    rank_pids,
    read_json,
    require,
    run,
    simulated,
    start,
    summary,
    tiny,
    wait_until,
)

HOST = socket.gethostname()
BRIEF = ["--stall-timeout", 1]


def injecting(call, fault, *more):
    """Words to put in front of a command, whose every process then gets that fault in that system call."""
    require(needs_plain_build("they and strace both need ptrace"))
    return ["strace", "-f", "-qq", "-o", "trace", "-e", f"trace={call}", "-e", f"inject={call}:{fault}", *more]


def launcher_of(running):
    return wait_until(lambda: kills.children_of(running.process.pid))[0]


@pytest.fixture
def dead(privileged, tmp_path):
    """The folder dead/, a mount whose server never answers."""
    require(needs_fuse)
    point = tmp_path / "dead"
    point.mkdir()
    with open("/dev/fuse", "r+b", buffering=0) as device:
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0"
        words = ["mount", "--no-canonicalize", "-i", "-t", "fuse", "-o", options, "dead", point]
        subprocess.run(words, pass_fds=[device.fileno()], check=True)
        yield point
    subprocess.run(["umount", "--no-canonicalize", "--lazy", point], check=True)


@pytest.mark.parametrize(
    "program", [FEEDBENCH, pytest.param(MPICH_FEEDBENCH, marks=needs_mpich)], ids=["ompi", "mpich"]
)
def test_jobs_that_are_killed_or_stopped_at_random_end_well(program):
    endings = kills.try_seeds(program, range(12), at_once=6, patience=PATIENCE)
    assert [fault for ending in endings for fault in ending.faults] == []
    assert any(ending.struck and ending.status == 1 for ending in endings)


@pytest.mark.parametrize(
    "words",
    [
        ["describe", "dead"],
        ["run", "-w", "dead/mine.yaml"],
        ["run", *simulated(), "-r", "dead/out"],
        ["run", *simulated(), "--hostfile", "dead/hosts"],
        ["run", *simulated(), "-r", "dead/out", "--runs", 2],
        ["find-max", *simulated(num_files_train=64), "-r", "dead/out"],
        ["run", *tiny(data_folder="dead/data")],
        ["datagen", *tiny(data_folder="dead/data")],
        ["doctor", *model("dead/saved"), "-n", 2],
    ],
    ids=["describe", "workload", "results", "host file", "series", "search", "dataset", "datagen", "checkpoints"],
)
def test_a_dead_mount_is_named_wherever_it_is_met(dead, words):
    done = feedbench(*words, *BRIEF, "--json", status=1).says("stalled", "after 1 s", "--stall-timeout")
    assert re.search(r"stalled: .*dead", done.err)
    assert "stalled" in json.loads(done.out)["error"]
    assert_nothing_left()


def test_a_dead_mount_is_named_under_a_users_launcher(dead):
    via = [*OPEN_MPI, "-n", 2]
    feedbench("run", *simulated(), "-r", "dead/out", *BRIEF, via=via, status=1).says("stalled: a call on dead")
    assert_nothing_left()


@pytest.mark.parametrize("command", [["reportgen", "-r", "dead"], ["run", *simulated(), "-r", "dead/out"]], ids=str)
def test_a_signal_ends_a_command_that_waits_for_a_dead_mount(dead, command):
    running = start(*command, "--json")
    wait_until(lambda: "fuse" in Path(f"/proc/{running.process.pid}/wchan").read_text())
    running.process.send_signal(signal.SIGINT)
    assert json.loads(running.finish(130).out)["status"] == "interrupted"


def test_a_server_that_never_answers_ends_describe():
    with socket.create_server(("127.0.0.1", 0)) as server:
        endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.getsockname()[1]}"}
        feedbench("describe", "s3://bucket/data", "-p", "timeouts.stall=1", env=endpoint, status=1).says("timeout")


def test_an_eviction_that_blocks_is_a_stall():
    via = injecting("fadvise64", "delay_enter=8s")
    feedbench("checkpoint", *model(), "-n", 2, *BRIEF, via=via, status=1).says("stalled: evicting", ".pt")


def test_clearing_the_kernels_caches_is_watched(privileged):
    feedbench("datagen", *tiny())
    via = injecting("sync", "delay_enter=10s")
    feedbench("run", *tiny(), "--drop-caches", *BRIEF, via=via, status=1).says("stalled: syncing this host")


def test_dlio_benchmark_has_keys_for_the_timeouts_and_names_them():
    keys = "workflow.generate_data=True workflow.train=False dataset.num_files_train=1 dataset.record_length=64"
    words = ["workload=resnet50_h100", *(f"++workload.{key}" for key in keys.split())]
    words += ["++workload.dataset.data_folder=data"]
    stuck = Path("data/train/img_0_of_1.tfrecord").absolute()
    slow = injecting("fsync", "delay_enter=5s", "-P", stuck)
    how = {"program": DLIO_BENCHMARK, "via": [*slow, *OPEN_MPI, "-n", 1]}
    done = feedbench(*words, "++workload.timeouts.stall=0.5", status=1, **how)
    done.says("stalled: syncing", stuck.name, "raise ++workload.timeouts.stall")
    assert "--stall-timeout" not in done.err
    shutil.rmtree("data")
    feedbench(*words, f"++workload.timeouts.stall={PATIENCE}", **how).says("Generated 1 file")


def test_a_flag_wins_over_its_key_and_neither_changes_the_division():
    never = [*simulated(num_files_train=2, read_latency=1000), "-p", "timeouts.stall=1000"]
    feedbench("run", *never, "--stall-timeout", 0.3, status=1).says("after 0.3 s")
    feedbench("run", "-w", "resnet50", "-g", "h100", "-c", "closed", "-p", "timeouts.start=90", "--dry-run")


@pytest.fixture
def slow_disk(mount, tmp_path):
    """The folder disk/, a file system with a page cache on a device that writes 16 MiB/s."""
    require(needs_slowfs)
    require(needs_fuse)
    # In memory, so that what the device has taken no longer counts as this host's unwritten data.
    mount("behind", "-t", "tmpfs", "none")
    Path("disk").mkdir()
    subprocess.run(["truncate", "-s", "1G", "behind/image"], check=True)
    subprocess.run(["mkfs.ext4", "-q", "-O", "^has_journal", "-E", "lazy_itable_init=0", "behind/image"], check=True)
    program = slowfs.build(SLOWFS, tmp_path)
    with slowfs.mount(program, tmp_path / "behind", tmp_path / "slow", slowfs.Limits(mib_per_second=16)):
        subprocess.run(["mount", "-o", "loop", "slow/image", "disk"], check=True)
        # A deep queue takes all writes at once, so that the whole wait falls in the sync.
        device = Path("disk").stat().st_dev
        queue = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/queue")
        for name, value in [("scheduler", "mq-deadline"), ("nr_requests", "2048"), ("wbt_lat_usec", "0")]:
            (queue / name).write_text(value)
        yield
        for name, value in [("scheduler", "none"), ("wbt_lat_usec", "-1")]:
            (queue / name).write_text(value)
        subprocess.run(["umount", "disk"], check=True)


# These two need the host's unwritten data to fall, which other tests' writes would hide.
@pytest.mark.alone
def test_a_sync_that_outlasts_the_timeout_is_no_stall_while_data_moves(slow_disk):
    flags = tiny(data_folder="disk/data", num_files_train=1, num_samples_per_file=1, record_length=128 * 2**20)
    result = json.loads(feedbench("datagen", *flags, "--stall-timeout", 5, "--json").out)
    assert result["feedbench"]["figures"]["sync_latency_max_seconds"]["value"] > 5


@pytest.mark.alone
def test_an_eviction_that_outlasts_the_timeout_is_no_stall_while_data_moves(slow_disk):
    keys = ["model.model_size_bytes=128MiB", "checkpoint.num_checkpoints_write=1", "checkpoint.num_checkpoints_read=1"]
    flags = ["-w", "unet3d", "-p", *keys, "checkpoint.fsync=false", "--checkpoint-folder", "disk/saved"]
    feedbench("checkpoint", *flags, "--stall-timeout", 5, "-r", "out").says("Loaded")
    transfers = json.loads(Path("out/per_epoch_stats.json").read_text())["1"]
    saved, loading = transfers["save_ckpt1"]["end"], transfers["load_ckpt1"]["start"]
    assert (datetime.fromisoformat(loading) - datetime.fromisoformat(saved)).total_seconds() > 5


@pytest.mark.parametrize("fault", ["EINTR", "EAGAIN", "EBUSY"])
def test_io_uring_calls_that_the_kernel_puts_off_are_made_again(fault):
    flags = [*tiny(odirect=True, io_depth=4, transfer_size=4096, read_threads=1), "--stall-timeout", 20]
    feedbench("datagen", *flags)
    result = run(*flags, via=injecting("io_uring_enter", f"error={fault}:when=1+3"))
    assert "INJECTED" in Path("trace").read_text()
    assert result["feedbench"]["bytes_read"] == run(*flags)["feedbench"]["bytes_read"]


@pytest.mark.parametrize("victim", ["rank", "launcher"])
def test_a_process_that_is_stopped_before_the_ranks_meet_is_named(victim):
    running = start("run", *endless(), "-n", 2, *BRIEF, "--start-timeout", 0)
    os.kill(launcher_of(running) if victim == "launcher" else wait_until(lambda: rank_pids().get(1)), signal.SIGSTOP)
    running.finish(1).says("the launcher has not run" if victim == "launcher" else f"rank 1 on {HOST}: stalled")
    assert_nothing_left()


def test_a_rank_that_stops_itself_as_the_job_begins_is_a_stall():
    # The script's shell is a child of the shell that the rank has started.
    hook = "kill -STOP $(cut -d' ' -f4 /proc/$PPID/stat)"
    flags = [*simulated(), *BRIEF, "--start-timeout", 0, "--before-epoch", hook]
    feedbench("run", *flags, status=1).says(f"rank 0 on {HOST}", "stalled")
    assert_nothing_left()


def test_a_launcher_that_stays_after_the_job_is_ended_with_a_note():
    Path("launcher").write_text(f'#!/bin/sh\n[ "$1" = --version ] && exit\n{OPEN_MPI[0]} "$@"\nkill -STOP $$\n')
    Path("launcher").chmod(0o755)
    feedbench("run", *simulated(), "-r", "out", "--mpi-bin", "./launcher", *BRIEF).says("launcher has not ended")
    assert summary()["feedbench"]["status"] == "complete"
    assert_nothing_left()


def test_a_rank_that_is_killed_as_others_start_is_named():
    Path("launcher").write_text(
        f'#!/bin/bash\n[ "$1" = --version ] && exit\nexec {OPEN_MPI[0]} "${{@:1:$#-2}}" ./rank "${{@: -2}}"\n'
    )
    Path("rank").write_text('#!/bin/sh\n[ "$OMPI_COMM_WORLD_RANK" = 1 ] && kill -KILL $$\nexec "$@"\n')
    for script in ("launcher", "rank"):
        Path(script).chmod(0o755)
    for _ in range(5):
        flags = [*simulated(num_files_train=48), "-n", 24, "--mpi-bin", "./launcher"]
        feedbench("run", *flags, status=1).says(f"rank 1 on {HOST}: killed by")
        assert_nothing_left()


def test_a_long_hook_script_is_waited_for_and_named():
    running = start("run", *simulated(), *BRIEF, "--before-epoch", "until [ -e go ]; do sleep 0.1; done")
    running.wait_for(f"the hook script is still running on {HOST}")
    Path("go").touch()
    running.finish()


def test_a_signal_during_the_report_of_a_series_stops_it():
    report = Path("out/mlperf_storage_report.json.feedbench-draft").absolute()
    via = injecting("fsync", "delay_enter=4s", "-P", report)
    running = start("run", *simulated(), "--runs", 1, "-r", "out", via=via)
    wait_until(report.exists)
    os.kill(kills.children_of(running.process.pid)[0], signal.SIGINT)
    running.finish(130).says("stopped by SIGINT")
    assert not Path("out/mlperf_storage_report.html").exists()


@pytest.mark.parametrize("closed", ["<&-", "<&- 2>&-"])
def test_a_job_runs_with_closed_standard_streams(closed):
    feedbench("datagen", *tiny(), "-r", "out", "--start-timeout", 20, via=["sh", "-c", f'exec "$@" {closed}', "sh"])
    assert read_json("out/summary.json")["feedbench"]["status"] == "complete"


def test_a_closed_standard_output_is_an_error_and_no_result_file_gets_its_text():
    feedbench("run", *simulated(), "-r", "out", via=["sh", "-c", 'exec "$@" >&-', "sh"], status=1).says("output")
    assert Path("out/dlio.log").read_text().count("[METRIC] Number of Simulated") == 1


def test_a_soft_limit_on_files_is_raised_for_the_launcher_and_a_hard_one_is_named():
    flags = [*simulated(num_files_train=24, read_threads=1), "-n", 24]
    assert run(*flags, via=["prlimit", "--nofile=96:"])["num_accelerators"] == 24
    feedbench("run", *flags, via=["prlimit", "--nofile=96"], status=1).says("open files is 96", "ulimit -n")


@needs_root
@pytest.mark.parametrize("limit", [1, 8, 20])
def test_a_limit_on_processes_is_named(limit):
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        user = ["setpriv", "--reuid=54329", "--regid=54329", "--clear-groups", "prlimit", f"--nproc={limit}"]
        user = ["env", "-C", home, *user]
        how = {"via": user, "program": copy_for_another_user(home), "env": {"HOME": home, "TMPDIR": home}}
        feedbench("run", *simulated(), "-n", 4, status=1, **how).says("ulimit -u")
    assert not own_processes()


@pytest.mark.parametrize("own_launcher", [False, True])
def test_a_results_folder_that_stops_answering_is_named(own_launcher):
    slow = injecting("write", "delay_enter=8s:when=4", "-P", Path("out/dlio.log").absolute())
    via = [*slow, *OPEN_MPI, "-n", 1] if own_launcher else slow
    feedbench("run", *endless(), "-r", "out", *BRIEF, via=via, status=1).says("stalled: a call on", "out/dlio.log")
    assert_nothing_left()


def test_a_listing_that_outlasts_the_timeout_is_no_stall_while_entries_come():
    folder = Path("data/train/0").absolute()
    folder.mkdir(parents=True)
    for number in range(2000):
        (folder / f"{number:0200}").touch()
    via = injecting("getdents64", "delay_enter=300ms", "-P", folder)
    feedbench("datagen", *tiny(num_subfolders_train=2), "--stall-timeout", 3, via=via)


@pytest.mark.parametrize(("limit", "flag"), [("--fsize=1000000", "-f"), ("--stack=131072", "-s")])
def test_a_limit_that_keeps_mpi_from_starting_is_named(limit, flag):
    require(needs_plain_build("they need a large stack themselves"))
    if HAS_PRRTE and flag == "-s":
        assert run(*simulated(), "-n", 2, via=["prlimit", limit])["num_accelerators"] == 2
    else:
        feedbench("run", *simulated(), "-n", 2, via=["prlimit", limit], status=1).says(f"ulimit {flag}")


def test_a_limit_is_also_named_when_the_ranks_do_not_meet():
    flags = [*simulated(), "-n", 2, "--start-timeout", "0.001"]
    feedbench("run", *flags, via=["prlimit", "--cpu=1000"], status=1).says("have not all met", "ulimit -t")


def test_a_full_temporary_folder_is_named_by_an_mpi_that_needs_it(mount):
    mount("full", "-t", "tmpfs", "-o", "size=4k", "none")
    Path("full/ballast").write_bytes(bytes(4096))
    done = feedbench("doctor", env={"TMPDIR": str(Path("full").absolute())}, status=0 if HAS_PRRTE else 1)
    done.says("1 rank in one world" if HAS_PRRTE else f"free some space in {Path('full').absolute()}")


@pytest.mark.parametrize(("quirk", "status"), [("info->st_nlink = 0", 0), ("info->st_ino += 1", 1)])
def test_the_lock_of_a_results_folder_ends_on_a_file_system_with_odd_attributes(quirk, status):
    Path("odd.c").write_text(
        f"""
        #include <fcntl.h>
        #include <sys/stat.h>
        int fstat(int file, struct stat* info) {{
          const int result = fstatat(file, "", info, AT_EMPTY_PATH);
          {quirk};
          return result;
        }}
        // A program that was built for a glibc before 2.33 calls this.
        int __fxstat(int version, int file, struct stat* info) {{ return fstat(file, info); }}
        """
    )
    library = Path("odd.so").absolute()
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "odd.c", "-o", library], check=True)
    require(needs_plain_build("they must be the first library"))
    done = feedbench("run", *simulated(), "-r", "out", via=["env", f"LD_PRELOAD={library}"], status=status)
    done.says("Results are in out" if status == 0 else "cannot be locked")


def test_a_launcher_that_is_stopped_before_it_has_begun_is_named_and_ended():
    Path("stop.c").write_text("#include <signal.h>\nint setsid(void) { return raise(SIGSTOP); }\n")
    library = Path("stop.so").absolute()
    subprocess.run(["cc", "-shared", "-fPIC", "stop.c", "-o", library], check=True)
    require(needs_plain_build("they must be the first library"))
    running = start("run", *simulated(), *BRIEF, via=["env", f"LD_PRELOAD={library}"])
    running.finish(1).says("the launcher has not run")
    assert_nothing_left()


def test_limits_and_settings_are_named_though_the_launcher_hangs_after_mpi_has_failed():
    """A script stands in for Open MPI 4's launcher, which does that now and then."""
    Path("launcher").write_text('#!/bin/sh\n[ "$1" = --version ] && exit\necho MPI_ERRORS_ARE_FATAL; exec sleep 300\n')
    Path("launcher").chmod(0o755)
    flags = [*simulated(), "--mpi-bin", "./launcher", "--start-timeout", 1]
    done = feedbench("run", *flags, via=["prlimit", "--fsize=1000000"], status=1)
    done.says("MPI could not connect the ranks", "ulimit -f", "mca-params.conf")
