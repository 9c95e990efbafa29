"""Two hosts whose mounts remember what a name was, or that it was missing.

This kernel need not have NFS. quirkfs.c stands in for it: with --close-to-open it forgets what it knows of a folder's
entries when the folder is opened, as nfs(5) describes, and without that only time helps. `rclone mount` is real.
"""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    S3_TOOLS,
    checkpoint,
    data_files,
    feedbench,
    model,
    needs_fuse,
    needs_s3,
    needs_sshd,
    run,
    start,
    tiny,
    wait_until_serving,
)

pytestmark = needs_sshd
HOSTS = ["h1", "h2"]
BOTH = ["--hosts", "h1,h2", "-n", 2]
# Longer than any test, so that only a fresh look helps.
LIKE_NFS = ["--cache-seconds=1000", "--close-to-open"]
WAITING = "does not see"


@pytest.fixture
def like_nfs(bed, quirky):
    for host in HOSTS:
        quirky(*LIKE_NFS, via=bed.on(host))


def dataset(**overrides):
    return tiny(data_folder="mnt/new/data", **overrides)


def test_the_first_datagen_into_a_new_folder_works_and_can_be_read_at_once(like_nfs, head):
    flags = [*dataset(num_files_train=9, num_files_eval=2, num_subfolders_train=3), "dataset.num_subfolders_eval=2"]
    feedbench("doctor", *flags, *BOTH, **head)
    assert WAITING not in feedbench("datagen", *flags, *BOTH, **head).err
    assert len(data_files("store")) == 11
    feedbench("verify", *flags, "--hosts", "h2,h1", "-n", 2, **head).says("11 files", "0 bad")
    assert run(*flags, *BOTH, **head)["feedbench"]["status"] == "complete"


def test_a_host_that_has_found_no_dataset_finds_the_one_that_another_makes_next(like_nfs, head):
    feedbench("run", *dataset(), "--hosts", "h2", status=2, **head).says("there is no dataset")
    feedbench("datagen", *dataset(), "--hosts", "h1", **head)
    assert run(*dataset(), "--hosts", "h2", **head)["feedbench"]["status"] == "complete"


def test_a_file_that_another_host_has_removed_is_not_taken_for_kept(like_nfs, head):
    # With an odd number of training files, evaluation file N is not the share of rank N.
    flags = [*dataset(num_files_train=3, num_files_eval=2), *BOTH]
    feedbench("datagen", *flags, **head)
    assert "kept" not in feedbench("datagen", *flags, "--replace", **head).out
    assert len(data_files("store")) == 5


def test_a_job_trains_on_the_dataset_that_it_has_just_generated(like_nfs, head):
    keys = ["-p", "workflow.generate_data=True"]
    assert run(*dataset(), *keys, *BOTH, **head)["feedbench"]["samples_read"] == 64


@pytest.mark.parametrize("quirks", [LIKE_NFS, ["--cache-seconds=4"]], ids=["looks again", "waits"])
def test_a_rank_shift_loads_what_another_host_has_just_saved(bed, quirky, head, quirks):
    for host in HOSTS:
        quirky(*quirks, via=bed.on(host))
    flags = [*model("mnt/saved"), "checkpoint.recovery_rank_shift=true", *BOTH]
    # The hook looks too early for the other host's files, as a mount's cached listing would have.
    Path("hook").write_text(
        "cd mnt/saved/global_epoch1_step1; mkdir -p $0/away/$(hostname); away=$0/away/$(hostname)\n"
        'other=$([ "$(hostname)" = h1 ] && echo 1 || echo 0); stored=$0/store/saved/global_epoch1_step1\n'
        "for file in $(cd $stored; ls *mp_rank_$other*); do mv $stored/$file $away; test ! -e $file || exit 1\n"
        "mv $away/$file $stored; done\n"
    )
    hook = f'sh -c "$(cat hook)" {Path.cwd()}'
    assert checkpoint(*flags, "--between-phases", hook, **head)["feedbench"]["status"] == "complete"


def test_a_folder_that_is_not_shared_is_refused_after_a_wait_that_is_explained(bed, quirky, head):
    quirky(*LIKE_NFS, via=bed.on("h1"))
    quirky(*LIKE_NFS, via=bed.on("h2"), source="other")
    done = feedbench("datagen", *dataset(), *BOTH, "--stall-timeout", 3, status=1, **head)
    done.says(f"h2 {WAITING} {Path.cwd()}/mnt/new/data/feedbench-incomplete.json", "up to 3 s", "--stall-timeout")
    done.says("on h2", "not the folder that rank 0 sees")
    assert not list(Path("other").iterdir())


@needs_s3
@needs_fuse
def test_datagen_and_training_wait_for_the_cached_listings_of_rclone_mount(bed, head):
    for folder in ("store", "mnt"):
        Path(folder).mkdir()
    words = [S3_TOOLS / "rclone", "mount", "--config", "/dev/null", "--dir-cache-time", "5s", "store", "mnt"]
    servers = [subprocess.Popen([*bed.on(host), *words]) for host in HOSTS]
    try:
        wait_until_serving(lambda: all("rclone" in bed.run(host, "cat /proc/mounts") for host in HOSTS), *servers)
        done = feedbench("run", *dataset(), "workflow.generate_data=True", *BOTH, "-r", "out", **head)
    finally:
        for server in servers:
            server.terminate()
            server.wait()
    done.says("Generated 8 files", "Epoch 1/1")


def test_a_host_that_has_found_no_folder_finds_the_lease_that_another_takes_next(like_nfs, head):
    flags = [*model("mnt/saved"), "-n", 2]
    feedbench("doctor", *flags, "--hosts", "h2", **head)
    hold = ["--between-phases", "until test -e go; do sleep 0.05; done"]
    first = start("checkpoint", *flags, "--hosts", "h1", *hold, **head).wait_for("Saved")
    feedbench("checkpoint", *flags, "--hosts", "h2", status=2, **head).says("another job on h1")
    Path("go").touch()
    first.finish()


@pytest.fixture
def two_mounts(quirky):
    """Two mounts of one folder on this host, whose caches only time clears."""
    for point in ("a", "b"):
        quirky("--cache-seconds=4", point=point)
    return tiny(data_folder="[a/data,b/data]")


def test_datagen_waits_for_each_of_several_mounts(two_mounts):
    feedbench("datagen", *two_mounts, "-n", 2)
    assert run(*two_mounts, "-n", 2)["feedbench"]["samples_read"] == 64


def test_a_file_that_is_really_missing_is_not_waited_for_if_the_job_does_not_use_it(like_nfs, head):
    flags = dataset(num_files_eval=2)
    feedbench("datagen", *flags, *BOTH, **head)
    shutil.rmtree("store/new/data/valid")
    assert WAITING not in feedbench("run", *flags, *BOTH, "--stall-timeout", 3, **head).err


def test_a_listed_mount_that_cannot_be_written_is_found_before_the_dataset_changes(mount):
    feedbench("datagen", *tiny())
    mount("readable", "--bind", "-o", "ro", "data")
    feedbench("datagen", *tiny(data_folder="[data,readable]", num_files_train=12), "-n", 2, status=1).says("readable/")
    assert run(*tiny())["feedbench"]["samples_read"] == 64
