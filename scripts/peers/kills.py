"""Kills or stops a rank or the launcher at a random moment of many jobs, and looks at how each has ended."""

import argparse
import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

MARK = "FEEDBENCH_KILL_CHECK"
STALL_TIMEOUT = 2
FILES, EPOCHS, SAVES = 24, 3, 4
DATASET = [
    *("-w", "unet3d", "-g", "h100", "-p", "dataset.data_folder=data", f"dataset.num_files_train={FILES}"),
    *("dataset.record_length=262144", "dataset.record_length_stdev=0"),
]
TRAINING = [
    *("reader.batch_size=1", "reader.read_threads=2", f"train.epochs={EPOCHS}", "train.computation_time=0.01"),
    *("metric.au=0", "checkpoint.checkpoint_after_epoch=1", "checkpoint.model_size=100000"),
]
MODEL = [
    *("-w", "llama3-8b", "-p", "model.num_layers=1", "model.transformer.vocab_size=256"),
    *("model.transformer.hidden_size=128", "model.transformer.ffn_hidden_size=256"),
    "checkpoint.time_between_checkpoints=0.02",
]
COMMANDS = {
    "run": ["run", *DATASET, *TRAINING],
    "datagen": ["datagen", *DATASET],
    "checkpoint": ["checkpoint", *MODEL, "--num-checkpoints-write", str(SAVES), "--num-checkpoints-read", "2"],
}


@dataclass(frozen=True)
class Trial:
    command: str
    ranks: int
    victim: int | None
    """A rank, or None for the launcher."""
    cause: signal.Signals
    stage: str
    """The delay counts from when the victim exists (start), the ranks have met (met) or the work is done (end)."""
    delay: float

    def __str__(self) -> str:
        victim = "the launcher" if self.victim is None else f"rank {self.victim}"
        return f"{self.command} -n {self.ranks}, {self.cause.name} to {victim} {self.delay:.3f} s after {self.stage}"


@dataclass
class Ending:
    struck: bool = False
    """False when the victim had ended before its moment."""
    status: int | None = None
    seconds: float = 0
    """From the signal to the command's end."""
    faults: list[str] = field(default_factory=list)


def draw(seed: int) -> Trial:
    choose = random.Random(seed)
    ranks = choose.randint(1, 4)
    stage, longest = choose.choice([("start", 0.5), ("met", 0.3), ("end", 0.05)])
    return Trial(
        command=choose.choice(sorted(COMMANDS)),
        ranks=ranks,
        victim=None if choose.random() < 0.4 else choose.randrange(ranks),
        cause=choose.choice([signal.SIGKILL, signal.SIGSTOP]),
        stage=stage,
        delay=longest * choose.random() ** 2,
    )


def variables_of(pid: int) -> dict[str, str]:
    with contextlib.suppress(OSError):
        entries = Path(f"/proc/{pid}/environ").read_text(errors="replace").split("\0")
        return dict(entry.split("=", 1) for entry in entries if "=" in entry)
    return {}


def children_of(pid: int) -> list[int]:
    with contextlib.suppress(OSError):
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        return [int(child) for listed in lists for child in listed.read_text().split()]
    return []


def find_rank(parent: int, rank: int) -> int | None:
    for child in children_of(parent):
        variables = variables_of(child)
        if variables.get("OMPI_COMM_WORLD_RANK", variables.get("PMI_RANK")) == str(rank):
            return child
        if found := find_rank(child, rank):
            return found
    return None


class Job:
    """One trial, in a folder of its own."""

    def __init__(self, program: Path, trial: Trial, folder: Path) -> None:
        self.program, self.trial, self.folder = program, trial, folder
        self.mark = uuid.uuid4().hex
        self.words = [*COMMANDS[trial.command], "-n", str(trial.ranks), "-r", "out"]

    def works(self, *words: str) -> bool:
        return subprocess.run([self.program, *words], cwd=self.folder, capture_output=True, timeout=300).returncode == 0

    def said(self) -> str:
        return (self.folder / "said").read_text(errors="replace")

    def open_victim(self, command: subprocess.Popen[bytes]) -> int | None:
        """A descriptor of the process, by which no signal can reach another that has since got its id."""
        while command.poll() is None:
            rank = self.trial.victim
            pid = next(iter(children_of(command.pid)), None) if rank is None else find_rank(command.pid, rank)
            with contextlib.suppress(ProcessLookupError):
                if pid is not None:
                    return os.pidfd_open(pid)
            time.sleep(0.001)
        return None

    def has_reached_stage(self) -> bool:
        if self.trial.stage != "end":
            return self.trial.stage == "start" or "Storage:" in self.said() or "Training" in self.said()
        last = {"run": f"Epoch {EPOCHS}/{EPOCHS}:", "datagen": "Generated", "checkpoint": "Loaded global_epoch1_step2"}
        return last[self.trial.command] in self.said()

    def strike(self, command: subprocess.Popen[bytes]) -> bool:
        victim = self.open_victim(command)
        if victim is None:
            return False
        while command.poll() is None and not self.has_reached_stage():
            time.sleep(0.002)
        time.sleep(self.trial.delay)
        try:
            signal.pidfd_send_signal(victim, self.trial.cause)
        except ProcessLookupError:
            return False
        finally:
            os.close(victim)
        return True

    def processes(self) -> list[int]:
        pids = [int(entry.name) for entry in Path("/proc").glob("[0-9]*")]
        return [pid for pid in pids if variables_of(pid).get(MARK) == self.mark]

    def false_claims(self, status: int | None) -> list[str]:
        """Whatever says that it is complete must be so, and an exit status of 0 needs all of it."""
        claims = []
        summary = self.folder / "out/summary.json"
        result = json.loads(summary.read_text()) if summary.exists() else {"feedbench": {"status": "absent"}}
        if (result["feedbench"]["status"] == "complete") != (status == 0):
            claims.append(f"exit status {status} with a summary that is {result['feedbench']['status']}")
        if status != 0 and (self.said().count("error:") != 1 or "success" in json.dumps(result)):
            claims.append(f"exit status {status} without one error, or with success")
        if self.trial.command == "run" and status == 0 and result["feedbench"]["samples_read"] != FILES * EPOCHS:
            claims.append("success without every sample")
        # The incomplete manifest is removed last, and counts for as long as it is there.
        is_incomplete = (self.folder / "data/feedbench-incomplete.json").exists()
        has_dataset = (self.folder / "data/feedbench-manifest.json").exists() and not is_incomplete
        if self.trial.command == "datagen" and (has_dataset or status == 0) and not self.works("verify", "data"):
            claims.append("a dataset that is not whole")
        complete = 0
        for path in self.folder.glob("checkpoints/**/.feedbench/*.json"):
            record = json.loads(path.read_text())
            saved = {file.name: file.stat().st_size for file in (path.parent.parent / path.stem).glob("*")}
            complete += record["complete"]
            if record["complete"] and saved != record["files"]:
                claims.append(f"{path.stem} is not whole")
        if self.trial.command == "checkpoint" and status == 0 and complete != SAVES:
            claims.append("success without every save")
        return claims

    def run(self, patience: float) -> Ending:
        if self.trial.command == "run" and not self.works(*COMMANDS["datagen"]):
            return Ending(faults=["its dataset could not be made"])
        with (self.folder / "said").open("w") as said:
            command = subprocess.Popen(
                [self.program, *self.words, "--stall-timeout", str(STALL_TIMEOUT)],
                cwd=self.folder,
                env=os.environ | {MARK: self.mark},
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
            )
        ending = Ending(struck=self.strike(command))
        struck_at = time.monotonic()
        with contextlib.suppress(subprocess.TimeoutExpired):
            ending.status = command.wait(patience)
        ending.seconds = time.monotonic() - struck_at
        left = self.processes()
        for pid in left:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        command.wait()
        if ending.status is None:
            ending.faults.append("hang")
            return ending
        if left:
            ending.faults.append(f"orphans: {len(left)}")
        ending.faults += [f"false claim: {claim}" for claim in self.false_claims(ending.status)]
        if self.trial.command != "run" and ending.status != 0 and not self.works(*self.words):
            ending.faults.append("the command cannot be repeated")
        return ending


def try_seed(program: Path, seed: int, patience: float) -> Ending:
    """The folder of a trial with a fault is kept, and named."""
    folder = Path(tempfile.mkdtemp(prefix="feedbench-kill-"))
    trial = draw(seed)
    ending = Job(program, trial, folder).run(patience)
    ending.faults = [f"seed {seed} ({trial}): {fault}; see {folder}" for fault in ending.faults]
    if not ending.faults:
        shutil.rmtree(folder)
    return ending


def try_seeds(program: Path, seeds: range, at_once: int, patience: float) -> list[Ending]:
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(lambda seed: try_seed(program, seed, patience), seeds))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-kills", description=__doc__)
    parser.add_argument("--feedbench", type=Path, required=True, help="the program; by default that of build/")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first run; each has the next")
    parser.add_argument("--at-once", type=int, default=8, help="runs side by side")
    parser.add_argument("--patience", type=float, default=25, help="seconds after the signal that count as a hang")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.runs)
    endings = try_seeds(options.feedbench.resolve(), seeds, options.at_once, options.patience)
    outcomes = Counter(
        "ended before the signal" if not ending.struck else "complete" if ending.status == 0 else "failed"
        for ending in endings
    )
    faults = [fault for ending in endings for fault in ending.faults]
    for fault in faults:
        print(fault)
    print(f"{len(endings)} runs: " + ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    longest = max(ending.seconds for ending in endings)
    print(f"The longest ended {longest:.1f} s after its signal. Faults: {len(faults)}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
