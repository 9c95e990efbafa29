"""Open MPI loses its session folder to another job. A link that leads nowhere gives it the same error every time."""

import os
from pathlib import Path

from harness import MPIEXEC, assert_nothing_left, counts, feedbench, read_json, run, simulated


def failing_launcher(launches):
    """The flags for the real launcher, which on these launches, counted from 1, cannot make its session folder."""
    os.symlink("gone", "lost")
    Path("launcher").write_text(
        f"""#!/bin/bash
        [[ $1 == --version ]] || echo >> launches
        [[ $1 != --version && $(wc -l < launches) == [{launches}] ]] && export TMPDIR=$PWD/lost
        exec {MPIEXEC} "$@"
        """
    )
    Path("launcher").chmod(0o755)
    return ["--mpi-bin", "./launcher"]


def launch_count():
    return Path("launches").read_text().count("\n")


def test_a_job_that_has_lost_its_session_folder_is_launched_again():
    flags = [*simulated(), "-n", 2]
    assert counts(run(*flags, *failing_launcher("1-2"))) == counts(run(*flags))
    assert launch_count() == 3
    assert_nothing_left()


def test_a_session_folder_that_cannot_be_made_at_all_is_one_error():
    done = feedbench("run", *simulated(), "-n", 2, *failing_launcher("1-9"), status=1)
    done.says("unable to create", str(Path("lost").absolute()))
    assert done.err.count("error:") == 1 and launch_count() == 3


def test_a_launcher_that_fails_for_another_reason_is_started_once():
    flags = [*simulated(), "-n", 2, *failing_launcher("9"), "--mpi-params=--no-such-option"]
    feedbench("run", *flags, status=1).says("no-such-option")
    assert launch_count() == 1


def test_the_other_jobs_of_a_mix_wait_for_the_one_that_is_launched_again():
    link = ["-p", "storage.storage_type=simulated"]
    Path("reader.yaml").write_text("dataset: {format: npy, num_files_train: 8}\ntrain: {computation_time: 0.001}\n")
    # Both jobs are checked and then run alone. Together, the first needs three launches and the second two.
    feedbench("mix", "reader.yaml:1", "reader.yaml:2", "-r", "out", "--duration", 0.2, *link, *failing_launcher("568"))
    assert read_json("out/mix.json")["status"] == "complete" and launch_count() == 9
    assert "Launching again" in Path("out/together-2/dlio.log").read_text()


def test_a_launcher_that_missed_the_ranks_goodbye_fails_only_a_job_that_is_not_complete():
    complaint = "echo 'process rank 0 with PID 0 on node a exiting improperly.' >&2; exit 1"
    for work, status in ((f'{MPIEXEC} "$@"', 0), (":", 1)):
        Path("launcher").write_text(f'#!/bin/bash\n[[ $1 != --version ]] || exec {MPIEXEC} "$@"\n{work}\n{complaint}\n')
        Path("launcher").chmod(0o755)
        feedbench("run", *simulated(), "--mpi-bin", "./launcher", status=status)
