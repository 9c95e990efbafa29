"""O_DIRECT where it needs 64 KiB blocks, and kernels on which io_uring cannot read."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import (
    checkpoint,
    compile_c,
    expected_skip,
    feedbench,
    model,
    needs_plain_build,
    require,
    run,
    strace,
    take_trace,
    tiny,
)

BLOCK = 65536
DIRECT_SAVES = [*model("mnt/saved"), "storage.storage_type=direct_fs", "-n", 2]
needs_large_sectors = expected_skip(
    not Path("/sys/fs/ext4/features/blocksize_gt_pagesize").exists(), "needs an ext4 with blocks larger than a page"
)


def odd_sizes(workload):
    return tiny(workload, data_folder="mnt/data", record_length=70001, record_length_stdev=9000, transfer_size=5000)


@pytest.fixture
def large_sectors(privileged):
    """A real ext4 on a loop device with sectors of 64 KiB, whose alignment statx reports."""
    require(needs_large_sectors)
    Path("mnt").mkdir()
    subprocess.run(["truncate", "-s", "512M", "image"], check=True)
    attach = ["losetup", "--find", "--show", "--sector-size", str(BLOCK), "image"]
    device = subprocess.check_output(attach, text=True).strip()
    try:
        subprocess.run(["mkfs.ext4", "-Fq", "-O", "^has_journal", "-b", str(BLOCK), device], check=True)
        subprocess.run(["mount", device, "mnt"], check=True)
    finally:
        # The device goes once it is unmounted.
        subprocess.run(["losetup", "--detach", device], check=True)
    yield
    subprocess.run(["umount", "--lazy", "mnt"], check=True)
    Path("image").unlink()


def test_the_alignment_that_a_file_system_reports_is_used_from_the_first_call(large_sectors):
    flags = odd_sizes("resnet50")
    feedbench("datagen", *flags)
    assert run(*flags, "reader.odirect=true", via=strace("pread64"))["feedbench"]["samples_read"] == 64
    reads = [re.search(r", (\d+), (\d+)\) += (-?\d+)", line).groups() for line in take_trace()]
    assert reads and all(int(size) % BLOCK == int(offset) % BLOCK == 0 < int(got) for size, offset, got in reads)
    assert run(*flags, "reader.odirect=true", "reader.io_depth=4")["feedbench"]["samples_read"] == 64
    assert checkpoint(*DIRECT_SAVES)["feedbench"]["storage"]["direct_writes"]


@pytest.mark.parametrize(("workload", "depth"), [("unet3d", 1), ("resnet50", 4)])
def test_reads_find_an_alignment_that_is_not_reported(quirky, workload, depth):
    """quirkfs.c stands in for Lustre with pages of 64 KiB. It checks offsets and lengths, and cannot see addresses."""
    quirky(f"--alignment={BLOCK}")
    flags = odd_sizes(workload)
    feedbench("datagen", *flags)
    assert run(*flags, "reader.odirect=true", f"reader.io_depth={depth}", "-n", 2)["feedbench"]["samples_read"] == 64


def test_saves_and_loads_suit_an_alignment_that_is_not_reported(quirky):
    quirky(f"--alignment={BLOCK}")
    own = checkpoint(*DIRECT_SAVES)["feedbench"]
    assert own["bytes_written"] == own["bytes_read"] == sum(path.stat().st_size for path in Path("store").rglob("*.pt"))


def test_doctor_finds_that_no_direct_read_works(quirky):
    quirky("--alignment=1000003")
    flags = tiny(data_folder="mnt/data", odirect=True, io_depth=4)
    feedbench("datagen", *flags)
    feedbench("doctor", *flags, status=1).says("refuses O_DIRECT", "reader.odirect=false")


@needs_plain_build("they need to be loaded first, and strace needs ptrace")
@pytest.mark.parametrize("kernel", ["before 5.6", "io_uring_setup", "io_uring_enter"])
def test_where_io_uring_cannot_read_plain_reads_do_and_the_result_says_so(kernel):
    """old_io_uring.c stands in for an old kernel, and strace for seccomp or a sysctl that forbids one call."""
    if kernel == "before 5.6":
        how = {"env": {"LD_PRELOAD": str(compile_c("old_io_uring", Path.cwd(), "liburing", "-shared", "-fPIC"))}}
    else:
        how = {"via": [*strace(kernel), "-e", f"inject={kernel}:error=EPERM"]}
    feedbench("datagen", *tiny())
    trained = run(*tiny(odirect=True, io_depth=4), "-n", 2, **how)["feedbench"]
    assert trained["samples_read"] == 64
    loaded = checkpoint(*model("saved"), "reader.odirect=true", "reader.io_depth=4", "-n", 2, **how)["feedbench"]
    for own in (trained, loaded):
        assert sum("queue depth of 1, and not of 4" in warning for warning in own["warnings"]) == 1
