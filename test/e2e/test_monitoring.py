"""--live-json and --after-run."""

import json
import os
import re
import shutil
import signal
from datetime import datetime
from pathlib import Path

import pytest
from harness import (
    ANY_AU,
    OPEN_MPI,
    ROOT,
    assert_nothing_left,
    feedbench,
    rank_pids,
    read_json,
    simulated,
    start,
    summary,
    tiny,
    wait_until,
)

TOTALS = [other + key for other in ("", "other_") for key in ("bytes_read", "reads", "bytes_written", "writes")]
LIVE = ["--live-json", "live.jsonl"]
# One step, so a run is over as soon as it has been launched.
SHORT = simulated(num_files_train=1, num_samples_per_file=4, au=ANY_AU)
SAVER = """
kind: checkpoint
model: {model_size_bytes: 256KiB}
checkpoint: {checkpoint_folder: saves, num_checkpoints_write: 1, num_checkpoints_read: 1}
storage: {storage_type: simulated}
"""


def live_lines():
    text = Path("live.jsonl").read_text() if Path("live.jsonl").exists() else ""
    return [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]


def assert_leads_to_its_summary(lines):
    *running, final = lines
    assert final["final"] and not any(line["final"] for line in running)
    for key in [*TOTALS, "unix_time"]:
        assert [line[key] for line in lines] == sorted(line[key] for line in lines), key
    own = read_json(f"{final['folder']}/summary.json")["feedbench"]
    assert final["summary"] == {key: own[key] for key in final["summary"]} and "figures" in final["summary"]
    own |= own["storage"]
    for key in ("status", "labels", "kind", "bytes_read", "bytes_written", "reads", "writes"):
        assert final[key] == own[key], key


def test_the_lines_sum_all_ranks_and_lead_up_to_the_summary():
    saves = {"checkpoint": True, "checkpoint_folder": "saves", "model_size": 65536, "steps_between_checkpoints": 5}
    flags = simulated(epochs=100000, evaluation=True, num_files_eval=2, eval_time=0.001, **saves)
    # A host that crashed has left half a line.
    Path("live.jsonl").write_text(earlier := '{"feedbench_live":1,"time":"20')
    running = start("run", *flags, "-n", 2, "-r", "out", "--label", 'fw="4.2"', *LIVE, "--after-run", "touch ran")
    wait_until(lambda: re.search(r'"other_reads":[1-9].*"au_percentage"', Path("live.jsonl").read_text()))
    running.process.send_signal(signal.SIGINT)
    assert "--live-json" not in running.finish(130).err and not Path("ran").exists()

    first, *rest = Path("live.jsonl").read_text().splitlines()
    lines = [json.loads(line) for line in rest]
    assert first == earlier and lines[0]["phase"] == "starting"
    for line in lines:
        assert datetime.fromisoformat(line["time"]).timestamp() == pytest.approx(line["unix_time"], abs=1e-3)
        assert (line["feedbench_live"], line["run"], line["ranks"], line["labels"]) == (1, 1, 2, {"fw": '"4.2"'})
    busy = next(line for line in lines if line["reads_per_second"])
    assert busy["ranks_reporting"] == 2 and busy["bytes_read_per_second"] > 0
    assert lines[-1]["status"] == summary()["feedbench"]["status"] == "interrupted"
    assert lines[-1]["summary"]["bytes_read"] == summary()["feedbench"]["bytes_read"] <= lines[-1]["bytes_read"]
    assert lines[-1]["bytes_written"] > 0


def test_lines_keep_coming_while_the_storage_stalls_and_a_killed_job_gets_its_last():
    flags = simulated(open_latency=1000)
    feedbench("run", *flags, "-r", "out", "--stall-timeout", 1000, "--dry-run", *LIVE)
    assert not Path("live.jsonl").exists()
    running = start("run", *flags, "-r", "out", "--stall-timeout", 1000, *LIVE)

    def stalled():
        return [line for line in live_lines() if line["phase"] == "epoch" and line["ranks_reporting"] == 1]

    wait_until(lambda: len(stalled()) >= 2)
    assert {(line["bytes_read"], line["bytes_read_per_second"]) for line in stalled()} == {(0, 0)}
    os.kill(rank_pids()[0], signal.SIGKILL)
    running.finish(1)
    assert live_lines()[-1]["status"] == summary()["feedbench"]["status"] == "failed"


def test_each_run_of_a_mix_has_its_lines_and_its_command():
    Path("saver.yaml").write_text(SAVER)
    jobs = ["saver.yaml:2", "saver.yaml:1", "-p", "2:checkpoint.checkpoint_folder=more", "--duration", 0.01]
    feedbench("mix", *jobs, "-r", "out", *LIVE, "--after-run", 'echo "$FEEDBENCH_RUN_STATUS $FEEDBENCH_RUN_FOLDER"')
    folders = [Path("out", name).absolute() for name in ("alone-1", "alone-2", "together-1", "together-2")]
    assert {line["run"] for line in live_lines()} == {1, 2, 3, 4}
    for number, folder in enumerate(folders, 1):
        lines = [line for line in live_lines() if line["run"] == number]
        assert_leads_to_its_summary(lines)
        assert lines[-1]["folder"] == str(folder) and lines[-1]["bytes_written"] > 0
        assert (folder / "after-run.log").read_text() == f"complete {folder}\n"


def test_a_reader_that_blocks_or_never_comes_and_a_full_disk_cost_only_lines():
    os.mkfifo("unopened")
    os.mkfifo("blocked")
    reader = os.open("blocked", os.O_RDONLY | os.O_NONBLOCK)
    writer = os.open("blocked", os.O_WRONLY | os.O_NONBLOCK)
    filled = os.write(writer, b"\n" * (1 << 20))
    # The limit on a file's size leaves room for a part of a line.
    Path("full").write_text(earlier := '{"feedbench_live":1}'.ljust((64 << 20) - 100) + "\n")
    reasons = {"unopened": "nobody was reading", "blocked": "the reader fell behind", "full": "File too large"}
    limit = ["prlimit", f"--fsize={64 << 20}"]
    jobs = {name: start("run", *SHORT, "-r", f"out-{name}", "--live-json", name, via=limit) for name in reasons}
    for name, reason in reasons.items():
        assert (
            len(re.findall(rf"warning: --live-json {name} lacks (\d+) of \1 lines: {reason}", jobs[name].finish().err))
            == 1
        )
        own = read_json(f"out-{name}/summary.json")["feedbench"]
        assert (own["status"], own["samples_read"]) == ("complete", 4) and "live" not in str(own["warnings"])
    assert os.read(reader, 1 << 20) == b"\n" * filled and Path("full").read_text() == earlier
    os.close(reader)
    os.close(writer)
    Path("full").unlink()


def test_a_bad_file_or_a_launcher_in_front_is_refused_before_anything_runs():
    Path("notes").write_text("mine\n")
    causes = {"notes": "holds something else", "no/such": "cannot be written", ".": "is no plain file"}
    for path, cause in (causes | {"/dev/fd/77": "cannot be written", "/dev/fd/0": "--live-json /dev/fd/0"}).items():
        via = ["sh", "-c", 'exec "$@" < notes', "sh"]
        feedbench("run", *SHORT, "-r", "out", "--live-json", path, status=2, via=via).says(cause)
    feedbench("run", *SHORT, "-r", "out", *LIVE, via=[*OPEN_MPI, "-n", 1], status=2).says("no launcher in front")
    assert Path("notes").read_text() == "mine\n" and not Path("out").exists() and not Path("live.jsonl").exists()


def test_the_command_follows_each_run_and_its_failure_loses_nothing():
    script = 'seq 300000; env | grep ^FEEDBENCH_RUN_; echo "$MY_API_TOKEN" password=hunter2 >&2; exit 7'
    flags = ["-r", "out", "--after-run", script, "--live-json", "/dev/stdout"]
    job = simulated(num_files_train=2, evaluation=True, num_files_eval=2, eval_time=0.001, au=ANY_AU)
    done = feedbench("run", *job, "-n", 2, "--runs", 2, *flags, env={"MY_API_TOKEN": "open-sesame"})
    assert done.err.count("exited with status 7") == 2 and "hunter2" not in done.err
    lines = [json.loads(line) for line in done.out.splitlines() if "feedbench_live" in line]
    for number in (1, 2):
        of_run = [line for line in lines if line["run"] == number]
        assert_leads_to_its_summary(of_run)
        # The evaluation reads as much as the epoch, and no summary has its bytes.
        assert of_run[-1]["other_bytes_read"] == of_run[-1]["bytes_read"] > 0
        log = Path(f"out/run{number}/after-run.log").read_text()
        assert len(log) < 1.01 * 2**20 and "only the last MiB" in log and "REDACTED password=REDACTED" in log
        given = dict(re.findall(r"^FEEDBENCH_RUN_(\w+)=(.*)", log, re.M))
        own = read_json(f"{given['FOLDER']}/summary.json")["feedbench"]
        assert (given["STATUS"], given["START"], given["END"]) == ("complete", own["start"], own["end"])
        began, ended = (datetime.fromisoformat(own[key]).timestamp() for key in ("start", "end"))
        assert 0 <= began - int(given["START_UNIX"]) < 1 and 0 <= int(given["END_UNIX"]) - ended < 1
    shutil.copy(ROOT / "configs/system.yaml", ".")
    feedbench("bundle", "-r", "out", "--system", "system.yaml")


def test_the_end_of_a_long_output_without_blanks_is_kept():
    feedbench("run", *simulated(num_files_train=1), "-r", "out", "--after-run", "seq 400000 | tr -d '\\n'")
    assert Path("out/after-run.log").stat().st_size > 0.99 * 2**20


def test_the_command_follows_a_failed_run_and_ctrl_c_ends_one_that_hangs():
    Path("out").mkdir()
    Path("out/after-run.log").write_text("earlier")
    script = "echo $FEEDBENCH_RUN_STATUS; setsid sleep 1000 & sleep 1000"
    running = start("run", *tiny(), "-r", "out", "--after-run", script, "--stall-timeout", 1, *LIVE)
    running.wait_for("the --after-run command is still running after").process.send_signal(signal.SIGINT)
    running.finish(130)
    assert_nothing_left()
    assert Path("out/after-run.log").read_text() == "failed\nfeedbench: the command was stopped\n"
    assert Path("out/earlier/1/after-run.log").read_text() == "earlier"
    final = live_lines()[-1]
    assert (final["final"], final["status"]) == (True, "failed") and final["error"] and "summary" not in final
