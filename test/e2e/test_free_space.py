"""Mounts that report less room than they have. quirkfs.c stands in for JuiceFS, whose count of free inodes is fixed."""

import json

import pytest
from harness import DLIO_BENCHMARK, checkpoint, data_files, feedbench, model, tiny

FLAG = "--allow-low-space"


def test_eleven_million_files_pass_doctor_with_the_flag_that_the_refusal_names(quirky):
    quirky("--free-inodes=10485760", "--free-blocks=2000000000")
    flags = tiny(data_folder="mnt/data", num_files_train=11_000_000)
    feedbench("doctor", *flags, status=1).says("not enough inodes", "10485760 are free", FLAG)
    done = feedbench("doctor", *flags, FLAG).says("warning: not enough inodes")
    assert "has the space" not in done.out


@pytest.mark.parametrize(("quirk", "lack"), [("--free-inodes=1", "inodes"), ("--free-blocks=1", "space")])
def test_datagen_goes_on_with_a_warning(quirky, quirk, lack):
    quirky(quirk)
    flags = [*tiny(data_folder="mnt/data"), "-n", 2]
    feedbench("datagen", *flags, status=1).says(f"not enough {lack}", FLAG)
    (warning,) = json.loads(feedbench("datagen", *flags, FLAG, "--json").out)["warnings"]
    assert f"not enough {lack}" in warning and len(data_files("store")) == 8


def test_checkpoints_are_saved_with_a_warning(quirky):
    quirky("--free-blocks=1")
    flags = [*model("mnt/saved"), "-n", 2]
    feedbench("checkpoint", *flags, status=1).says("not enough space", FLAG)
    assert sum("not enough space" in warning for warning in checkpoint(*flags, FLAG)["feedbench"]["warnings"]) == 1


def test_dlio_benchmark_takes_the_key_that_its_refusal_names(quirky):
    quirky("--free-inodes=1")
    keys = ["dataset.data_folder=mnt/data", "workflow.generate_data=True", "workflow.train=False"]
    words = ["workload=default", *(f"++workload.{key}" for key in keys)]
    key = "++workload.storage.allow_low_space=true"
    feedbench(*words, program=DLIO_BENCHMARK, status=1).says(key)
    feedbench(*words, key, program=DLIO_BENCHMARK).says("warning: not enough inodes", "Generation done")


def test_the_flag_is_allowed_in_the_closed_division():
    feedbench("run", "-w", "resnet50", "-g", "h100", "-c", "closed", FLAG, "--dry-run")
