"""Has PyTorch and feedbench save the same small model as a distributed checkpoint."""

import os
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

SIZE_KEYS = ["num_layers"] + [
    f"transformer.{key}"
    for key in ("vocab_size", "hidden_size", "ffn_hidden_size", "num_attention_heads", "num_kv_heads")
]


@dataclass(frozen=True)
class Case:
    name: str
    ranks: int
    sizes: tuple[int, ...]  # In the order of SIZE_KEYS.
    is_sharded: bool = True

    def keys(self) -> list[str]:
        """What makes llama3-8b this model."""
        keys = [f"model.{key}={size}" for key, size in zip(SIZE_KEYS, self.sizes, strict=True)]
        keys += ["model.model_datatype=fp32", "checkpoint.layout=dcp"]
        return [*keys, f"model.parallelism.zero_stage={3 if self.is_sharded else 0}"]


CASES = [
    Case("FSDP on 2 ranks", 2, (4, 4096, 256, 704, 8, 2)),
    Case("another model, FSDP on 2 ranks", 2, (6, 32000, 512, 1376, 8, 8)),
    Case("that model, FSDP on 3 ranks", 3, (6, 32000, 512, 1376, 8, 8)),
    Case("that model, replicated on 2 ranks", 2, (6, 32000, 512, 1376, 8, 8), is_sharded=False),
]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def save_with_pytorch(python: Path, folder: Path, case: Case) -> None:
    rendezvous = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
    script = Path(__file__).with_name("torch_dcp.py")
    command = [
        str(word) for word in (python, "-Wignore", script, "fsdp" if case.is_sharded else "ddp", folder, *case.sizes)
    ]
    ranks = [
        subprocess.Popen(
            command,
            env=os.environ | rendezvous | {"RANK": str(rank), "WORLD_SIZE": str(case.ranks)},
            stdout=subprocess.DEVNULL,
        )
        for rank in range(case.ranks)
    ]
    statuses = [rank.wait() for rank in ranks]
    if any(statuses):
        raise SystemExit("PyTorch has not saved its checkpoint")


def take_sizes(folder: Path) -> dict[str, int]:
    """By the name of each file, which it removes."""
    sizes = {path.name: path.stat().st_size for path in folder.iterdir()}
    for name in sizes:
        (folder / name).unlink()
    return sizes


def save_both(feedbench: Path, python: Path, folder: Path, case: Case) -> tuple[dict[str, int], dict[str, int]]:
    """The sizes of PyTorch's files, and of feedbench's."""
    save_with_pytorch(python, folder / "theirs", case)
    counts = ["--num-checkpoints-write", "1", "--num-checkpoints-read", "0", "--checkpoint-folder", "ours"]
    command = [str(feedbench), "checkpoint", "-w", "llama3-8b", "-n", str(case.ranks), *counts, "-p", *case.keys()]
    subprocess.run([*command, "--quiet"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return take_sizes(folder / "theirs"), take_sizes(folder / "ours" / "global_epoch1_step1")
