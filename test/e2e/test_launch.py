"""Starting ranks on this machine, by ourselves or under a user's launcher."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    FEEDBENCH,
    MPICH_FEEDBENCH,
    OPEN_MPI,
    copy_for_another_user,
    counts,
    endless,
    feedbench,
    needs_mpich,
    needs_root,
    needs_two_cpus,
    rank_pids,
    read_json,
    run,
    simulated,
    start,
    summary,
    tiny,
)


@needs_mpich
@pytest.mark.parametrize(
    ("launcher", "program"), [(["mpiexec.mpich"], FEEDBENCH), (OPEN_MPI, MPICH_FEEDBENCH)], ids=["hydra", "open-mpi"]
)
def test_another_mpis_launcher_is_refused_before_any_io(launcher, program):
    for command in ("datagen", "run"):
        done = feedbench(command, *tiny(), "-r", "out", via=[*launcher, "-n", 3], program=program, status=None)
        done.says("Open MPI", "MPICH", "3 processes", "fix:")
        assert done.err.count("error:") == 1
    assert not Path("out").exists() and not Path("data").exists()


@needs_mpich
def test_our_launch_ignores_another_launcher_on_the_path():
    Path("bin").mkdir()
    for name in ("mpirun", "mpiexec"):
        Path("bin", name).symlink_to(shutil.which("mpiexec.mpich"))
    ranks = 2 * os.cpu_count() + 1
    env = {"PATH": f"{Path('bin').absolute()}:{os.environ['PATH']}"}
    assert run(*simulated(num_files_train=ranks), "-n", ranks, env=env)["num_accelerators"] == ranks
    feedbench("run", *simulated(), "--mpi-bin", "mpiexec", env=env, status=2).says("belongs to MPICH")


@needs_mpich
def test_every_way_to_launch_gives_the_same_counts():
    feedbench("datagen", *tiny(), "-n", 2, program=MPICH_FEEDBENCH)
    ours = counts(run(*tiny(), "-n", 3))
    assert counts(run(*tiny(), via=[*OPEN_MPI, "-n", 3])) == ours
    assert counts(run(*tiny(), "-n", 3, program=MPICH_FEEDBENCH)) == ours
    assert counts(run(*tiny(), via=["mpiexec.mpich", "-n", 3], program=MPICH_FEEDBENCH)) == ours


def test_a_users_launcher_must_start_the_ranks_that_the_command_asks_for():
    done = feedbench("run", *simulated(), "-n", 4, via=[*OPEN_MPI, "-n", 2], status=2).says("asks for 4 ranks")
    assert done.err.count("error:") == 1


@needs_two_cpus
def test_our_launch_does_not_bind_and_a_users_binding_gets_a_warning():
    running = start("run", *endless(), "-n", 2, "--mpi-params", "-x EXTRA=1").wait_for("Epoch 1/")
    assert [os.sched_getaffinity(pid) for pid in rank_pids().values()] == [os.sched_getaffinity(0)] * 2
    assert b"EXTRA=1" in Path(f"/proc/{rank_pids()[1]}/environ").read_bytes()
    running.process.terminate()
    running.finish(143)
    feedbench("run", *simulated(), via=[*OPEN_MPI, "-n", 2, "--bind-to", "hwthread"]).says("--bind-to none")


def test_a_second_run_keeps_the_first_and_two_at_once_are_refused():
    run(*simulated(), "-n", 3)
    first = Path("out/summary.json").read_bytes()
    Path("out/notes.txt").write_text("mine")
    running = start("run", *endless(), "-r", "out", "-n", 2).wait_for("Epoch 1/")
    feedbench("run", *simulated(), "-r", "out", status=2).says("another run")
    running.process.send_signal(signal.SIGINT)
    running.finish(130)
    assert Path("out/earlier/1/summary.json").read_bytes() == first
    assert len(list(Path("out/earlier/1").glob("*_output.json"))) == 3
    assert len(list(Path("out").glob("*_output.json"))) == summary()["num_accelerators"] == 2
    assert Path("out/notes.txt").exists()


def test_paths_with_spaces_and_shell_characters_stay_paths_on_one_host():
    odd = Path("a b;$(touch x)'\"*")
    odd.mkdir()
    program = shutil.copy(FEEDBENCH, odd.absolute())
    flags = tiny(data_folder=odd / "data", generate_data=True)
    feedbench("run", *flags, "-n", 2, "-r", odd / "out", program=program)
    assert read_json(odd / "out/summary.json")["num_accelerators"] == 2
    assert not Path("x").exists()


def test_a_file_limit_that_is_too_low_is_named_before_the_run():
    flags = simulated(num_files_train=400, read_threads=96)
    done = feedbench("run", *flags, via=["prlimit", "--nofile=200:200"], status=1).says(
        "open files is 200", "ulimit -n"
    )
    assert "Epoch" not in done.err
    assert run(*flags, "-p", "train.total_training_steps=4", via=["prlimit", "--nofile=200:1000"])["epochs"] == 1


@needs_root
def test_a_thread_limit_that_is_too_low_is_named_before_the_run():
    home = Path(f"/tmp/feedbench-user-{os.getpid()}")
    home.mkdir()
    try:
        os.chown(home, 54321, 54321)
        user = [
            "prlimit",
            "--nproc=100",
            "setpriv",
            "--reuid=54321",
            "--regid=54321",
            "--clear-groups",
            "env",
            "-C",
            home,
        ]
        how = {"via": user, "program": copy_for_another_user(home), "env": {"HOME": str(home), "TMPDIR": str(home)}}
        feedbench("run", *simulated(num_files_train=400, read_threads=96), **how, status=1).says("threads is 100")
        feedbench("run", *tiny(generate_data=True), "-n", 2, **how)
    finally:
        shutil.rmtree(home)


def test_doctor_checks_without_writing():
    feedbench("doctor").says("1 rank in one world")
    feedbench("doctor", *tiny(), "-n", 2).says("no dataset yet")
    assert not Path("data").exists() and not Path("results").exists()
    feedbench("datagen", *tiny())
    feedbench("doctor", *tiny(), "-n", 2).says("every host sees the dataset")
    feedbench("doctor", *tiny(num_files_train=9), status=2).says("num_files_train=8")


def test_ranks_that_share_no_memory_still_meet_and_count_as_one_host(privileged):
    """As ranks in containers of their own do."""
    alone = ["sh", "-c", '[ "$OMPI_COMM_WORLD_RANK" -lt 2 ] || exec unshare --ipc "$0" "$@"; exec "$0" "$@"']
    result = run(*simulated(), via=[*OPEN_MPI, "-n", 4, *alone])
    assert (result["num_hosts"], result["feedbench"]["samples_read"]) == (1, 64)


@needs_mpich
def test_ranks_that_mpi_puts_in_groups_of_their_own_count_as_one_host():
    result = run(*simulated(), "-n", 4, program=MPICH_FEEDBENCH, env={"MPIR_CVAR_NOLOCAL": "1"})
    assert [host["ranks"] for host in result["feedbench"]["hosts"]] == [4]


def test_128_ranks_finish():
    result = run(*simulated(num_files_train=256), "-n", 128, "--start-timeout", 240)
    assert counts(result)[:3] == (128, 8, 2048)
    assert len([path for path in Path("out").iterdir() if re.fullmatch(r"\d+_output.json", path.name)]) == 128
