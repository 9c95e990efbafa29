"""How to run each of the three programs, and what to measure of it from outside."""

import contextlib
import ctypes
import json
import os
import select
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datasets import Dataset

GIB = 2**30
FLAT_OUT = "train.computation_time=0"
MPIEXEC = [shutil.which("mpiexec.openmpi") or "mpiexec", "--allow-run-as-root", "--oversubscribe"]
MPIRUN = [*MPIEXEC, "--bind-to", "none"]


@dataclass(frozen=True)
class Trained:
    summary: Any

    @property
    def au(self) -> float:
        return float(self.summary["metric"]["train_au_mean_percentage"])

    @property
    def samples_per_second(self) -> float:
        return float(self.summary["metric"]["train_throughput_mean_samples_per_second"])

    @property
    def gib_per_second(self) -> float:
        return float(self.summary["metric"]["train_io_mean_MB_per_second"]) / 1024

    @property
    def cpu_seconds_a_gib(self) -> float:
        """Of the ranks during the epoch. DLIO does not give it."""
        own = self.summary["feedbench"]
        return float(own["hosts"][0]["benchmark_cpu_seconds"] * GIB / own["bytes_read"])


@dataclass(frozen=True)
class Footprint:
    seconds_to_read: float  # From the command to its first read.
    mib_a_rank: float  # PSS, with the launcher's.


def timed(command: list[str], folder: Path) -> float:
    """The seconds until the command has ended and all that it wrote is durable."""
    os.sync()
    start = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    os.sync()
    return time.monotonic() - start


class Trainer:
    """DLIO, or feedbench when given its path. Both take the same keys and write the same summary."""

    def __init__(self, folder: Path, feedbench: str | None = None) -> None:
        self.folder = folder
        self.feedbench = feedbench

    def command(self, train: bool, workload: str, ranks: int, keys: list[str], card: str = "h100") -> list[str]:
        keys = [*keys, "train.epochs=1", "workflow.checkpoint=False"]
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        if self.feedbench:
            flags = ["-w", workload, "-g", card, "-n", str(ranks), "-r", str(out)]
            return [self.feedbench, "run" if train else "datagen", *flags, "-p", *keys]
        keys += [f"workflow.train={train}", f"workflow.generate_data={not train}", f"output.folder={out}"]
        overrides = [f"++hydra.run.dir={out}", *(f"++workload.{key}" for key in keys)]
        return [*MPIRUN, "-n", str(ranks), "dlio_benchmark", f"workload={workload}_h100", *overrides]

    def training(self, data: Dataset, ranks: int, *keys: str) -> list[str]:
        place = [f"dataset.data_folder={data.folder}", f"dataset.num_files_train={len(data.files)}"]
        return self.command(True, data.workload.name, ranks, [*place, *data.workload.keys, *keys], data.workload.card)

    def train(self, data: Dataset, ranks: int, *keys: str) -> Trained:
        timed(self.training(data, ranks, *keys), self.folder)
        return Trained(json.loads((self.folder / "out" / "summary.json").read_text()))

    def generate(self, files: int, ranks: int) -> float:
        """GiB/s for resnet50 files."""
        with tempfile.TemporaryDirectory(dir=self.folder) as data:
            keys = [f"dataset.data_folder={data}", f"dataset.num_files_train={files}"]
            seconds = timed(self.command(False, "resnet50", ranks, keys), self.folder)
            return sum(path.stat().st_size for path in Path(data, "train").iterdir()) / GIB / seconds

    def footprint(self, data: Dataset, ranks: int, after_seconds: float) -> Footprint:
        """Starts a run, takes its memory that long after its first read, and stops it."""
        libc = ctypes.CDLL(None)
        watch = libc.inotify_init()
        on_access = 1
        libc.inotify_add_watch(watch, bytes(data.folder / "train" / data.files[0].name), on_access)
        command = self.training(data, ranks)
        start = time.monotonic()
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
            while not select.select([watch], [], [], 1)[0]:
                if job.poll() is not None:
                    raise SystemExit(f"{' '.join(command)} read nothing")
            seconds = time.monotonic() - start
            time.sleep(after_seconds)
            memory = tree_pss_kib(job.pid) / 1024 / ranks
            job.terminate()
        os.close(watch)
        return Footprint(seconds, memory)


def tree_pss_kib(pid: int) -> int:
    total = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            total += sum(tree_pss_kib(int(child)) for child in children.read_text().split())
    return total


def fio_report(files: list[Path], threads: int, options: str) -> Any:
    """fio's report on all of its threads, which share out the files and read each from start to end."""
    common = "rw=read thread group_reporting invalidate=0 fadvise_hint=0 file_service_type=sequential"
    lines = ["[global]", *common.split(), *options.split()]
    for thread in range(min(threads, len(files))):
        lines += [f"[{thread}]", *(f"filename={path}" for path in files[thread::threads])]
    command = ["fio", "--readonly", "--output-format=json", "-"]
    return json.loads(subprocess.check_output(command, input="\n".join(lines) + "\n", text=True))["jobs"][0]


def fio_read(
    files: list[Path], threads: int, direct: bool = False, block: str = "256k", cold: bool = False, loops: int = 1
) -> float:
    """GiB/s, by fio's own clock, for reading every file `loops` times."""
    for path in files if cold else []:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    report = fio_report(files, threads, f"ioengine=psync openfiles=1 bs={block} direct={int(direct)} loops={loops}")
    return float(report["read"]["bw_bytes"]) / GIB


def fio_ring_cost(files: list[Path], depth: int, registered: bool) -> float:
    """CPU seconds a GiB, by fio's own count, for direct reads of 256 KiB by one thread through io_uring."""
    options = f"ioengine=io_uring bs=256k direct=1 iodepth={depth} {'fixedbufs registerfiles' if registered else ''}"
    report = fio_report(files, 1, options)
    cpu_seconds = (report["usr_cpu"] + report["sys_cpu"]) / 100 * report["job_runtime"] / 1000
    return float(cpu_seconds * GIB / report["read"]["io_bytes"])


def fio_write(folder: Path, files: int, size: int, threads: int) -> float:
    """GiB/s for writing new files in 2 MiB blocks, each synced."""
    size -= size % 2**21
    with tempfile.TemporaryDirectory(dir=folder) as data:
        options = f"name=w rw=write bs=2m numjobs={threads} nrfiles={files // threads} filesize={size} thread "
        options += "file_service_type=sequential openfiles=1 create_on_open=1 fsync_on_close=1 end_fsync=1"
        seconds = timed(["fio", *(f"--{option}" for option in options.split())], Path(data))
        return sum(path.stat().st_size for path in Path(data).iterdir()) / GIB / seconds
