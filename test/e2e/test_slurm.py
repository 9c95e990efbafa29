"""A real Slurm with a node of 7 CPUs and one of 1, started for these tests on the test hosts."""

import os
import pty
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    FEEDBENCH,
    MPICH_FEEDBENCH,
    PATIENCE,
    ROOT,
    counts,
    feedbench,
    needs_mpich,
    needs_sshd,
    read_json,
    run,
    simulated,
    started,
    summary,
    tiny,
)
from testbed import placement

pytestmark = needs_sshd
BUILDS = [pytest.param(FEEDBENCH, id="ompi"), pytest.param(MPICH_FEEDBENCH, id="mpich", marks=needs_mpich)]


@pytest.fixture
def local():
    feedbench("datagen", *tiny())
    result = counts(run(*tiny(), "-n", 3))
    shutil.rmtree("out")
    return result


def test_srun_with_pmix_gives_the_counts_of_a_local_run(slurm, local):
    assert counts(run(*tiny(), via=[*slurm(), "srun", "--mpi=pmix", "-n", 3])) == local


@pytest.mark.parametrize("env", [{"FEEDBENCH": str(FEEDBENCH)}, {"PATH": f"{FEEDBENCH.parent}:/usr/bin"}], ids=min)
def test_the_sbatch_example_gives_the_counts_of_a_local_run(slurm, local, env):
    sbatch = [*slurm(), "sbatch", "--wait", "--nodes=1", "--ntasks-per-node=3"]
    script = ROOT / "configs" / "resnet50.sbatch"
    feedbench(*tiny()[4:], "-r", "out", via=sbatch, program=script, env=env)
    assert counts(summary()) == local
    assert summary()["hostname"] == "h1"


def test_the_launchers_of_a_mix_share_an_allocation(slurm):
    Path("saver.yaml").write_text("kind: checkpoint\ncheckpoint: {num_checkpoints_write: 1}\n")
    mix = ["mix", "saver.yaml:2", "saver.yaml:2", "-r", "out", "-p", "2:checkpoint.checkpoint_folder=other"]
    feedbench(*mix, via=[*slurm(), "salloc", "-N", 2, "-n", 8])
    assert placement(read_json("out/together-2/summary.json")) == {"h1": 1, "h2": 1}


def test_srun_without_pmi_is_refused_before_any_io(slurm):
    done = feedbench("run", *tiny(), "-r", "out", via=[*slurm(), "srun", "--mpi=none", "-n", 3], status=2)
    done.says("no PMI", "Open MPI", "srun --mpi=pmix")
    assert not Path("out").exists()


@pytest.mark.parametrize("program", BUILDS)
def test_ranks_are_spread_evenly_over_nodes_with_7_tasks_and_1(slurm, program):
    salloc = [*slurm(), "salloc", "-N", 2, "-n", 8]
    assert feedbench("SLURM_TASKS_PER_NODE", via=salloc, program="printenv").out == "7,1\n"
    assert placement(run(*simulated(), via=salloc, program=program)) == {"h1": 4, "h2": 4}
    assert placement(run(*simulated(), "-n", 7, via=salloc, program=program)) == {"h1": 4, "h2": 3}


def type_in_terminal(words, line):
    """Runs a command in a terminal, and types the line at its prompt. Both must succeed."""
    terminal, its_end = pty.openpty()
    process = subprocess.Popen([str(word) for word in words], stdin=its_end, stdout=its_end, stderr=its_end)
    started.append(process)
    os.close(its_end)
    shown = b""
    with open(terminal, "r+b", buffering=0) as stream:
        while b"ready>" not in shown:
            shown += stream.read(4096)
        stream.write(f"{line} > shown 2>&1; exit\n".encode())
        status = process.wait(PATIENCE)
    assert status == 0, Path("shown").read_text()


@pytest.mark.parametrize("program", BUILDS)
@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("-N 2 --mpi=none", {"h1": 2, "h2": 2}),
        ("-N 2 --mpi=pmix", {"h1": 2, "h2": 2}),
        ("-N 2 --mpi=pmi2", {"h1": 2, "h2": 2}),
        ("-N 1 -w h1 --mpi=pmix", {"h1": 4}),
    ],
)
def test_a_command_that_is_typed_in_a_shell_of_srun_launches_its_job(slurm, step, expected, program):
    # The variable is what MpiDefault sets, for the launcher's own steps too.
    default = f"SLURM_MPI_TYPE={step.split('=')[1]}"
    shell = [*slurm(), default, "PS1=ready>", "srun", *step.split(), "--pty", "bash", "--norc"]
    type_in_terminal(shell, shlex.join(map(str, [program, "run", *simulated(), "-n", 4, "-r", "out"])))
    assert placement(summary()) == expected


def test_a_script_that_is_the_only_task_of_a_step_launches_its_job(slurm):
    script = ["srun", "--mpi=pmix", "-n", 1, "-w", "h1", "sh", "-ec", '"$0" "$@"; true']
    assert placement(run(*simulated(), "-n", 3, via=[*slurm(), *script])) == {"h1": 3}


def test_tasks_that_have_a_terminal_are_still_ranks(slurm):
    Path("task").write_text(f'[ "$SLURM_PROCID" = 0 ] && echo "ready>"\n{FEEDBENCH} "$@" > shown 2>&1\n')
    srun = ["srun", "--mpi=pmix", "-n", 2, "-w", "h1", "--pty", "sh", "task", "run", *simulated(), "-r", "out"]
    type_in_terminal([*slurm(), *srun], "")
    assert placement(summary()) == {"h1": 2} and not Path("out/earlier").exists()
