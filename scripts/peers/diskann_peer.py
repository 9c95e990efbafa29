"""Builds or searches a real DiskANN index. It runs in the environment that has diskannpy."""

import argparse
import os
import time
from pathlib import Path

import diskannpy
import numpy as np
from numpy.typing import NDArray

DIMENSION = 128
INTRINSIC_DIMENSION = 16
CLUSTERS = 64
BUILD_LIST = 64
COMPRESSED_BYTES = 32  # Of each vector, in memory. They steer the search.
NEIGHBOURS = 10
MOST_VISITED_NODES = 1  # The cache mechanism that keeps the nodes which sample queries visit most.


def vectors(count: int, seed: int | None) -> NDArray[np.float32]:
    """Draws from Gaussian clusters in one subspace, which are the same for every seed. No seed gives fresh draws."""
    fixed = np.random.default_rng(0)
    centres = fixed.normal(scale=2, size=(CLUSTERS, INTRINSIC_DIMENSION))
    basis = fixed.normal(scale=INTRINSIC_DIMENSION**-0.5, size=(INTRINSIC_DIMENSION, DIMENSION))
    draws = np.random.default_rng(seed)
    points = centres[draws.integers(CLUSTERS, size=count)] + draws.normal(size=(count, INTRINSIC_DIMENSION))
    return np.asarray(points @ basis, dtype=np.float32)


def build(options: argparse.Namespace) -> None:
    options.folder.mkdir()
    diskannpy.build_disk_index(
        vectors(options.points, seed=1),
        distance_metric="l2",
        index_directory=str(options.folder),
        complexity=BUILD_LIST,
        graph_degree=options.degree,
        # In GiB. DiskANN divides it among the points, and rounds down.
        search_memory_maximum=(COMPRESSED_BYTES + 0.5) * options.points / 2**30,
        build_memory_maximum=8,
        num_threads=0,
    )


def search(options: argparse.Namespace) -> None:
    index = diskannpy.StaticDiskIndex(
        str(options.folder),
        num_threads=max(options.threads, 2),  # With one, it never returns.
        num_nodes_to_cache=options.cached_nodes,
        cache_mechanism=MOST_VISITED_NODES if options.cached_nodes else 0,
    )
    queries = vectors(options.queries, seed=None)
    if log := os.environ.get("SUBMIT_LOG"):
        # So far it has the reads that opened the index and filled the cache.
        os.truncate(log, 0)
    start = time.monotonic()
    index.batch_search(queries, NEIGHBOURS, options.search_list, options.threads, options.beam_width)
    options.seconds_file.write_text(f"{time.monotonic() - start}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    building = commands.add_parser("build")
    building.set_defaults(action=build)
    building.add_argument("folder", type=Path)
    for name in "points", "degree":
        building.add_argument(f"--{name}", type=int, required=True)
    searching = commands.add_parser("search")
    searching.set_defaults(action=search)
    searching.add_argument("folder", type=Path)
    searching.add_argument("seconds_file", type=Path, help="gets the search's time, since DiskANN fills the output")
    for name in "search-list", "beam-width", "cached-nodes", "queries", "threads":
        searching.add_argument(f"--{name}", type=int, required=True)
    options = parser.parse_args()
    options.action(options)


if __name__ == "__main__":
    main()
