"""Runs clang-tidy on every source of the build, skipping those that have passed with the same inputs.

Usage: tidy.py CLANG-TIDY
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "feedbench" / "tidy"


def fingerprint(entry: dict[str, str], version: bytes) -> str:
    """Covers the source, every header that it includes, and the configuration, wherever the checkout lies."""
    words = shlex.split(entry["command"])
    flags = words[: words.index("-o")]
    rule = subprocess.check_output([*flags, "-M", entry["file"]], cwd=entry["directory"], text=True)
    digest = hashlib.sha256(version)
    inputs = [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    for path in [ROOT / ".clang-tidy", ROOT / "test" / ".clang-tidy", *inputs]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def findings(entry: dict[str, str], tidy: str, version: bytes) -> str:
    stamp = PASSED / fingerprint(entry, version)
    if stamp.exists():
        return ""
    # The file that gathers a module's sources lies in build/, where the tests' own configuration would not be found.
    of_tests = Path(entry["directory"]) == ROOT / "build" / "test"
    config = (ROOT / "test" if of_tests else ROOT) / ".clang-tidy"
    command = [tidy, "--quiet", f"--config-file={config}", "-p", str(ROOT / "build"), entry["file"]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return f"{entry['file']}:\n{done.stdout}{done.stderr}"
    stamp.touch()
    return ""


def main(tidy: str) -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([tidy, "--version"])
    entries = json.loads((ROOT / "build" / "compile_commands.json").read_text())
    failed = False
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for text in pool.map(lambda entry: findings(entry, tidy, version), entries):
            print(text, end="", flush=True)
            failed = failed or bool(text)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
