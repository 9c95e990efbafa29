"""`bundle` lists what it will pack, takes a selection, and hands in searches, which `--check` holds to their runs."""

import json
import shutil
from pathlib import Path

import pytest
from harness import ANY_AU, ROOT, feedbench, read_json, simulated
from stored_runs import MISSED, copy_run, edit, make, own, replace
from test_bundle_claims import text_at, unnoticed, value_at

EXAMPLE = ROOT / "configs" / "system.yaml"
PACK = ["bundle", "-r", "tree", "--system", "system.yaml"]
QUICK = simulated(au=ANY_AU, computation_time=0.001, num_files_train=64)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    make(folder, "run", *QUICK, "-r", "run")
    make(folder, "run", *QUICK, "--flat-out", "-r", "flat")
    make(folder, "find-max", *QUICK, "-n", 1, "--probe-time", 0.01, "--label", "firmware=2", "-r", "search")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def tree(made, scratch):
    """Two runs on one firmware, one on another with a search, a run that missed, and a flat-out run."""
    for minute, firmware in enumerate("112"):
        copy_run(made / "run", f"tree/run{minute}", minute, own(labels={"firmware": firmware}))
    copy_run(made / "run", "tree/missed", 9, MISSED)
    for name in ("flat", "search"):
        shutil.copytree(made / name, f"tree/{name}")
    Path("system.yaml").write_text("organization: o\nname: n\nstorage: {servers: 4}\n")


def selected(*words):
    printed = json.loads(feedbench("bundle", "-r", "tree", "--dry-run", "--json", "--select", *words).out)
    return [entry["number"] for entry in printed["contents"] if entry["selected"]]


def test_the_list_says_what_is_packed_and_why_the_rest_is_not():
    au = read_json("tree/run0/summary.json")["metric"]["train_au_mean_percentage"]
    packed, left_out = feedbench(*PACK, "--dry-run").out.split("Left out:")
    assert "1. resnet50 on 1 h100, 1 host: 2 of 5 runs; 2030-01-01 00:00; firmware=1" in packed
    assert f"{au:.2f} ± 0.00" in packed and "Does not count" in packed and "3. find-max of resnet50_h100" in packed
    assert "ran flat out" in left_out and "missed (" in left_out and "confirm" not in left_out
    assert not Path("o-n").exists()
    feedbench("bundle", "-r", "tree/flat", "--dry-run", status=1).says("only flat-out runs")


def test_numbers_and_workloads_add_up_and_labels_narrow():
    assert selected("1,3") == [1, 3]
    assert selected("resnet50") == selected("firmware=1", "firmware=2") == [1, 2, 3]
    assert selected("resnet50_h100", "firmware=2") == [2, 3]
    for words in (["4"], ["1", "unet3d"], ["firmware=3"], [""], ["3"], ["1", "firmware=2"]):
        feedbench(*PACK, "--select", *words, status=2).says("--select", "--dry-run")
    feedbench(*PACK, "--select", 1).says("Not selected:\n  2. ")
    assert read_json("o-n/bundle.json")["format_version"] == 1
    assert len(list(Path("o-n").rglob("summary.json"))) == 2


def test_the_check_lists_results_and_holds_a_search_to_its_run_and_its_log():
    listed = json.loads(feedbench(*PACK, "--select", "firmware=2", "--json").out)["contents"]
    feedbench("bundle", "--check", "o-n").says("1. resnet50 on 1 h100", "Does not count", "At least 1 accelerator")
    checked = json.loads(feedbench("bundle", "--check", "o-n.tar.gz", "--json").out)
    (result,), (search,) = checked["results"], checked["searches"]
    au = read_json("tree/run2/summary.json")["metric"]["train_au_mean_percentage"]
    assert result["figures"] == listed[1]["figures"] and result["figures"]["train_au_mean_percentage"]["value"] == au
    assert (result["labels"], result["counts"], search["max_accelerators"]) == ({"firmware": "2"}, False, 1)

    members = "max_accelerators max_load workload hosts simulated labels/firmware goal/threshold ceiling_MB_per_second"
    members += " probes/#0/goal_value probes/#0/passed probes/#0/load"
    members += "".join(f" confirmations/#0/{key}" for key in ("goal_value", "rate", "au_percentage", "passed", "load"))
    edits = {
        "find-max.json": [value_at(path) for path in members.split()],
        "find-max.log": [text_at(r"(Probe with .*)passes", r"\g<1>fails")],
        "confirm-1/summary.json": [value_at("feedbench/bytes_read")],
        "../../bundle.json": [value_at("searches", []), value_at("searches/#0/folder", "../tree/search")],
    }
    assert unnoticed(Path("o-n"), "searches/resnet50_h100", edits) == []


def test_a_search_that_its_run_does_not_bear_out_is_left_out():
    edit("tree/search/find-max.json", lambda record: record.update(max_load=2))
    feedbench(*PACK, "--dry-run").says("search/find-max.json: it would fail the check", "its answer is not the 1")
    shutil.rmtree("tree/search/confirm-1")
    feedbench(*PACK).says("its full run confirm-1 is missing")
    assert not Path("o-n/searches").exists()


def test_the_unedited_example_gets_a_warning_from_both_commands():
    assert "example" not in feedbench(*PACK, "--dry-run").err
    feedbench("bundle", "-r", "tree", "--system", EXAMPLE, "--dry-run").says("unedited example in organization, ")
    shutil.copy(EXAMPLE, "system.yaml")
    replace("system.yaml", "example-org", "o")
    for command in (PACK, ["bundle", "--check", "o-nvme-4-nodes"]):
        feedbench(*command).says("is the unedited example in storage.product, storage.protocol")
