"""Repeats measurements, and prints them as rows of a Markdown table."""

import os
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

Measure = Callable[[], float]
CPUS = os.cpu_count() or 1
THREADS = [CPUS, 2 * CPUS, 4 * CPUS, 8 * CPUS]
# For runs of a second or two. On a shared machine, the speed of memory changes by a tenth between such runs.
TURNS = 6
HEADING = "| | feedbench | Beside it | Ratio |\n|---|---|---|---|"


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


def print_row(label: str, results: dict[str, list[float]], least: float = 0) -> None:
    """Sets feedbench beside each other program. In a ratio, a peer's figure counts as at least `least`."""
    ours = statistics.median(results["feedbench"])
    peers = {name: values for name, values in results.items() if name != "feedbench"}
    figures = [f"{name} {cell(values)}" for name, values in peers.items()]
    ratios = [f"{ours / max(statistics.median(values), least):.3g} × {name}" for name, values in peers.items()]
    print(f"| {label} | {cell(results['feedbench'])} | {'; '.join(figures)} | {'; '.join(ratios)} |", flush=True)


def print_alone(label: str, values: list[float]) -> None:
    """A row that has no peer."""
    print_row(label, {"feedbench": values})


def in_turn(measures: Mapping[str, Measure], repeats: int, turns: int = 1) -> dict[str, list[float]]:
    """Alternates between the programs, so that a change in the machine's speed falls on all of them.

    Each of a program's `repeats` results is the mean of that many `turns`.
    """
    results: dict[str, list[float]] = {name: [] for name in measures}
    order = list(measures)
    for _ in range(repeats):
        rounds = []
        for _ in range(turns):
            rounds.append({name: measures[name]() for name in order})
            if turns > 1:
                # A short run feels what has run before it.
                order.reverse()
        for name in measures:
            results[name].append(statistics.mean(each[name] for each in rounds))
    return results


def at_its_best(measure: Callable[[int], float]) -> Measure:
    """The measure with the number of threads that gives most, which its first call finds."""
    best_threads = cache(lambda: max(THREADS, key=measure))
    return lambda: measure(best_threads())
