"""Saves and loads of a 4 GiB checkpoint, beside fio and DLIO."""

import json
import shutil
from functools import partial
from pathlib import Path

from table import CPUS, Measure, at_its_best, in_turn, print_alone, print_row
from tools import GIB, MPIRUN, fio_read, fio_write, timed

RANKS = 4 * CPUS
SIZES = "vocab_size=32000 hidden_size=2048 ffn_hidden_size=5632 num_attention_heads=16 num_kv_heads=4"
MODEL = ["model.num_layers=4", *(f"model.transformer.{size}" for size in SIZES.split())]


def compare_checkpoints(feedbench: str, folder: Path, repeats: int) -> None:
    store, out = folder / "checkpoints", folder / "out"
    memory: list[float] = []

    def ours(phase: str, *keys: str) -> float:
        counts = [f"--num-checkpoints-write={int(phase == 'save')}", f"--num-checkpoints-read={int(phase == 'load')}"]
        flags = ["-w", "llama3-8b", "-n", str(RANKS), "-r", str(out), "--checkpoint-folder", str(store), *counts]
        if phase == "save":
            shutil.rmtree(store, ignore_errors=True)
        timed([feedbench, "checkpoint", *flags, "-p", *MODEL, *keys], folder)
        summary = json.loads((out / "summary.json").read_text())
        if phase == "load":
            memory.append(summary["feedbench"]["hosts"][0]["benchmark_memory_bytes"] / RANKS / 2**20)
        return float(summary["metric"][f"{phase}_checkpoint_io_mean_GB_per_second"])

    def dlio(size: int) -> float:
        """Version 2.0.0 saves inside training only, does not sync and cannot load: this is the save alone."""
        keys = "workflow.generate_data=True workflow.checkpoint=True dataset.num_files_train=16 reader.batch_size=1 "
        keys += "dataset.record_length=1024 dataset.record_length_stdev=0 reader.read_threads=0 train.epochs=1 "
        keys += f"checkpoint.checkpoint_after_epoch=1 checkpoint.type=all_ranks checkpoint.model_size={size // CPUS} "
        keys += f"train.computation_time=0 checkpoint.checkpoint_folder={folder}/theirs output.folder={out}"
        words = [f"++hydra.run.dir={out}", *(f"++workload.{key}" for key in keys.split())]
        timed([*MPIRUN, "-n", str(CPUS), "dlio_benchmark", "workload=unet3d_h100", *words], folder)
        written = sum(path.stat().st_size for path in (folder / "theirs").rglob("*.pt"))
        shutil.rmtree(folder / "theirs")
        return written / GIB / float(json.loads((out / "per_epoch_stats.json").read_text())["1"]["ckpt1"]["duration"])

    ours("save")
    files = sorted(store.rglob("*.pt"), key=lambda path: path.stat().st_size)
    size = sum(path.stat().st_size for path in files)
    saves: dict[str, Measure] = {
        "feedbench": partial(ours, "save"),
        "DLIO": partial(dlio, size),
        "fio": at_its_best(partial(fio_write, folder, len(files), size // len(files))),
    }
    print_row("Checkpoint save, GiB/s", in_turn(saves, repeats))
    loads: dict[str, Measure] = {
        "feedbench": partial(ours, "load"),
        "unchecked": partial(ours, "load", "reader.checksums=false"),
        "fio": at_its_best(partial(fio_read, files, block="1m", cold=True)),
    }
    results = in_turn(loads, repeats)
    unchecked = results.pop("unchecked")
    print_row("Checkpoint load, cold, every byte verified, GiB/s", results)
    print_row("Checkpoint load, cold, unverified, GiB/s", results | {"feedbench": unchecked})
    print_alone("Memory a rank after a load (PSS), MiB", [max(memory)])
    shutil.rmtree(store)
