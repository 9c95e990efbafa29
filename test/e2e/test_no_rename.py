"""Mounts over an object store. quirkfs.c --objects stands in for Mountpoint for Amazon S3, after its documents."""

import os
from pathlib import Path

import pytest
from harness import ANY_AU, checkpoint, contents, feedbench, model, run, simulated, start, summary, tiny

DATASET = tiny(data_folder="mnt/data")
TRAINING = tiny(
    "unet3d", data_folder="mnt/data", checkpoint_folder="mnt/saved", checkpoint_after_epoch=1, model_size=5000
)
RECORD = "global_epoch1_step1.json"


@pytest.fixture
def objects(quirky):
    return lambda *more: quirky("--objects", "--allow-delete", *more)


def stored():
    return sorted(str(path.relative_to("store")) for path in Path("store").rglob("*"))


def own_files():
    return [path for path in stored() if "feedbench" in path]


def test_a_dataset_is_generated_extended_repaired_and_removed(objects):
    objects()
    feedbench("datagen", *tiny(data_folder="mnt/data", num_files_train=4, num_subfolders_train=2), "-n", 2)
    # A file of the user's keeps its folder, which this mount refuses to remove with another error than a disk.
    Path("mnt/data/train/1/notes").write_text("mine")
    feedbench("datagen", *DATASET, "-n", 2).says("Generated 8 files")
    feedbench("datagen", *tiny())
    assert contents("store/data") == contents("data")
    assert own_files() == ["data/feedbench-manifest.json"]

    Path("store/data/train/img_3_of_8.tfrecord").write_bytes(contents("data")["train/img_2_of_8.tfrecord"])
    feedbench("verify", *DATASET, status=1).says("1 bad")
    feedbench("datagen", *DATASET).says("Generated 1 file")
    run(*DATASET, "dataset.keep_files=false")
    assert [path for path in stored() if Path("store", path).is_file()] == ["data/train/1/notes"]


def test_the_only_file_of_a_folder_is_written_again(objects):
    objects()
    flags = tiny(data_folder="mnt/data", num_files_train=1)
    feedbench("datagen", *flags)
    Path("store/data/train/img_0_of_1.tfrecord").write_text("short")
    feedbench("datagen", *flags).says("Generated 1 file")


def test_checkpoints_are_saved_replaced_and_loaded(objects):
    objects()
    flags = [*model("mnt/saved"), "-n", 2, "--num-checkpoints-write", 3, "--keep-last", 2]
    for _ in range(2):
        assert checkpoint(*flags)["feedbench"]["status"] == "complete"
    assert own_files() == ["saved/.feedbench", *(f"saved/.feedbench/global_epoch1_step{n}.json" for n in (2, 3))]


def test_doctor_leaves_nothing_and_training_then_saves(objects):
    objects()
    feedbench("doctor", *TRAINING, "-n", 2).says("holds no dataset yet", "the checkpoints can be saved")
    assert stored() == []
    assert run(*TRAINING, "workflow.generate_data=True", "-n", 2)["feedbench"]["bytes_written"] == 5000


@pytest.mark.parametrize("name", ["feedbench-incomplete.json", "feedbench-manifest.json"])
def test_half_a_manifest_is_not_taken_for_a_dataset_and_datagen_resumes(objects, name):
    objects(f"--tear={name}")
    feedbench("datagen", *DATASET, status=1).says(name)
    assert not Path("store/data", name).read_text().endswith("}\n")
    objects()
    feedbench("run", *DATASET, status=1).says("is incomplete")
    feedbench("datagen", *DATASET)
    assert own_files() == ["data/feedbench-manifest.json"]
    feedbench("verify", *DATASET).says("0 bad")


@pytest.mark.parametrize("is_gone", [False, True], ids=["torn", "gone"])
def test_a_record_that_was_being_replaced_still_shows_whose_the_files_are(objects, is_gone):
    objects(f"--tear={RECORD}", "--tear-after=1")
    flags = [*model("mnt/saved"), "-n", 2]
    feedbench("checkpoint", *flags, status=1).says(RECORD)
    assert list(Path("store").rglob("*.pt"))
    if is_gone:
        Path("store/saved/.feedbench", RECORD).unlink()
    else:
        # The next job is cut short too, and must not have begun by giving up the copy.
        objects(f"--tear={RECORD}.feedbench-copy")
        feedbench("checkpoint", *flags, status=1).says(RECORD)
    objects()
    assert checkpoint(*flags)["feedbench"]["status"] == "complete"
    assert own_files() == ["saved/.feedbench", f"saved/.feedbench/{RECORD}"]


def test_the_lease_keeps_a_second_job_out(objects):
    objects()
    flags = [*model("mnt/saved"), "-n", 2]
    first = start("checkpoint", *flags, "--between-phases", "until test -e go; do sleep 0.05; done", "-r", "out")
    first.wait_for("Saved")
    feedbench("checkpoint", *flags, status=2).says("another job on")
    Path("go").touch()
    first.finish()
    assert summary()["feedbench"]["status"] == "complete"


@pytest.mark.parametrize(
    "words",
    [["datagen", *DATASET], ["doctor", *DATASET], ["checkpoint", *model("mnt/saved")], ["doctor", *model("mnt/saved")]],
    ids=["datagen", "doctor of a dataset", "checkpoint", "doctor of checkpoints"],
)
def test_a_mount_that_deletes_nothing_is_refused_at_the_start(quirky, words):
    quirky("--objects")
    done = feedbench(*words, "-n", 2, status=1).says("--allow-delete")
    (left,) = own_files()
    done.says(left)


def test_checkpoints_that_cannot_be_saved_are_refused_before_the_dataset_is_generated(quirky):
    quirky("--objects")
    flags = [*TRAINING, "dataset.data_folder=data", "workflow.generate_data=True"]
    feedbench("run", *flags, status=1).says("--allow-delete")
    assert contents("data") == {}


def test_direct_saves_are_refused_at_the_start_where_a_file_cannot_be_cut_to_its_size(objects):
    objects()
    flags = [*model("mnt/saved"), "storage.storage_type=direct_fs", "-n", 2]
    feedbench("doctor", *flags, status=1).says("storage.storage_type=local_fs")
    assert stored() == []


@pytest.mark.parametrize("more", [[], ["--runs", 2]], ids=["run", "series"])
def test_a_results_folder_is_refused_at_the_start(objects, more):
    objects()
    done = feedbench("run", *tiny(storage_type="simulated"), "-r", "mnt/out", *more, status=1)
    done.says("cannot hold results", "--results-dir")
    assert stored() == []


def test_a_report_is_written_and_replaced(objects):
    objects()
    feedbench("run", *simulated(), "-r", "tree")
    feedbench("reportgen", "-r", "tree", "-o", "on_disk")
    for _ in range(2):
        feedbench("reportgen", "-r", "tree", "-o", "mnt/report")
    assert sorted(os.listdir("store/report")) == sorted(os.listdir("on_disk"))
    (table,) = Path("on_disk").glob("*.csv")
    assert Path("store/report", table.name).read_bytes() == table.read_bytes()


def test_a_bundle_is_refused_at_the_start(objects):
    objects()
    feedbench("run", *simulated(au=ANY_AU, computation_time=0.001), "-r", "tree")
    Path("system.yaml").write_text("organization: a\nname: b\nstorage: {a: 1}\n")
    done = feedbench("bundle", "-r", "tree", "--system", "system.yaml", "-o", "mnt/out", status=1)
    done.says("mnt/out is on a file system without rename", "--output-dir")
    assert stored() == []
