"""Launchers and systems that cannot be had here. Each test says what stands in for them."""

import os
import signal
import subprocess
from pathlib import Path

import harness
import pytest
from harness import (
    DLIO_BENCHMARK,
    FEEDBENCH,
    MPICH_FEEDBENCH,
    OPEN_MPI,
    ROOT,
    counts,
    endless,
    feedbench,
    needs_mpich,
    run,
    simulated,
    start,
    tiny,
    wait_until,
)

BUILDS = [pytest.param(FEEDBENCH, id="ompi"), pytest.param(MPICH_FEEDBENCH, id="mpich", marks=needs_mpich)]
OTHER_LAUNCHERS = {
    "PALS": "PMIX_RANK={rank} PALS_RANKID={rank}",
    "Flux": "FLUX_TASK_RANK={rank} FLUX_JOB_SIZE=2",
    "PMIX_RANK": "PMIX_RANK={rank}",
}


def script(name, text):
    Path(name).write_text(f"#!/bin/bash\n{text}\n")
    Path(name).chmod(0o755)
    return f"./{name}"


@pytest.mark.parametrize("program", BUILDS)
@pytest.mark.parametrize("launcher", OTHER_LAUNCHERS)
def test_processes_that_cannot_meet_start_no_jobs_of_their_own(launcher, program):
    """The variables that a launcher sets stand in for it."""
    variables = [OTHER_LAUNCHERS[launcher].format(rank=rank).split() for rank in range(2)]
    processes = [start("datagen", *tiny(), via=["env", *each], program=program) for each in variables]
    first, _ = [process.finish(2) for process in processes]
    first.says(launcher, "cannot join them", "no launcher in front")
    assert not Path("data").exists()


@pytest.mark.parametrize("launcher", OTHER_LAUNCHERS)
def test_processes_of_another_launcher_that_speaks_pmix_form_one_job(launcher):
    """Open MPI's launcher stands in, with its own variables replaced by the other's."""
    variables = OTHER_LAUNCHERS[launcher].format(rank="$PMIX_RANK")
    disguise = script("disguise", f'unset ${{!OMPI_COMM_WORLD_@}}; exec env {variables} "$@"')
    assert counts(run(*simulated(), via=[*OPEN_MPI, "-n", 2, disguise])) == counts(run(*simulated(), "-n", 2))


def test_a_launcher_that_refuses_an_option_gets_the_way_out():
    """A script stands in for HPE's launcher."""
    launcher = script("launcher", '[[ $1 == --version ]] || { echo "mpiexec: unrecognized option -bind-to"; exit 1; }')
    done = feedbench("run", *simulated(), "--mpi-bin", launcher, status=1)
    done.says("unrecognized option -bind-to", "put the launcher and its own options in front")


@needs_mpich
def test_an_mpich_whose_ranks_never_meet_is_named_as_the_cause():
    """Ranks that have lost their connection to the launcher stand in for those of Ubuntu 24.04's MPICH."""
    cut_off = script("rank", 'exec env -u PMI_FD -u PMI_PORT "$@"')
    launcher = script("launcher", f'[[ $1 == --version ]] || exec mpiexec.mpich "${{@:1:$#-2}}" {cut_off} "${{@: -2}}"')
    in_front = {"via": ["mpiexec.mpich", "-n", 2, cut_off], "status": None}
    dlio_benchmark = MPICH_FEEDBENCH.with_name(DLIO_BENCHMARK.name)
    for done in (
        feedbench("run", *simulated(), "-n", 2, "--mpi-bin", launcher, program=MPICH_FEEDBENCH, status=2),
        feedbench("run", *simulated(), program=MPICH_FEEDBENCH, **in_front),
        feedbench("workload=resnet50_h100", program=dlio_benchmark, **in_front),
    ):
        done.says("do not work together", "Ubuntu 24.04", "portable archive")
        assert "no launcher in front" not in done.err


def test_the_tests_of_mpich_skip_on_ubuntu_24_04(monkeypatch):
    """Its /etc/os-release stands in for it."""
    monkeypatch.setattr(harness, "EXPECTED_SKIPS", set())
    mark = harness.needs_working_mpich(["ID=ubuntu", "UBUNTU_CODENAME=noble"])
    assert mark.args == (True,) and mark.kwargs["reason"] in harness.EXPECTED_SKIPS


def test_no_source_includes_the_header_that_fmt_12_2_has_emptied():
    """This stands in for that release, with which conda-forge has no spdlog."""
    found = subprocess.run(["grep", "-rl", "<fmt/core.h>", "--include=*pp", "lib", "apps", "test"], cwd=ROOT)
    assert found.returncode == 1


@pytest.mark.parametrize("program", BUILDS)
def test_a_job_under_nohup_outlives_a_hangup_whatever_its_mpi_loads(program):
    running = start("run", *endless(), via=["nohup"], program=program).wait_for("Epoch 1/")
    os.kill(running.process.pid, signal.SIGHUP)
    epochs = running.err.read_text().count("Epoch")
    wait_until(lambda: running.err.read_text().count("Epoch") > epochs + 2 or running.process.poll() is not None)
    running.process.terminate()
    running.finish(143)
