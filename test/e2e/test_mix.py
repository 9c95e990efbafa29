"""`feedbench mix`: several jobs on one storage."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import (
    BUILD,
    ROOT,
    assert_nothing_left,
    feedbench,
    own_processes,
    read_json,
    start,
    strace,
    take_trace,
)

READER = """
workflow: {train: true}
dataset: {data_folder: data, format: npy, num_files_train: 16, record_length_bytes: 65536}
reader: {data_loader: pytorch, batch_size: 1, read_threads: 4}
train: {computation_time: 0.001}
metric: {au: 0.0001}
"""
SAVER = """
kind: checkpoint
model: {model_size_bytes: 256KiB}
checkpoint: {checkpoint_folder: saves, num_checkpoints_write: 2}
"""
LINK = ["-p", "storage.storage_type=simulated", "storage.simulated.bandwidth=2MiB"]


@pytest.fixture(autouse=True)
def workloads(scratch):
    Path("reader.yaml").write_text(READER)
    Path("<i>saver.yaml").write_text(SAVER)


def statuses():
    return {path.parent.name: read_json(path)["feedbench"]["status"] for path in Path("out").glob("*/summary.json")}


def assert_none_says_success():
    assert not [path for path in Path("out").rglob("*") if path.is_file() and "success" in path.read_text()]
    assert_nothing_left()


def test_jobs_of_two_kinds_share_one_link_and_each_is_told_what_it_lost():
    done = feedbench("mix", "reader.yaml:2", "<i>saver.yaml:1", "-r", "out", "--duration", 1, *LINK)
    done.says("1: reader, 2 accelerators", "2: <i>saver, 1 rank", "Save, GiB/s", "Alone and together, job 1 meets its")
    mix = read_json("out/mix.json")
    assert statuses() == {f"{stage}-{job}": "complete" for stage in ("alone", "together") for job in (1, 2)}
    assert (mix["status"], mix["shared_seconds"]) == ("complete", 1)
    rates = [job["together"]["MB_per_second"] for job in mix["jobs"]]
    # A write counts when it is queued, so the last may be ahead of the link.
    assert min(rates) > 0 and mix["total_MB_per_second"] == pytest.approx(sum(rates)) and sum(rates) < 2.6
    for job in mix["jobs"]:
        kept = job["together"]["MB_per_second"] / job["alone"]["MB_per_second"]
        assert job["lost_percentage"]["MB_per_second"] == pytest.approx(100 * (1 - kept))
    page = Path("out/mix.html").read_text()
    assert page.count("<svg") == 2 and "all jobs" in page and "<i>" not in page

    report = json.loads(feedbench("reportgen", "-r", "out", "--json").out)
    assert [len(result["runs"]) for result in report["feedbench"]["results"]] == [1] * 4
    assert "shared the storage with 1 other job" in str(
        read_json("out/together-1/summary.json")["feedbench"]["warnings"]
    )


def test_without_a_duration_each_job_is_as_long_alone_as_together():
    slow = ["2:checkpoint.time_between_checkpoints=1"]
    done = feedbench("mix", "reader.yaml:1", "<i>saver.yaml:1", "-r", "out", *LINK[:2], *slow).says("Timing job 2")
    mix = read_json("out/mix.json")
    assert mix["shared_seconds"] >= 1 and "-0.0%" not in done.out
    # Its own 16 steps take 0.016 s.
    assert mix["jobs"][0]["alone"]["seconds"] > 0.9 * mix["shared_seconds"]


def test_a_job_that_saves_in_only_one_of_its_runs_gets_a_warning():
    # Alone its 16 steps take 0.5 s of the link, and beside 4 other ranks 2.5 s.
    saves = ["1:workflow.checkpoint=true", "1:checkpoint.checkpoint_after_epoch=1"]
    done = feedbench(
        "mix", "reader.yaml:1", "reader.yaml:4", "--duration", 1.5, *LINK, *saves, "2:dataset.num_files_train=999"
    )
    done.says("job 1 got to a save in only one of its runs")


def test_no_run_spends_its_time_on_deleting_the_saves_of_the_run_before():
    feedbench("datagen", "-w", "reader.yaml")
    Path("timed").mkdir()
    Path("timed/notes").write_text("mine")
    by_time = ["1:workflow.checkpoint=true", "1:checkpoint.checkpoint_folder=timed", "1:checkpoint.interval=0.1"]
    # With this pause the second job saves only once in each run, and so replaces none of its own.
    once = "2:checkpoint.time_between_checkpoints=60"
    feedbench("mix", "reader.yaml:1", "<i>saver.yaml:1", "-r", "out", "--duration", 0.5, "-p", *by_time, once)
    for job, folder in (1, "timed"), (2, "saves"):
        own = read_json(f"out/together-{job}/summary.json")["feedbench"]
        assert "delete_latency_p50_seconds" not in own["figures"]
        saved = {save["name"] for save in own["checkpoints"]["saves"]}
        assert saved and {path.name for path in Path(folder).glob("global*")} == saved
    assert Path("timed/notes").read_text() == "mine"


def test_a_mix_deletes_in_advance_only_what_it_has_saved_itself():
    feedbench("datagen", "-w", "reader.yaml")
    saves = ["-p", "workflow.checkpoint=true", "checkpoint.checkpoint_folder=timed", "checkpoint.interval=1us"]
    feedbench("run", "-w", "reader.yaml", *saves, "train.total_training_steps=3")
    earlier = set(Path("timed").glob("global*"))
    assert len(earlier) == 3
    never = ["1:workflow.checkpoint=true", "1:checkpoint.checkpoint_folder=timed", "1:checkpoint.interval=30m"]
    # How far this job gets depends on the storage, so no plan has the names that it leaves.
    unpaced = ["2:workflow.checkpoint=true", "2:train.computation_time=0", "2:checkpoint.keep_last=2"]
    flags = ["--duration", 0.5, "-p", *never, *unpaced, "2:checkpoint.checkpoint_folder=counted"]
    feedbench("mix", "reader.yaml:1", "reader.yaml:1", *flags).says("may replace 3 checkpoints")
    assert set(Path("timed").glob("global*")) == earlier
    assert len(list(Path("counted").glob("global*"))) <= 2


def test_time_spent_on_deleting_the_saves_of_another_mix_gets_a_warning():
    jobs = [
        "mix",
        "<i>saver.yaml:1",
        "<i>saver.yaml:1",
        "--duration",
        0.2,
        "-p",
        "checkpoint.time_between_checkpoints=9",
    ]
    jobs.append("2:checkpoint.checkpoint_folder=more")
    assert "deleting the checkpoints" not in feedbench(*jobs).err
    done = feedbench(*jobs, via=[*strace("unlink,unlinkat"), "-e", "inject=unlink,unlinkat:delay_enter=10ms"])
    done.says("job 1 alone: deleting the checkpoints of earlier runs took")
    assert "together: deleting" not in done.err


def test_a_job_that_restarts_from_its_own_save_only_together_gets_a_warning():
    feedbench("datagen", "-w", "reader.yaml")
    saves = ["workflow.checkpoint=true", "checkpoint.checkpoint_folder=timed", "checkpoint.steps_between_checkpoints=2"]
    feedbench("run", "-w", "reader.yaml", "-p", *saves, "train.total_training_steps=2")
    restarts = [f"1:{setting}" for setting in (*saves, "checkpoint.restart=true")]
    done = feedbench("mix", "reader.yaml:1", "<i>saver.yaml:1", "--duration", 0.2, "-p", *restarts)
    done.says("job 1 restarted together from a checkpoint that it had saved alone")


@pytest.mark.parametrize("other_path", ["link", "data/../saves"])
def test_a_folder_is_known_by_any_path_to_it(other_path):
    for folder in "saves", "data":
        Path(folder).mkdir()
    Path("link").symlink_to("saves")
    loads = ["2:checkpoint.num_checkpoints_write=0", "2:checkpoint.num_checkpoints_read=1"]
    flags = ["-p", *loads, f"2:checkpoint.checkpoint_folder={other_path}"]
    feedbench("mix", "<i>saver.yaml:1", "<i>saver.yaml:1", *flags, status=2).says(
        "job 1 would replace what job 2 reads"
    )


def test_a_job_whose_save_outlasts_the_time_gets_a_warning():
    done = feedbench(
        "mix", "<i>saver.yaml:1", "reader.yaml:1", "--duration", 0.1, *LINK, "1:model.model_size_bytes=1MiB"
    )
    done.says("job 1 moved", "of its bytes after the time was up")


def test_a_kind_without_a_duration_runs_as_it_is_and_an_earlier_mix_is_kept():
    toy = {"program": BUILD / "bin" / "toy_feedbench"}
    browse = ROOT / "test" / "toy" / "browse.yaml"
    feedbench("datagen", "-w", browse, **toy)
    feedbench("run", "-w", browse, "--duration", 5, status=2, **toy).says("cannot be given a duration")
    Path("out").mkdir()
    Path("out/mix.html").write_text("mine")
    for _ in range(2):
        mix = json.loads(feedbench("mix", f"{browse}:1", "<i>saver.yaml:1", "-r", "out", "--json", **toy).out)
    assert [job["kind"] for job in mix["jobs"]] == ["browse", "checkpoint"]
    assert mix["shared_seconds"] <= mix["jobs"][0]["together"]["seconds"]
    assert read_json("out/earlier/1/mix.json")["status"] == "complete"
    assert Path("out/mix.html.1").read_text() == "mine"


def test_jobs_on_one_dataset_do_not_read_it_in_step():
    feedbench("datagen", "-w", "reader.yaml")
    short = ["-p", "train.total_training_steps=2", "reader.read_threads=1"]
    feedbench("mix", "reader.yaml:2", "reader.yaml:1", *short, via=strace("openat")).says(
        "jobs 1 and 2 read one dataset"
    )
    # Besides these, the checks open a few files at both ends.
    opened = {int(re.search(r"img_(\d+)", line).group(1)) for line in take_trace()}
    assert {0, 1, 8, 9, 4, 5} <= opened and len(opened) < 16


def test_when_one_job_fails_all_stop_and_none_says_success():
    running = start("mix", "reader.yaml:1", "<i>saver.yaml:1", "-r", "out", "--duration", 2, *LINK).wait_for(
        "all together"
    )
    ranks = []
    while len(ranks) < 2:
        ranks = sorted(pid for pid, env in own_processes().items() if "OMPI_COMM_WORLD_RANK" in env)
        assert running.process.poll() is None
    os.kill(ranks[0], signal.SIGKILL)
    done = running.finish(1).says("job 1 (reader)", "Kept 4 runs in out, marked failed")
    assert done.err.count("error:") == 1
    assert set(statuses().values()) == {"failed"} and len(statuses()) >= 3
    assert read_json("out/mix.json")["status"] == "failed"
    assert_none_says_success()


def test_a_stop_ends_the_mix_and_keeps_what_was_measured():
    running = start("mix", "reader.yaml:1", "reader.yaml:1", "-r", "out", "--duration", "1h", *LINK, "--verbose")
    running.wait_for("Epoch 1: ")
    running.process.send_signal(signal.SIGINT)
    running.finish(130).says("stopped by SIGINT")
    assert statuses() == {"alone-1": "interrupted"} and read_json("out/mix.json")["status"] == "interrupted"
    assert_none_says_success()


@pytest.mark.parametrize(
    ("jobs", "words"),
    [
        (["<i>saver.yaml:1", "reader.yaml:1"], ["job 2 (reader)", "datagen"]),
        (
            ["<i>saver.yaml:1", "<i>saver.yaml:1"],
            ["jobs 1 and 2 would both write in", "-p 2:checkpoint.checkpoint_folder="],
        ),
        (
            [
                "<i>saver.yaml:1",
                "<i>saver.yaml:1",
                "-p",
                "1:checkpoint.num_checkpoints_write=0",
                "checkpoint.num_checkpoints_read=1",
            ],
            ["job 2 would replace what job 1 reads in"],
        ),
        (
            [
                "<i>saver.yaml:1",
                "reader.yaml:1",
                "-p",
                "2:checkpoint.checkpoint_folder=saves",
                "2:checkpoint.restart=true",
            ],
            ["job 1 would replace what job 2 reads in"],
        ),
    ],
    ids=["no dataset", "one folder for two", "loads beside saves", "a restart beside saves"],
)
def test_a_mix_that_cannot_run_is_refused_before_any_job_has_run(jobs, words):
    feedbench("mix", *jobs, "-r", "out", status=2).says(*words)
    assert not Path("out").exists() and not list(Path().glob("saves/*")) + list(Path().glob("saves/.feedbench-*"))
    assert_nothing_left()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["reader.yaml:1"], "from 2 to 32 jobs"),
        (["reader.yaml:1", "reader.yaml"], "a colon and a number"),
        (["reader.yaml:1", "reader.yaml:0"], "a colon and a number"),
        (["reader.yaml:1", "reader.yaml:1", "-p", "3:train.epochs=2"], "for job 3"),
        (["reader.yaml:1", "reader.yaml:100"], "job 2 (reader): 16 files give 100 accelerators"),
        (["reader.yaml:1", "reader.yaml:1", "-p", "2:dataset.keep_files=false"], "job 2 (reader) could not run twice"),
        (["reader.yaml:1", "reader.yaml:1", "--hosts", "elsewhere.test", *LINK, "--dry-run"], "only on this machine"),
        (["reader.yaml:1", "reader.yaml:1", *LINK, "2:storage.simulated.bandwidth=1MiB"], "share one simulated link"),
        (
            ["reader.yaml:1", "reader.yaml:1", "-p", "1:workflow.checkpoint=true", "1:train.computation_time=0"],
            "set checkpoint.keep_last, or",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_command_that_cannot_be_right_gets_one_error(words, message):
    feedbench("mix", *words, status=2).says(message)
    assert not Path("results").exists()


def test_one_bandwidth_may_be_spelled_in_two_ways():
    done = feedbench(
        "mix", "reader.yaml:1", "reader.yaml:1", *LINK, "2:storage.simulated.bandwidth=2097152", "--dry-run"
    )
    done.says("a tenth longer than the longest took")


def test_the_plan_shows_each_job_with_its_own_overrides():
    words = ["reader.yaml:1", "resnet50:8", "-g", "h100", "--duration", "10m", "-p", "2:reader.batch_size=100"]
    done = feedbench("mix", *words, "--dry-run")
    done.says("epochs of 16 steps for 10 min", "Job 2:     resnet50_h100", "epochs of 1601 steps", "30 min")
