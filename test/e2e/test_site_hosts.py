"""Host names and MPI settings as sites have them, on the three test hosts."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import (
    MPICH_FEEDBENCH,
    MPIEXEC,
    assert_nothing_left,
    feedbench,
    needs_mpich,
    needs_sshd,
    run,
    simulated,
    summary,
    tiny,
)
from testbed import NETWORK, SECOND_NETWORK, placement

pytestmark = needs_sshd
TWO_EACH = {"h1": 2, "h2": 2}
FOUR_RANKS = [*simulated(), "--hosts", "h1,h2", "-n", 4]
BUILDS = [pytest.param({}, id="ompi"), pytest.param({"program": MPICH_FEEDBENCH}, id="mpich", marks=needs_mpich)]


def home_with(parameters):
    """The environment of a user whose own file has these settings of Open MPI."""
    Path("home/.openmpi").mkdir(parents=True)
    Path("home/.openmpi/mca-params.conf").write_text(parameters)
    return {"HOME": str(Path("home").absolute())}


@pytest.fixture
def ssh_calls():
    """The environment in which each call of ssh is noted, and a function that gives the launcher's calls."""
    Path("bin").mkdir()
    Path("bin/ssh").write_text(f'#!/bin/sh\necho "$*" >> {Path("calls").absolute()}\nexec /usr/bin/ssh "$@"\n')
    Path("bin/ssh").chmod(0o755)
    env = {"PATH": f"{Path('bin').absolute()}:{os.environ['PATH']}"}
    return env, lambda: Path("calls").read_text().splitlines()


@pytest.mark.parametrize("how", BUILDS)
@pytest.mark.parametrize(
    "hosts", ["a.site.test,b.site.test", "worker.1.test,worker.2.test", "node_a,node_b", "root@h1,root@b.site.test"]
)
def test_hosts_are_reached_by_the_names_that_they_were_given(head, hosts, how):
    assert placement(run(*simulated(), "--hosts", hosts, "-n", 4, **head, **how)) == TWO_EACH


def test_a_user_before_the_hosts_is_the_one_that_logs_in(head, ssh_calls):
    env, calls = ssh_calls
    run(*simulated(), "--hosts", "root@h1,root@h2", env=env, **head)
    assert len(calls()) == 4 and all("root@h" in call or "-l root " in call for call in calls())


def test_different_users_are_refused_with_the_way_out(head):
    feedbench("run", *simulated(), "--hosts", "root@h1,h2", status=2, **head).says("root@h1 and h2", "~/.ssh/config")
    options = ["--mpi-params", "--mca plm_rsh_args -4"]
    feedbench("run", *simulated(), "--hosts", "root@h1", *options, status=2, **head).says("add `-l root`")


@pytest.mark.parametrize("how", BUILDS)
def test_two_names_of_one_machine_fail_the_job_before_it_writes(head, how):
    done = feedbench("datagen", *tiny(), "--hosts", "h1,worker,h2", "-n", 3, status=1, **head, **how)
    assert done.err.count("error:") == 1 and not Path("data").exists()
    done.says("h1 and worker are one machine")
    assert_nothing_left()


def test_ranks_on_fewer_hosts_than_planned_fail_the_job(head):
    cut_names = {"OMPI_MCA_orte_keep_fqdn_hostnames": "0"}
    flags = [*tiny(), "--hosts", "worker.1.test,worker.2.test", "-n", 2]
    feedbench("datagen", *flags, env=cut_names, status=1, **head).says("planned for 2 hosts", "on only 1: h")
    assert not Path("data").exists()


def test_another_placement_than_planned_is_a_warning(head):
    flags = [*simulated(), "--hosts", "h1:3,h2:1", "--mpi-bin", "./launcher"]
    Path("launcher").write_text(f'#!/bin/bash\nexec {MPIEXEC} "${{@/h1:3,h2:1/h1:2,h2:2}}"\n')
    Path("launcher").chmod(0o755)
    assert placement(run(*flags, **head)) == TWO_EACH
    assert any("put 2 and 2 ranks on the hosts, and not 3 and 1" in each for each in summary()["feedbench"]["warnings"])


@pytest.mark.parametrize(
    "parameters",
    [
        f"btl_tcp_if_exclude = lo,{SECOND_NETWORK}.0/24\n",
        f"# Not this one.\noob_tcp_if_exclude={SECOND_NETWORK}.0/24\n",
        f'--mca btl_tcp_if_exclude "lo,{SECOND_NETWORK}.0/24"\n',
    ],
    ids=["btl", "oob", "as an option"],
)
def test_networks_that_the_users_file_excludes_stay_excluded(head, parameters):
    assert placement(run(*FOUR_RANKS, env=home_with(parameters), **head)) == TWO_EACH


def test_networks_that_only_the_clients_files_exclude_stay_excluded(head, cover):
    line = subprocess.check_output([MPIEXEC.with_name("ompi_info"), "--parsable", "--path", "sysconfdir"], text=True)
    Path("theirs.conf").write_text(f"btl_tcp_if_exclude = lo,{SECOND_NETWORK}.0/24\n")
    for host in TWO_EACH:
        cover(host, Path(line.strip().split(":")[2], "openmpi-mca-params.conf"), "theirs.conf")
    assert placement(run(*FOUR_RANKS, **head)) == TWO_EACH


def test_a_network_that_the_users_file_includes_is_not_replaced(head):
    def launch(env):
        done = feedbench("run", *FOUR_RANKS, "--verbose", env=env, **head)
        return next(line for line in done.err.splitlines() if "Launching" in line)

    assert f"btl_tcp_if_include={NETWORK}.0/24" in launch({})
    assert "btl_tcp_if_include" not in launch(home_with(f"btl_tcp_if_include={SECOND_NETWORK}.0/24\n"))


@pytest.mark.parametrize("place", ["file", "environment", "flag", "nowhere"])
def test_ssh_options_reach_both_the_query_and_the_launch(head, ssh_calls, place):
    env, calls = ssh_calls
    options = "-o BatchMode=yes" if place == "nowhere" else "-o ConnectionAttempts=7"
    flags = ["--mpi-params", f"--mca plm_rsh_args '{options}'"] if place == "flag" else []
    if place == "file":
        env |= home_with(f"plm_rsh_args = {options}\n")
    if place == "environment":
        env |= {"OMPI_MCA_plm_rsh_args": options}
    run(*FOUR_RANKS, *flags, env=env, **head)
    assert len(calls()) == 4 and all(options in call.split(" h")[0] for call in calls()), calls()


def test_a_large_job_reaches_a_rank_0_on_another_host(head):
    hook = f": {'x' * 100_000}; touch $(hostname)"
    run(*FOUR_RANKS, "--before-epoch", hook, **head)
    assert Path("h1").exists() and Path("h2").exists()


def test_the_plan_wins_over_a_default_host_file(head):
    Path("default").write_text("h1 slots=7\nh2 slots=1\nh3 slots=1\n")
    env = {"OMPI_MCA_orte_default_hostfile": str(Path("default").absolute())}
    assert placement(run(*FOUR_RANKS, env=env, **head)) == TWO_EACH


def test_a_setting_with_which_mpi_cannot_connect_is_named_as_the_cause(head):
    done = feedbench("run", *FOUR_RANKS, env={"OMPI_MCA_btl_tcp_if_include": "ib0"}, status=1, **head)
    done.says("MPI could not connect the ranks", "ib0", "mca-params.conf")


@pytest.mark.parametrize("hosts", [TWO_EACH, {"h1": 1, "h2": 1}, {"h1": 1, "h2": 3, "h3": 2}], ids=str)
def test_ranks_meet_where_pmix_keeps_its_data_in_a_hash(head, hosts):
    flags = [*simulated(), "--hosts", *(f"{host}:{ranks}" for host, ranks in hosts.items())]
    assert placement(run(*flags, env={"PMIX_MCA_gds": "hash"}, **head)) == hosts
