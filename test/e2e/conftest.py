import contextlib
import os
import shutil
import signal
import subprocess
import uuid

import pytest
from harness import own_processes, started

# MPI libraries keep memory until exit. The unit tests look for leaks in our own code.
os.environ["ASAN_OPTIONS"] = "detect_leaks=0:handle_segv=0"
for name in [name for name in os.environ if name.startswith(("SLURM_", "AWS_"))]:
    del os.environ[name]
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Each test has a folder of its own, and marks the processes that it starts so that it can end them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEEDBENCH_TEST", uuid.uuid4().hex)
    yield
    for pid in own_processes():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    while started:
        started.pop().wait()
    shutil.rmtree(tmp_path / "data", ignore_errors=True)


@pytest.fixture
def mount(tmp_path):
    """mount(FOLDER, ARGUMENT...) mounts something for the length of the test."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    mounted = []

    def attach(folder, *arguments):
        (tmp_path / folder).mkdir(exist_ok=True)
        done = subprocess.run(["mount", *arguments, tmp_path / folder], capture_output=True, text=True)
        if done.returncode != 0:
            pytest.skip(f"cannot mount here: {done.stderr}")
        if "remount" not in " ".join(arguments):
            mounted.append(tmp_path / folder)

    yield attach
    for folder in reversed(mounted):
        subprocess.run(["umount", "--lazy", folder], check=True)
