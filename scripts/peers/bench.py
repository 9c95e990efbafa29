"""What the parts of compare-peers share: the programs, the datasets, and how a row is measured."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from datasets import Datasets
from table import Measure, in_turn, print_row
from tools import Trainer


@dataclass(frozen=True)
class Bench:
    folder: Path
    datasets: Datasets
    feedbench: str
    baseline: str | None  # Another build of feedbench.
    with_peers: bool  # Whether DLIO, fio and the like are run.
    repeats: int
    searches: int
    slowfs: Path  # Its source.

    @property
    def ours(self) -> Trainer:
        return Trainer(self.folder, self.feedbench)

    @property
    def dlio(self) -> Trainer:
        return Trainer(self.folder)

    def builds(self) -> dict[str, Trainer]:
        """feedbench, and the baseline if there is one."""
        return {"feedbench": self.ours} | ({"baseline": Trainer(self.folder, self.baseline)} if self.baseline else {})

    def of_builds(self, measure: Callable[[Trainer], float]) -> dict[str, Measure]:
        return {name: partial(measure, build) for name, build in self.builds().items()}

    def row(
        self, label: str, measure: Callable[[Trainer], float], peers: Mapping[str, Measure], turns: int = 1
    ) -> None:
        """Prints a row of the builds, and of `peers` if peers are run."""
        measures = self.of_builds(measure) | dict(peers if self.with_peers else {})
        print_row(label, in_turn(measures, self.repeats, turns))
