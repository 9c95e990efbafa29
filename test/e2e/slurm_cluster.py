"""A real Slurm on the test hosts. `head` is its controller and login node."""

import os
import subprocess

from harness import wait_until_serving

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/%n
TmpFS={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmctldPidFile={folder}/slurmctld.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=none
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
NodeName=h1 CPUs=7
NodeName=h2 CPUs=1
PartitionName=all Nodes=h1,h2 Default=YES State=UP
"""


def start_slurm(bed, folder):
    """Returns a function that gives the words to put in front of a command on the login node. It stops with `bed`."""
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    # Nothing here uses cgroups, and the version 1 plug-in is the one that loads without systemd.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)

    def on(host="head"):
        return [*bed.on(host), "env", f"SLURM_CONF={folder}/slurm.conf"]

    def serve(host, *words):
        bed.daemons.insert(
            0, subprocess.Popen([*on(host), *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        )

    def is_idle():
        return subprocess.run([*on(), "sinfo", "-h", "-o", "%t"], capture_output=True).stdout == b"idle\n"

    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    serve("head", "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
    wait_until_serving((folder / "munge.socket").exists, *bed.daemons)
    serve("head", "slurmctld", "-D")
    for node in ("h1", "h2"):
        (folder / node).mkdir()
        serve(node, "slurmd", "-D")
    wait_until_serving(is_idle, *bed.daemons)
    return on
