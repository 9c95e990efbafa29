"""--numa. A synthetic topology of hwloc over two real CPUs stands in for a machine with several nodes.

The affinities and the calls for a memory policy are real. The kernel refuses the policy for a node that it lacks.
"""

import contextlib
import os
import re

import pytest
from harness import (
    DLIO_BENCHMARK,
    OPEN_MPI,
    feedbench,
    needs_two_cpus,
    rank_pids,
    run,
    simulated,
    start,
    strace,
    summary,
    take_trace,
    wait_until,
)

pytestmark = needs_two_cpus
CPUS = sorted(os.sched_getaffinity(0))[:2]
LAUNCHERS = {"own": ([], ["-n", 3]), "mpirun": ([*OPEN_MPI, "--bind-to", "none", "-n", 3], [])}


@pytest.fixture(autouse=True)
def with_synthetic_topologies(monkeypatch):
    """hwloc ignores HWLOC_SYNTHETIC while it has a list of components."""
    monkeypatch.delenv("HWLOC_COMPONENTS")


def machine(levels="pack:2 [numa] pu:1"):
    return {"HWLOC_SYNTHETIC": f"{levels}(indexes={CPUS[0]},{CPUS[-1]})", "HWLOC_THISSYSTEM": "1"}


def bindings():
    hosts = summary()["feedbench"]["hosts"]
    return [(rank["rank"], rank["node"], int(rank["cpus"])) for host in hosts for rank in host["numa"]["ranks"]]


def affinities(pid):
    found = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(ProcessLookupError):
            found.append(os.sched_getaffinity(int(thread)))
    return found


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_every_thread_of_a_rank_runs_on_its_node(launcher):
    via, ranks = LAUNCHERS[launcher]
    flags = simulated(num_files_train=48, read_threads=8, read_latency=1000)
    running = start("run", *flags, *ranks, "--numa", via=via, env=machine()).wait_for("Training")
    assert sorted(rank_pids()) == [0, 1, 2]
    for rank, pid in rank_pids().items():
        wait_until(lambda pid=pid: len(affinities(pid)) > 8 + 1)
        assert all(cpus == {CPUS[rank % 2]} for cpus in affinities(pid))
    assert "has 2 nodes, with ranks 0 and 2 on node 0; rank 1 on node 1" in running.err.read_text()
    assert "is bound to" not in running.err.read_text()


def policy_calls(*flags):
    run(*simulated(), "-n", 2, *flags, via=[*strace("set_mempolicy"), "-s", 16], env=machine())
    return [line for line in take_trace("set_mempolicy") if "MPOL_DEFAULT" not in line]


def test_local_memory_is_preferred_and_not_forced_and_only_on_request():
    calls = policy_calls("--numa")
    policies = [re.search(r"\((.*?), \[(\w+).* = (-?\d)", call).groups() for call in calls]
    assert {int(mask, 16) for _, mask, _ in policies} == {1 << 0, 1 << 1}
    # An older strace has no name for MPOL_PREFERRED_MANY.
    assert all(mode.startswith(("MPOL_PREFERRED", "0x5")) for mode, _, _ in policies)
    assert bindings() == [(0, 0, CPUS[0]), (1, 1, CPUS[1])]
    granted = {int(mask, 16) for _, mask, status in policies if status == "0"}
    for rank in summary()["feedbench"]["hosts"][0]["numa"]["ranks"]:
        assert rank["memory_preferred"] == (1 << rank["node"] in granted)
    assert policy_calls() == [] and "numa" not in summary()["feedbench"]["hosts"][0]


def test_nodes_without_cpus_get_no_rank():
    run(*simulated(), "-n", 2, "--numa", env=machine("pack:2 [numa] [numa] pu:1"))
    assert bindings() == [(0, 0, CPUS[0]), (1, 2, CPUS[1])]


def test_ranks_stay_within_the_cpus_that_they_were_given():
    confine = ["sh", "-c", f'[ $OMPI_COMM_WORLD_RANK = 0 ] || exec taskset -c {CPUS[0]} "$0" "$@"; exec "$0" "$@"']
    via = [*OPEN_MPI, "--bind-to", "none", "-n", 3, *confine]
    done = feedbench("run", *simulated(), "--numa", "-r", "out", via=via, env=machine())
    assert bindings() == [(0, 1, CPUS[1]), (1, 0, CPUS[0]), (2, 0, CPUS[0])]
    done.says("rank 1 on", "is bound to 1 of")


def test_containers_on_one_machine_take_different_nodes(privileged):
    rename = ["unshare", "--uts", "sh", "-ec", 'hostname pod$OMPI_COMM_WORLD_RANK; exec "$0" "$@"']
    run(*simulated(), "--numa", via=[*OPEN_MPI, "--bind-to", "none", "-n", 2, *rename], env=machine())
    assert bindings() == [(0, 0, CPUS[0]), (1, 1, CPUS[1])]


def test_one_node_is_said_to_have_no_effect():
    one_node = machine("pack:1 [numa] pu:2")
    feedbench("run", *simulated(), "-n", 2, "--numa", "-r", "out", env=one_node).says(
        "one node, so --numa has no effect"
    )
    assert summary()["feedbench"]["hosts"][0]["numa"] == {"nodes": 1, "ranks": []}
    feedbench("doctor", "--numa", env=one_node).says("one node")


def test_a_topology_that_hwloc_would_not_bind_in_is_refused():
    foreign = machine() | {"HWLOC_THISSYSTEM": "0"}
    feedbench("run", *simulated(), "-n", 2, "--numa", env=foreign, status=1).says("binds nothing", "HWLOC_THISSYSTEM=1")


def test_dlio_benchmark_has_a_key_and_the_closed_division_allows_it():
    keys = [word for word in simulated() if "=" in word] + ["ranks.numa=true", "output.folder=out"]
    words = ["workload=resnet50_h100", *(f"++workload.{key}" for key in keys)]
    feedbench(*words, program=DLIO_BENCHMARK, via=[*OPEN_MPI, "--bind-to", "none", "-n", 2], env=machine())
    assert bindings() == [(0, 0, CPUS[0]), (1, 1, CPUS[1])]
    feedbench("run", "-w", "resnet50", "-g", "h100", "-c", "closed", "--numa", "--dry-run")
