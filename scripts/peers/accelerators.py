"""How many accelerators a client holds at their target from its page cache, and their memory."""

import math
import statistics
import sys

from bench import Bench
from datasets import COSMOFLOW, RESNET50, SHUFFLED, UNET3D, Workload
from table import CPUS, in_turn, print_alone, print_row
from tools import Trainer

# A search ends within one accelerator or this factor of a count that has failed.
PRECISION = 1.03


class Search:
    """For the most accelerators of one workload. Each search begins where the same program's last has ended."""

    def __init__(self, bench: Bench, workload: Workload, first_guess: int) -> None:
        self.bench, self.workload, self.first_guess = bench, workload, first_guess
        self.found: dict[str | None, int] = {}

    def probe(self, tool: Trainer, count: int, steps: int) -> float:
        data = self.bench.datasets.linked(self.workload, self.workload.files_for(count, steps))
        au = tool.train(data, count, SHUFFLED).au
        print(
            f"{tool.feedbench or 'DLIO'}: {count} × {self.workload.name}, {steps} steps: AU {au:.1f}", file=sys.stderr
        )
        return au

    def aimed(self, count: int, au: float) -> int:
        """Once the client is the limit, count × AU is about constant."""
        return int(count * au / self.workload.target)

    def estimate(self, tool: Trainer) -> int:
        """From a short run with too many, since one that keeps up does not show how much is to spare."""
        count = self.first_guess
        while (au := self.probe(tool, count, self.workload.steps // 4)) >= self.workload.target:
            count = math.ceil(count * 1.4)
        return self.aimed(count, au)

    def most_held(self, tool: Trainer) -> float:
        """The highest count that passed a full epoch."""
        count = self.found.get(tool.feedbench) or self.estimate(tool)
        passed, failed = 0, sys.maxsize
        while failed > (next_up := max(passed + 1, math.ceil(passed * PRECISION))):
            count = min(max(count, next_up), failed - 1)
            au = self.probe(tool, count, self.workload.steps)
            if au >= self.workload.target:
                passed = count
            else:
                failed = count
            count = self.aimed(count, au)
        self.found[tool.feedbench] = passed
        return passed


def compare_accelerators(bench: Bench) -> None:
    # The first guesses are for each core.
    for workload, ours, theirs in ((RESNET50, 55, 6), (COSMOFLOW, 16, 0), (UNET3D, 4, 0)):
        held = in_turn(bench.of_builds(Search(bench, workload, ours * CPUS).most_held), bench.searches)
        if bench.with_peers:
            held["DLIO"] = [Search(bench, workload, max(theirs * CPUS, 1)).most_held(bench.dlio)]
        print_row(f"{workload.name} accelerators held at {workload.target:.0f}% AU", held, least=1)
        if workload == RESNET50:
            count = max(int(statistics.median(held["feedbench"])), 1)
            data = bench.datasets.linked(workload, workload.files_for(count))
            memory = bench.ours.footprint(data, count, after_seconds=12).mib_a_rank
            print_alone("Memory an accelerator (PSS) at that number, MiB", [memory])
