"""The hook that `record` puts into Python, and what it leaves as it was."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import expected_skip
from recorded import events, fit, record, write_files

TORCH_PYTHON = os.environ.get("FEEDBENCH_TORCH")
needs_torch = expected_skip(not TORCH_PYTHON, "needs FEEDBENCH_TORCH, a Python with PyTorch and TensorFlow")

SHOW_STATE = """
import os, sys
print(os.environ.get("PYTHONPATH") or None, sys.path)
print(getattr(sys, "customized", None), getattr(sys.modules.get("sitecustomize"), "WHOSE", None))
"""


@pytest.mark.parametrize("own", [None, "WHOSE = 'mine'; import sys; sys.customized = True", "import no_such_module"])
@pytest.mark.parametrize("path", ["", "PYTHONPATH=", "PYTHONPATH=site:other", "PYTHONPATH=$PYTHONPATH:site"])
def test_python_starts_as_it_would_have(own, path):
    """The script sets PYTHONPATH itself, below `record`."""
    if own:
        Path("site").mkdir()
        Path("site/sitecustomize.py").write_text(own)
    command = ["sh", "-c", f'{path} "$0" -B -c "$1"', sys.executable, SHOW_STATE]
    plain = subprocess.run(command, capture_output=True, text=True, check=True)
    recorded = record(*command)
    assert (recorded.out, recorded.err.split("feedbench: Recorded")[0]) == (plain.stdout, plain.stderr)
    assert any(event.text.endswith("python-hook.zip") for event in events())


def test_a_framework_that_has_changed_inside_still_runs():
    Path("torch/utils/data").mkdir(parents=True)
    Path("torch/utils/data/dataloader.py").write_text("class DataLoader:\n    def __iter__(self): return iter([1, 2])")
    script = "from torch.utils.data.dataloader import DataLoader; print(list(DataLoader()))"
    assert record(sys.executable, "-c", script).out == "[1, 2]\n"
    assert [json.loads(event.text) for event in events() if event.kind == "pass"] == [{"framework": "pytorch"}]


TORCH_JOB = """
import os, sys, time, torch
from torch.utils import data

class Files(data.Dataset):
    def __init__(self, first, count): self.first, self.count = first, count
    def __len__(self): return self.count
    def __getitem__(self, index): return len(open(f"data/secret-set/secret-{self.first + index}.dat", "rb").read())

if __name__ == "__main__":
    workers, context, ranks = int(sys.argv[1]), sys.argv[2] or None, int(os.environ.get("WORLD_SIZE", 1))
    sampler = data.DistributedSampler(Files(0, 240), ranks, int(os.environ.get("RANK", 0)))
    loader = data.DataLoader(Files(0, 240), 8, sampler=sampler, num_workers=workers, multiprocessing_context=context)
    next(iter(loader))
    for epoch in range(2):
        for step, batch in enumerate(loader, 1):
            time.sleep(0.02)
            if step % 5 == 0 and os.environ.get("RANK", "0") == "0": torch.save(torch.zeros(250_000), "model.pt")
        assert sum(map(len, data.DataLoader(Files(240, 40), 1))) == 40
"""


@needs_torch
@pytest.mark.parametrize(("workers", "context", "ranks"), [(2, "", 1), (0, "", 1), (2, "spawn", 1), (1, "", 2)])
def test_pytorch_itself_gives_its_settings_steps_and_saves(workers, context, ranks):
    write_files([9000] * 240 + [50000] * 40)
    Path("job.py").write_text(TORCH_JOB)
    torchrun = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    record(TORCH_PYTHON, *(torchrun if ranks > 1 else []), "job.py", workers, context)
    keys = fit().says(f"on {ranks} rank", "that other loaders read").keys
    expected = {
        "dataset.num_files_train": "240",
        "dataset.record_length_bytes": "9000",
        "reader.batch_size": "8",
        "reader.read_threads": str(workers),
        "reader.sample_shuffle": "seed",
        "train.epochs": "2",
        "checkpoint.steps_between_checkpoints": "5",
        "checkpoint.type": "rank_zero",
    }
    assert {key: keys[key] for key in expected} == expected
    assert int(keys["model.model_size_bytes"]) == Path("model.pt").stat().st_size
    assert float(keys.get("train.computation_time") or keys["train.computation_time.mean"]) >= 0.02


TENSORFLOW_JOB = """
import time, tensorflow as tf
names = [f"secret-{number}" for number in range(12)]
for name in names:
    with tf.io.TFRecordWriter(name) as writer:
        for _ in range(40): writer.write(bytes(20000))
for _ in tf.data.TFRecordDataset(names, num_parallel_reads=3).shuffle(50).batch(16).prefetch(5): time.sleep(0.02)
"""


@needs_torch
def test_tensorflow_like_pytorch_itself_gives_its_settings():
    record(TORCH_PYTHON, "-c", TENSORFLOW_JOB)
    keys = fit().keys
    names = ["data_loader", "read_threads", "batch_size", "prefetch_size", "shuffle_size"]
    assert [keys[f"reader.{name}"] for name in names] == ["tensorflow", "3", "16", "5", "50"]
    names = ["format", "num_samples_per_file", "record_length_bytes"]
    assert [keys[f"dataset.{name}"] for name in names] == ["tfrecord", "40", "20000"]
    assert "workflow.checkpoint" not in keys


HIDDEN_STEPS = """
import tensorflow as tf
def files(first, end, batch):
    names = [f"data/secret-set/secret-{number}.dat" for number in range(first, end)]
    return tf.data.Dataset.from_tensor_slices(names).map(tf.io.read_file).batch(batch)
training, evaluation = iter(files(0, 240, 8).repeat()), files(240, 260, 20)
step = tf.function(lambda batches: tf.size(next(batches)))
for epoch in range(3):
    for _ in range(30): step(training)
    list(evaluation)
"""


@needs_torch
def test_tensorflow_like_pytorch_itself_is_fitted_for_training_when_its_steps_are_hidden():
    write_files([9000] * 260)
    record(TORCH_PYTHON, "-c", HIDDEN_STEPS)
    keys = fit().says("SET THIS: train.computation_time", "told apart only by their time").keys
    assert keys["reader.batch_size"] == "8" and 240 <= int(keys["dataset.num_files_train"]) <= 260
