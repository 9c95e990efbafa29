"""Builds and mounts slowfs: a FUSE view of a folder, with a set bandwidth and set delays."""

import argparse
import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

USUAL_SOURCE = Path(__file__).resolve().parents[3] / "shared" / "tools" / "slowfs.c"


@dataclass(frozen=True)
class Limits:
    """0 is no limit, and no delay."""

    mib_per_second: float = 0
    read_ms: float = 0
    open_ms: float = 0


class Mounted:
    """A mount that is in use."""

    def __init__(self, server: int) -> None:
        self.server = server

    def stop_for(self, seconds: float) -> None:
        """Answers nothing for that long, as in a failover."""
        os.kill(self.server, signal.SIGSTOP)
        try:
            time.sleep(seconds)
        finally:
            os.kill(self.server, signal.SIGCONT)


def add_source_option(parser: argparse.ArgumentParser) -> None:
    """Adds --slowfs, which must name a file."""

    def existing(path: str) -> Path:
        if not Path(path).is_file():
            raise argparse.ArgumentTypeError(f"there is no {path}: name the source of slowfs")
        return Path(path)

    # argparse checks a default only if it is a string.
    beside = str(USUAL_SOURCE)
    parser.add_argument("--slowfs", type=existing, default=beside, help="its source; by default in ../shared/tools")


def build(source: Path, folder: Path) -> Path:
    """Compiles the program into `folder`."""
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "fuse3"], text=True).split()
    subprocess.run(["cc", "-O2", source, "-o", folder / "slowfs", *flags], check=True)
    return folder / "slowfs"


def server_of(command: list[str]) -> int:
    """The process that this command has left in the background. Its mount point makes the command unique."""
    wanted = "".join(word + "\0" for word in command).encode()
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (entry / "cmdline").read_bytes() == wanted:
                return int(entry.name)
    raise SystemExit("slowfs has not stayed running")


@contextlib.contextmanager
def mount(program: Path, source: Path, point: Path, limits: Limits, counters: Path | None = None) -> Iterator[Mounted]:
    """Shows `source` at `point`, which is made if need be. Afterwards `counters` has what was asked of it, as JSON."""
    point.mkdir(exist_ok=True)
    settings = (limits.mib_per_second, limits.read_ms, limits.open_ms)
    command = [str(word) for word in (program, source, point.absolute(), *settings, counters or os.devnull)]
    subprocess.run(command, check=True)
    try:
        yield Mounted(server_of(command))
    finally:
        subprocess.run(["fusermount3", "-uz", point], check=True)
    deadline = time.monotonic() + 60
    while counters and not counters.read_text().endswith("\n"):
        if time.monotonic() > deadline:
            raise SystemExit("slowfs has not written its counters")
        time.sleep(0.01)
