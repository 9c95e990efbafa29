"""Cold reads, and telling them from cached ones."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import (
    FEEDBENCH,
    feedbench,
    model,
    needs_disk,
    needs_drop_caches,
    read_json,
    require,
    run,
    simulated,
    summary,
    tiny,
)

LARGE = tiny(record_length=1 << 20, num_files_train=16, epochs=2, computation_time=0.001)


def host(result):
    return result["feedbench"]["hosts"][0]


@pytest.fixture
def on_a_disk():
    require(needs_disk)
    feedbench("datagen", *LARGE)


@pytest.mark.alone
def test_a_dataset_in_memory_is_flagged_and_direct_reads_are_not(on_a_disk):
    feedbench("run", *LARGE, "-r", "out").says("client cache")
    assert host(summary())["served_from_cache"] is True
    assert host(summary())["block_device_bytes_read"] < host(summary())["bytes_read"] / 2
    for depth in (1, 8):
        cold = host(run(*LARGE, "-p", "reader.odirect=true", "-p", f"reader.io_depth={depth}"))
        assert cold["served_from_cache"] is False
        assert cold["block_device_bytes_read"] >= 0.99 * cold["bytes_read"]


@pytest.mark.alone
@pytest.mark.parametrize("method", [pytest.param("kernel", marks=needs_drop_caches), "file_by_file"])
def test_drop_caches_makes_every_epoch_cold(privileged, on_a_disk, method):
    forbid = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro /proc/sys/vm /proc/sys/vm && exec "$0" "$@"']
    result = host(run(*LARGE, "-n", 2, "--drop-caches", via=forbid if method == "file_by_file" else []))
    assert (result["cache_clearing"], result["served_from_cache"]) == (method, False)


def test_what_cannot_be_measured_is_unknown(privileged):
    feedbench("datagen", *tiny())
    hide = "mount -t tmpfs none /sys/block && mount -t tmpfs none /sys/dev"
    result = host(run(*tiny(), via=["unshare", "--mount", "sh", "-c", hide + ' && exec "$0" "$@"']))
    assert (result["block_device_bytes_read"], result["served_from_cache"]) == ("unknown", "unknown")


def test_a_disk_whose_counters_stand_still_is_not_taken_for_a_cache(mount):
    """A loop device with its statistics switched off stands in for an NVMe namespace with native multipath."""
    subprocess.run(["mkfs.ext4", "-q", "disk.img", "16M"], check=True, capture_output=True)
    mount("disk", "-o", "loop", "disk.img")
    flags = tiny(data_folder="disk/data", record_length=65536)
    feedbench("datagen", *flags)
    device = os.stat("disk").st_dev
    switch = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/queue/iostats")
    before = switch.read_text()
    try:
        switch.write_text("0")
        assert "client cache" not in feedbench("run", *flags, "-r", "out").err
        assert (host(summary())["block_device_bytes_read"], host(summary())["served_from_cache"]) == ("unknown",) * 2
    finally:
        switch.write_text(before)


def test_a_site_command_runs_once_a_host_and_epoch_and_is_neither_timed_nor_a_stall():
    # The command outlasts the stall timeout, and notes when it began and ended.
    note = "date +%s.%N >> times.txt"
    command = f"{note}; sleep 1.5; echo $FEEDBENCH_EPOCH >> epochs.txt; {note}"
    run(*simulated(epochs=2), "-n", 2, "--before-epoch", command, "--stall-timeout", 1)
    assert Path("epochs.txt").read_text() == "1\n2\n"
    _, first_ended, second_began, _ = map(float, Path("times.txt").read_text().split())
    assert read_json("out/0_output.json")["1"]["duration"]["block1"] <= second_began - first_ended
    failing = ["--before-epoch", "echo no cache tool >&2; exit 7"]
    feedbench("run", *simulated(), *failing, status=1).says("status 7", "no cache tool")


@pytest.mark.parametrize(("workload", "compression"), [("resnet50", "none"), ("unet3d", "none"), ("unet3d", "zip")])
@pytest.mark.parametrize("depth", [1, 4])
def test_direct_reads_take_any_size(workload, compression, depth):
    flags = tiny(workload, record_length=70001, record_length_stdev=9000, compression=compression, transfer_size=5000)
    feedbench("datagen", *flags)
    result = run(*flags, "-n", 3, "-p", "reader.odirect=true", "-p", f"reader.io_depth={depth}")
    assert result["feedbench"]["samples_read"] == 60


def test_a_file_system_that_refuses_direct_reads_fails_the_run(mount):
    mount("data", "-t", "ramfs", "none")
    feedbench("datagen", *tiny())
    feedbench("run", *tiny(odirect=True), status=1).says("refuses O_DIRECT", "reader.odirect=false")


def test_a_file_system_that_refuses_direct_writes_fails_the_saves(mount):
    mount("data", "-t", "ramfs", "none")
    flags = [*model(), "-n", 2, "-p", "storage.storage_type=direct_fs"]
    feedbench("checkpoint", *flags, status=1).says("refuses O_DIRECT writes")


def test_plain_reads_stand_in_where_io_uring_is_forbidden():
    feedbench("datagen", *tiny())
    forbid = ["strace", "-f", "-qq", "-o", "/dev/null", "-e", "inject=io_uring_setup:error=EPERM"]
    feedbench("run", *tiny(odirect=True, io_depth=4), via=forbid, program=FEEDBENCH).says("forbids io_uring")


def test_memory_does_not_grow_with_the_number_of_files():
    def memory(files):
        flags = simulated(num_files_train=files, num_samples_per_file=1, total_training_steps=50, file_shuffle="seed")
        return host(run(*flags))["benchmark_memory_bytes"]

    # One bit a file would take 60 MiB. How many of the libraries' pages are resident varies with the page cache.
    assert memory(500_000_000) < memory(5000) + 16 * 2**20
