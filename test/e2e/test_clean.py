"""`clean` removes what feedbench wrote, and leaves exactly the rest. test_ownership.py has its property test."""

import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    FEEDBENCH,
    PATIENCE,
    data_files,
    feedbench,
    flip,
    model,
    needs_s3,
    of_format,
    start,
    tiny,
    wait_until,
)
from store import error_document
from stored_runs import edit, make

DATASET = [*of_format("indexed_binary", num_files_eval=2, num_subfolders_train=2), "-n", 2]
SAVES = [*model(), "checkpoint.layout=dcp", "-n", 2, "--num-checkpoints-write", 2, "--num-checkpoints-read", 0]
FIRST, SECOND = "global_epoch1_step1", "global_epoch1_step2"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A folder with a dataset that has subfolders and indexes, and with two checkpoints."""
    folder = tmp_path_factory.mktemp("written")
    make(folder, "datagen", *DATASET)
    make(folder, "checkpoint", *SAVES)
    yield folder / "data"
    shutil.rmtree(folder)


@pytest.fixture
def ours(written):
    return Path(shutil.copytree(written, "data"))


def entries(folder="data"):
    """Every name below a folder, without following links."""
    return {os.path.relpath(Path(top, name), folder) for top, *lists in os.walk(folder) for name in sum(lists, [])}


def amount(folder="data"):
    sizes = [path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()]
    return len(sizes), sum(sizes)


def clean(*words, **how):
    return json.loads(feedbench("clean", *words, "--json", **how).out)


def test_a_strangers_files_and_links_are_exactly_what_stays(written, ours):
    shutil.copytree(written, "other")
    # Links lead to another copy, whose files have our names and our bytes.
    shutil.rmtree("data/valid")
    shutil.rmtree(ours / SECOND)
    linked = ["valid", SECOND, "train/0/img_0_of_8.indexed_binary", f"{FIRST}/__0_0.distcp"]
    replaced = ["train/1/img_1_of_8.indexed_binary", f"{FIRST}/__1_0.distcp"]
    for name in linked + replaced:
        (ours / name).unlink(missing_ok=True)
    # What damage and killed jobs leave is ours, since one of the first four files shows that the dataset is.
    flip(ours / "train/0/img_2_of_8.indexed_binary")
    os.truncate(ours / "train/1/img_5_of_8.indexed_binary", 100)
    for name in ["feedbench-incomplete.json.feedbench-draft", ".feedbench-probe-0123456789abcdef-1"]:
        (ours / name).write_text("{")
    (ours / ".feedbench/global_epoch1_step3.json.feedbench-draft").write_text("{")
    files, size = amount()

    beside = ["README", "train/0/img_0_of_9.indexed_binary", "train/0/img_1_of_8.indexed_binary", f"{FIRST}/my.pt"]
    beside += ["feedbench-manifest.json.bak", ".feedbench/notes", "summary.json", "two\nlines", "out/summary.json"]
    (ours / "out").mkdir()
    for name in beside + replaced:
        (ours / name).write_text("mine")
    for name in linked:
        (ours / name).symlink_to(Path("other", name).absolute())
    os.mkfifo(ours / "feedbench-damaged.json")
    theirs = {*linked, *replaced, *beside, "feedbench-damaged.json"}

    before = entries()
    dry = feedbench("clean", "data", "--dry-run").says(f"Would remove {files} files", f"({size} bytes)")
    dry.says("valid: a symbolic link", f"{replaced[0]}: a file without the", "'two?lines'", "2 checkpoints")
    assert entries() == before
    done = clean("data", "-n", 3)
    assert (done["files"], done["bytes"], done["left"], done["removed"]) == (files, size, len(theirs), True)
    assert entries() == theirs | {"train", "train/0", "train/1", FIRST, ".feedbench", "out"}
    assert amount("other") == amount(written)
    feedbench("clean", "data").says("Nothing to remove")


def write_anew(paths):
    """As another generator would: the same names and sizes, and other bytes."""
    for path in paths:
        path.write_bytes(bytes(4096).ljust(path.stat().st_size, b"x"))


def test_files_of_another_generator_stay_although_they_have_our_names_and_sizes():
    feedbench("datagen", *of_format("npy"))
    *theirs, own = data_files()
    write_anew(theirs)
    feedbench("clean", "data", "-p", "checkpoint.checkpoint_folder=other", status=2).says("both a folder and a key")
    clean("data")
    assert data_files() == theirs and not own.exists()


@pytest.mark.parametrize(("files", "gone"), [(1, 0), (8, 4), (8, 7)])
def test_the_files_of_another_generator_stay_behind_missing_and_empty_ones(files, gone):
    feedbench("datagen", *of_format("npy", num_files_train=files))
    paths = data_files()
    write_anew(paths)
    for path in paths[:gone:2]:
        path.unlink()
    for path in paths[1:gone:2]:
        path.write_bytes(b"")
    clean("data")
    assert data_files() == paths[gone:]


@pytest.mark.parametrize("header_bytes", [0, 128])
def test_the_files_of_another_generator_stay_although_it_was_killed_in_its_fourth(header_bytes):
    feedbench("datagen", *of_format("npy"))
    paths = data_files()
    write_anew(paths[:3])
    os.truncate(paths[3], header_bytes)
    clean("data")
    assert data_files() == paths[:3]


def test_the_files_of_another_generator_stay_in_an_unfinished_dataset():
    feedbench("datagen", *of_format("npy"))
    Path("data/feedbench-manifest.json").rename("data/feedbench-incomplete.json")
    *theirs, unsynced, _own = data_files()
    for path in theirs:
        content = path.read_bytes()
        path.write_bytes(content[:128].ljust(len(content), b"x"))
    write_anew([unsynced])
    feedbench("clean", "data").says("an incomplete dataset")
    assert data_files() == theirs


@pytest.mark.parametrize("record", ["feedbench-manifest.json", "feedbench-incomplete.json"])
@pytest.mark.parametrize("change", [lambda own: own + b"more", lambda own: own[:5000].ljust(len(own), b"x")])
def test_files_that_another_program_has_rewritten_stay_although_they_begin_like_ours(record, change):
    feedbench("datagen", *of_format("npy"))
    Path("data/feedbench-manifest.json").rename(f"data/{record}")
    *theirs, _own = data_files()
    for path in theirs:
        path.write_bytes(change(path.read_bytes()))
    clean("data")
    assert data_files() == theirs


def test_zeros_in_a_longer_file_are_not_taken_for_a_crash(ours):
    (ours / "feedbench-manifest.json").rename(ours / "feedbench-incomplete.json")
    longer = ["train/1/img_5_of_8.indexed_binary", f"{FIRST}/__1_0.distcp"]
    shorter = ["train/1/img_7_of_8.indexed_binary", f"{FIRST}/__0_0.distcp"]
    for names, change in [(longer, 1), (shorter, -1)]:
        for name in names:
            (ours / name).write_bytes(bytes((ours / name).stat().st_size + change))
    clean("data")
    assert {name for name in entries("data") if (ours / name).is_file()} == set(longer)


def test_a_clean_that_failed_spares_the_files_of_another_generator_when_it_is_repeated(mount):
    mount("data", "-t", "tmpfs", "-o", "size=8m", "none")
    feedbench("datagen", *of_format("npy"))
    *theirs, own = data_files()
    write_anew(theirs)
    subprocess.run(["dd", "if=/dev/zero", "of=data/filler"], capture_output=True)
    feedbench("clean", "data", status=1).says("nothing was removed", "too full to record")
    assert data_files() == [*theirs, own] and Path("data/feedbench-manifest.json").exists()

    Path("data/filler").unlink()
    subprocess.run(["mount", "--bind", "-o", "ro", "data/train", "data/train"], check=True)
    try:
        feedbench("clean", "data", status=1).says("Read-only")
    finally:
        subprocess.run(["umount", "data/train"], check=True)
    feedbench("clean", "data").says("an incomplete dataset")
    assert data_files() == theirs


def test_a_workload_names_its_folders_and_each_part_can_go_alone(ours):
    feedbench("clean", "-p", "checkpoint.checkpoint_folder=data").says("2 checkpoints")
    assert set(os.listdir("data")) == {"train", "valid", "feedbench-manifest.json"}
    feedbench("clean", "-p", "checkpoint.checkpoint_folder=data").says("has no record of checkpoints, by")
    feedbench("clean", ".").says("has no manifest and no record", f"{ours.absolute()} has files of feedbench")
    # unet3d saves checkpoints too, but has not done so.
    feedbench("clean", *DATASET).says("Removed 31 files", "checkpoints/unet3d does not exist")
    assert os.listdir("data") == []
    feedbench("clean", "typo", status=2).says("does not exist")
    feedbench("clean", status=2).says("clean needs a folder")
    assert not Path("typo").exists() and not Path("checkpoints").exists()


def test_a_record_that_cannot_be_trusted_keeps_its_files(ours):
    subprocess.run(["cp", "-rs", ours.absolute(), "links"], check=True)
    before = entries("links")
    assert clean("links")["files"] == 0 and entries("links") == before
    (ours / "feedbench-manifest.json").write_text("{")
    edit(ours / f".feedbench/{FIRST}.json", lambda record: record.update(format_version=99))
    kept = {name for name in entries() if SECOND not in name}
    feedbench("clean", "data", status=1).says("feedbench-manifest.json is damaged", "format version 99", "It stays")
    assert entries() == kept


def test_the_folder_of_a_live_job_is_refused_and_that_of_a_dead_one_is_cleaned():
    saving = ["--num-checkpoints-write", 2, "-p", "checkpoint.time_between_checkpoints=3600"]
    job = start("checkpoint", *model(), "-n", 2, *saving).wait_for("Saved")
    feedbench("clean", "data", status=2).says("another job", "is writing to")
    (lease,) = [path for path in Path("data").glob(".feedbench-lease-*") if path.suffix != ".beat"]
    text = lease.read_text()
    job.process.terminate()
    job.finish(143)
    lease.write_text(text)
    feedbench("clean", "data")
    assert entries() == set()


@pytest.mark.parametrize("answer", ["n", "y", "y, after a change"])
def test_a_terminal_is_asked_first(ours, answer):
    keyboard, terminal = pty.openpty()
    process = subprocess.Popen([FEEDBENCH, "clean", "data"], stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = bytearray()
    wait_until(lambda: shown.extend(os.read(keyboard, 4096)) or b"[y/N]" in shown)
    assert f"Would remove {amount()[0]} files".encode() in shown
    if "change" in answer:
        (ours / FIRST / ".metadata").unlink()
    before = entries()
    os.write(keyboard, f"{answer[0]}\n".encode())
    assert (process.wait(PATIENCE), entries()) == ((0, set()) if answer == "y" else (1, before))
    os.close(keyboard)


def test_a_full_file_system_is_cleaned_and_folders_of_the_user_stay(written, mount):
    mount("disk", "-t", "tmpfs", "-o", f"size={amount(written)[1] + (1 << 20)}", "none")
    shutil.copytree(written, "disk", dirs_exist_ok=True)
    shutil.move("disk/train/0", "moved")
    Path("disk/train/0").symlink_to(Path("moved").absolute())
    feedbench("datagen", *DATASET, "-p", "dataset.data_folder=disk").says("kept 10 files")
    subprocess.run(["dd", "if=/dev/zero", "of=disk/filler"], capture_output=True)
    feedbench("clean", "disk").says("too full to be reserved")
    assert (entries("disk"), entries("moved")) == ({"filler", "train", "train/0"}, set())


def test_records_that_survive_only_as_copies_serve_on_a_mount_without_rename(written, quirky):
    shutil.copytree(written, "store/data")
    for record in [Path("store/data/feedbench-manifest.json"), Path(f"store/data/.feedbench/{FIRST}.json")]:
        record.rename(f"{record}.feedbench-copy")
    files, size = amount("store")
    quirky("--objects", "--allow-delete")
    done = clean("mnt/data", "-n", 2)
    assert (done["files"], done["bytes"], amount("store")) == (files, size, (0, 0))


@needs_s3
def test_a_clean_that_fails_halfway_in_a_bucket_leaves_nothing_complete_and_is_repeated(written, minio, proxy, bucket):
    url, theirs = f"s3://{bucket}/p", ["p/train/0/notes", f"p/{FIRST}/my.pt", "p2/train/0/img_0_of_8.indexed_binary"]
    shutil.copytree(written, "up/p")
    for name in theirs:
        Path("up", name).parent.mkdir(parents=True, exist_ok=True)
        Path("up", name).write_text("mine")
    minio.rclone("copy", "up", f"s3:{bucket}")
    proxy.inject((403, error_document("AccessDenied")), "DELETE", "img_5_of_8")
    assert not clean(url, status=1)["removed"]
    feedbench("run", *tiny(data_folder=url), status=1).says("is incomplete")
    proxy.fault = lambda request: None
    feedbench("clean", url, "-n", 2).says("an incomplete dataset", "train/0/notes: a file")
    assert sorted(minio.rclone("lsf", "-R", "--files-only", f"s3:{bucket}").split()) == sorted(theirs)


def test_a_host_with_a_copy_of_its_own_is_refused_and_hosts_that_share_the_folder_clean_it(ours, head, cover):
    shutil.copytree(ours, "shared")
    shutil.copytree(ours, "copy")
    cover("h2", ours.absolute(), Path("copy").absolute())
    feedbench("clean", "data", "--hosts", "h1,h2", status=1, **head).says("on each host by itself")
    assert entries() == entries("copy") == entries("shared")
    assert clean("shared", "--hosts", "h1,h2", **head)["files"] == amount()[0]
    assert entries("shared") == set()
