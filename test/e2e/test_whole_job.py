"""Goodput, saves in the background, restarts, durations and stops, with real ranks and files."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import (
    ANY_AU,
    FEEDBENCH,
    MPICH_FEEDBENCH,
    OPEN_MPI,
    ROOT,
    assert_no_success,
    assert_nothing_left,
    checkpoint,
    feedbench,
    flip,
    model,
    needs_mpich,
    needs_s3,
    rank_pids,
    read_json,
    run,
    simulated,
    start,
    strace,
    summary,
    take_trace,
    tiny,
    wait_until,
)

LLAMA = [
    f"model.transformer.{key}"
    for key in ("vocab_size=1024", "hidden_size=128", "ffn_hidden_size=256", "num_attention_heads=8", "num_kv_heads=2")
] + ["model.num_layers=2", "model.parallelism.zero_stage=3", "checkpoint.layout=dcp"]


def saving(*keys, of=tiny, **overrides):
    """Training that saves after every 4 steps, of which one rank has 32."""
    saves = {"checkpoint": True, "steps_between_checkpoints": 4, "checkpoint_folder": "saves", "au": ANY_AU}
    return [*of(**saves | overrides), *keys]


def assert_bundles(results):
    packed = feedbench("bundle", "-r", results, "--system", ROOT / "configs/system.yaml", "--json")
    feedbench("bundle", "--check", json.loads(packed.out)["folder"])


def test_a_job_restarts_on_other_ranks_from_the_newest_whole_checkpoint():
    flags = saving(*LLAMA, "checkpoint.async=true", "checkpoint.fsync=true")
    feedbench("datagen", *flags)
    saved = run(*flags, "-n", 2, via=strace("openat,rename,renameat,renameat2"))["feedbench"]["checkpoints"]["saves"]
    assert [save["name"] for save in saved] == [f"global_epoch1_step{step}" for step in (4, 8, 12, 16)]
    assert sorted(os.listdir("saves/global_epoch1_step12")) == [".metadata", "__0_0.distcp", "__1_0.distcp"]
    calls = [line for line in take_trace("/global_epoch1_step12/") if "O_CREAT" in line or "rename" in line]
    assert [".metadata.tmp" in line for line in calls if "= -1" not in line] == [False, False, True, True]

    record = Path("saves/.feedbench/global_epoch1_step16.json")
    record.write_text(json.dumps(read_json(record) | {"complete": False}))
    restart = [*flags, "checkpoint.restart=true", "workflow.checkpoint=false", "-n", 3]
    own = run(*restart)["feedbench"]
    (load,) = own["checkpoints"]["loads"]
    assert (load["name"], load["saved_by_ranks"]) == ("global_epoch1_step12", 2)
    assert load["bytes"] == saved[2]["bytes"]
    assert load["bytes_read"] == pytest.approx(2 * saved[0]["bytes"], rel=0.05)
    assert own["figures"]["restart_seconds"]["value"] > load["duration_seconds"]

    feedbench("run", *restart, "-p", "model.num_layers=3", status=2).says("on the ranks that saved it", "model.*")
    feedbench("run", *restart, "-p", "checkpoint.layout=deepspeed", status=2).says("checkpoint.layout=dcp")
    flip(Path("saves/global_epoch1_step12/__1_0.distcp"))
    feedbench("run", *restart, status=1).says("__1_0.distcp is damaged")


def test_a_restart_that_saves_on_other_ranks_can_be_bundled():
    flags = saving(*LLAMA, steps_between_checkpoints=8)
    feedbench("datagen", *flags)
    run(*flags, "-n", 2)
    feedbench("run", *flags, "checkpoint.restart=true", "-n", 3, "-r", "restarted")
    assert_bundles("restarted")


def test_saves_by_time_replace_those_of_an_earlier_run_and_no_others():
    feedbench("datagen", *saving())
    run(*saving(steps_between_checkpoints=32))
    # With the shortest interval each step ends with a save, so the step limit decides the names.
    for steps in (12, 6):
        run(*saving("checkpoint.interval=1us", "checkpoint.keep_last=2", total_training_steps=steps))
    assert sorted(path.name for path in Path("saves").glob("global*")) == [
        f"global_epoch1_step{step}" for step in (32, 5, 6)
    ]


def pretend_8_tib(checkpoint_name):
    """A sparse file makes the checkpoint large, and its record must agree."""
    record = Path(f"saves/.feedbench/{checkpoint_name}.json")
    (name,) = read_json(record)["files"]
    os.truncate(f"saves/{checkpoint_name}/{name}", 2**43)
    record.write_text(json.dumps(read_json(record) | {"files": {name: 2**43}}))


def test_the_space_check_does_not_rely_on_the_name_of_a_save_by_time():
    by_time = saving("checkpoint.interval=1us", model_size="1MiB", total_training_steps=2)
    feedbench("datagen", *by_time)
    run(*by_time, "checkpoint.keep_last=1")
    pretend_8_tib("global_epoch1_step2")
    # The one save is planned for step 2. After a slow first step it would come there, and spare the old checkpoint.
    huge = [*by_time, "model.model_size_bytes=8TiB", "checkpoint.interval=15ms"]
    feedbench("doctor", *huge, status=1).says("8.00 TiB")


def test_the_space_check_credits_only_the_checkpoints_that_will_be_replaced():
    by_time = saving("checkpoint.interval=1us", "checkpoint.keep_last=1", model_size="1MiB")
    feedbench("datagen", *by_time)
    run(*by_time, "train.total_training_steps=9")
    run(*saving(steps_between_checkpoints=1, total_training_steps=2))
    pretend_8_tib("global_epoch1_step9")
    huge = [*by_time, "model.model_size_bytes=8TiB", "train.total_training_steps=2"]
    feedbench("run", *huge, status=1).says("may replace 1 checkpoint", "16.0 TiB")


def test_saves_with_a_duration_and_no_compute_time_need_a_bound_and_room_for_it():
    flags = [
        *saving(epochs=None, computation_time=0, steps_between_checkpoints=-1),
        "checkpoint.checkpoint_after_epoch=3",
    ]
    feedbench("run", *flags, "--duration", "2h", status=2).says("could fill any storage", "checkpoint.keep_last")
    feedbench("datagen", *flags)
    huge = [*flags, "checkpoint.keep_last=2", "model.model_size_bytes=100TiB", "--duration", "2h"]
    feedbench("run", *huge, "--dry-run").says("in 300.0 TiB", "decides the number of saves")
    feedbench("run", *huge, status=1).says("the checkpoints", "300.0 TiB")
    by_both = ["-p", "checkpoint.interval=2h", "checkpoint.steps_between_checkpoints=32"]
    feedbench("run", *huge, *by_both, "--dry-run").says("in 300.0 TiB")


def test_find_max_tries_only_as_many_ranks_as_get_to_a_save():
    flags = saving(f"metric.goodput={ANY_AU}", of=simulated, num_files_train=200, batch_size=1, num_samples_per_file=1)
    feedbench("find-max", *flags, "checkpoint.steps_between_checkpoints=201", status=2).says("before its first save")
    feedbench("find-max", *flags, "checkpoint.steps_between_checkpoints=101").says("At least 1 ", "their first save")


def test_find_max_passes_no_probe_that_has_not_saved():
    files = {"num_files_train": 200, "batch_size": 1, "num_samples_per_file": 1, "steps_between_checkpoints": -1}
    flags = saving("checkpoint.checkpoint_after_epoch=1", f"metric.goodput={ANY_AU}", of=simulated, **files)
    feedbench("find-max", *flags, "--duration", 0.5, status=2).says("a run on 1 accelerator would end before its first")

    # The plan has a save after 40 steps, but this link leaves time for only about 10.
    slow = [*flags, "checkpoint.steps_between_checkpoints=40", "storage.simulated.bandwidth=80KiB", "metric.au=0.9"]
    found = json.loads(feedbench("find-max", *slow, "--duration", 0.5, "-n", 1, "-r", "out", "--json").out)
    assert [probe["passed"] for probe in found["probes"]] == [False]
    assert found["limited_by"] == "unclear"
    assert "the run ended before its first save" in found["verdict"]["finding"]


def test_find_max_says_before_its_first_probe_that_it_may_replace_checkpoints():
    by_time = saving("checkpoint.interval=1us", model_size="1MiB", num_files_train=80)
    feedbench("datagen", *by_time)
    run(*by_time, "train.total_training_steps=2")
    done = feedbench("find-max", *by_time, "metric.goodput=1", "-n", 1, "--duration", 0.2)
    assert "may replace 2 checkpoints" in done.err.partition("Probe with")[0]


def test_datasize_counts_a_whole_job_s_steps_and_checkpoints():
    sizing = ["datasize", "-w", "llama3-70b-job", "--client-host-memory-in-gb", 512]
    feedbench(*sizing, "-n", 8).says("Run time: 38 minutes", "Checkpoints: 2.31 TiB more, for 3 of 788.5 GiB each")
    feedbench(*sizing, "-n", 12, status=2).says("multiple of 8")


def test_a_workload_that_sets_goodput_and_does_not_save_is_told_so():
    Path("job.yaml").write_text("workflow: {train: true}\ntrain: {computation_time: 1}\nmetric: {goodput: 0.9}\n")
    feedbench("run", "-w", "job.yaml", "--dry-run").says("metric.goodput needs workflow.checkpoint=true")


def test_a_distributed_checkpoint_of_pytorch_itself_is_left_alone():
    theirs = Path("data/global_epoch1_step1/__0_0.distcp")
    theirs.parent.mkdir(parents=True)
    theirs.write_text("theirs")
    feedbench("checkpoint", *model(), "checkpoint.layout=dcp", "-n", 2, status=2).says("did not write")
    assert theirs.read_text() == "theirs"


def test_a_mount_without_rename_is_refused_before_the_first_distributed_checkpoint(quirky):
    quirky("--objects", "--allow-delete")
    feedbench("checkpoint", *model("mnt/saves"), "checkpoint.layout=dcp", "-n", 2, status=1).says("without rename")
    assert not list(Path("store").rglob("*.distcp"))


@needs_s3
def test_background_saves_to_a_bucket_load_on_other_ranks(bucket):
    flags = saving(*LLAMA, "checkpoint.async=true", "checkpoint.restart=false", checkpoint_folder=f"s3://{bucket}/c")
    feedbench("datagen", *flags)
    assert len(run(*flags, "-n", 2)["feedbench"]["checkpoints"]["saves"]) == 4
    loads = run(*flags, "checkpoint.restart=true", "-n", 3)["feedbench"]["checkpoints"]["loads"]
    assert [(load["name"], load["saved_by_ranks"]) for load in loads] == [("global_epoch1_step16", 2)]


def test_a_job_that_is_killed_in_a_background_save_restarts_from_the_one_before():
    flags = saving("checkpoint.async=true", "model.model_size_bytes=64MiB", computation_time=0.001)
    feedbench("datagen", *flags)
    running = start("run", *flags, "-n", 1)
    rank = wait_until(rank_pids)[0]
    wait_until(lambda: list(Path("saves").glob("*step8/*.pt")))
    os.kill(rank, signal.SIGKILL)
    running.finish(None)
    records = [read_json(path) | {"name": path.stem} for path in Path("saves/.feedbench").glob("*.json")]
    newest = max((record["name"] for record in records if record["complete"]), key=lambda name: (len(name), name))
    own = run(*flags, "checkpoint.restart=true", "workflow.checkpoint=false", "-n", 1)["feedbench"]
    assert [load["name"] for load in own["checkpoints"]["loads"]] == [newest]


def test_goodput_is_the_goal_of_the_exit_status_the_report_and_the_bundle():
    # Each save takes 0.1 s beside 0.04 s of steps.
    flags = saving(of=simulated, bandwidth="10MiB", model_size="1MiB", total_training_steps=12)
    done = feedbench("run", *flags, "metric.goodput=0.5", "--require-au", "-r", "out", status=3)
    done.says("against a target of 50%", "3 saves: stall mean", "Bottleneck: the saving of checkpoints")
    assert summary()["metric"]["train_au_meet_expectation"] == "success"
    assert summary()["feedbench"]["figures"]["goodput_percentage"]["value"] < 100 * 0.11 / 0.4
    feedbench("reportgen", "-r", "out").says("goodput misses the target", "Goodput, %: ")

    feedbench("run", *flags, f"metric.goodput={ANY_AU}", "checkpoint.async=true", "--require-au", "-r", "passed")
    assert_bundles("passed")


def test_find_max_goes_by_goodput_in_whole_copies_and_past_too_few_ranks():
    # The copy to host memory takes 1.6 s on 2 ranks, and half as long on twice the ranks, beside 0.19 s of steps.
    keys = [*LLAMA, "model.parallelism.tensor=2", "checkpoint.async=true", "checkpoint.snapshot_bandwidth=1.6MiB"]
    flags = saving(*keys, of=simulated, num_files_train=200, total_training_steps=20, steps_between_checkpoints=20)
    found = json.loads(feedbench("find-max", *flags, "metric.goodput=0.12", "-n", 4, "-r", "out", "--json").out)
    assert found["goal"]["figure"] == "goodput_percentage"
    assert not found["probes"][0]["passed"]
    assert [probe["load"] for probe in found["probes"]] == [2, 4]


def test_saves_that_share_the_link_slow_the_reads_and_the_verdict_says_so():
    # A batch takes 0.02 s of the link, and waits 0.2 s for the writes that are ahead of it during a save.
    reads = {"record_length": 400_000, "batch_size": 1, "num_samples_per_file": 1, "num_files_train": 24}
    link = {"bandwidth": "20MiB", "model_size": "16MiB", "steps_between_checkpoints": 12, "au": 0.9}
    flags = saving(of=lambda **keys: simulated("unet3d", **keys), computation_time=0.05, read_threads=1, **reads | link)
    verdict = run(*flags, "checkpoint.async=true", "train.total_training_steps=23")["feedbench"]["verdict"]
    assert "Background saves slowed the reads" in verdict["evidence"]


@pytest.mark.parametrize(
    ("program", "via"),
    [(FEEDBENCH, []), pytest.param(MPICH_FEEDBENCH, [], marks=needs_mpich), (FEEDBENCH, [*OPEN_MPI, "-n", 2])],
    ids=["ompi", "mpich", "own launcher"],
)
def test_a_stop_keeps_the_part_of_an_epoch_that_was_measured(program, via):
    flags = saving("checkpoint.async=true", of=simulated, num_files_train=100_000, steps_between_checkpoints=20)
    running = start("run", *flags, "-n", 2, "-r", "out", program=program, via=via).wait_for("Saved")
    for pid in rank_pids().values() if via else [running.process.pid]:
        os.kill(pid, signal.SIGINT)
    running.finish(130)
    own = summary()["feedbench"]
    assert own["status"] == "interrupted"
    assert_no_success()
    assert_nothing_left()
    # Ranks that get the signal themselves have only half a second, which a busy machine may not give them.
    if via and "partial_epoch" not in own:
        return
    steps = own["partial_epoch"]["steps"]
    assert steps >= 20 and own["samples_read"] == 2 * 2 * steps
    assert [sum(map(len, read_json(f"out/{rank}_output.json")["1"]["compute"].values())) for rank in (0, 1)] == [
        steps
    ] * 2


def test_a_second_stop_does_not_wait_for_ranks_that_wait_for_a_batch():
    running = start("run", *simulated(read_latency=1000), "-r", "out").wait_for("Training")
    running.process.send_signal(signal.SIGINT)
    running.wait_for("Ctrl-C again stops at once")
    running.process.send_signal(signal.SIGINT)
    running.finish(130).says("stopped by SIGINT", "Kept 0 finished epochs")
    assert_nothing_left()


def test_saves_and_loads_share_a_duration_and_need_no_more_space():
    flags = [word for word in model() if "num_checkpoints" not in word]
    result = checkpoint(*flags, "-n", 2, "--duration", "1s")
    transfers = result["feedbench"]["checkpoints"]
    assert transfers["saves"] and transfers["loads"]
    assert {save["name"] for save in transfers["saves"]} <= {f"global_epoch1_step{step}" for step in range(1, 11)}
    assert float(read_json("out/per_epoch_stats.json")["1"]["duration"]) >= 0.99
    assert_bundles("out")
    counted = checkpoint(*model(), "-n", 2, "--duration", "2h")["feedbench"]["checkpoints"]
    assert (len(counted["saves"]), len(counted["loads"])) == (1, 1)


@pytest.mark.parametrize(
    ("typed", "shown"), [("90", "1 min 30 s"), ("90s", "1 min 30 s"), ("30m", "30 min"), ("2h", "2 h")]
)
def test_a_duration_may_have_a_unit(typed, shown):
    feedbench("run", *tiny(epochs=None), "--duration", typed, "--dry-run").says(f"Duration:  {shown}")


@pytest.mark.parametrize("typed", ["0", "-1", "2d", "1h30m", "soon"])
def test_a_duration_that_cannot_be_right_is_refused(typed):
    feedbench("run", *tiny(), f"--duration={typed}", status=2).says(f"--duration {typed}")


@pytest.mark.parametrize("in_background", [False, True])
def test_the_plan_counts_the_saves(in_background):
    # 200 s follow the first step, so a goodput of 50% leaves 200 s. Two blocking saves may take 100 s each.
    # In the background the first begins at 100 s, and the two may end at 401 s.
    steps = {"num_files_train": 1000, "total_training_steps": 201, "computation_time": 1}
    flags = saving(f"checkpoint.async={in_background}", steps_between_checkpoints=100, model_size="400MiB", **steps)
    plan = feedbench("run", *flags, "metric.goodput=0.5", "checkpoint.snapshot_bandwidth=0", "--dry-run").out
    assert "Duration:  6 min 41 s at most, if storage keeps up: 3 min 21 s of steps, and 3 min 20 s for 2 saves" in plan
    mib_per_second = float(re.search(r"and ([\d.]+) MiB/s of writes during a save", plan).group(1))
    assert mib_per_second == pytest.approx(400 / (150.5 if in_background else 100), rel=0.01)
