"""Runs feedbench on a grid of slow mounts, and holds each verdict against the cause that was set.

Each setting is run unaided, with --explain, and with twice the threads. It ends with status 1 if a verdict is wrong, or
too few name the cause.
"""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import slowfs
from slowfs import Limits

MIB = 2**20
SECONDS = 3
# Twice the threads have helped from this gain in the rate, and have not up to the other.
HELPED, DID_NOT_HELP = 1.2, 1.15


@dataclass(frozen=True)
class Data:
    name: str
    workload: str
    files: int
    samples_per_file: int
    sample_bytes: int
    batch_size: int

    def flags(self, folder: Path) -> list[str]:
        keys = {
            "data_folder": folder / self.name,
            "num_files_train": self.files,
            "num_samples_per_file": self.samples_per_file,
            "record_length": self.sample_bytes,
            "record_length_stdev": 0,
        }
        return ["-w", self.workload, "-g", "h100", "-p", *(f"dataset.{key}={value}" for key, value in keys.items())]


SMALL = Data("small", "unet3d", 8192, 1, 64 * 1024, 4)
LARGE = Data("large", "unet3d", 256, 1, 4 * MIB, 1)
STREAMED = Data("streamed", "resnet50", 128, 64, 128 * 1024, 32)


@dataclass(frozen=True)
class Setting:
    data: Data
    limits: Limits
    threads: int
    cause: str
    # About what the mount gives, from which the length of the run and its compute time follow.
    mib_per_second: float
    ranks: int = 1
    outage_seconds: float = 0

    def describe(self) -> str:
        limits = self.limits
        parts = [
            f"{limits.mib_per_second:g} MiB/s" if limits.mib_per_second else "",
            f"reads {limits.read_ms:g} ms" if limits.read_ms else "",
            f"opens {limits.open_ms:g} ms" if limits.open_ms else "",
            f"stopped {self.outage_seconds:g} s" if self.outage_seconds else "",
        ]
        threads = f"{self.ranks} × {self.threads}" if self.ranks > 1 else self.threads
        return f"{self.data.name} | {', '.join(filter(None, parts))} | {threads}"


def grid() -> list[Setting]:
    settings = []
    for threads in (2, 4, 8, 16):
        settings += [
            Setting(SMALL, Limits(12), threads, "bandwidth", 12),
            Setting(SMALL, Limits(read_ms=10), threads, "read_latency", 2 * threads),
            Setting(SMALL, Limits(open_ms=30), threads, "open_latency", 2 * threads),
            Setting(LARGE, Limits(60), threads, "bandwidth", 60),
            Setting(LARGE, Limits(read_ms=20), threads, "read_latency", 10 * threads),
            Setting(LARGE, Limits(open_ms=400), threads, "open_latency", 10 * threads),
        ]
    for threads in (2, 8):
        settings += [
            Setting(STREAMED, Limits(60), threads, "bandwidth", 60),
            Setting(STREAMED, Limits(read_ms=20), threads, "read_latency", 10 * threads),
        ]
    return [
        *settings,
        Setting(SMALL, Limits(12, 2, 2), 16, "bandwidth", 12),
        Setting(SMALL, Limits(6, open_ms=50), 16, "bandwidth", 6),
        Setting(SMALL, Limits(100, 10, 2), 4, "read_latency", 8),
        Setting(SMALL, Limits(100, 1, 40), 4, "open_latency", 6),
        Setting(LARGE, Limits(50, 5, 5), 8, "bandwidth", 50),
        Setting(LARGE, Limits(200, 20, 5), 2, "read_latency", 20),
        Setting(SMALL, Limits(12), 2, "bandwidth", 12, ranks=4),
        Setting(SMALL, Limits(read_ms=10), 2, "read_latency", 16, ranks=4),
        Setting(LARGE, Limits(60), 2, "bandwidth", 60, ranks=2),
        Setting(SMALL, Limits(100), 4, "outage", 14, outage_seconds=7),
        Setting(LARGE, Limits(100), 4, "outage", 14, outage_seconds=12),
    ]


@dataclass(frozen=True)
class Verdict:
    cause: str
    helps: bool | None
    mib_per_second: float

    def describe(self) -> str:
        return self.cause + {True: ", will help", False: ", will not help", None: ""}[self.helps]

    def is_wrong(self, setting: Setting, gain: float) -> bool:
        promise_broken = gain < HELPED if self.helps else self.helps is False and gain > DID_NOT_HELP
        return promise_broken or self.cause not in (setting.cause, "unsettled")


class Bench:
    def __init__(self, feedbench: Path, source: Path, folder: Path) -> None:
        self.feedbench = feedbench
        self.folder = folder
        self.slowfs = slowfs.build(source, folder)
        for data in (SMALL, LARGE, STREAMED):
            subprocess.run([feedbench, "datagen", *data.flags(folder / "disk")], check=True, capture_output=True)

    def command(self, setting: Setting, threads: int) -> list[str]:
        data = setting.data
        step_seconds = setting.ranks * data.batch_size * data.sample_bytes / MIB / setting.mib_per_second
        # A slow mount gives an AU of about 30%, which leaves room to double. One that is stopped is fast enough.
        compute_seconds = step_seconds if setting.outage_seconds else 0.3 * step_seconds
        steps = max(round(SECONDS / step_seconds), 4 * setting.threads)
        keys = [f"reader.read_threads={threads}", f"reader.batch_size={data.batch_size}", "train.epochs=1"]
        keys += [f"train.computation_time={compute_seconds}", f"train.total_training_steps={steps}"]
        flags = ["-n", str(setting.ranks), "--json", "-r", str(self.folder / "out")]
        return [str(self.feedbench), "run", *flags, *data.flags(self.folder / "mount"), *keys]

    def run(self, setting: Setting, threads: int, *flags: str) -> Verdict:
        with (
            slowfs.mount(self.slowfs, self.folder / "disk", self.folder / "mount", setting.limits) as mounted,
            tempfile.TemporaryFile("w+") as log,
            subprocess.Popen([*self.command(setting, threads), *flags], stdout=subprocess.PIPE, stderr=log) as job,
        ):
            while setting.outage_seconds and job.poll() is None and "Training" not in text_of(log.fileno()):
                time.sleep(0.05)
            if setting.outage_seconds:
                time.sleep(1)
                mounted.stop_for(setting.outage_seconds)
            printed = job.communicate()[0]
            if job.returncode != 0:
                raise SystemExit(text_of(log.fileno()))
        own = json.loads(printed)["feedbench"]
        helps = own["verdict"]["more_in_flight_helps"]
        return Verdict(
            cause=own["verdict"]["cause"] or own["bottleneck"],
            helps=helps if isinstance(helps, bool) else None,
            mib_per_second=own["measured_io_MB_per_second"],
        )


def text_of(descriptor: int) -> str:
    """What a file holds so far, without moving the position at which another process writes to it."""
    return Path(f"/proc/self/fd/{descriptor}").read_text()


def check(bench: Bench, settings: list[Setting]) -> bool:
    print("| Files | Mount | Threads | Unaided | With `--explain` | Twice the threads |\n|---|---|---|---|---|---|")
    wrong = named_unaided = named_explained = 0
    for setting in settings:
        unaided = bench.run(setting, setting.threads)
        explained = bench.run(setting, setting.threads, "--explain")
        # Other work on the machine can only lower a rate, so the better of two runs counts on each side.
        doubled = max(bench.run(setting, 2 * setting.threads).mib_per_second for _ in range(2))
        gain = doubled / max(unaided.mib_per_second, explained.mib_per_second)
        cells = [one.describe() + (" (wrong)" if one.is_wrong(setting, gain) else "") for one in (unaided, explained)]
        print(f"| {setting.describe()} | {' | '.join(cells)} | {gain:.2f} × |", flush=True)
        wrong += unaided.is_wrong(setting, gain) + explained.is_wrong(setting, gain)
        named_unaided += unaided.cause == setting.cause
        named_explained += explained.cause == setting.cause
    count = len(settings)
    print(f"\nOf {count} settings, {named_unaided} name the cause unaided and {named_explained} with --explain.")
    print(f"Wrong verdicts: {wrong}.")
    return wrong == 0 and 3 * named_unaided >= 2 * count and 10 * named_explained >= 9 * count


def main() -> None:
    parser = argparse.ArgumentParser(prog="check-verdicts", description=__doc__)
    parser.add_argument("--feedbench", type=Path, required=True, help="the program; by default the one in build/")
    slowfs.add_source_option(parser)
    parser.add_argument("--only", default="", help="the settings whose row has this text")
    options = parser.parse_args()
    settings = [setting for setting in grid() if options.only in setting.describe()]
    if not settings:
        parser.error(f"no setting has the text {options.only!r}")
    with tempfile.TemporaryDirectory(prefix="feedbench-verdicts-") as folder:
        passed = check(Bench(options.feedbench, options.slowfs, Path(folder)), settings)
    raise SystemExit(0 if passed else 1)


if __name__ == "__main__":
    main()
