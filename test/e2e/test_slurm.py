"""A real one-node Slurm, started for these tests in namespaces of its own."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    FEEDBENCH,
    ROOT,
    counts,
    feedbench,
    needs_slurm,
    run,
    summary,
    tiny,
    wait_until_serving,
)
from testbed import Testbed

pytestmark = needs_slurm

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=node(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/run/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
NodeName=node NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=node Default=YES State=UP
"""


@pytest.fixture(scope="module")
def slurm(privileged, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    # Nothing here uses cgroups, and the version 1 plug-in is the one that loads without systemd.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (folder / "spool").mkdir()
    (folder / "hosts").write_text("127.0.0.1 localhost node\n")
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    bed = Testbed(folder)

    def node():
        return [*bed.on("node"), "env", f"SLURM_CONF={folder}/slurm.conf"]

    def serve(*words):
        bed.daemons.insert(0, subprocess.Popen([*node(), *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

    def is_idle():
        return b"idle" in subprocess.run([*node(), "sinfo"], capture_output=True).stdout

    try:
        bed.add_host("node")
        # Name lookups need an address besides loopback.
        bed.run("node", "mount -t tmpfs none /run; ip link add br0 up type bridge; ip addr add 198.18.2.1/24 dev br0")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        serve("munged", "--foreground", "--force", "--socket=/run/munge.socket", *files)
        wait_until_serving(lambda: "munge.socket" in bed.run("node", "ls /run"), *bed.daemons)
        serve("slurmctld", "-D")
        serve("slurmd", "-D")
        wait_until_serving(is_idle, *bed.daemons)
        yield node
    finally:
        bed.stop()


@pytest.fixture
def local():
    feedbench("datagen", *tiny())
    result = counts(run(*tiny(), "-n", 3))
    shutil.rmtree("out")
    return result


def test_srun_with_pmix_gives_the_counts_of_a_local_run(slurm, local):
    assert counts(run(*tiny(), via=[*slurm(), "srun", "--mpi=pmix", "-n", 3])) == local


def test_the_sbatch_example_gives_the_counts_of_a_local_run(slurm, local):
    sbatch = [*slurm(), "sbatch", "--wait", "--nodes=1", "--ntasks-per-node=3"]
    script = ROOT / "configs" / "resnet50.sbatch"
    feedbench(*tiny()[4:], "-r", "out", via=sbatch, program=script, env={"FEEDBENCH": str(FEEDBENCH)})
    assert counts(summary()) == local
    assert summary()["hostname"] == "node"


def test_srun_without_pmi_is_refused_before_any_io(slurm):
    done = feedbench("run", *tiny(), "-r", "out", via=[*slurm(), "srun", "--mpi=none", "-n", 3], status=2)
    done.says("no PMI", "Open MPI", "srun --mpi=pmix")
    assert not Path("out").exists()
