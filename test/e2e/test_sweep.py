"""sweep, and series and sweeps that go on after a stop."""

import csv
import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import ANY_AU, feedbench, model, read_json, simulated, start, tiny, wait_until

QUICK = {"num_files_train": 2, "computation_time": 0.001, "au": ANY_AU}
# It counts the runs, and holds up the one whose number is in the file `stop`.
HOLD = "touch held; while [ -e held ]; do sleep 0.05; done"
COUNTING = ["--before-epoch", f'echo >> count; [ "$(wc -l < count)" != "$(cat stop)" ] || {{ {HOLD}; }}']


def stop_in_run(number, *words, how=signal.SIGINT):
    Path("count").unlink(missing_ok=True)
    Path("stop").write_text(str(number))
    running = start(*words)
    wait_until(lambda: Path("held").exists() or running.process.poll() is not None)
    running.process.send_signal(how)
    wait_until(lambda: "Waiting for the ranks" in running.err.read_text() or running.process.poll() is not None)
    Path("held").unlink()
    return running.finish(128 + how)


def runs_made_by(*words):
    Path("count").unlink()
    Path("stop").write_text("0")
    done = feedbench(*words)
    return len(Path("count").read_text()), done


def test_a_series_stopped_in_its_fourth_run_goes_on_from_there_and_only_with_the_same_settings():
    series = ["run", *simulated(**QUICK), *COUNTING, "--runs", 5, "-r", "out"]
    stop_in_run(4, *series).says("to go on from here, repeat the command with -r out")
    shutil.copytree("out", "stopped")
    first = Path("out/run1/summary.json").read_text()
    made, done = runs_made_by(*series)
    assert made == 2 and Path("out/run1/summary.json").read_text() == first
    done.says("going on after 3 finished runs", "Run 4 of 5")
    (result,) = read_json("out/mlperf_storage_report.json")["feedbench"]["results"]
    assert list(result["runs"]) == [f"run{number}" for number in range(1, 6)]

    # Each of these begins anew, which its first run shows.
    for change in (["-p", "reader.read_threads=3"], ["--label", "fw=2"], ["-n", 2], ["--start-over"]):
        shutil.rmtree("out")
        shutil.copytree("stopped", "out")
        done = stop_in_run(1, *series, *change).says("Run 1 of", "the earlier runs in this folder are now in")
        assert not Path("out/run2").exists() and ("other settings" in done.err) == (change != ["--start-over"])

    shutil.rmtree("out")
    shutil.copytree("stopped", "out")
    shutil.rmtree("out/run2")
    stop_in_run(1, *series).says("Run 1 of", "one of its runs is missing")


def test_a_series_begins_anew_on_another_dataset_and_where_the_rules_allow_no_pause():
    flags = tiny(**QUICK)
    feedbench("datagen", *flags)
    series = ["run", *flags, *COUNTING, "--no-drop-caches", "--runs", 2, "-r", "out"]
    stop_in_run(2, *series)
    feedbench("datagen", *flags, "--replace")
    made, done = runs_made_by(*series)
    assert made == 3 and "the system has changed: against run1, it differs in dataset" in done.err
    assert len(read_json("out/mlperf_storage_report.json")["feedbench"]["results"]) == 1

    stop_in_run(2, *series, "--rules", "v3.0").says("cannot go on: the v3.0 rules allow no such pause")
    stop_in_run(1, *series, "--rules", "v3.0").says("begins anew", "Warm-up run")


def test_a_series_of_checkpoints_has_no_warm_up_and_pools_its_runs():
    flags = [*model(), "-n", 2, "--runs", 2, "-r", "out"]
    feedbench("checkpoint", *flags, "--duration", "1m", "--dry-run").says("Series:    2 runs", "In all:    2 min")
    report = json.loads(feedbench("checkpoint", *flags, "--no-drop-caches", "--json").out)
    assert (report["overall"]["save_checkpoint_count"], report["overall"]["load_checkpoint_count"]) == (2, 2)
    assert read_json("out/run2/summary.json")["feedbench"]["hosts"][0]["cache_clearing"] == "none"


def test_a_dry_run_gives_the_time_of_the_whole_series():
    # Six runs of two epochs of 32 steps.
    flags = [*simulated(computation_time=0.125, epochs=2), "--rules", "v2.0", "--runs", 5, "--dry-run"]
    feedbench("run", *flags).says("In all:    48.0 s for 6 runs", "to start each\n")
    feedbench("run", *flags, "--flat-out", "--duration", "5s").says("probes of about 5 s", "each and for its probes")
    lists = ["-n", "1,2", "-p", "reader.read_threads=1,2,4", "--dry-run"]
    feedbench("sweep", *simulated(), *lists).says("Setting 6: accelerators=2 reader.read_threads=4", "3 min")
    assert not Path("results").exists()


def test_a_sweep_recommends_the_cheapest_of_the_best_resumes_and_keeps_text_as_text():
    # The second bandwidth is so much higher that no load on this machine can change the order.
    flags = [*simulated(read_latency=0.04, **QUICK), "storage.simulated.bandwidth=32KiB,32MiB", *COUNTING]
    label = "=cmd()=<b>\",'"
    sweep = ["sweep", *flags, "--runs", 1, "--label", label[1:], "--label", "+a=1", "-r", "out"]
    stop_in_run(2, *sweep, how=signal.SIGTERM)
    made, done = runs_made_by(*sweep)
    assert made == 1
    done.says("Recommended: storage.simulated.bandwidth=32MiB", "a higher one may be better")
    swept = read_json("out/sweep.json")
    assert [point["within_spread"] for point in swept["points"]] == [False, True]
    for point in swept["points"]:
        stored = read_json(f"out/{point['folders'][0]}/summary.json")["feedbench"]
        assert point["figures"]["ceiling_MB_per_second"]["runs"] == [stored["ceiling_MB_per_second"]]
    rows = list(csv.DictReader(Path("out/sweep.csv").read_text().splitlines()))
    assert [(row["storage.simulated.bandwidth"], row["recommended"]) for row in rows] == [
        ("32768", "false"),
        ("33554432", "true"),
    ]
    assert rows[0]["labels"] == f"'+a=1, {label[1:]}"
    page = Path("out/sweep.html").read_text()
    assert "<b>" not in page and "&#60;b&#62;" in page and "<polyline" in page


def test_a_paced_sweep_says_what_the_closed_division_forbids():
    flags = [*simulated(**QUICK), "reader.prefetch_size=3,4", "--paced", "--runs", 1, "--json"]
    swept = json.loads(feedbench("sweep", *flags).out)
    assert swept["closed_division_allows"] is False and "prefetch_size of at most 2" in swept["conclusion"][-1]
    assert not swept["flat_out"] and "train_au_mean_percentage" in swept["points"][0]["figures"]
    done = feedbench("sweep", *simulated(**QUICK), "reader.read_threads=1,2", "--paced", "--runs", 1)
    done.says("v1.0 rules allows that setting, though not all else in this command")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "nothing to vary"),
        (["reader.read_threads=1,,2"], "empty value"),
        (["reader.read_threads=2,2"], "a value twice"),
        (["reader.read_threads=1,2", "reader.read_threads=4"], "more than once"),
        (["reader.read_threads=1,many"], "many"),
        (["-n", "1,0"], "whole number"),
        (["-n", "1,500"], "with accelerators=500,"),
        ([f"reader.{key}={','.join(map(str, range(1, 40)))}" for key in ("read_threads", "prefetch_size")], "1000"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(words, cause):
    feedbench("sweep", *simulated(), *words, status=2).says(cause)
    assert not Path("results").exists()


def test_a_sweep_may_compare_two_mounts_and_a_series_does_not_go_on_without_its_own(mount):
    mount("other", "-t", "tmpfs", "none")
    feedbench("sweep", *model("data,other"), "-n", 2, "--runs", 1).says("Recommended: checkpoint.checkpoint_folder=")

    hook = ["--between-phases", COUNTING[1]]
    series = ["checkpoint", *model("other"), "-n", 2, *hook, "--runs", 2, "-r", "out"]
    stop_in_run(2, *series)
    first = Path("out/run1/summary.json").read_text()
    subprocess.run(["mount", "-t", "ramfs", "none", "other"], check=True)
    try:
        feedbench(*series, status=1).says("the mount has changed", "give --start-over")
    finally:
        subprocess.run(["umount", "other"], check=True)
    subprocess.run(["mount", "-o", "remount,ro", "other"], check=True)
    refused = feedbench(*series, status=1).says("Read-only")
    assert "give --start-over" not in refused.out + refused.err
    subprocess.run(["mount", "-o", "remount,rw", "other"], check=True)
    assert runs_made_by(*series)[0] == 1 and Path("out/run1/summary.json").read_text() == first
