"""Real PyTorch input pipelines of kinds that feedbench has no format for, and their data.

own_jobs.py make IMAGES FOLDER                 writes FOLDER/JOB for each job, from a folder of JPEG images
own_jobs.py JOB FOLDER [WORKERS [BATCH [STEP]]]   runs one epoch on FOLDER, and prints its accelerator utilization

hdf5       h5py reads an array and a label from one of four files, which each worker keeps open
chunks     the same from chunked datasets, with an open for each sample
labelled   Pillow decodes an image, and a file beside it has its label
queued     images again, for an accelerator that computes on another thread while the next batch is fetched
saving     images again, with torch.save into ./checkpoint.pt after every 20 steps
"""

import json
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from PIL import Image

HDF5_FILES, ROWS_A_FILE, ROW_SHAPE = 4, 500, (160, 160, 3)
STEPS_A_SAVE, SAVED_NUMBERS = 20, 2_000_000


def make_data(images: Path, top: Path) -> None:
    random = np.random.default_rng(2)
    for job, chunks in (("hdf5", None), ("chunks", (1, *ROW_SHAPE))):
        (top / job).mkdir(parents=True)
        for number in range(HDF5_FILES):
            with h5py.File(top / job / f"scans-{number}.h5", "w") as file:
                rows = random.integers(0, 256, (ROWS_A_FILE, *ROW_SHAPE), dtype=np.uint8)
                file.create_dataset("scans", data=rows, chunks=chunks)
                file.create_dataset("grades", data=np.arange(ROWS_A_FILE))
    for job in ("labelled", "queued", "saving"):
        (top / job).mkdir()
        for image in images.rglob("*.jpg"):
            (top / job / image.name).hardlink_to(image)
    for image in sorted((top / "labelled").glob("*.jpg")):
        boxes = random.random((random.integers(1, 20), 4)).round(4)
        image.with_suffix(".json").write_text(json.dumps(boxes.tolist()))


class Rows:
    def __init__(self, folder: Path, keeps_files: bool) -> None:
        self.paths, self.keeps_files = sorted(folder.iterdir()), keeps_files
        self.files: dict[Path, Any] = {}

    def __len__(self) -> int:
        return len(self.paths) * ROWS_A_FILE

    def __getitem__(self, index: int) -> tuple[int, int]:
        path, row = self.paths[index // ROWS_A_FILE], index % ROWS_A_FILE
        if path not in self.files:
            self.files[path] = h5py.File(path, "r")
        sample = int(self.files[path]["scans"][row].sum()), int(self.files[path]["grades"][row])
        if not self.keeps_files:
            self.files.pop(path).close()
        return sample


class Images:
    def __init__(self, folder: Path, has_labels: bool) -> None:
        self.paths, self.has_labels = sorted(folder.glob("*.jpg")), has_labels

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[int, int]:
        with Image.open(self.paths[index]) as image:
            width = image.convert("RGB").width
        return width, len(json.loads(self.paths[index].with_suffix(".json").read_text())) if self.has_labels else 0


def train_in_turn(batches: Iterable[Any], step: float, after_step: Callable[[int], None]) -> list[float]:
    """Returns when each step ended, on a clock that stands still during `after_step`."""
    ends: list[float] = []
    paused = 0.0
    for _ in batches:
        time.sleep(step)
        ended = time.monotonic()
        ends.append(ended - paused)
        after_step(len(ends))
        paused += time.monotonic() - ended
    return ends


def train_through_queue(batches: Iterable[Any], step: float) -> list[float]:
    """As with a GPU, handing over a step returns at once, unless the one before it is still waiting to begin."""
    ends: list[float] = []
    handed_over: queue.Queue[bool] = queue.Queue(maxsize=1)

    def compute() -> None:
        while handed_over.get():
            time.sleep(step)
            ends.append(time.monotonic())

    accelerator = threading.Thread(target=compute)
    accelerator.start()
    for _ in batches:
        handed_over.put(True)
    handed_over.put(False)
    accelerator.join()
    return ends


def run(job: str, folder: Path, workers: str = "4", batch: str = "32", step: str = "0.1") -> None:
    def save(steps_done: int) -> None:
        if job == "saving" and steps_done % STEPS_A_SAVE == 0:
            torch.save({"weights": torch.zeros(SAVED_NUMBERS)}, "checkpoint.pt")

    torch.set_num_threads(1)
    dataset = Rows(folder, job == "hdf5") if job in ("hdf5", "chunks") else Images(folder, job == "labelled")
    batches = torch.utils.data.DataLoader(dataset, int(batch), shuffle=True, num_workers=int(workers), drop_last=True)
    ends = train_through_queue(batches, float(step)) if job == "queued" else train_in_turn(batches, float(step), save)
    print(json.dumps({"au": round(100 * float(step) * (len(ends) - 1) / (ends[-1] - ends[0]), 1), "steps": len(ends)}))


if __name__ == "__main__":
    if sys.argv[1] == "make":
        make_data(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        run(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
