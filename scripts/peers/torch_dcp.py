"""One rank of a job that saves a small Llama with PyTorch's own distributed checkpoint.

torch_dcp.py fsdp|ddp FOLDER LAYERS VOCABULARY HIDDEN FEED_FORWARD HEADS KEY_VALUE_HEADS
"""

import sys
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard


def linear(inputs: int, outputs: int) -> nn.Module:
    return nn.Linear(inputs, outputs, bias=False)


def llama(layers: int, vocabulary: int, hidden: int, feed_forward: int, heads: int, key_value_heads: int) -> nn.Module:
    """The parameters of Llama 3, under the names of Meta's reference model."""
    key_size = hidden // heads * key_value_heads

    def layer() -> nn.Module:
        attention = {
            "wq": linear(hidden, hidden),
            "wk": linear(hidden, key_size),
            "wv": linear(hidden, key_size),
            "wo": linear(hidden, hidden),
        }
        network = {"w1": linear(hidden, feed_forward), "w2": linear(feed_forward, hidden)}
        network["w3"] = linear(hidden, feed_forward)
        return nn.ModuleDict(
            {
                "attention": nn.ModuleDict(attention),
                "feed_forward": nn.ModuleDict(network),
                "attention_norm": nn.RMSNorm(hidden),
                "ffn_norm": nn.RMSNorm(hidden),
            }
        )

    model = nn.Module()
    model.tok_embeddings = nn.Embedding(vocabulary, hidden)
    model.layers = nn.ModuleList(layer() for _ in range(layers))
    model.norm = nn.RMSNorm(hidden)
    model.output = linear(hidden, vocabulary)
    return model


def training_state(sizes: list[int], is_sharded: bool) -> dict[str, Any]:
    """The model, sharded over all ranks or whole on each, and the state that AdamW has after one step."""
    model = llama(*sizes)
    if is_sharded:
        fully_shard(model, mesh=init_device_mesh("cpu", (dist.get_world_size(),)))
    optimizer = torch.optim.AdamW(model.parameters())
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    optimizer.step()
    model_state, optimizer_state = get_state_dict(model, optimizer)
    return {"model": model_state, "optimizer": optimizer_state}


def main() -> None:
    parallelism, folder, *sizes = sys.argv[1:]
    dist.init_process_group("gloo")
    dcp.save(training_state([int(size) for size in sizes], parallelism == "fsdp"), checkpoint_id=folder)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
