"""Loads one replica of a model with the real libraries, as vLLM calls them, and prints the seconds that it took.

Usage: model_readers.py mmap|eager|streamer FOLDER RANKS

Each rank is a process. A buffer in memory stands in for its GPU.
"""

import multiprocessing
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from runai_model_streamer import SafetensorsStreamer

Weights = Iterator[tuple[str, Any]]


def mapped(files: list[Path]) -> Weights:
    for path in files:
        with safetensors.safe_open(path, framework="pt") as file:
            for name in sorted(file.keys()):
                yield name, file.get_tensor(name)


def eager(files: list[Path]) -> Weights:
    for path in files:
        yield from safetensors.torch.load(path.read_bytes()).items()


def streamed(files: list[Path]) -> Weights:
    with SafetensorsStreamer() as streamer:
        streamer.stream_files([str(path) for path in files])
        yield from streamer.get_tensors()


def slice_of(name: str, tensor: Any, rank: int, ranks: int) -> Any:
    if tensor.dim() < 2:
        return tensor
    return tensor.chunk(ranks, dim=1 if "o_proj" in name or "down_proj" in name else 0)[rank]


def load(reader: str, folder: Path, rank: int, ranks: int, start: float) -> float:
    """Returns the seconds from `start`, at which all ranks begin."""
    # A copy to a GPU touches the pages on one thread.
    torch.set_num_threads(1)
    device = torch.ones(2**25, dtype=torch.bfloat16)
    time.sleep(start - time.monotonic())
    files = sorted(folder.glob("*.safetensors"))
    for name, tensor in {"mmap": mapped, "eager": eager, "streamer": streamed}[reader](files):
        part = slice_of(name, tensor, rank, ranks)
        device[: part.numel()].view(part.shape).copy_(part)
    return time.monotonic() - start


def main(reader: str, folder: Path, ranks: int) -> None:
    start = time.monotonic() + 1
    with ProcessPoolExecutor(ranks, multiprocessing.get_context("fork")) as pool:
        loads = [pool.submit(load, reader, folder, rank, ranks, start) for rank in range(ranks)]
        print(max(each.result() for each in loads))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
