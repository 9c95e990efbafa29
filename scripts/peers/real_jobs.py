"""Runs real PyTorch and TensorFlow input pipelines on a slow mount, and feedbench on the draft that `describe` makes.

It ends with status 1 if accelerator utilization (AU) differs by more than 4 points, or the mount's reads by more than
10%, or if TensorFlow cannot read feedbench's records. docs/own-data.md has the method.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import slowfs
from slowfs import Limits

ROWS = [
    ("images", Limits(read_ms=10, open_ms=5)),
    ("images", Limits(mib_per_second=12)),
    ("tar", Limits(read_ms=40)),
    ("tar", Limits(mib_per_second=12)),
    ("parquet", Limits(read_ms=60)),
    ("parquet", Limits(mib_per_second=12)),
    ("tokens", Limits(read_ms=20)),
    ("tokens", Limits(mib_per_second=12)),
    ("tfrecord", Limits(read_ms=80)),
    ("tfrecord", Limits(mib_per_second=12)),
]
# What each job's own code says, besides its workers, batch and step.
KEYS_OF_JOB = {
    "parquet": ["storage.storage_options.columns=[image,label]"],
    "tokens": ["dataset.sequence_length=4096", "train.total_training_steps=50"],
}
COUNT_RECORDS = """
import sys, tensorflow as tf
records = tf.data.TFRecordDataset(sys.argv[2:], compression_type=sys.argv[1])
examples = [tf.train.Example.FromString(record.numpy()) for record in records]
sizes = [len(example.features.feature["image"].bytes_list.value[0]) for example in examples]
print(len(sizes), len(set(sizes)))
"""


def output_of(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr[-3000:])
    return done.stdout


@dataclass(frozen=True)
class Load:
    au: float
    reads: float


class JobData:
    """The real jobs' data in a folder, and a place to mount it."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.source, self.mount = folder / "source", folder / "mount"
        self.slowfs = slowfs.build(options.slowfs, folder)
        output_of(options.python, options.jobs / "make_data.py", self.source)


class Bench(JobData):
    def real_job(self, layout: str) -> float:
        options = self.options
        job = [options.jobs / "train.py", layout, self.mount / layout, options.workers, options.batch, options.step]
        return float(json.loads(output_of(options.python, *job))["au"])

    def draft(self, layout: str) -> float:
        options, out, workload = self.options, self.folder / "out", self.folder / "draft.yaml"
        shutil.rmtree(out, ignore_errors=True)
        workload.write_text(output_of(options.feedbench, "describe", self.source / layout))
        keys = [f"dataset.data_folder={self.mount / layout}", *KEYS_OF_JOB.get(layout, [])]
        keys += [f"reader.read_threads={options.workers}", f"reader.batch_size={options.batch}"]
        output_of(
            options.feedbench, "run", "-w", workload, "-r", out, "-p", *keys, f"train.computation_time={options.step}"
        )
        return float(json.loads((out / "summary.json").read_text())["metric"]["train_au_mean_percentage"])

    def median_load(self, run: Callable[[str], float], layout: str, limits: Limits) -> Load:
        counters = self.folder / "counters.json"
        loads = []
        for _ in range(self.options.repeats):
            with slowfs.mount(self.slowfs, self.source, self.mount, limits, counters):
                au = run(layout)
            loads.append(Load(au, json.loads(counters.read_text())["reads"]))
        return Load(statistics.median(load.au for load in loads), statistics.median(load.reads for load in loads))

    def check(self, layout: str, limits: Limits) -> bool:
        real, ours = (self.median_load(run, layout, limits) for run in (self.real_job, self.draft))
        holds = abs(ours.au - real.au) <= 4 and abs(ours.reads / real.reads - 1) <= 0.1
        mount = f"{limits.mib_per_second:g}, {limits.read_ms:g}, {limits.open_ms:g}"
        figures = f"{real.au:.1f} | {ours.au:.1f} | {real.reads:.0f} | {ours.reads:.0f}"
        print(f"| {layout} | {mount} | {figures} |{'' if holds else ' (outside the margin)'}", flush=True)
        return holds

    def tensorflow_reads_ours(self, compression: str) -> bool:
        data = self.folder / compression
        keys = [f"dataset.data_folder={data}", "dataset.num_files_train=2", "dataset.num_samples_per_file=50"]
        keys += [f"dataset.compression={compression}", "dataset.record_length_quantiles=[0:1,100:1MiB]"]
        output_of(self.options.feedbench, "datagen", "-w", "resnet50", "-p", *keys)
        kind = "" if compression == "none" else compression.upper()
        found = output_of(self.options.python, "-c", COUNT_RECORDS, kind, *(data / "train").iterdir())
        records, sizes = map(int, found.split())
        print(f"TensorFlow reads {records} of 100 records, of {sizes} sizes, with compression {compression}.")
        return records == 100 and sizes > 90


def main() -> None:
    beside = Path(__file__).resolve().parents[3] / "shared" / "tools" / "jobs"
    parser = argparse.ArgumentParser(prog="check-jobs", description=__doc__)
    parser.add_argument("--feedbench", type=Path, required=True, help="the program; by default the one in build/")
    parser.add_argument("--python", type=Path, required=True, help="with the jobs' libraries; by default one is set up")
    parser.add_argument("--jobs", type=Path, default=beside, help="the folder of train.py and make_data.py")
    slowfs.add_source_option(parser)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--step", type=float, default=0.1, help="its seconds")
    parser.add_argument("--repeats", type=int, default=1, help="of each run, whose median counts")
    parser.add_argument("--only", choices=dict(ROWS), action="append", help="a layout to run; by default all")
    options = parser.parse_args()
    if not (options.jobs / "train.py").is_file():
        parser.error("name the folder of train.py and make_data.py with --jobs")
    with tempfile.TemporaryDirectory(prefix="feedbench-jobs-") as folder:
        bench = Bench(options, Path(folder))
        outcomes = [bench.tensorflow_reads_ours(compression) for compression in ("none", "gzip", "zlib")]
        print("\n| Layout | MiB/s, read ms, open ms | The job's AU | Ours | Its reads | Ours |")
        print("|---|---|---|---|---|---|")
        outcomes += [bench.check(layout, limits) for layout, limits in ROWS if layout in (options.only or [layout])]
    raise SystemExit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
