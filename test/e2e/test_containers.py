"""Memory limits and CPU quotas. Real cgroups and namespaces stand in for Docker, Kubernetes and Slurm."""

import contextlib
import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import (
    ANY_AU,
    OPEN_MPI,
    expected_skip,
    feedbench,
    model,
    own_processes,
    run,
    simulated,
    summary,
    wait_until,
)

GIB = 2**30
MACHINE_GIB = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / GIB
VERSION_2 = ""


def hierarchy(controller):
    """The mount point of a hierarchy and the folder of this process's cgroup, if cgroups can be made there."""
    kind = ["-t", "cgroup", "-O", controller] if controller else ["-t", "cgroup2"]
    found = subprocess.run(["findmnt", "-nfr", "-o", "TARGET,FSROOT", *kind], capture_output=True, text=True).stdout
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if found and controller in controllers.split(","):
            point, root = found.split()
            own = Path(point, os.path.relpath(group, root))
            return (Path(point), own) if os.access(own, os.W_OK) else None
    return None


needs_version_1 = expected_skip(not (hierarchy("memory") and hierarchy("cpu")), "needs to make cgroups of version 1")
needs_version_2 = expected_skip(not hierarchy(VERSION_2), "needs to make cgroups of version 2")


@pytest.fixture
def cgroup(privileged):
    """cgroup(CONTROLLER) makes a job's cgroup below this process's own, and gives that of a task within it."""
    made = []

    def make(controller):
        task = hierarchy(controller)[1] / f"feedbench-{os.environ['FEEDBENCH_TEST']}" / "task"
        task.mkdir(parents=True, exist_ok=True)
        made.append(task)
        return task

    yield make
    for pid in own_processes():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for task in set(made):
        wait_until(lambda task=task: not (task / "cgroup.procs").read_text())
        task.rmdir()
        task.parent.rmdir()


def inside(*tasks, mounts=(), namespace=False):
    """Words that run a command in these cgroups, with each (SOURCE, TARGET) of `mounts` bound for it alone."""
    steps = [f"echo $$ > {task}/cgroup.procs" for task in tasks]
    steps += [f"mount --bind {source} {target}" for source, target in mounts]
    words = ["unshare", "--mount", "sh", "-ec", "; ".join([*steps, 'exec "$0" "$@"'])]
    return [*words, "unshare", "--cgroup"] if namespace else words


def set_quota(folder, cpus):
    (folder / "cpu.cfs_quota_us").write_text(str(int(cpus * int((folder / "cpu.cfs_period_us").read_text()))))


def own_and_host():
    own = summary()["feedbench"]
    return own, own["hosts"][0]


@needs_version_1
@pytest.mark.parametrize("namespace", [False, True], ids=["", "namespace"])
@pytest.mark.parametrize("whole_tree", [True, False], ids=["slurm", "docker"])
def test_the_rules_take_the_machines_memory_and_both_limits_are_reported(cgroup, whole_tree, namespace):
    memory, cpu = cgroup("memory"), cgroup("cpu")
    (memory.parent / "memory.limit_in_bytes").write_text(str(GIB))
    set_quota(cpu.parent if whole_tree else cpu, 1.5)
    mounts = [] if whole_tree else [(memory, hierarchy("memory")[0]), (cpu, hierarchy("cpu")[0])]
    via = inside(memory, cpu, mounts=mounts, namespace=namespace)
    done = feedbench("run", *simulated(), "-n", 2, "-r", "out", via=via)
    done.says("may use 1.00 GiB of memory and 1.5 CPUs, on a machine with")
    own, host = own_and_host()
    assert (host["usable_memory_GB"], host["memory_limit_bytes"], host["cpu_quota"]) == (1, GIB, 1.5)
    assert own["rules"]["client_memory_GB"] == host["memory_GB"] == MACHINE_GIB
    assert "too low" not in done.err


@needs_version_1
def test_datasize_takes_the_machines_memory_and_the_buffers_must_fit_the_limit(cgroup):
    """A file over /proc/meminfo stands in for LXCFS."""
    memory = cgroup("memory")
    (memory / "memory.limit_in_bytes").write_text(str(GIB))
    Path("meminfo").write_text("MemTotal: 1048576 kB\n")
    via = inside(memory, mounts=[("meminfo", "/proc/meminfo")])
    sized = feedbench("datasize", "-w", "resnet50", "-g", "h100", "-n", 1, "--json", via=via)
    assert json.loads(sized.out)["client_memory_GB"] == MACHINE_GIB
    feedbench("doctor", via=via).says("; limited to 1.00 GiB of memory")
    large = simulated(transfer_size="256MiB", record_length="256MiB")
    feedbench("run", *large, "-n", 2, via=via, status=1).says("the limit on memory is 1.00 GiB")


@needs_version_1
def test_a_throttled_run_blames_the_quota_and_not_the_storage(cgroup):
    cpu = cgroup("cpu")
    set_quota(cpu.parent, 0.9)
    # The quota falls only for the epoch, so that the ranks do not take long to start.
    tighten = ["--before-epoch", f"echo 3000 > {cpu.parent}/cpu.cfs_quota_us"]
    flags = simulated(record_length="1MiB", num_files_train=12, computation_time=0.001)
    done = feedbench("run", *flags, *tighten, "-n", 2, "-r", "out", via=inside(cpu))
    done.says("is too low for this job: 0.9 CPUs for 2 ranks", "throttled its ranks for about")
    own, host = own_and_host()
    assert (own["bottleneck"], own["verdict"]["cause"]) == ("client_cpu", "cpu_quota")
    assert own["verdict"]["host"] == host["hostname"] and host["cpu_throttled_seconds"] > 0


@needs_version_1
def test_a_quota_that_is_never_reached_does_not_excuse_slow_storage(cgroup):
    cpu = cgroup("cpu")
    set_quota(cpu, 2 * os.cpu_count())
    done = feedbench(
        "run",
        *simulated(bandwidth="256KiB", computation_time=0.001, num_files_train=6),
        "-n",
        2,
        "-r",
        "out",
        via=inside(cpu),
    )
    own, host = own_and_host()
    assert host["cpu_throttled_seconds"] == 0 and own["bottleneck"] != "none" and own["verdict"]["cause"] != "cpu_quota"
    assert "CPU quota" not in done.err + done.out


@needs_version_1
def test_checkpoints_want_a_cpu_for_each_rank(cgroup):
    cpu = cgroup("cpu")
    set_quota(cpu, 0.9)
    feedbench("doctor", *model(), "-n", 2, via=inside(cpu)).says("is too low for this job: 0.9 CPUs for 2 ranks")


@contextlib.contextmanager
def always_throttled(statistics):
    """Keeps a cpu.stat of version 2 as that of a cgroup which spends its quota early in every period."""
    stop = threading.Event()

    def count():
        while not stop.wait(0.005):
            microseconds = time.monotonic_ns() // 1000
            draft = statistics.with_name("draft")
            draft.write_text(f"usage_usec 1\nnr_throttled {microseconds // 10000}\nthrottled_usec {microseconds}\n")
            draft.rename(statistics)

    counter = threading.Thread(target=count)
    counter.start()
    try:
        yield
    finally:
        stop.set()
        counter.join()


@needs_version_2
def test_the_limits_of_version_2_on_a_cgroup_further_up(cgroup):
    """The cgroups are real. Plain files stand in for those of the controllers, which may belong to version 1."""
    task, point = cgroup(VERSION_2), hierarchy(VERSION_2)[0]
    shown = Path("files", task.relative_to(point))
    shown.mkdir(parents=True)
    for folder, memory, cpu in [(shown, "max", "max 10000"), (shown.parent, str(2 * GIB), "5000 10000")]:
        (folder / "memory.max").write_text(memory + "\n")
        (folder / "cpu.max").write_text(cpu + "\n")
    with always_throttled(shown.parent / "cpu.stat"):
        run(
            *simulated(bandwidth="256KiB", computation_time=0.001, num_files_train=6),
            "-n",
            2,
            via=inside(task, mounts=[("files", point)]),
        )
    own, host = own_and_host()
    assert (host["usable_memory_GB"], host["cpu_quota"], own["rules"]["client_memory_GB"]) == (2, 0.5, MACHINE_GIB)
    assert own["verdict"]["cause"] == "cpu_quota"


def test_containers_on_one_machine_have_its_memory_once(privileged):
    rename = ["unshare", "--uts", "sh", "-ec", 'hostname pod$OMPI_COMM_WORLD_RANK; exec "$0" "$@"']
    done = feedbench("run", *simulated(au=ANY_AU), "-r", "out", via=[*OPEN_MPI, "-n", 2, *rename])
    done.says("the 2 hosts run on 1 machine")
    assert summary()["num_hosts"] == 2 and summary()["feedbench"]["rules"]["client_memory_GB"] == MACHINE_GIB
    feedbench("reportgen", "-r", "out")
    assert f'"client memory": "{MACHINE_GIB:.3g} GiB"' in Path("mlperf_storage_report.json").read_text()
