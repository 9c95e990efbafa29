"""A kind, a format and a back end from test/toy, which lib/ does not know, get every command."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from harness import BUILD, ROOT, data_files, feedbench, flip, model, read_json, summary, tiny

WORKLOAD = ["-w", ROOT / "test" / "toy" / "browse.yaml"]
DATASET_BYTES = 8 * (len("mine\n") + 4096)


def toy(*args, **how):
    return feedbench(*args, program=BUILD / "bin" / "toy_feedbench", **how)


def toy_json(*args, **how):
    return json.loads(toy(*args, "--json", **how).out)


@pytest.fixture
def dataset():
    toy("datagen", *WORKLOAD, "-n", 2)
    return data_files("shelves/top/data")


def test_feedbench_itself_knows_none_of_the_toys():
    for key in ("kind=browse", "dataset.format=labelled", "storage.storage_type=shelf", "browse.passes=1"):
        feedbench("configview", *tiny(), key, status=2).says(key.split("=")[0])
    feedbench("datagen", *tiny(data_folder="shelf://top"), status=2).says("cannot read")
    keys = {key["key"] for key in toy_json("configview", "--keys")}
    assert {"browse.passes", "dataset.label", "storage.shelf.room"} <= keys


def test_the_format_is_generated_verified_and_repaired_on_the_back_end(dataset):
    assert [path.read_bytes()[:5] for path in dataset] == [b"mine\n"] * 8
    assert read_json("shelves/top/data/feedbench-manifest.json")["dataset"]["label"] == "mine"
    assert toy_json("verify", "shelf://top/data")["bytes"] == DATASET_BYTES
    flip(dataset[3])
    assert toy_json("verify", *WORKLOAD, status=1)["bad_files"] == 1
    assert toy_json("datagen", *WORKLOAD)["files_written"] == 1
    toy("datagen", *WORKLOAD, "-p", "dataset.label=other", status=2).says("another dataset")


def test_the_built_in_kinds_run_on_the_format_and_the_back_end():
    flags = [*tiny("unet3d", format="labelled", storage_type="shelf"), "storage.storage_root=top"]
    toy("datagen", *flags)
    toy("run", *flags, "-n", 2, "-r", "out")
    assert (summary()["feedbench"]["samples_read"], summary()["feedbench"]["storage"]["type"]) == (64, "shelf")
    toy("checkpoint", *model("shelf://top/saves"), "-n", 2, "-r", "out")
    assert summary()["feedbench"]["bytes_read"] == sum(p.stat().st_size for p in Path("shelves").rglob("*.pt")) > 0
    toy("datagen", *flags, "storage.storage_root=./", status=2).says("the shelf storage has no name")


def test_the_kind_is_planned_checked_and_run(dataset):
    toy("datasize", *WORKLOAD, "-n", 3).says("Browsing:  3 times")
    toy("run", *WORKLOAD, "-n", 3, "--dry-run").says("Browsing:  3 times")
    toy("doctor", *WORKLOAD).says("ok: there is a dataset to browse")
    toy("run", *WORKLOAD, "-n", 2, "-r", "out", "--require-au").says("Files browsed: 16", "traffic meets the target")
    own = summary()["feedbench"]
    assert (own["kind"], own["hosts"][0]["served_from_cache"]) == ("browse", "unknown")
    assert own["figures"]["bytes_read"] == {"value": 2 * DATASET_BYTES, "unit": "bytes", "origin": "measured"}
    assert [(entry["asked"], entry["delivered"]) for entry in own["ledger"]] == [(2 * DATASET_BYTES,) * 2]
    assert own["figures"]["file_latency_max_seconds"]["value"] >= own["storage"]["read_latency_seconds"]["max"] > 0
    toy("run", *WORKLOAD, "-n", 2, "-p", "browse.passes=3", "--require-au", status=3).says("traffic misses")
    dataset[5].unlink()
    toy("run", *WORKLOAD, "-n", 2, "-r", "out", status=1).says(dataset[5].name)


def test_the_kind_gets_runs_a_report_a_comparison_and_a_bundle(dataset):
    report = toy_json("run", *WORKLOAD, "-n", 2, "--runs", 3, "-r", "a")
    (result,) = report["feedbench"]["results"]
    rates = [
        read_json(f"a/run{n}/summary.json")["feedbench"]["figures"]["files_per_second"]["value"] for n in (1, 2, 3)
    ]
    assert (result["title"], result["kind"]) == ("browse on 2 browsers, 1 host", "browse")
    assert result["figures"]["files_per_second"]["value"] == pytest.approx(sum(rates) / 3)
    assert {check["name"]: check["passed"] for check in result["checks"]}["traffic target"] is True
    with open("a/mlperf_storage_report.csv", newline="") as rows:
        assert [float(row["files_per_second"]) for row in csv.DictReader(rows)] == rates
    page = Path("a/mlperf_storage_report.html").read_text()
    assert all(words in page for words in ("Files/s", "Time of each pass", ">File<"))
    assert not any(words in page for words in ("AU", "accelerator", "Wait for data"))

    toy("run", *WORKLOAD, "-n", 1, "-r", "b")
    rate = read_json("b/summary.json")["feedbench"]["figures"]["files_per_second"]["value"]
    toy("compare", "a", "b").says("Files/s", f"{rate / (sum(rates) / 3):.3f}, spread unknown", "differ in accelerators")
    # The summary is enough, even for a program that lacks the kind.
    feedbench("compare", "a", "b").says("Files browsed", "16 ± 0")

    shutil.copy(ROOT / "configs" / "system.yaml", "system.yaml")
    archive = toy_json("bundle", "-r", "a", "--system", "system.yaml")["archive"]
    toy("bundle", "--check", archive).says("ok: the checksums match; the figures of 3 runs were not recomputed")


@pytest.mark.parametrize(("load", "noun", "ranks"), [("ranks", "browsers", 5), ("passes", "rounds", 1)])
def test_find_max_raises_the_load_that_the_goal_names(dataset, load, noun, ranks):
    toy("find-max", *WORKLOAD, "-p", f"browse.load={load}", "-r", "out").says(f"At most 5 {noun} meet 170000 bytes")
    found = read_json("out/find-max.json")
    assert (found["max_load"], found["max_accelerators"]) == (170000 // DATASET_BYTES, ranks)
    assert all(probe["goal_value"] == probe["load"] * DATASET_BYTES for probe in found["probes"])
    toy("reportgen", "-r", "out")
    assert f"at most 5 {noun}" in Path("mlperf_storage_report.html").read_text()
