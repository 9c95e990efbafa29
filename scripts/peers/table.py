"""Repeats measurements, and prints them as rows of a Markdown table."""

import os
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

Measure = Callable[[], float]
CPUS = os.cpu_count() or 1
THREADS = [CPUS, 2 * CPUS, 4 * CPUS, 8 * CPUS]
HEADING = "| | feedbench | DLIO | Other peer | Ratio |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    """One check, in a table of what was expected and what was measured."""

    what: str
    expected: str
    measured: str
    passed: bool

    def __str__(self) -> str:
        return f"| {self.what} | {self.expected} | {self.measured}{'' if self.passed else ' MISSED'} |"


def cell(values: list[float] | None) -> str:
    if not values:
        return ""
    middle = f"{statistics.median(values):.3g}"
    return middle if len(values) == 1 else f"{middle} ({min(values):.3g}–{max(values):.3g})"


def print_row(label: str, results: dict[str, list[float]], peer: str, least: float = 0) -> None:
    ratio = statistics.median(results["feedbench"]) / max(statistics.median(results[peer]), least)
    cells = [cell(results["feedbench"]), cell(results.get("DLIO")), "" if peer == "DLIO" else cell(results[peer])]
    print(f"| {label} | {' | '.join(cells)} | {ratio:.3g} × {peer} |", flush=True)


def in_turn(measures: dict[str, Measure], repeats: int) -> dict[str, list[float]]:
    """Alternates between the programs, so that a change in the machine's speed falls on all of them."""
    results: dict[str, list[float]] = {name: [] for name in measures}
    for _ in range(repeats):
        for name, measure in measures.items():
            results[name].append(measure())
    return results


def at_its_best(measure: Callable[[int], float]) -> Measure:
    return partial(measure, max(THREADS, key=measure))
