"""The rates of the methods for checksums and payload, on one core, beside those of the libraries."""

import os
import subprocess
from collections import defaultdict
from pathlib import Path

from table import cell

Rates = dict[str, dict[str, list[float]]]  # By what is computed, and then by method.


def lines_of(program: Path, env: dict[str, str]) -> list[list[str]]:
    done = subprocess.run([program], env=os.environ | env, capture_output=True, text=True, check=True)
    # A library that cannot be preloaded only draws a warning, and the system's would then pass for it.
    if done.stderr:
        raise SystemExit(done.stderr)
    return [line.split("\t") for line in done.stdout.splitlines()]


def compare_byte_rates(program: Path, newer_isal: Path | None, repeats: int) -> None:
    """`newer_isal` is the library of another release of ISA-L."""
    rates: Rates = defaultdict(lambda: defaultdict(list))
    for _ in range(repeats):
        for what, method, rate in lines_of(program, {}):
            rates[what][method if method.startswith("AVX") else "The system's library"].append(float(rate))
        for what, method, rate in lines_of(program, {"LD_PRELOAD": str(newer_isal)}) if newer_isal else []:
            if method == "ISA-L":
                rates[what]["ISA-L 2.32"].append(float(rate))
    methods = ["The system's library", "ISA-L 2.32", "AVX2", "AVX-512"]
    print(f"\n| GiB/s on one core | {' | '.join(methods)} |\n{'|---' * (1 + len(methods))}|")
    for what, by_method in rates.items():
        print(f"| {what} | {' | '.join(cell(by_method.get(method)) for method in methods)} |", flush=True)
