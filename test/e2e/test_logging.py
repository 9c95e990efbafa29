"""What --verbose adds, what --quiet leaves, and that neither changes a result."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness import (
    ANY_AU,
    DLIO_BENCHMARK,
    FEEDBENCH,
    MPICH_FEEDBENCH,
    OPEN_MPI,
    PATIENCE,
    ROOT,
    counts,
    feedbench,
    model,
    needs_mpich,
    read_json,
    simulated,
    summary,
    tiny,
    wait_until,
)

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}"
HOST = socket.gethostname()
# On a machine without a network, Open MPI 5 would print that TCP reaches nobody.
SILENT_OPEN_MPI = [*OPEN_MPI, "--mca", "btl", "^tcp"]
# Each step takes its own batch from storage, so each has a wait to report.
STARVED = {"read_threads": 0, "read_latency": 0.001, "computation_time": 0.001, "batch_size": 1, "au": ANY_AU}


def ranks_heard(text, words):
    return {int(rank) for rank in re.findall(rf"\[rank (\d+) on {re.escape(HOST)}\] {words}", text)}


def log():
    return Path("out/dlio.log").read_text()


def flood(steps):
    return simulated("unet3d", num_files_train=steps, num_samples_per_file=1, **STARVED)


@pytest.mark.parametrize(("program", "ranks"), [(FEEDBENCH, 64), pytest.param(MPICH_FEEDBENCH, 4, marks=needs_mpich)])
def test_verbose_messages_carry_their_rank_and_host(program, ranks):
    flags = [*flood(ranks * 20), "-n", ranks, "-r", "out", "--start-timeout", PATIENCE]
    done = feedbench("run", *flags, "--verbose", program=program)
    for text in (done.err, log()):
        for words in ("has the job", r"step \d+ waited", "epoch took .*20 opens"):
            assert ranks_heard(text, words) == set(range(ranks))
    assert "[rank" not in done.out and "Launching: " in done.err
    assert all(re.match(rf"{TIME} \[rank", line) for line in log().splitlines() if "[rank" in line)


def test_without_the_flag_no_rank_is_heard():
    done = feedbench("run", *flood(40), "-n", 2, "-r", "out")
    assert "[rank" not in done.err + done.out + log()
    assert "Launching: " in log() and "Launching: " not in done.err


def test_a_flood_is_cut_counted_and_leaves_the_result_as_it_is():
    flags = [*flood(3000), "-n", 2, "-r", "out"]
    feedbench("run", *flags)
    plain = summary()
    done = feedbench("run", *flags, "--verbose")
    assert counts(summary()) == counts(plain)
    assert not [warning for warning in summary()["feedbench"]["warnings"] if "rank" in warning and "waited" in warning]

    shown = len(re.findall(r"step \d+ waited", done.err))
    left_out = sum(int(count) for count in re.findall(r"(\d+) messages? left out", done.err))
    assert left_out > 0 and shown + left_out == 3000


def test_ranks_do_not_wait_for_a_reader_that_has_stopped():
    """Each rank's standard error is a pipe that nobody reads until the last epoch has been written."""
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDWR | os.O_NONBLOCK)
    flags = [*flood(400), "train.epochs=2", "-n", 2, "-r", "out", "--verbose"]
    rank = 'if [ "$OMPI_COMM_WORLD_RANK" = 1 ]; then exec "$@" 2> pipe; else exec "$@"; fi'
    # Full before the job starts.
    with pytest.raises(BlockingIOError):
        while True:
            os.write(reader, b"\n" * 4096)
    words = [*SILENT_OPEN_MPI, "-n", 2, "sh", "-c", rank, "sh", FEEDBENCH, "run", *flags]
    job = subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_until(lambda: Path("out/dlio.log").exists() and "Epoch 2/2: " in log())
    os.read(reader, 1 << 20)
    assert job.wait(PATIENCE) == 0
    assert b"[rank 1 on " in (heard := os.read(reader, 1 << 20)) and b"400 messages left out" in heard
    os.close(reader)


def test_under_a_users_launcher_each_rank_prints_its_own_messages():
    overrides = [f"++workload.{word}" for word in flood(40) if "=" in word]
    words = ["workload=unet3d_h100", *overrides, "++hydra.run.dir=out"]
    how = {"program": DLIO_BENCHMARK, "via": [*SILENT_OPEN_MPI, "-n", 2]}
    assert ranks_heard(feedbench(*words, "--verbose", **how).err, "epoch took") == {0, 1}
    assert ranks_heard(log(), "epoch took") == {0}
    quiet = feedbench(*words, "--quiet", **how)
    assert quiet.err == "" and "[METRIC]" in quiet.out


def test_verbose_shows_no_secret():
    secret = "hunter2hunter2"
    flags = [*tiny(data_folder=f"data-{secret}", au=ANY_AU), "--mpi-params", f"-x MY_TOKEN={secret}"]
    feedbench("datagen", *flags)
    done = feedbench("run", *flags, "-r", "out", "--verbose", "--before-epoch", f"API_KEY={secret} true")
    added = [line for line in (done.err + log()).splitlines() if "[rank" in line or "Launching" in line]
    assert any("data-REDACTED is on " in line for line in added) and any("hook script" in line for line in added)
    assert not [line for line in added if secret in line]


def test_a_verbose_log_passes_the_check_of_a_bundle():
    feedbench("datagen", *tiny())
    feedbench("run", *tiny(read_threads=0, au=ANY_AU), "-n", 2, "-r", "out", "--verbose")
    shutil.copy(ROOT / "configs/system.yaml", ".")
    feedbench("bundle", "-r", "out", "--system", "system.yaml", "-o", "packed")
    feedbench("bundle", "--check", next(Path("packed").glob("*.tar.gz")))


def test_quiet_prints_the_same_result_and_keeps_the_same_log():
    def without_numbers(text):
        return [re.sub(r"[\d.]+( [mµun]?s)?", "", line) for line in text.splitlines() if "[METRIC]" in line]

    flags = [*simulated(au=ANY_AU), "framework=tensorflow", "-r", "out"]
    plain = feedbench("run", *flags)
    quiet = feedbench("run", *flags, "--quiet")
    assert "warning: " in plain.err and quiet.err == ""
    assert without_numbers(quiet.out) == without_numbers(plain.out) == without_numbers(log()) != []
    for kept in ("Epoch 1/1: ", "warning: the storage is simulated", "Results are in out"):
        assert re.search(f"^{TIME} {kept}", log(), re.MULTILINE)


@pytest.mark.parametrize(
    ("words", "result"),
    [
        (["datagen", *tiny(), "--replace"], "8 files"),
        (["verify", "data"], "8 files"),
        (["doctor", *tiny()], "ok: "),
        (["checkpoint", *model("saved"), "-n", 2], "[METRIC]"),
        (["run", *tiny(au=ANY_AU), "--runs", 2], "resnet50"),
        (["run", *tiny(), "--dry-run"], "Command: "),
        (["find-max", *simulated(au=ANY_AU, num_files_train=64), "-n", 1, "--probe-time", 0.1], "accelerator"),
    ],
)
def test_quiet_leaves_standard_error_empty(words, result):
    feedbench("datagen", *tiny())
    done = feedbench(*words, "--quiet")
    assert done.err == "" and result in done.out
    assert "--runs" not in words or "[METRIC]" not in done.out


def test_quiet_with_json_prints_the_document_alone():
    done = feedbench("run", *simulated(), "-r", "out", "--json", "-q")
    assert done.err == "" and json.loads(done.out) == read_json("out/summary.json")


def test_quiet_still_prints_errors():
    done = feedbench("run", *tiny(), "--quiet", status=2)
    assert done.err.startswith("error") and "feedbench datagen" in done.err and done.out == ""


def test_a_trial_of_a_search_shows_its_warnings_only_if_it_fails():
    flags = [*simulated(au=ANY_AU, num_files_train=64), "-n", 1, "--probe-time", 0.1]
    passed = feedbench("find-max", *flags).err
    assert "storage is simulated" not in passed[: passed.index("Probe")]
    failed = feedbench("find-max", *flags, "--before-epoch", "false", status=1).err
    assert failed.index("exited with status 1") < failed.index("warning: the storage is simulated")


def test_the_two_flags_exclude_each_other():
    feedbench("run", *simulated(), "-v", "-q", status=2).says("--verbose excludes --quiet")
