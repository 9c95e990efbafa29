import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import dlio_files
import pytest
from harness import (
    EXPECTED_SKIPS,
    SAMPLES,
    compile_c,
    needs_fuse,
    needs_namespaces,
    needs_root,
    needs_samples,
    needs_slurm,
    own_processes,
    require,
    started,
)
from mlpstorage import path_without_sudo
from slurm_cluster import start_slurm
from store import CREDENTIALS, Minio, Proxy
from testbed import Testbed

# MPI libraries keep memory until exit. The unit tests look for leaks in our own code.
os.environ["ASAN_OPTIONS"] = "detect_leaks=0:handle_segv=0"
for name in [name for name in os.environ if name.startswith(("SLURM_", "AWS_", "S3_ENDPOINT", "MLPSTORAGE_"))]:
    del os.environ[name]
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull
# On a virtual machine, half of a launch's CPU time goes to hwloc's search for devices, which no test needs.
os.environ["HWLOC_COMPONENTS"] = "-linux:pci,-linux:io"
os.environ["HWLOC_PLUGINS_PATH"] = os.devnull


def fail_unexpected_skip(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason not in EXPECTED_SKIPS:
            report.outcome = "failed"
            report.longrepr = f"unexpected skip: {reason}\nThe expected ones are in test/e2e/harness.py."
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_unexpected_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_unexpected_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Keeps the other workers' tests from running beside one that is marked `alone`."""
    if not hasattr(item.config, "workerinput"):
        return (yield)
    shared_folder = Path(item.config.option.basetemp).parent
    with (shared_folder / "queue.lock").open("w") as queue, (shared_folder / "running.lock").open("w") as running:
        # Whoever waits for the second lock holds the first, so that no new test overtakes it.
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(running, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def without_sudo(tmp_path_factory):
    os.environ["PATH"] = path_without_sudo(tmp_path_factory.mktemp("bin"))


@pytest.fixture(scope="session")
def own_dlio_files(tmp_path_factory):
    return dlio_files.write_all(tmp_path_factory.mktemp("dlio"))


@pytest.fixture(params=["own", pytest.param("shared", marks=needs_samples)])
def theirs(request, own_dlio_files):
    """A folder of files in DLIO's layouts: the tests' own, and then real ones where there are any."""
    return own_dlio_files if request.param == "own" else SAMPLES


@pytest.fixture(scope="session")
def privileged():
    """For tests that mount or make namespaces. Past this point, a failure to do so fails the test."""
    require(needs_root)
    require(needs_namespaces)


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
def mount(privileged, tmp_path):
    """mount(FOLDER, ARGUMENT...) mounts something for the length of the test."""
    mounted = []

    def attach(folder, *arguments):
        (tmp_path / folder).mkdir(exist_ok=True)
        done = subprocess.run(["mount", *arguments, tmp_path / folder], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        if "remount" not in " ".join(arguments):
            mounted.append(tmp_path / folder)

    yield attach
    for folder in reversed(mounted):
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="session")
def quirkfs(privileged, tmp_path_factory):
    require(needs_fuse)
    return compile_c("quirkfs", tmp_path_factory.mktemp("quirkfs"), "fuse3")


@pytest.fixture
def quirky(quirkfs, tmp_path):
    """quirky(OPTION...) shows store/ at mnt/ with those options of quirkfs.c, over any earlier such mount."""
    mounted = []

    def attach(*options, via=(), source="store", point="mnt"):
        for folder in (source, point):
            (tmp_path / folder).mkdir(exist_ok=True)
        subprocess.run([*via, quirkfs, tmp_path / source, tmp_path / point, *options], check=True)
        mounted.append((via, point))

    yield attach
    for via, point in mounted:
        subprocess.run([*via, "umount", "--lazy", tmp_path / point], check=True)


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    server = Minio(tmp_path_factory.mktemp("minio"))
    yield server
    server.stop()


@pytest.fixture
def new_proxy(minio):
    made = []
    yield lambda *more, **named: made.append(Proxy(minio, *more, **named)) or made[-1]
    for proxy in made:
        proxy.shutdown()
        proxy.server_close()


@pytest.fixture
def proxy(new_proxy, monkeypatch):
    made = new_proxy()
    for name, value in (CREDENTIALS | {"AWS_ENDPOINT_URL": made.url}).items():
        monkeypatch.setenv(name, value)
    return made


@pytest.fixture
def bucket(minio, proxy):
    name = uuid.uuid4().hex
    minio.rclone("mkdir", f"s3:{name}")
    yield name
    minio.rclone("purge", f"s3:{name}")


@pytest.fixture
def data(bucket):
    """The override of `tiny` for a dataset in a new bucket, which is reached through `proxy`."""
    return {"data_folder": f"s3://{bucket}/a b+é%"}


@pytest.fixture(scope="module")
def bed(privileged, tmp_path_factory):
    testbed = Testbed(tmp_path_factory.mktemp("testbed"))
    try:
        testbed.start()
        yield testbed
    finally:
        testbed.stop()


@pytest.fixture
def head(bed):
    return {"via": bed.on("head")}


@pytest.fixture
def change(bed):
    """change(HOST, SCRIPT, UNDO) alters one host for the length of the test."""
    undo = []

    def apply(host, script, back):
        bed.run(host, script)
        undo.append((host, back))

    yield apply
    for host, script in reversed(undo):
        bed.run(host, script)


@pytest.fixture
def cover(change):
    """cover(HOST, PATH, OTHER) makes one host see OTHER at PATH."""
    Path("empty").mkdir()
    return lambda host, path, other="empty": change(host, f"mount --bind {other} {path}", f"umount -l {path}")


@pytest.fixture(scope="module")
def slurm(bed, tmp_path_factory):
    require(needs_slurm)
    return start_slurm(bed, tmp_path_factory.mktemp("slurm"))
