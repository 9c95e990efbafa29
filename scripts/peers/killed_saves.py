"""Kills training jobs during a save in the background, and restarts from what each has left."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from dcp_peer import CASES


@dataclass
class Restarts:
    loaded: int = 0  # A checkpoint whose files were all there.
    refused: int = 0  # Rightly, since there was no such checkpoint.
    wrong: int = 0


def family_of(pid: int) -> list[int]:
    """The process and all below it."""
    family = [pid]
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                family += family_of(int(child))
    return family


def processes_writing_below(pid: int, path_start: Path) -> list[int]:
    """Those of its family that have a file open whose path begins so."""
    found = []
    for member in family_of(pid):
        with contextlib.suppress(OSError):
            if any(os.readlink(link).startswith(str(path_start)) for link in Path(f"/proc/{member}/fd").iterdir()):
                found.append(member)
    return found


def kill_during_save(command: list[str], folder: Path, step: int, chance: random.Random) -> None:
    """Sends SIGKILL to one rank or to all processes, at some point in the save after that step."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        save = folder / "mount" / "saves" / f"global_epoch1_step{step}"
        while not (writers := processes_writing_below(job.pid, save)):
            if job.poll() is not None:
                raise SystemExit("a job has ended before its save")
            time.sleep(0.005)
        family = family_of(job.pid)
        time.sleep(chance.uniform(0, 0.55))
        for pid in chance.choice([family, writers[:1], writers[-1:]]):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def whole_checkpoints(saves: Path) -> set[str]:
    """By the sizes of the files alone, and not by what the records say of being complete."""
    whole = set()
    for record in (saves / ".feedbench").glob("*.json"):
        files = {saves / record.stem / name: size for name, size in json.loads(record.read_text())["files"].items()}
        if all(path.exists() and path.stat().st_size == size for path, size in files.items()):
            whole.add(record.stem)
    return whole


def kill_and_restart(feedbench: Path, folder: Path, runs: int) -> Restarts:
    """`folder` has job.yaml, and mount/ with its data. A save takes about 0.6 s at 100 MiB/s."""
    chance = random.Random(1)
    count = Restarts()
    saves = folder / "mount" / "saves"
    for run in range(runs):
        layout = "dcp" if run % 2 else "deepspeed"
        keys = [*CASES[0].keys(), f"checkpoint.layout={layout}", "model.type=transformer", "checkpoint.async=true"]
        job = [str(feedbench), "run", "-w", "job.yaml", "-r", f"killed/{run}", "--json", "--quiet", "-p", *keys]
        shutil.rmtree(saves, ignore_errors=True)
        kill_during_save(
            [*job, "checkpoint.steps_between_checkpoints=2", "-n", "2"], folder, chance.choice([2, 4, 6]), chance
        )

        restart = ["checkpoint.restart=true", "workflow.checkpoint=false", "train.total_training_steps=2"]
        done = subprocess.run(
            [*job, *restart, "-n", "3" if layout == "dcp" else "2"], cwd=folder, capture_output=True, check=False
        )
        result = json.loads(done.stdout)
        if done.returncode == 0 and result["feedbench"]["checkpoints"]["loads"][0]["name"] in whole_checkpoints(saves):
            count.loaded += 1
        elif "feedbench" not in result and "its save was cut short" in result["error"]:
            count.refused += 1
        else:
            count.wrong += 1
    return count
