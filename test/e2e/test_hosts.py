"""Jobs across three test hosts, typed on a fourth that is no client."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    ANY_AU,
    FEEDBENCH,
    MPI_DAEMON,
    MPICH_FEEDBENCH,
    OPEN_MPI,
    assert_no_success,
    assert_nothing_left,
    checkpoint,
    counts,
    data_files,
    endless,
    feedbench,
    llama,
    model,
    needs_mpi_daemon,
    needs_mpich,
    needs_s3,
    needs_sshd,
    needs_time_namespaces,
    own_processes,
    rank_pids,
    read_json,
    run,
    simulated,
    start,
    strace,
    summary,
    take_trace,
    tiny,
)
from store import CREDENTIALS, SECRET, Minio
from suites import LOADS, TRAINING, suite_flags
from testbed import CLIENTS, NETWORK, SECOND_NETWORK, placement

pytestmark = needs_sshd
ALL = ["--hosts", "h1,h2,h3"]


def one_rank_on(*hosts):
    return [*OPEN_MPI, "-n", len(hosts), "--host", ",".join(hosts), "--map-by", "node"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--hosts", "h1,h2", "-n", 9], {"h1": 5, "h2": 4}),
        (["--hosts", "h1", "h2", "h3"], {"h1": 1, "h2": 1, "h3": 1}),
        (["--hosts", "h1 h2", "-n", 2], {"h1": 1, "h2": 1}),
        (["--hosts", "h1:2,h2:1", "-n", 3], {"h1": 2, "h2": 1}),
        (["--hosts", f"127.0.0.1,{NETWORK}.3", "-n", 4], {"head": 2, "h2": 2}),
        (["--hostfile", "hosts.txt"], {"h1": 1, "h3": 2}),
        ([*ALL, "-n", 7, "--mpi-params", "--map-by node"], {"h1": 3, "h2": 2, "h3": 2}),
    ],
)
def test_every_way_to_name_hosts_gives_one_entry_a_host(head, flags, expected):
    Path("hosts.txt").write_text("h1\nh3 slots=2  # the large one\n")
    assert placement(run(*flags, *simulated(), **head)) == expected


def test_nine_ranks_placed_round_robin_read_each_sample_once_an_epoch(bed, head):
    flags = tiny("unet3d", num_files_train=56, num_samples_per_file=1, epochs=2)
    feedbench("datagen", *ALL, "-n", 3, *flags, **head)
    network = ["--mca", "btl_tcp_if_include", f"{NETWORK}.0/24"]
    launcher = [*bed.on("head"), *OPEN_MPI, *network, "--host", "h1:3,h2:3,h3:3", "--map-by", "node", "-n", 9]
    result = run(*flags, via=[*launcher, "--mca", "plm_rsh_no_tree_spawn", 1, *strace("openat")])
    assert placement(result) == dict.fromkeys(CLIENTS, 3)
    opened = [re.search(r"img_\d+", line).group() for line in take_trace()]
    assert len(opened) == 108 and len(set(opened[:54])) == len(set(opened[54:])) == 54
    assert {host["bytes_read"] for host in result["feedbench"]["hosts"]} == {result["feedbench"]["bytes_read"] / 3}
    assert counts(run(*flags, *ALL, "-n", 9, **head)) == counts(result)
    assert summary()["feedbench"]["storage_shared"] is True


def test_ranks_are_dealt_over_mounts_on_each_host_and_every_host_checks_them_all(head, cover):
    """A symbolic link and a bind mount stand in for a second mount of the dataset."""
    Path("data").mkdir()
    Path("link").symlink_to("data")
    flags = tiny("unet3d", data_folder="[data,link]", num_files_train=24, num_samples_per_file=1)
    feedbench("datagen", *ALL, *flags, **head)
    assert [mount["ranks"] for mount in run(*flags, *ALL, **head)["feedbench"]["mounts"]] == [2, 1]

    # Dealt by rank number, each host of this placement would use one mount.
    round_robin = ["--hosts", "h1,h2", "-n", 4, "--mpi-params", "--map-by node"]
    own = run(*flags, *round_robin, "--verbose", **head)["feedbench"]
    assert [mount["bytes_read"] for mount in own["mounts"]] == [own["bytes_read"] / 2] * 2
    used = re.findall(r"\[rank \d on (h\d)\].* uses the mount \S+/(\w+)", Path("out/dlio.log").read_text())
    assert sorted(used) == [("h1", "data"), ("h1", "link"), ("h2", "data"), ("h2", "link")]

    Path("bound").mkdir()
    for host in ("h1", "h2"):
        cover(host, "bound", "data")
    done = feedbench("run", *flags, "dataset.data_folder=[data,bound]", *ALL, **head, status=1)
    done.says("h3", "data and", "bound do not show the same data")


@needs_time_namespaces
def test_hosts_whose_clocks_differ_keep_one_timeline(bed):
    noted = ["sh", "-c", 'grep monotonic /proc/self/timens_offsets >> offsets; exec "$0" "$@"']
    skew = ["sh", "-c", 'exec unshare --time --fork --monotonic $((OMPI_COMM_WORLD_RANK * 1000)) "$0" "$@"', *noted]
    launcher = [*bed.on("head"), *one_rank_on("h1", "h2", "h3"), "--mca", "plm_rsh_no_tree_spawn", 1, *skew]
    flags = simulated(num_files_train=24, read_threads=0, data_loader="pytorch", open_latency=0.015)
    began = time.monotonic()
    run(*flags, via=launcher)
    whole_command = time.monotonic() - began
    assert sorted(Path("offsets").read_text().split()[1::3]) == ["0", "1000", "2000"]
    for rank in range(3):
        epoch = read_json(f"out/{rank}_output.json")["1"]
        # A deadline taken on the wrong clock is long past, which drops the compute time, or 1000 s away.
        # Each of the 32 steps has two opens of 15 ms and then 10 ms of compute.
        assert 32 * 0.04 <= epoch["duration"]["block1"] < whole_command


def test_paths_with_spaces_and_shell_characters_cross_ssh_as_paths(head):
    odd = Path("a b;$(exit 1)`exit 1`'\"*").absolute()
    odd.mkdir()
    how = head | {"program": shutil.copy(FEEDBENCH, odd)}
    feedbench("run", *ALL, *tiny(data_folder=odd / "data", generate_data=True), "-r", odd / "out", **how)
    assert placement(read_json(odd / "out/summary.json")) == dict.fromkeys(CLIENTS, 1)


@needs_mpich
def test_an_mpich_build_runs_across_hosts(head):
    result = run(*ALL, "-n", 5, *simulated(), **head, program=MPICH_FEEDBENCH)
    assert placement(result) == {"h1": 2, "h2": 2, "h3": 1}
    assert counts(result) == counts(run(*simulated(), "-n", 5))


def refused(head, *parts, flags=ALL, **how):
    done = feedbench("run", *flags, *tiny(), "-r", "out", **head, **how, status=1).says(*parts, "fix:")
    assert done.err.count("error:") == 1 and "Epoch" not in done.err
    assert_nothing_left()


def test_an_unreachable_host_is_named(head):
    refused(head, "host gone", "cannot be reached", flags=["--hosts", "h1,gone"])


def test_a_host_without_the_program_is_named(head, cover):
    cover("h2", FEEDBENCH.parent)
    refused(head, "host h2", FEEDBENCH, "No such file")


def test_a_host_without_a_library_is_named(head, cover):
    library = re.search(r"/\S+libisal\S+", subprocess.check_output(["ldd", FEEDBENCH], text=True)).group()
    cover("h3", Path(library).resolve(), "/dev/null")
    refused(head, "host h3", "lacks a library", "libisal")


@needs_mpi_daemon
def test_a_host_without_mpis_daemon_is_named(head, cover):
    cover("h1", MPI_DAEMON, "/dev/null")
    refused(head, "host h1", Path(MPI_DAEMON).name)


def test_a_host_with_another_version_is_named(bed, head, cover):
    version = re.search(r"feedbench (.*) with", feedbench("--version").out).group(1).encode()
    Path("other").write_bytes(FEEDBENCH.read_bytes().replace(version, b"9" + version[1:]))
    Path("other").chmod(0o755)
    cover("h2", FEEDBENCH, "other")
    refused(head, "host h2", "feedbench 9.", "same feedbench")
    refused({"via": [*bed.on("head"), *one_rank_on("h1", "h2")]}, "host h2", "feedbench 9.", flags=[])


def test_a_host_without_the_data_is_named(head, cover):
    feedbench("datagen", *tiny())
    cover("h2", "data")
    refused(head, "on h2", "is missing")
    feedbench("datagen", *ALL, "-n", 3, *tiny(), **head, status=1).says("on h2", "not the folder that rank 0 sees")


def test_replicas_keep_to_their_hosts_and_each_host_needs_the_model(head, cover):
    flags = llama("model.parallelism.tensor=2")
    feedbench("datagen", *ALL, *flags, "-n", 3, **head)
    result = run(*flags, *ALL, "-n", 6, "--mpi-params", "--map-by node", **head)["feedbench"]
    replicas, model_bytes = result["model_load"]["replica_of_rank"], result["model_load"]["model_bytes"]
    assert sorted(replicas) == [0, 0, 1, 1, 2, 2]
    assert 3 * model_bytes < result["figures"]["unshared_bytes"]["value"] < 3.1 * model_bytes
    feedbench("verify", *flags, *ALL, "-n", 3, **head, status=2).says("verify each host by itself")
    cover("h2", "data")
    feedbench("run", *flags, *ALL, "-n", 6, **head, status=1).says("on h2", "is missing", "a copy of the model")
    feedbench("datagen", *ALL, *flags, "-n", 3, "--replace", **head, status=1).says("on h2", "does not see")


def test_a_host_with_other_data_is_named(head, cover):
    feedbench("datagen", *tiny())
    feedbench("datagen", *tiny(data_folder="other", record_length=1024))
    cover("h3", "data", "other")
    refused(head, "host h3", "other data")


def test_the_same_data_through_another_mount_is_shared_and_a_copy_is_not(head, cover, change):
    feedbench("datagen", *tiny())
    change("h1", "mount --bind -o ro data data", "umount data")
    assert run(*ALL, *tiny(), **head)["feedbench"]["storage_shared"] is True
    shutil.copytree("data", "copied")
    feedbench("datagen", *tiny(data_folder="generated"))
    for copy in ("copied", "generated"):
        cover("h2", "data", copy)
        feedbench("run", *ALL, *tiny(), "-r", "out", **head).says("storage was not shared")
        assert summary()["feedbench"]["storage_shared"] is False


def test_results_arrive_where_the_command_was_typed_though_no_client_has_that_folder(change, head, bed):
    Path("private").mkdir()
    change("head", "mount -t tmpfs none private; mkdir private/here", "umount private")
    feedbench("run", *ALL, "-n", 6, *simulated(), "-r", "out", via=[*head["via"], "env", "-C", "private/here"])
    names = bed.run("head", "ls private/here/out").split()
    assert {"summary.json", "per_epoch_stats.json", "dlio.log", *(f"{r}_output.json" for r in range(6))} < set(names)
    assert not list(Path("private").iterdir())


@pytest.mark.parametrize("cause", [signal.SIGSEGV, signal.SIGKILL], ids=lambda cause: cause.name)
def test_a_dead_rank_on_another_host_stops_all(head, cause):
    running = start("run", *ALL, "-n", 6, *endless(), "-r", "out", **head).wait_for("Epoch 1/")
    os.kill(rank_pids()[3], cause)
    done = running.finish(1).says("rank 3 on h2", cause.name)
    assert ("[rank 3] #0" in done.err) == (cause == signal.SIGSEGV)
    assert_no_success()
    assert_nothing_left()


def test_no_rank_on_any_host_outlives_a_killed_launcher(head):
    running = start("run", *ALL, "-n", 3, *endless(), "-r", "out", **head).wait_for("Epoch 1/")
    pid = running.process.pid
    os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0]), signal.SIGKILL)
    running.finish(1).says("launcher was killed")
    assert_nothing_left()


def test_a_host_that_drops_off_the_network_is_named(head, change):
    running = start("run", *ALL, "-n", 3, *endless(), "-r", "out", "--stall-timeout", 1, **head).wait_for("Epoch 1/")
    change("h3", "ip link set eth1 down", "ip link set eth1 up")
    running.finish(1).says("on h3", "no sign of life")
    assert_no_success()


def test_a_closed_second_network_is_avoided_or_named(head, change):
    drop = (
        "nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }; add rule ip t c iif eth0 drop'"
    )
    for host in CLIENTS:
        change(host, drop, "nft delete table ip t")
    assert run(*ALL, *simulated(), **head)["num_hosts"] == 3
    closed = ["--mpi-params", f"--mca btl_tcp_if_include {SECOND_NETWORK}.0/24", "--start-timeout", 4]
    feedbench("run", *ALL, *simulated(), *closed, **head, status=1).says("btl_tcp_if_include", f"{NETWORK}.0/24")
    assert_nothing_left()


def test_doctor_and_datasize_ask_every_host(head):
    feedbench("doctor", *ALL, **head).says("ok: h1", "ok: h2", "ok: h3", "3 ranks in one world")
    # The three hosts are on one machine, whose memory counts once.
    (memory,) = {host["memory_GB"] for host in run(*ALL, *simulated(), **head)["feedbench"]["hosts"]}
    sized = feedbench("datasize", *ALL, "-w", "cosmoflow", "-g", "h100", "-n", 3, **head)
    sized.says(f"num_files_train={int(memory * 5 * 2**30 / 2828486)}", "measured")


@needs_s3
def test_credentials_that_only_the_typed_command_has_reach_every_host_unseen(head, tmp_path):
    minio = Minio(tmp_path, head["via"], f"{NETWORK}.1")
    try:
        minio.rclone("mkdir", "s3:bucket")
        how = head | {"env": CREDENTIALS | {"AWS_ENDPOINT_URL": minio.url}}
        flags = [*tiny(data_folder="s3://bucket", epochs=100000), *ALL, "-n", 3]
        feedbench("datagen", *flags, **how)
        job = start("run", *flags, "-r", "out", **how).wait_for("Epoch 1/")
        seen = [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in own_processes()]
        seen += [Path(f"/proc/{pid}/environ").read_bytes() for pid in rank_pids().values()]
        job.process.terminate()
        job.finish(143)
    finally:
        minio.stop()
    assert all(host["bytes_read"] > 0 for host in summary()["feedbench"]["hosts"])
    seen += [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
    assert not [text for text in seen if SECRET.encode() in text]


def test_under_a_rank_shift_each_host_loads_what_another_saved(head):
    flags = [*model(), "checkpoint.recovery_rank_shift=true", "--hosts", "h1,h2", "-n", 4]
    assert checkpoint(*flags, **head)["feedbench"]["status"] == "complete"


def test_hosts_agree_on_background_saves_by_time_and_on_the_end_of_a_mix(head):
    saves = ["workflow.checkpoint=true", "checkpoint.async=true", "checkpoint.interval=0.1"]
    flags = tiny(num_files_train=200)[4:]
    feedbench("datagen", *tiny(num_files_train=200))
    jobs = ["resnet50_h100:3", "resnet50_h100:2", "--hosts", "h1,h2", "--duration", 0.5, "-r", "out"]
    feedbench("mix", *jobs, *flags, *(f"1:{key}" for key in saves), **head)
    result = read_json("out/together-1/summary.json")
    own = result["feedbench"]
    assert placement(result) == {"h1": 2, "h2": 1} and own["checkpoints"]["saves"]
    assert own["samples_read"] == 3 * 2 * own["partial_epoch"]["steps"]


def test_a_rank_shift_finds_that_the_hosts_share_no_folder(head, cover):
    Path("data").mkdir()
    cover("h2", "data")
    flags = [*model(), "--hosts", "h1,h2", "-n", 4]
    assert checkpoint(*flags, **head)["feedbench"]["status"] == "complete"
    feedbench("checkpoint", *flags, "-p", "checkpoint.recovery_rank_shift=true", status=1, **head).says("states.pt")


def test_a_host_that_lacks_the_mount_is_a_warning_and_is_refused_when_the_mount_is_expected(head, change):
    Path("data").mkdir()
    for host in ("h1", "h2"):
        change(host, "mount -t tmpfs fast data", f"umount {Path('data').absolute()}")
    feedbench("doctor", *tiny(), *ALL, **head).says("warning: h1 has", "but h3 has it on")
    feedbench("doctor", *tiny(), *ALL, "--expect-mount", "tmpfs", status=1, **head).says("on h3", "asks for tmpfs")


def test_a_missing_mount_is_a_warning_though_the_disk_below_has_the_same_type(head, change):
    Path("disk").mkdir()
    for host in ("h1", "h2"):
        change(host, "mount -t tmpfs root disk && mkdir disk/saved", f"umount {Path('disk').absolute()}")
    flags = ["doctor", *model("disk/saved"), "--hosts", "h1,h2", "-n", 2]
    assert "If a mount is missing" not in feedbench(*flags, **head).err
    change("h1", "mount -t tmpfs fast disk/saved", f"umount {Path('disk/saved').absolute()}")
    feedbench(*flags, **head).says("warning: h1 has", "but h2 has it on tmpfs from root")


def test_a_search_on_several_hosts_says_that_it_went_in_steps(head):
    flags = simulated(num_files_train=64, read_threads=1, computation_time=0.001, au=ANY_AU)
    flags += ["--hosts", "h1,h2", "-n", 2, "--probe-time", 0.01, "-r", "out"]
    feedbench("find-max", *flags, **head).says("AU, in steps of 2")
    feedbench("reportgen", "-r", "out")
    assert "accelerators, in steps of 2" in Path("mlperf_storage_report.html").read_text()


def test_a_hook_script_runs_in_an_empty_folder_on_a_host_that_lacks_the_current_one(head, change, tmp_path):
    Path("above/typed").mkdir(parents=True)
    change("h1", f"mount -t tmpfs none {tmp_path}/above", f"umount {tmp_path}/above")
    hook = f'echo "$PWD $(ls -A | wc -l)" > {tmp_path}/$(hostname)'
    via = [*head["via"], "env", "-C", "above/typed"]
    done = feedbench("run", *simulated(), "--hosts", "h1,h2", "--before-epoch", hook, via=via)
    done.says("is missing on h1, so the hook script runs in an empty folder there")
    folder, entries = Path("h1").read_text().split()
    assert entries == "0" and not Path(folder).exists()
    assert Path("h2").read_text().split()[0] == f"{tmp_path}/above/typed"


def test_a_home_folder_is_that_of_the_typed_command_on_every_host(head, tmp_path):
    flags = [*tiny(data_folder="~/data"), "--hosts", "h1,h2", "-n", 2]
    feedbench("datagen", *flags, "--mpi-params", f"-x HOME={tmp_path}/other", env={"HOME": str(tmp_path)}, **head)
    assert len(data_files()) == 8 and not Path("other/data").exists()


def test_a_host_that_is_stopped_as_soon_as_it_has_joined_is_named(head):
    running = start("run", *endless(), *ALL, "--stall-timeout", 1, "--start-timeout", 0, **head).wait_for("Training")
    os.kill(rank_pids()[2], signal.SIGSTOP)
    running.finish(1).says("rank 2 on h3", "stalled")
    assert_nothing_left()


def test_a_suite_uses_every_host_and_needs_no_mount_where_it_is_typed(head, cover):
    Path("store").mkdir()
    cover("head", Path("store").absolute())
    feedbench(*suite_flags(TRAINING, LOADS), "--hosts", "h1,h2", **head)
    suite = read_json("out/suite.json")
    training, loads = suite["parts"]
    assert suite["complete"] and suite["hosts"] == ["h1", "h2"] and training["ranks"] % 2 == 0
    assert loads["transfer"]["what"] == "llama3-8b on 2 hosts at once"
    hosts = read_json(f"out/{loads['folder']}/run1/summary.json")["feedbench"]["hosts"]
    assert [(host["hostname"], host["ranks"]) for host in hosts] == [("h1", 1), ("h2", 1)]
    assert not list(Path("store").iterdir()) and not list(Path("empty").iterdir())
