"""Datasets that are as long as a run needs but fit in memory: a few real files, hard-linked under many names."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

# In the order of their names, ranks would read links to the same file at the same time, from the CPU's cache.
SHUFFLED = "reader.file_shuffle=seed"


@dataclass(frozen=True)
class Workload:
    name: str
    real_files: int
    samples_per_file: int
    batch: int
    steps: int
    target: float
    card: str = "h100"
    keys: tuple[str, ...] = ()

    def files_for(self, accelerators: int, steps: int | None = None) -> int:
        # DLIO deals whole files to ranks.
        return accelerators * -(-(steps or self.steps) * self.batch // self.samples_per_file)


RESNET50 = Workload("resnet50", real_files=32, samples_per_file=1251, batch=400, steps=200, target=90)
COSMOFLOW = Workload("cosmoflow", real_files=48, samples_per_file=1, batch=1, steps=1000, target=70)
RETINANET = Workload("retinanet", real_files=2048, samples_per_file=1, batch=24, steps=200, target=85, card="b200")
UNET3D_HDF5 = Workload("unet3d", 32, 1, 7, 40, 90, keys=("dataset.format=hdf5",))
UNET3D = Workload("unet3d", real_files=32, samples_per_file=1, batch=7, steps=40, target=90)


@dataclass(frozen=True)
class Dataset:
    workload: Workload
    folder: Path
    files: list[Path]


class Datasets:
    def __init__(self, feedbench: str, folder: Path) -> None:
        self.feedbench = feedbench
        self.folder = folder

    def real_files(self, workload: Workload) -> list[Path]:
        home = self.folder / "-".join([workload.name, *workload.keys]).replace("=", "-")
        if not home.exists():
            keys = [f"dataset.num_files_train={workload.real_files}", f"dataset.data_folder={home}"]
            command = [self.feedbench, "datagen", "-w", workload.name, "-n", "2", "-p", *keys, *workload.keys]
            subprocess.run(command, check=True, capture_output=True)
        return sorted((home / "train").iterdir())

    def linked(self, workload: Workload, count: int) -> Dataset:
        """Replaces the previous linked dataset, and reads this one's files into the page cache."""
        real = self.real_files(workload)
        folder = self.folder / "linked"
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "train").mkdir(parents=True)
        (folder / "valid").mkdir()
        names = [folder / "train" / f"img_{i:0{len(str(count))}}_of_{count}{real[0].suffix}" for i in range(count)]
        for index, name in enumerate(names):
            os.link(real[index % len(real)], name)
        subprocess.run(["cat", *real], stdout=subprocess.DEVNULL, check=True)
        return Dataset(workload, folder, names)
