"""Drives the real binary, as a user would."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FEEDBENCH_BUILD", ROOT / "build"))
FEEDBENCH = BUILD / "bin" / "feedbench"
DLIO_BENCHMARK = BUILD / "bin" / "dlio_benchmark"
MPICH_FEEDBENCH = Path(os.environ.get("FEEDBENCH_MPICH_BUILD", f"{BUILD}-mpich")) / "bin" / "feedbench"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "feedbench"
S3_TOOLS, DLIO = CACHE / "s3" / "bin", CACHE / "dlio" / "bin"
SAMPLES = ROOT.parent / "shared" / "samples"
SLOWFS = ROOT.parent / "shared" / "tools" / "slowfs.c"
SANITIZED = bool(os.environ.get("FEEDBENCH_SANITIZE"))
# Only ever reached by a hang.
PATIENCE = 300

# The launcher of the MPI that the build has, and the program through which that starts ranks on other hosts.
MPIEXEC = Path(re.search(r"^MPIEXEC_EXECUTABLE:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M).group(1))
OPEN_MPI = [str(MPIEXEC), "--allow-run-as-root", "--oversubscribe"]
MPI_DAEMON = shutil.which("prted", path=MPIEXEC.parent) or shutil.which("orted", path=MPIEXEC.parent)
HAS_PRRTE = bool(MPI_DAEMON) and Path(MPI_DAEMON).name == "prted"
PORTABLE = os.environ.get("FEEDBENCH_PORTABLE")

# The reasons for which a test may skip in this run. conftest.py makes any other skip a failure.
EXPECTED_SKIPS = set()


def expected_skip(condition, reason, *, in_ci=True):
    """A mark that skips while `condition` holds. It must ask about the machine, not whether a set-up has worked."""
    holds = bool(condition) and (in_ci or os.environ.get("CI") != "true")
    if holds:
        EXPECTED_SKIPS.add(reason)
    return pytest.mark.skipif(holds, reason=reason)


def require(mark):
    """Applies such a mark inside a fixture or a test."""
    if mark.args[0]:
        pytest.skip(mark.kwargs["reason"])


def may_make_namespaces():
    """Root in a container often lacks CAP_NET_ADMIN and CAP_SYS_ADMIN."""
    wanted = 1 << 12 | 1 << 21
    return int(re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text()).group(1), 16) & wanted == wanted


def is_on_a_disk(folder):
    return subprocess.check_output(["df", "--output=source", folder], text=True).split()[1].startswith("/dev/")


def has_ipv6_loopback():
    addresses = Path("/proc/net/if_inet6")
    return addresses.exists() and "0" * 31 + "1" in addresses.read_text()


def needs_installed(program, *, by_test_sh):
    """Where scripts/test.sh installs a program, its absence is no reason to skip."""
    found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin:{S3_TOOLS}")
    return expected_skip(not by_test_sh and not found, f"needs {program}, which scripts/test.sh cannot install here")


def needs_working_mpich(os_release):
    if "UBUNTU_CODENAME=noble" in os_release:
        return expected_skip(True, "needs another MPICH than Ubuntu 24.04's, whose ranks never meet")
    return needs_installed("mpicxx.mpich", by_test_sh=HAS_APT)


def needs_plain_build(why):
    return expected_skip(SANITIZED, f"needs a build without sanitizers: {why}")


HAS_APT = bool(shutil.which("apt-get"))
OS_RELEASE = Path("/etc/os-release").read_text().split() if Path("/etc/os-release").exists() else []
IS_DEBIAN = "ID=debian" in OS_RELEASE

needs_root = expected_skip(os.geteuid() != 0, "needs root")
needs_samples = expected_skip(not SAMPLES.is_dir(), "needs DLIO's samples in ../shared/samples")
needs_slowfs = expected_skip(not SLOWFS.is_file(), "needs slowfs.c in ../shared/tools")
needs_dlio = expected_skip(
    not os.environ.get("FEEDBENCH_DLIO"), "needs FEEDBENCH_DLIO=1, and the DLIO of scripts/compare-peers"
)
needs_s3 = needs_installed("minio", by_test_sh=shutil.which("micromamba"))
needs_chromium = needs_installed("chromium", by_test_sh=IS_DEBIAN)
needs_mpich = needs_working_mpich(OS_RELEASE)
needs_portable = expected_skip(not PORTABLE, "needs the portable archive, which scripts/test.sh --current makes")
needs_sshd = needs_installed("sshd", by_test_sh=HAS_APT)
needs_slurm = needs_installed("slurmd", by_test_sh=HAS_APT)
needs_default_build = expected_skip(BUILD.resolve() != (ROOT / "build").resolve(), "needs build/ as the build")

# What a developer's machine may lack, but CI's may not.
needs_namespaces = expected_skip(
    os.geteuid() == 0 and not may_make_namespaces(), "needs the right to mount and make namespaces", in_ci=False
)
needs_drop_caches = expected_skip(
    os.statvfs("/proc/sys/vm").f_flag & os.ST_RDONLY, "needs a /proc/sys that can be written", in_ci=False
)
needs_disk = expected_skip(not is_on_a_disk(tempfile.gettempdir()), "needs TMPDIR on a block device", in_ci=False)
needs_fuse = expected_skip(not (Path("/dev/fuse").exists() and shutil.which("fusermount3")), "needs FUSE")
needs_two_cpus = expected_skip(len(os.sched_getaffinity(0)) < 2, "needs two CPUs", in_ci=False)
needs_time_namespaces = expected_skip(not Path("/proc/self/ns/time").exists(), "needs time namespaces", in_ci=False)
needs_ipv6 = expected_skip(not has_ipv6_loopback(), "needs the address ::1")
needs_mpi_daemon = expected_skip(not MPI_DAEMON, "needs Open MPI's daemon beside its launcher", in_ci=False)

# An AU target that any run meets, however busy the machine.
ANY_AU = 0.0001

SECTIONS = {
    "dataset": "data_folder format num_files_train num_files_eval num_samples_per_file num_subfolders_train "
    "record_length record_length_stdev compression",
    "reader": "batch_size read_threads computation_threads prefetch_size transfer_size file_shuffle sample_shuffle "
    "data_loader odirect io_depth checksums",
    "train": "epochs computation_time total_training_steps seed",
    "checkpoint": "checkpoint_folder model_size steps_between_checkpoints checkpoint_after_epoch",
    "workflow": "checkpoint evaluation generate_data",
    "evaluation": "eval_time",
    "metric": "au",
    "output.metric": "exclude_start_steps",
    "storage": "storage_type",
    "storage.simulated": "bandwidth read_latency open_latency",
}
FULL_KEY = {key: f"{section}.{key}" for section, keys in SECTIONS.items() for key in keys.split()}


def tiny(workload="resnet50", **overrides):
    """The flags of a workload with 4 KiB records, 10 ms steps and one epoch. An override of None is left out."""
    keys = {
        "data_folder": "data",
        "num_files_train": 8,
        "num_samples_per_file": 8,
        "record_length": 4096,
        "record_length_stdev": 0,
        "batch_size": 2,
        "computation_time": 0.01,
        "epochs": 1,
    } | overrides
    params = [word for key, value in keys.items() if value is not None for word in ("-p", f"{FULL_KEY[key]}={value}")]
    return ["-w", workload, "-g", "h100", *params]


def of_format(name, *keys, **overrides):
    """The same for a format under the pytorch loader. More KEY=VALUE words may follow the result."""
    images = {"num_samples_per_file": 1} if name in ("jpeg", "png") else {}
    return [*tiny("unet3d", format=name, **images | overrides), *keys]


def simulated(workload="resnet50", **overrides):
    return tiny(workload, storage_type="simulated", **overrides)


def endless(**overrides):
    """Short epochs, and more of them than any test waits for."""
    return simulated(**{"num_files_train": 24, "epochs": 100000} | overrides)


def model(folder="data", pipeline=1, zero_stage=3, hidden_size=256, ffn_hidden_size=512):
    """The flags of one save and one load of a small transformer, which takes 2 × pipeline ranks a copy."""
    sizes = f"vocab_size=1024 {hidden_size=} {ffn_hidden_size=} num_attention_heads=8 num_kv_heads=2"
    keys = [f"model.transformer.{key}" for key in sizes.split()] + ["model.num_layers=4"]
    keys += [f"model.parallelism.{key}" for key in f"tensor=2 {pipeline=} {zero_stage=}".split()]
    keys += [f"checkpoint.{key}" for key in ("num_checkpoints_write=1", "num_checkpoints_read=1")]
    return [
        "-w",
        "llama3-8b",
        "-p",
        *keys,
        "checkpoint.time_between_checkpoints=0",
        f"checkpoint.checkpoint_folder={folder}",
    ]


def llama(*keys, folder="data", hidden_size=64, file_size="80KiB"):
    """The flags of a load of a small model in three files. More KEY=VALUE words may follow the result."""
    sizes = f"vocab_size={2 * hidden_size} {hidden_size=} ffn_hidden_size={2 * hidden_size} num_attention_heads=8"
    shape = [f"model.transformer.{key}" for key in sizes.split()] + ["model.transformer.num_kv_heads=2"]
    shape += ["model.num_layers=2", f"model_load.file_size={file_size}"]
    return ["-w", "load-llama3-8b", "-p", *shape, f"dataset.data_folder={folder}", *keys]


@dataclass
class Done:
    status: int
    out: str
    err: str

    def says(self, *parts):
        for part in parts:
            assert str(part) in self.err + self.out, f"{part!r} is not in:\n{self.err}{self.out}"
        return self


class Running:
    def __init__(self, words, env):
        self.out = Path(f"out-{time.monotonic_ns()}.txt").absolute()
        self.err = self.out.with_suffix(".err")
        with self.out.open("w") as out, self.err.open("w") as err:
            self.process = subprocess.Popen(
                [str(word) for word in words], stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=os.environ | env
            )
        started.append(self.process)

    def wait_for(self, text):
        wait_until(lambda: text in self.err.read_text() or self.process.poll() is not None)
        assert text in self.err.read_text()
        return self

    def finish(self, status=0):
        """`status` None accepts any failure."""
        done = Done(self.process.wait(PATIENCE), self.out.read_text(), self.err.read_text(errors="replace"))
        assert done.status != 0 if status is None else done.status == status, done.err + done.out
        assert "Sanitizer" not in done.err and "runtime error" not in done.err, done.err
        return done


started = []


def start(*args, via=(), program=FEEDBENCH, env=None):
    return Running([*via, program, *args], env or {})


def feedbench(*args, status=0, **how):
    return start(*args, **how).finish(status)


def copy_for_another_user(folder):
    """Puts feedbench in a folder, for a user who cannot read this one's build or the libraries in its cache."""
    if not PORTABLE:
        return shutil.copy(FEEDBENCH, folder)
    subprocess.run(["tar", "-xzf", PORTABLE, "--strip-components=1", "-C", folder], check=True)
    return Path(folder, "bin/feedbench")


def read_json(path):
    return json.loads(Path(path).read_text())


def summary():
    return read_json("out/summary.json")


def run(*args, **how):
    """Runs into out/, and returns the summary."""
    feedbench("run", "-r", "out", *args, **how)
    return summary()


def checkpoint(*args, **how):
    feedbench("checkpoint", "-r", "out", *args, **how)
    return summary()


def counts(result):
    own = result["feedbench"]
    return result["num_accelerators"], own["steps_per_epoch"], own["samples_read"], own["bytes_read"], own["status"]


def assert_no_success():
    assert not Path("out/summary.json").exists() or "success" not in Path("out/summary.json").read_text()


def data_files(folder="data"):
    return sorted(path for path in Path(folder).rglob("img_*") if path.is_file())


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in data_files(folder)}


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def wait_until_serving(condition, *servers):
    """Fails as soon as one of the servers has ended."""

    def ready():
        for server in servers:
            assert server.poll() is None, f"{server.args} ended with status {server.returncode}"
        return condition()

    wait_until(ready)


def own_processes():
    """The environment, by pid, of each live process that descends from this test's commands."""
    mark = f"FEEDBENCH_TEST={os.environ['FEEDBENCH_TEST']}"
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            variables = (entry / "environ").read_text(errors="replace").split("\0")
        except OSError:
            continue
        if mark in variables:
            found[int(entry.name)] = dict(variable.split("=", 1) for variable in variables if "=" in variable)
    return found


def rank_pids():
    ranks = {pid: env.get("OMPI_COMM_WORLD_RANK", env.get("PMI_RANK")) for pid, env in own_processes().items()}
    return {int(rank): pid for pid, rank in ranks.items() if rank is not None}


def assert_nothing_left():
    wait_until(lambda: not own_processes(), 20)


def compile_c(name, folder, library, *flags):
    """Compiles test/e2e/NAME.c with a library of pkg-config or None, and returns the path of the result."""
    asked = ["pkg-config", "--cflags", "--libs", library]
    of_library = subprocess.check_output(asked, text=True).split() if library else []
    subprocess.run(["cc", ROOT / "test" / "e2e" / f"{name}.c", "-o", folder / name, *flags, *of_library], check=True)
    return folder / name


def strace(calls):
    """Follows every process into trace.PID files, with paths for descriptors."""
    require(needs_plain_build("they and strace both need ptrace"))
    return ["strace", "-ff", "-qq", "-y", "-ttt", "-s", "0", "--seccomp-bpf", "-e", f"trace={calls}", "-o", "trace"]


def take_trace(name="/img_"):
    """The traced calls on files with that in their path, in order of time."""
    lines = []
    for path in Path().glob("trace.*"):
        lines += [line for line in path.read_text().splitlines() if name in line]
        path.unlink()
    return sorted(lines)
