"""What storage sees of the release: the bytes that it writes, and its loaders' opens and reads."""

import re

import golden
import pytest
from golden import assert_kept
from harness import feedbench

BYTES, READS = golden.recorded("bytes"), golden.recorded("reads")


def same_encoder(then, now):
    assert bool(then["encoder"]) == bool(now["encoder"]), "libraries decide the bytes of the same formats as before"
    return then["encoder"] == now["encoder"]


@pytest.mark.parametrize("name", BYTES["datasets"])
def test_datagen_writes_the_same_bytes(name):
    then, now = BYTES["datasets"][name], golden.generated(name)
    assert now["sizes"].keys() == then["sizes"].keys()
    if same_encoder(then, now):
        assert_kept(then, now)
    else:
        assert_kept(then["dataset"], now["dataset"])
        assert now["sizes"] == pytest.approx(then["sizes"], rel=0.1, abs=2048)
        assert now["bytes"] == sum(now["sizes"].values())
        feedbench("verify", "data")


@pytest.mark.parametrize("name", BYTES["checkpoints"])
def test_a_checkpoint_has_the_same_files_and_record(name):
    assert_kept(BYTES["checkpoints"][name], golden.saved(name))


@pytest.mark.parametrize("name", READS)
def test_a_loader_makes_the_same_opens_and_reads(name):
    def without_ranges(trace):
        return [[re.sub(r"( \d+\+\d+)+", " reads", line) for line in lines] for lines in trace["sequences"]]

    then, now = READS[name], golden.reads(name)
    if same_encoder(then, now):
        assert now["sequences"] == then["sequences"]
    else:
        assert without_ranges(now) == without_ranges(then)
