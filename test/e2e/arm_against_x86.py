"""The aarch64 build beside the x86 build, which the golden tests hold to the release. `scripts/test.sh --arm` runs it.

QEMU's user mode stands in for an Arm host. It runs Arm's instructions and Debian's arm64 libraries, but on this host's
kernel, with its page size and its stricter order of memory accesses. The ranks are started by this host's mpiexec.
"""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import golden
import pytest
from golden import job, model
from harness import ROOT, feedbench, flip, read_json

ARM_FEEDBENCH = ROOT / "build-arm" / "bin" / "feedbench"
QEMU = ["qemu-aarch64", "-L", os.environ["FEEDBENCH_SYSROOT"]]
EMULATED_RANKS = {
    # Open MPI puts this before the command of each rank.
    "OMPI_MCA_orte_fork_agent": shlex.join(QEMU),
    # QEMU has no process_vm_readv.
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
}


def on_arm(*args, via=(), **how):
    return feedbench(*args, via=[*via, *QEMU], program=ARM_FEEDBENCH, env=EMULATED_RANKS, **how)


def own_figures(done):
    return json.loads(done.out)["feedbench"]


def test_the_ranks_run_on_arm():
    on_arm("run", *job(golden.SIMULATED), "-n", 2, "-r", "out")
    for rank in range(2):
        assert read_json(f"out/{rank}_output.json")["host_processor_name"] == "aarch64"


def test_the_program_has_no_fused_multiply_add():
    """It changes the last bit of a drawn size, which changes too few files for a comparison to find one."""
    code = subprocess.check_output(["aarch64-linux-gnu-objdump", "--disassemble", ARM_FEEDBENCH], text=True)
    assert "\tfmul\t" in code
    assert not re.findall(r"\t(?:fn?madd|fn?msub|fmla|fmls)\t.*", code)


DATASETS = golden.DATASETS | {
    "many-sizes": ".format=npy .num_files_train=500 .record_length=20000 .record_length_stdev=15000",
    "hdf5-gzip-large": f"{golden.DATASETS['hdf5-gzip']} {golden.LARGE}",
    "csv-gzip-large": f"{golden.DATASETS['csv-gzip']} .num_files_train=1 .record_length=500000",
}


def dataset_job(name, folder="data"):
    """A run needs two steps, which one large file does not give."""
    keys = DATASETS[name].replace(".num_files_train=1 ", ".num_files_train=2 ")
    return job(f"{keys} reader.batch_size=1", folder=folder)


@pytest.mark.parametrize("name", DATASETS)
def test_arm_writes_the_same_dataset_and_reads_that_of_x86(name):
    from_x86, from_arm = dataset_job(name, "x86"), dataset_job(name, "arm")
    feedbench("datagen", *from_x86)
    on_arm("datagen", *from_arm)
    expected = golden.dataset_in("x86")
    assert expected["sha256"]
    assert golden.dataset_in("arm") == expected

    read = own_figures(on_arm("run", *from_x86, "--json"))
    dataset = expected["dataset"]
    assert read["samples_read"] == dataset["num_files_train"] * dataset["num_samples_per_file"]


@pytest.mark.parametrize("name", ["tfrecord-large", "npz-large"])
def test_both_checksums_find_damage_on_arm(name):
    feedbench("datagen", *dataset_job(name))
    file = min(Path("data/train").iterdir())
    flip(file)
    on_arm("run", *dataset_job(name), status=1).says(file.name, "damaged")


@pytest.mark.parametrize(("saver", "loader"), [(feedbench, on_arm), (on_arm, feedbench)], ids=["to-arm", "to-x86"])
def test_a_checkpoint_loads_on_the_other_side(saver, loader):
    """Each save has a new seed. A load makes the bytes of that seed again, and compares every one."""
    ranks, keys = golden.CHECKPOINTS["zero-3"]
    keys += " model.transformer.vocab_size=100000"
    saver("checkpoint", *model(keys, loads=0), "-n", ranks)
    files = sorted(Path("checkpoints").glob("global_*/*"))
    load = ["checkpoint", *model(keys, saves=0), "-n", ranks]
    (loaded,) = own_figures(loader(*load, "--json"))["checkpoints"]["loads"]
    assert loaded["bytes"] == sum(file.stat().st_size for file in files)
    flip(files[-1])
    loader(*load, status=1).says(files[-1].name)


@pytest.mark.parametrize("name", golden.CHECKPOINTS)
def test_a_checkpoint_has_the_files_and_record_of_the_release(name, monkeypatch):
    monkeypatch.setattr(golden, "feedbench", on_arm)
    golden.assert_kept(golden.recorded("bytes")["checkpoints"][name], golden.saved(name))


@pytest.mark.parametrize("name", ["tensorflow-shuffled", "pytorch-shuffled-ranks"])
def test_a_seed_gives_the_shuffle_of_the_release(name, monkeypatch):
    monkeypatch.setattr(golden, "feedbench", on_arm)
    assert golden.reads(name) == golden.recorded("reads")[name]


DISTRIBUTIONS = {
    "normal": "mean=0.001 stdev=0.0003",
    "uniform": "min=0.0003 max=0.001",
    "gamma": "shape=2.5 scale=0.0003",
    "exponential": "scale=0.001",
    "poisson": "lam=0.02",
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_a_seed_gives_the_same_compute_times(name):
    keys = [f"train.computation_time.{key}" for key in f"type={name} {DISTRIBUTIONS[name]}".split()]
    flags = [*job(f"{golden.SIMULATED} .num_files_train=200"), *keys]
    feedbench("run", *flags, "-r", "x86")
    on_arm("run", *flags, "-r", "arm")
    x86, arm = (read_json(f"{folder}/0_output.json")["1"]["compute"]["block1"] for folder in ("x86", "arm"))
    assert len(set(x86)) > 1
    assert arm == x86
