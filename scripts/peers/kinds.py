"""The other formats, the load of a model and the KV cache, flat out from the page cache, beside fio."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from bench import Bench
from table import CPUS, at_its_best, in_turn, print_row
from tools import FLAT_OUT, fio_read

PASSES = 10
SHARDS = f"resnet50_h100 dataset.num_files_train={4 * CPUS} reader.data_loader=pytorch"
SMALL_FILES = (
    "unet3d_h100 dataset.num_files_train=4096 dataset.record_length=256KiB dataset.record_length_stdev=0 "
    "workflow.checkpoint=false reader.batch_size=32"
)
# Each is a workload and its keys.
FORMATS = {
    "tar, as tarfile reads it": f"resnet50-tar_h100 dataset.num_files_train={4 * CPUS}",
    "Parquet, flux": f"flux_b200 dataset.num_files_train={2 * CPUS}",
    "Parquet, dlrm": f"dlrm_b200 dataset.num_files_train={CPUS}",
    "tokens, mapped": f"llm-tokens_h100 dataset.num_files_train={CPUS} reader.batch_size=64 "
    "train.total_training_steps=512",
    "indexed_binary": f"{SHARDS} dataset.format=indexed_binary",
    "hdf5, small samples": f"{SHARDS} dataset.format=hdf5",
    "pattern": f"{SHARDS} dataset.format=pattern",
    "csv": f"{SHARDS} dataset.format=csv dataset.num_samples_per_file=400 reader.iterable=true",
    **{f"{name}, small files": f"{SMALL_FILES} dataset.format={name}" for name in ("npy", "jpeg", "png")},
}


def call(bench: Bench, *words: str) -> Any:
    """Runs a command of feedbench, and returns feedbench's own part of its summary."""
    out = bench.folder / "out"
    shutil.rmtree(out, ignore_errors=True)
    done = subprocess.run([bench.feedbench, *words, "-r", out], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"feedbench {' '.join(words)} failed:\n{done.stderr[-3000:]}")
    return json.loads((out / "summary.json").read_text())["feedbench"]


def gib_per_second(summary: Any) -> float:
    return float(summary["figures"]["measured_io_MB_per_second"]["value"]) / 1024


@contextmanager
def generated(bench: Bench, workload: str) -> Iterator[tuple[list[str], list[Path]]]:
    """Gives the flags that read the workload's data, and its files of data, which are in the page cache."""
    name, *keys = workload.split()
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        flags = ["-w", name, "-n", str(CPUS), "-p", *keys, f"dataset.data_folder={folder}"]
        call(bench, "datagen", *flags)
        files = sorted(path for path in Path(folder).rglob("*") if path.is_file() and path.stat().st_size > 2**17)
        fio_read(files, CPUS)
        yield flags, files


def row_beside_fio(bench: Bench, label: str, words: list[str], files: list[Path]) -> None:
    """fio reads `files` from start to end, in blocks of the size that the command's reads have on average."""
    first = call(bench, *words)
    block = first["figures"]["bytes_read"]["value"] // first["storage"]["reads"]
    # feedbench takes a larger read through a small buffer, where it need not look at the bytes.
    block = min(int(block), 2**21, *(path.stat().st_size for path in files))
    fio = at_its_best(partial(fio_read, files, block=str(block), loops=PASSES))
    rates = in_turn({"feedbench": lambda: gib_per_second(call(bench, *words)), "fio": fio}, bench.repeats)
    print_row(f"{label}, GiB/s", rates)


def compare_formats(bench: Bench) -> None:
    for label, workload in FORMATS.items():
        with generated(bench, workload) as (flags, files):
            row_beside_fio(bench, label, ["run", *flags, FLAT_OUT, f"train.epochs={PASSES}"], files)


def compare_inference(bench: Bench) -> None:
    model = "load-llama3-8b model.num_layers=4 model.transformer.vocab_size=12800 model_load.file_size=256MiB"
    with generated(bench, model) as (flags, files), tempfile.TemporaryDirectory(dir=bench.folder) as cache:
        # Conversations that add nothing to their system prompts only load.
        loads = f"kvcache.turn_tokens=0 kvcache.system_prompts=8 kvcache.speedup=0 kvcache.concurrency={2 * CPUS}"
        kv_cache = ["kvcache", "--preset", "vllm", "--duration", "3", "--cache-dir", cache, "-p", *loads.split()]
        commands = {
            "Model load, streamer": ["run", "--no-drop-caches", *flags, "model_load.reader=streamer"],
            "KV-cache loads": [*kv_cache, "reader.odirect=false"],
        }
        for label, words in commands.items():
            row_beside_fio(bench, f"{label}, every byte verified", words, files)
            row_beside_fio(bench, f"{label}, unverified", [*words, "reader.checksums=false"], files)
