"""Which runs are one result, what the rules say of their order, and what a report claims of them."""

import json
import os
import shutil
from pathlib import Path

import golden
import pytest
from harness import ANY_AU, feedbench, model, read_json, simulated, tiny
from stored_runs import (
    MISSED,
    copy_run,
    edit,
    make,
    metric,
    on_arm,
    outcomes,
    own,
    page,
    reasons,
    replace,
    report,
    runs_by_result,
    series,
)

FLAGS = tiny(au=ANY_AU, computation_time=0.001, seed=100)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    make(folder, "datagen", *FLAGS)
    make(folder, "run", *FLAGS, "-r", "run")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def add(made):
    """add(NAME, MINUTE, CHANGE...) puts a copy of a real run in tree/, with a seed of its own."""

    def add_run(name, minute, *changes, **when):
        copy_run(made / "run", f"tree/{name}", minute, *changes, **when)
        for file in ("config.yaml", "overrides.yaml"):
            separator = ": " if file == "config.yaml" else "="
            replace(f"tree/{name}/configs/{file}", f"seed{separator}100", f"seed{separator}{200 + minute}")

    return add_run


def add_row(add, *changes, first=1, count=5):
    for minute in range(first, first + count):
        add(f"run{minute}", minute, *changes)


def host(**members):
    return lambda summary: summary["feedbench"]["hosts"][0].update(members)


def mounted(**members):
    return lambda summary: summary["feedbench"]["hosts"][0]["file_system"].update(members)


def as_dlio(summary):
    del summary["feedbench"]


# What is one result


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (mounted(type="nfs4", source="filer:/data"), "filer:/data"),
        (mounted(options="rw,nconnect=16"), "mount options"),
        (host(hostname="other-client"), "other-client"),
        (host(kernel="9.9"), "kernels"),
        (host(cache_clearing="kernel"), "cache clearing"),
        (own(dataset_id="0123456789abcdef"), "dataset"),
        (lambda summary: summary.update(host_memory_GB=[4096]), "memory"),
        (series("other"), "part of a series"),
    ],
)
def test_runs_of_two_systems_are_never_averaged(add, change, part):
    add_row(add, count=2)
    add("other", 3, change)
    found = report()
    assert runs_by_result(found) == [["run1", "run2"], ["other"]]
    assert found["results"][0]["identity"] != found["results"][1]["identity"]
    assert part in reasons(found, "set_apart")["other"]
    feedbench("reportgen", "-r", "tree").says("other is set apart", part)
    assert "Set apart" in page()


def test_runs_on_two_kinds_of_arm_cpu_are_never_averaged(add):
    add_row(add, on_arm("0xd0c"), count=2)
    add("other", 3, on_arm("0xd4f"))
    found = report()
    assert runs_by_result(found) == [["run1", "run2"], ["other"]]
    assert "aarch64 (implementer 0x41, part 0xd4f)" in reasons(found, "set_apart")["other"]


@pytest.mark.parametrize("changes", [[], [as_dlio]])
def test_runs_that_differ_only_in_their_checkpoint_folder_are_one_result(add, changes):
    add_row(add, *changes)
    for number in range(1, 6):
        with open(f"tree/run{number}/configs/config.yaml", "a") as file:
            file.write(f"  checkpoint:\n    checkpoint_folder: /saves/{number}\n")
    assert [len(runs) for runs in runs_by_result(report())] == [5]


def test_a_dataset_is_the_same_under_another_path(add):
    add_row(add, count=2)
    replace("tree/run2/configs/config.yaml", "data_folder: data", "data_folder: /moved/data")
    assert runs_by_result(report()) == [["run1", "run2"]]


def test_the_folder_stands_for_the_storage_where_nothing_else_is_known(add):
    add_row(add, as_dlio, count=2)
    replace("tree/run1/configs/config.yaml", "data_folder: data", "data_folder: /nfs/data")
    assert "/nfs/data" in reasons(report(), "set_apart")["run1"]


@pytest.mark.parametrize("text", ["workload: [", "", "workload:\n  no_such_key: 1\n", "workload:\n  model: x\n", None])
def test_a_run_whose_configuration_is_damaged_is_named(add, text):
    add_row(add, count=3)
    path = Path("tree/run2/configs/config.yaml")
    path.unlink() if text is None else path.write_text(text)
    feedbench("reportgen", "-r", "tree").says("run2 is set apart", "config.yaml")


def test_two_series_are_two_results(add):
    add_row(add, series("old"), first=3, count=3)
    add("run1", 11, series("new"))
    add("run2", 12, series("new"))
    found = report()
    assert runs_by_result(found) == [["run3", "run4", "run5"], ["run1", "run2"]]
    assert "another series" in reasons(found, "set_apart")["run1"]


def test_the_series_that_has_just_run_leads_its_report(add):
    add("kept/a", 1)
    add("kept/b", 2)
    done = feedbench("run", *simulated(au=ANY_AU, computation_time=0.001), "--runs", 1, "-r", "tree", "--json")
    assert list(json.loads(done.out)["runs"]) == ["run1"]


def test_what_a_second_series_of_the_release_left_over_is_set_apart():
    golden.unpack("results/series")
    shutil.copytree("results/series/run1", "results/series/kept")
    Path("results/series/run1/earlier").mkdir()
    Path("results/series/kept").rename("results/series/run1/earlier/1")
    edit("results/series/run1/summary.json", lambda summary: summary.update(start="2030-01-01T00:00:00.000000"))
    assert runs_by_result(report(folder="results/series")) == [["run1"], ["run2", "run3"]]


@pytest.mark.parametrize("changes", [[own(campaign={"type": "search", "id": "s"})], []])
def test_a_run_of_a_search_is_none_of_the_five(add, changes):
    golden.unpack("results/search")
    add("search/confirm-1", 0, *changes)
    shutil.copy("results/search/find-max.json", "tree/search")
    assert runs_by_result(report()) == [["search/confirm-1"]]
    add_row(add)
    found = report()
    assert [len(runs) for runs in runs_by_result(found)] == [5]
    assert reasons(found, "left_out") == {"search/confirm-1": "it is part of a search"}
    golden.write_system_file()
    assert "6 of 5" not in feedbench("bundle", "-r", "tree", "--system", "system.yaml").says("5 of 5 runs").out


# Order and gaps


def test_five_passes_among_misses_are_not_five_in_a_row(add):
    for minute in range(10):
        add(f"run{minute}", minute, *[MISSED] * (minute % 2))
    assert outcomes()["runs"] is False
    done = feedbench("reportgen", "-r", "tree", "--rules", "v1.0").says("only 1 of 5 in a row", "run1, run3")
    assert "5 of 5" not in done.out


@pytest.mark.parametrize("setback", ["failed", "interrupted", "killed", "replaced"])
def test_any_setback_of_the_same_job_breaks_the_row(add, setback):
    for minute in (1, 2, 4, 5, 6):
        add(f"run{minute}", minute)
    add("before", 0, MISSED)
    add("elsewhere", 3, MISSED, host(hostname="other-client"), minutes=0.1)
    assert outcomes()["runs"] is True
    if setback == "replaced":
        add("run4/earlier/1", 3, MISSED)
    else:
        add("between", 3, own(status=setback))
    if setback == "killed":
        Path("tree/between/dlio.log").write_text(read_json("tree/between/summary.json")["start"] + " feedbench\n")
        Path("tree/between/summary.json").unlink()
    assert outcomes()["runs"] is False


def test_only_the_row_is_averaged_where_there_is_one(add):
    add("lucky", 0)
    add("missed", 1, MISSED)
    add_row(add, first=2)
    found = report("--rules", "v1.0")
    assert runs_by_result(found)[0] == [f"run{minute}" for minute in range(2, 7)]
    assert "in a row" in reasons(found, "left_out")["lucky"]


def test_the_terminal_shows_each_sort_of_warning_once_and_none_for_a_warm_up(add):
    add("early", 0, own(warm_up=True))
    add("run1", 1, own(warnings=["host a1 lost 2.0 s", "host a2 lost 9.0 s"]))
    add("run2", 2, own(warnings=["host a1 lost 31.5 s", "the job was paused"]))
    add("run3", 3, own(warnings=["host a1 lost 4.0 s"]))
    done = feedbench("reportgen", "-r", "tree")
    assert [line.strip() for line in done.out.splitlines() if "Warning" in line] == [
        "Warning: host a1 lost 2.0 s (in run1, and the like in 2 more runs)",
        "Warning: host a2 lost 9.0 s (in run1)",
        "Warning: the job was paused (in run2)",
    ]
    assert done.err == "" and reasons(report(), "left_out") == {"early": "it is a warm-up"}


def test_the_warm_up_comes_first(add):
    add_row(add)
    assert "warm-up" not in outcomes("--rules", "v1.0")
    assert outcomes("--rules", "v2.0")["warm-up"] is False
    add("late", 6, own(warm_up=True))
    assert outcomes("--rules", "v2.0")["warm-up"] is False
    add("early", 0, own(warm_up=True))
    assert outcomes("--rules", "v2.0")["warm-up"] is True


def test_what_another_program_does_not_say_is_unknown(add):
    add_row(add, as_dlio, lambda summary: summary.pop("end"))
    for number in range(1, 6):
        replace(f"tree/run{number}/configs/config.yaml", f"    seed: {200 + number}\n", "")
    found = outcomes("--rules", "v3.0")
    assert [found[name] for name in ("warm-up", "seeds", "gaps", "no overlap")] == ["unknown"] * 4


def test_the_seed_changes_where_the_edition_says_so(add):
    add_row(add)
    assert outcomes("--rules", "v2.0")["seeds"] is True
    replace("tree/run4/configs/config.yaml", "seed: 204", "seed: 202")
    assert outcomes("--rules", "v2.0")["seeds"] is False
    assert "seeds" not in outcomes("--rules", "v1.0")


def test_runs_neither_overlap_nor_lie_far_apart(add):
    add_row(add, count=3)
    assert [outcomes("--rules", "v3.0")[name] for name in ("gaps", "no overlap")] == [True, True]
    add("late", 5, minutes=2)
    assert [outcomes("--rules", "v3.0")[name] for name in ("gaps", "no overlap")] == [False, True]
    assert "gaps" not in outcomes("--rules", "v2.0")
    add("meanwhile", 6)
    assert outcomes()["no overlap"] is False


def test_every_run_is_held_to_the_rules_and_not_only_the_first(add):
    add("run1", 1, lambda summary: summary["feedbench"]["rules"].update(client_memory_GB=1e-9))
    add("run2", 2)
    for number in (1, 2):
        replace(f"tree/run{number}/configs/config.yaml", "num_files_train: 8", "num_files_train: 1000")
    assert outcomes()["dataset size"] is False


def test_loads_may_be_on_other_clients_but_not_long_after_the_saves():
    feedbench("checkpoint", *model(), "-n", 2, "--num-checkpoints-read", 0, "-r", "saved")
    feedbench("checkpoint", *model(), "-n", 2, "--num-checkpoints-write", 0, "-r", "loaded")
    copy_run("saved", "tree/saves", 0)
    copy_run("loaded", "tree/loads", 2, host(hostname="other-client"))
    assert runs_by_result(report()) == [["saves", "loads"]]
    assert outcomes("--rules", "v3.0")["pause before loads"] is False


def test_the_latest_run_is_found_across_time_zones(add):
    add("tokyo", 0, hours_ahead=9)
    add("seattle", 1, hours_ahead=-8)
    assert runs_by_result(report()) == [["tokyo", "seattle"]]
    assert "Hosts, in seattle" in page() and "+09:00" in page()


# What is said


def test_a_trial_is_told_nothing_of_the_rules(add):
    add_row(add, count=2)
    shown = feedbench("reportgen", "-r", "tree").says("2 runs").out + feedbench("compare", "tree", "tree").out
    shown += page() + Path("comparison.html").read_text()
    assert not any(words in shown for words in ("rules", "Rules", "of 5"))
    (result,) = report()["results"]
    assert (result["counts"], result["runs_needed"], result["rules_claimed"]) == (False, 5, False)
    feedbench("reportgen", "-r", "tree", "--rules", "v1.0").says("2 of 5 runs", "Does not meet the v1.0 rules")
    edit("tree/run2/summary.json", lambda summary: summary["feedbench"]["rules"].update(claimed=True))
    feedbench("compare", "tree", "tree").says("2 of 5 runs", "Does not meet")


def test_the_measured_rate_leads_and_a_derived_one_says_so(add):
    feedbench("run", *tiny(format="synthetic", au=ANY_AU, computation_time=0.001), "-r", "synthetic")
    shown = feedbench("reportgen", "-r", "synthetic").out
    assert shown.index("MiB/s, measured: 0.0") < shown.index("MiB/s, derived: ") and "MiB/s: " not in shown
    assert ">MiB/s<" not in page()
    add("run", 0)
    compared = feedbench("compare", "tree", "synthetic").says("MiB/s, measured", "MiB/s, derived", "0.000")
    assert "Against the first, derived" not in compared.out
    add("../dlio", 0, as_dlio)
    feedbench("compare", "tree", "dlio").says("Against the first, derived")
    assert ">MiB/s<" not in Path("comparison.html").read_text()


def test_compare_shows_values_and_what_any_run_found(add):
    add("../stock", 0, host(served_from_cache=False))
    add("run1", 1, host(served_from_cache=False), own(bottleneck="none"))
    add("run2", 2, host(served_from_cache=True), own(bottleneck="storage"))
    for number in (1, 2):
        replace(f"tree/run{number}/configs/config.yaml", "read_threads: 8", "read_threads: 1")
    rows = [line.split() for line in feedbench("compare", "stock", "tree").says("none; storage").out.splitlines()]
    assert ["reader.read_threads", "8", "1"] in rows
    assert "default" not in Path("comparison.html").read_text()
    found = json.loads(feedbench("compare", "stock", "tree", "--json").out)
    assert found["values"] == {"reader.read_threads": ["8", "1"], "served from cache": ["false", "false; true"]}
    report()
    assert "But in run1" in page()


def test_compare_names_the_sources_of_two_mounts_of_one_type(add):
    add("../first", 0, mounted(source="filer-a:/data"))
    add("../second", 1, mounted(source="filer-b:/data"))
    add("../third", 2, mounted(source=""))
    found = json.loads(feedbench("compare", "first", "second", "third", "--json").out)
    assert found["values"]["mount source"] == ["filer-a:/data", "filer-b:/data", "unknown"]


def test_a_search_that_ends_at_a_ceiling_found_at_least_so_many():
    golden.unpack("results/search")
    report(folder="results/search")
    assert "at least 2 accelerators" in page()


def test_a_run_without_a_target_is_not_said_to_miss_one():
    feedbench("run", *simulated(computation_time=0), "-r", "tree")
    edit("tree/summary.json", lambda summary: summary["feedbench"].pop("goal", None))
    assert "misses" not in feedbench("reportgen", "-r", "tree").out
    assert report()["results"][0]["met_au_target"] is False


# What cannot be reported


def test_a_summary_that_cannot_be_true_is_left_out(add):
    impossible = {
        "huge": metric(train_au_mean_percentage=1e17),
        "above": metric(train_au_mean_percentage=101),
        "epoch": metric(train_au_percentage=[250]),
        "whole": own(whole_epoch_au_percentage=150),
        "negative": own(measured_io_MB_per_second=-1),
        "spread": metric(train_throughput_stdev_samples_per_second=-1),
        "rate": metric(train_throughput_mean_samples_per_second=1e17),
        "idle": metric(train_throughput_mean_samples_per_second=0),
        "unearned": metric(train_au_mean_percentage=0.001),
        "hosts": lambda summary: summary.update(num_hosts=2),
    }
    add("sound", 0)
    for minute, (name, change) in enumerate(impossible.items(), 1):
        add(name, minute, change)
    found = report()
    assert runs_by_result(found) == [["sound"]]
    assert set(reasons(found, "left_out")) == set(impossible)


@pytest.mark.parametrize("text", ["{", "[]", '{"format_version": 2, "probes": []}'])
def test_a_broken_search_record_costs_only_itself(add, text):
    add("run", 0)
    Path("tree/search").mkdir()
    Path("tree/search/find-max.json").write_text(text)
    feedbench("reportgen", "-r", "tree").says("search/find-max.json is left out")
    assert list(reasons(report(), "left_out")) == ["search/find-max.json"]


def test_a_run_that_cannot_be_reached_is_named(add):
    deep = "/".join(["d"] * 17 + ["deep"])
    for minute, name in enumerate(["run", deep, "dangling", "pipe"]):
        add(name, minute)
    Path("tree/dangling/summary.json").unlink()
    Path("tree/dangling/summary.json").symlink_to("nowhere")
    assert "16 folders deep" in reasons(report(), "left_out")[deep]
    Path("tree/pipe/summary.json").unlink()
    os.mkfifo("tree/pipe/summary.json")
    assert set(reasons(report(), "left_out")) == {deep, "dangling", "pipe"}
