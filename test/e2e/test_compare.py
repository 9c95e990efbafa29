"""compare, its gate, and the history of a tree of nights, on edited copies of a few real runs."""

import csv
import json
import random
import re
import shutil
from pathlib import Path

import pytest
from harness import ANY_AU, feedbench, model, read_json, simulated
from stored_runs import MISSED, copy_run, edit, make, metric, own, page, reasons, replace, report, series

CEILING, IDLE = "ceiling_MB_per_second", "idle_read_latency_seconds"
SAVES = "save_checkpoint_io_mean_GB_per_second"
DAY = 24 * 60
HOSTILE = {"note": '<script>alert("a, b")</script>', "=sum": "=cmd()"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    flags = simulated(au=ANY_AU, computation_time=0.001)
    make(folder, "run", *flags, "-r", "paced")
    make(folder, "run", *flags, "--flat-out", "-r", "flat")
    make(folder, "checkpoint", *model(), "-n", 2, "-r", "saved")
    yield folder
    shutil.rmtree(folder)


def figures(**values):
    def change(summary):
        for key, value in values.items():
            summary["feedbench"]["figures"][key]["value"] = value

    return change


@pytest.fixture
def flat(made):
    """flat(FOLDER, RATE, LATENCY, CHANGE...) puts flat-out runs there, which differ by `noise`."""

    def add(folder, rate=100, latency=0.001, *changes, runs=3, minute=0, noise=0.003):
        for run in range(runs):
            factor = 1 + noise * (run - (runs - 1) / 2)
            values = figures(**{CEILING: rate * factor, IDLE: latency * factor})
            copy_run(made / "flat", f"{folder}/run{run + 1}", minute + run, values, *changes)

    return add


def gate(*folders, status=0, threshold=0.95):
    return feedbench("compare", *folders, "--fail-below", threshold, status=status)


def compared(*args, status=0):
    found = json.loads(feedbench("compare", *args, "--json", status=status).out)
    return found, {row["figure"]: row for row in found["rows"]}


def test_the_gate_trips_only_for_a_loss_beyond_the_spread(flat):
    def queues_longer(summary):
        summary["feedbench"]["storage"]["read_latency_seconds"] = {"p50": 5, "p99": 9, "p99.9": 9, "max": 9}

    flat("base", 100, 0.001, own(labels={"firmware": "4.2"}))
    flat("narrow", 92, 0.001, series("a"), own(labels={"firmware": "4.3", **HOSTILE}))
    flat("late", 100, 0.006)
    flat("same", 97, 0.00108, queues_longer)
    flat("noisy", 92, noise=0.1)
    gate("base", "narrow", status=4).says("narrow is worse than base", "ratio of 0.920", "label firmware")
    assert "<script" not in Path("comparison.html").read_text()
    gate("base", "same", "late", status=4).says("6.00 times as long", "late has a ratio of 0.167")
    gate("narrow", "base").says("base is better than narrow", "Passed")
    gate("late", "base")
    assert "could hide" not in gate("base", "base").says("does not differ from base beyond the spread").err
    gate("base", "./base", threshold=0.05).says("the same folder", "to allow 5%, give 0.95")
    gate("base", "noisy").says("a loss to 0.95 could hide")
    gate("base", "same", threshold=0.98, status=4)
    found, rows = compared("base", "same", "--fail-below", 0.95)
    assert (rows[CEILING]["finding"], rows[IDLE]["finding"]) == ("worse", "within_spread")
    assert rows[CEILING]["ratio"] == pytest.approx(0.97) and rows[CEILING]["spread"] == 0.01
    assert rows["read_latency_p99_seconds"]["finding"] == "worse"
    assert {key for key, row in rows.items() if row["gated"]} == {CEILING, IDLE}
    assert found["gate"]["outcome"] == "passed" and found["values"] == {"label firmware": ["4.2", "none"]}
    for threshold in ("95", "0", "nan", "5%"):
        gate("base", "base", threshold=threshold, status=2).says("give 0.95")


def test_the_gate_refuses_what_it_cannot_judge(flat, made):
    flat("base")
    flat("once", runs=1)
    flat("other")
    flat("broken")
    for run in (1, 2, 3):
        replace(f"other/run{run}/configs/config.yaml", "batch_size: 2", "batch_size: 1")
        copy_run(made / "paced", f"paced/run{run}", run)
    edit("broken/run3/summary.json", own(status="failed"))
    shutil.copytree("base", "both/flat")
    shutil.copytree("paced", "both/paced")
    fix = "run --flat-out --runs 3"
    gate("paced", "paced", status=2).says("a load that both carried tests neither", fix)
    gate("once", "once", status=2).says("a single run has no spread", fix)
    gate("base", "paced", status=2).says("paced lacks", "flat out, which base has", fix)
    gate("base", "other", status=2).says("did not do the same work", "reader.batch_size")
    gate("base", "broken", status=2).says("run3 in broken has no result: it is failed")
    gate("both", "base", status=2).says("No partner in base")
    gate("base", "both").says("No partner in base")
    assert "same work" not in gate("both", "both").says("a loss there would not show").err
    # A later series stands in for the one that failed.
    flat("broken/again", 90, 0.001, series("again"), minute=10)
    gate("base", "broken", status=4).says("broken holds 2 results", "the latest is compared, which has again/run1")
    assert compared("base", "broken", "--fail-below", 0.8)[0]["gate"]["refusals"] == []


def test_the_gate_refuses_a_cached_side_and_judges_each_setting_of_a_sweep(flat, made):
    def cached(summary):
        summary["feedbench"]["hosts"][0]["served_from_cache"] = True

    flat("cold", 100)
    flat("warm", 900, 0.001, cached)
    gate("cold", "warm", status=2).says("a client's cache served only one")

    in_sweep = own(campaign={"type": "sweep", "id": "a"})
    for folder, rate_of_many in ("before", 100), ("after", 80):
        flat(f"{folder}/many", rate_of_many, 0.001, in_sweep)
        flat(f"{folder}/few", 50, 0.001, in_sweep, minute=10)
        for config in Path(folder, "few").rglob("config.yaml"):
            replace(config, "read_threads: 8", "read_threads: 1")
    gate("before", "after", status=4).says("ratio of 0.800")


def test_the_gate_judges_each_mount_of_a_sweep_and_prefers_a_sweep_with_the_same_tuning(flat):
    def on(path):
        def change(summary):
            summary["feedbench"]["simulated"] = False
            summary["feedbench"]["folders"][0]["path"] = path

        return change

    def in_sweep(name):
        return own(campaign={"type": "sweep", "id": name})

    for folder, rate_of_first in ("before", 100), ("after", 80):
        flat(f"{folder}/a", rate_of_first, 0.001, in_sweep("a"), on("/a"))
        flat(f"{folder}/b", 50, 0.001, in_sweep("a"), on("/b"), minute=10)
    gate("before", "after", status=4).says("ratio of 0.800")
    for path, rate in ("/a", 100), ("/b", 50):
        flat(f"only{path}", rate, 0.001, on(path))
        for folders in ("before", f"only{path}"), (f"only{path}", "before"):
            assert compared(*folders)[1][CEILING]["ratio"] == pytest.approx(1)

    flat("one/few", 50, 0.001, in_sweep("a"), on("/a"))
    for folder, minute in ("early", 0), ("late", 20):
        flat(f"{folder}/many", 100, 0.001, in_sweep("b"), on("/b"), minute=minute)
        flat(f"{folder}/few", 40, 0.001, in_sweep("c"), on("/b"), minute=10)
    for config in Path().glob("*/few/*/configs/config.yaml"):
        replace(config, "read_threads: 8", "read_threads: 1")
    for folder in "early", "late":
        gate("one", folder, status=4).says("ratio of 0.800")


def test_a_sweep_is_paired_by_the_keys_that_it_varied_and_by_no_other():
    def measure(command, folder, bandwidths, threads):
        flags = simulated(au=ANY_AU, computation_time=0.001, num_files_train=2, read_threads=threads)
        paced = ["--paced", "--runs", 1] if command == "sweep" else []
        feedbench(command, *flags, f"storage.simulated.bandwidth={bandwidths}", *paced, "-r", folder)

    def pairs(*folders):
        """The bandwidths of each pair."""
        rows = [row for row in compared(*folders)[0]["rows"] if row["figure"] == "measured_io_MB_per_second"]
        return [tuple(map(bandwidths.get, (row["first"], row["value"]))) for row in rows]

    measure("sweep", "before", "1MiB,2MiB", threads=1)
    measure("sweep", "after", "2MiB,4MiB", threads=2)
    measure("run", "single", "2MiB", threads=2)
    bandwidths = {}
    for path in Path().rglob("config.yaml"):
        rate = read_json(path.parent.with_name("summary.json"))["feedbench"]["measured_io_MB_per_second"]
        bandwidths[rate] = re.search(r"bandwidth: (\w+)", path.read_text())[1]
    for folders in ("before", "after"), ("before", "single"), ("single", "after"):
        ((own_bandwidth, partners),) = pairs(*folders)
        assert own_bandwidth == partners


def test_a_load_that_was_not_carried_is_gated_with_all_its_runs(made):
    def goodput(percent):
        def change(summary):
            summary["feedbench"]["goal"].update(figure="goodput_percentage", threshold=90, met=percent >= 90)
            summary["feedbench"]["figures"]["goodput_percentage"] = {"value": percent, "unit": "%"}

        return change

    for run in range(4):
        copy_run(made / "paced", f"base/run{run}", run, own(measured_io_MB_per_second=100))
        outcome = [MISSED] if run else []
        copy_run(made / "paced", f"slow/run{run}", run, own(measured_io_MB_per_second=83 - run), *outcome)
        copy_run(made / "paced", f"good/run{run}", run, goodput(95))
        copy_run(made / "paced", f"stalled/run{run}", run, goodput(76))
    row = compared("base", "slow", "--fail-below", 0.95, status=4)[1]["measured_io_MB_per_second"]
    assert sorted(row["values"]) == [80, 81, 82, 83] and row["ratio"] == pytest.approx(0.815)
    lines = [line.split() for line in gate("good", "stalled", status=4).out.splitlines()]
    assert ["Against", "the", "first", "1", "0.800"] in lines


def test_one_checkpoint_run_has_the_spread_of_its_saves(made):
    def saves(*rates):
        def change(summary):
            first = summary["feedbench"]["checkpoints"]["saves"][0]
            summary["feedbench"]["checkpoints"]["saves"] = [first | {"GB_per_second": rate} for rate in rates]

        return change

    copy_run(made / "saved", "base", 0, saves(9.9, 10, 10.1))
    copy_run(made / "saved", "slow", 0, saves(8.9, 9, 9.1))
    copy_run(made / "saved", "unloaded", 0, saves(9.9, 10, 10.1), metric(load_checkpoint_duration_mean_seconds=None))
    edit("unloaded/summary.json", lambda s: s["feedbench"]["figures"].pop("load_checkpoint_io_mean_GB_per_second"))
    rows = compared("base", "slow", "--fail-below", 0.95, status=4)[1]
    # Student's t for four degrees of freedom, times the standard error of the difference, over the first mean.
    assert rows[SAVES]["spread"] == pytest.approx(2.776 * 0.1 * (2 / 3) ** 0.5 / 10, rel=0.01)
    assert {"write_latency_p50_seconds", "sync_latency_p99_seconds"} <= rows.keys()
    gate("base", "unloaded", status=2).says("unloaded lacks Load, GiB/s")


def test_maxima_come_first_and_a_lower_one_is_a_loss(made):
    def search(folder, most, limited_by="storage"):
        probes = [
            {"accelerators": load, "load": load, "goal_value": 95 if load <= most else 70, "passed": load <= most}
            for load in range(1, most + 2)
        ]
        record = {"format_version": 1, "status": "complete", "kind": "train", "workload": "unet3d_h100", "hosts": 1}
        record |= {"goal": read_json(made / "paced/summary.json")["feedbench"]["goal"], "probes": probes}
        record |= {"max_accelerators": most, "max_load": most, "limited_by": limited_by, "ceiling_reached": True}
        record |= {CEILING: 110 * most, "ceiling_accelerators": 1.1 * most, IDLE: 0.001}
        Path(folder).mkdir()
        Path(folder, "find-max.json").write_text(json.dumps(record))
        if most:
            of_search = own(campaign={"type": "search", "id": folder})
            copy_run(made / "paced", f"{folder}/confirm-1", 0, of_search, lambda s: s.update(num_accelerators=most))

    for folder, most in {"six": 6, "five": 5, "none": 0}.items():
        search(folder, most)
    search("capped", 4, "max_accelerators")
    done = gate("six", "five", status=4).says("at most 6 accelerators", "at most 5 accelerators", "660.0 MiB/s")
    assert done.out.startswith("Maximum") and "same work" not in done.err
    assert Path("comparison.html").read_text().count("<polyline") == 2
    gate("five", "six")
    gate("six", "none", status=4)
    gate("six", "six", status=2).says("a load that both carried tests neither")
    gate("six", "capped", status=2).says("ended at its cap")
    found, rows = compared("six", "five")
    assert found["same_work"] and [entry["max_load"] for entry in found["maxima"]] == [6, 5]
    assert (rows[CEILING]["ratio"], rows[CEILING]["spread"]) == (pytest.approx(5 / 6), None)
    report(folder="six")
    assert "Ceiling: 660.0 MiB/s" in page()


def test_labels_set_runs_apart_and_stay_text(flat, made):
    flat("tree/a", 100, 0.001, own(labels=HOSTILE), runs=2)
    flat("tree/b", 50, runs=1, minute=5)
    copy_run(made / "paced", "tree/paced", 9)
    done = feedbench("reportgen", "-r", "tree").says("flat out: 2 runs", "Labels: =sum==cmd(), note=<script>")
    assert "missed" not in done.out + done.err + page() and "<script" not in page() and "&#60;script" in page()
    found = report()
    assert [result["met_au_target"] for result in found["results"]] == [True, None, None]
    assert found["results"][1]["labels"] == HOSTILE and list(reasons(found, "set_apart")) == ["b/run1"]
    assert "the label =sum (none, not =cmd())" in reasons(found, "set_apart")["b/run1"]
    assert page().split("flat out</h2>")[1].split('data-figure="')[1].startswith(CEILING)
    for name in ("mlperf_storage_report.csv", "history.csv"):
        with open(name, newline="") as file:
            cells = {(row["label =sum"], row["label note"]) for row in csv.DictReader(file)}
        assert cells == {("'=cmd()", HOSTILE["note"]), ("", "")}


@pytest.mark.parametrize(("runs", "step"), [(1, None), (1, 29), (2, 20)])
def test_a_tree_of_nights_has_a_point_for_each_and_marks_the_step(flat, runs, step):
    noise = random.Random(step or 0)
    for night in range(30):
        is_after = step is not None and night >= step
        changes = [own(labels={"firmware": "4.3" if is_after else "4.2"})]
        changes += [series(f"night {night}")] if runs > 1 else []
        rate, latency = noise.gauss(92 if is_after else 100, 0.8), noise.gauss(0.001, 0.00003)
        flat(f"tree/{night}", rate, latency, *changes, runs=runs, minute=night * DAY)
    Path("history.csv").write_text("somebody's own")
    done = feedbench("reportgen", "-r", "tree").says("30 points from 2030-01-01 to 2030-01-30")
    assert "set apart" not in done.err and Path("history.csv.1").read_text() == "somebody's own"
    (trend,) = report()["trends"]
    with open("history.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["date"] for row in rows] == [f"2030-01-{day:02}" for day in range(1, 31)]
    assert [float(row[CEILING]) for row in rows] == [point["figures"][CEILING] for point in trend["points"]]
    if step is None:
        assert trend["steps"] == [] and "No step" in done.out and not any(row["step"] for row in rows)
        return
    (found,) = trend["steps"]
    date = f"2030-01-{step + 1}"
    assert (found["date"], found["figure"], found["is_loss"]) == (date, CEILING, True)
    assert found["ratio"] == pytest.approx(0.92, abs=0.02)
    assert found["changes"] == ["the label firmware (4.3, not 4.2)"]
    assert f"Step on {date}" in done.out and f"Step on {date}" in page() and f">{date[5:]}: -" in page()
    assert [row["date"] for row in rows if row["step"]] == [date]
