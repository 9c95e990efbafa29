"""Copies of real runs, edited into the histories that reports and bundles must tell apart."""

import json
import shutil
import subprocess
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

from harness import FEEDBENCH, PATIENCE, feedbench, read_json

EPOCH = datetime(2030, 1, 1, tzinfo=UTC)


def make(folder, *args):
    """Runs a command in a folder, for a fixture that outlives one test."""
    done = subprocess.run([FEEDBENCH, *map(str, args)], cwd=folder, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr


def edit(path, change):
    document = read_json(path)
    change(document)
    Path(path).write_text(json.dumps(document))


def replace(path, old, new):
    text = Path(path).read_bytes()
    assert old.encode() in text, f"{old!r} is not in {path}"
    Path(path).write_bytes(text.replace(old.encode(), new.encode()))


def copy_run(source, folder, minute, *changes, minutes=0.9, hours_ahead=0):
    """Puts a copy of a run there, which began at that minute and then had the changes made to its summary."""
    shutil.copytree(source, folder)

    def move(summary):
        for key, moment in {"start": minute, "end": minute + minutes}.items():
            time = (EPOCH + timedelta(minutes=moment)).astimezone(timezone(timedelta(hours=hours_ahead)))
            summary["feedbench"][key] = time.isoformat(timespec="microseconds")
            summary[key] = summary["feedbench"][key][:-6]

    for change in (move, *changes):
        edit(f"{folder}/summary.json", change)


def own(**members):
    return lambda summary: summary["feedbench"].update(members)


def metric(**members):
    return lambda summary: summary["metric"].update(members)


def on_arm(part):
    """Stands in for a run on an Arm host, whose /proc/cpuinfo has numbers and no "model name"."""
    cpuinfo = {"CPU implementer": "0x41", "CPU architecture": "8", "CPU part": part}
    return lambda summary: summary.update(host_processor_name="aarch64", host_cpuinfo=cpuinfo)


def series(name):
    return own(campaign={"type": "series", "id": name})


MISSED = metric(train_au_meet_expectation="fail")


def report(*flags, folder="tree"):
    return json.loads(feedbench("reportgen", "-r", folder, "--json", *flags).out)["feedbench"]


def runs_by_result(found):
    return [list(result["runs"]) for result in found["results"]]


def reasons(found, key):
    return {entry["run"]: entry["reason"] for entry in found[key]}


def outcomes(*flags):
    return {check["name"]: check["passed"] for check in report(*flags)["results"][0]["checks"]}


def page():
    return Path("mlperf_storage_report.html").read_text()
