"""The portable archive, unpacked where nothing else of its build can be found."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy
import pytest
from harness import (
    CACHE,
    FEEDBENCH,
    counts,
    endless,
    feedbench,
    needs_mpich,
    needs_portable,
    needs_s3,
    needs_sshd,
    of_format,
    rank_pids,
    run,
    simulated,
    start,
    summary,
    tiny,
)
from recorded import assert_it_records, record
from roots import copy_of_debian, unpack_archive
from store import OPTIONS, certificate
from testbed import CLIENTS, placement

pytestmark = [needs_portable, needs_sshd]
DEBIANS_OPEN_MPI = ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "plm_rsh_no_tree_spawn", 1]
ON_THREE_HOSTS = dict.fromkeys(CLIENTS, 2)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    yield unpack_archive(folder)
    shutil.rmtree(folder)


@pytest.fixture
def portable(archive, bed, cover):
    """How to type its command on `head`. No host sees the conda environment from which it was made."""
    for host in ["head", *CLIENTS]:
        cover(host, CACHE / "current")
    return {"program": archive / "bin/feedbench", "via": bed.on("head")}


def binaries_in(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"]


def test_no_file_needs_a_glibc_above_2_28_or_names_the_machine_that_built_it(archive):
    binaries = binaries_in(archive)
    assert {"feedbench", "prted", "libmpi.so.40", "libstdc++.so.6"} < {path.name for path in binaries}
    symbols = subprocess.check_output(["objdump", "-T", *binaries], text=True)
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", symbols)) <= 28
    assert not [path for path in binaries if os.fsencode(CACHE) in path.read_bytes()]


def test_each_library_has_its_version_and_licence(archive):
    notices = archive / "share/doc/feedbench/libraries"
    assert all(f"\n{name} " in (notices / "VERSIONS").read_text() for name in ("openmpi", "hdf5", "isa-l", "fmt"))
    assert all(list((notices / name).iterdir()) for name in ("openmpi", "hdf5", "isa-l", "fmt"))


def test_it_records_with_a_library_that_brings_no_other(archive):
    assert_it_records(program=archive / "bin/feedbench")
    needed = subprocess.check_output(["objdump", "-p", archive / "lib/feedbench/libfeedbench-record.so"], text=True)
    assert set(re.findall(r"NEEDED +(\w+)", needed)) <= {"libc", "libdl", "libpthread", "ld"} and "PATH" not in needed


def test_it_generates_and_runs_on_three_hosts(portable):
    flags = [*tiny(num_files_train=12), "--hosts", "h1,h2,h3", "-n", 6]
    feedbench("datagen", *flags, **portable)
    done = feedbench("run", *flags, "-r", "out", **portable)
    assert placement(summary()) == ON_THREE_HOSTS and summary()["feedbench"]["samples_read"] == 96
    assert "Open MPI v5" in Path("out/summary.json").read_text() and "[h" not in done.err


def test_a_loaded_module_of_another_mpi_changes_nothing(portable, archive):
    other = {
        "OPAL_PREFIX": "/usr",
        "PMIX_PREFIX": "/usr",
        "LD_LIBRARY_PATH": f"/usr/lib/{os.uname().machine}-linux-gnu",
    }
    running = start("run", *endless(), "--hosts", "h1,h2", env=other, **portable).wait_for("Epoch 1/")
    mapped = {path for pid in rank_pids().values() for path in Path(f"/proc/{pid}/maps").read_text().split()}
    running.process.terminate()
    running.finish(143)
    foreign = {Path(path).name for path in mapped if ".so" in path and not path.startswith(str(archive))}
    assert len(mapped) > 20 and all(re.match(r"ld-|lib(c|m|dl|rt|pthread|resolv|util|nss_\w+)\.", n) for n in foreign)


def test_a_hook_script_gets_none_of_its_libraries(portable, archive):
    run(*simulated(), "--hosts", "h1,h2", "--before-epoch", "ldd /usr/bin/ssh > $(hostname)", **portable)
    assert "libcrypto" in Path("h2").read_text() and str(archive) not in Path("h2").read_text()


@pytest.mark.parametrize("hosts", [ON_THREE_HOSTS, {"h1": 1, "h2": 1}, {"h1": 3, "h2": 1, "h3": 2}], ids=str)
def test_its_own_launcher_makes_one_job_of_it(portable, archive, hosts):
    slots = ",".join(f"{host}:{ranks}" for host, ranks in hosts.items())
    words = [archive / "lib/feedbench/mpi/bin/mpirun", "--allow-run-as-root", "--bind-to", "none", "--host", slots]
    how = portable | {"via": [*portable["via"], *words]}
    feedbench("datagen", *tiny(num_files_train=12), **how)
    assert placement(run(*tiny(num_files_train=12), **how)) == hosts


def test_on_one_host_debians_open_mpi_launcher_makes_one_job_of_it(portable):
    how = portable | {"via": [*portable["via"], *DEBIANS_OPEN_MPI, "-n", 3]}
    feedbench("datagen", *tiny(), **how)
    assert placement(run(*tiny(), **how)) == {"head": 3}
    assert placement(run(*tiny(), "-n", 2, "--mpi-bin", "mpiexec.openmpi", **portable)) == {"head": 2}


@pytest.mark.parametrize(
    "launcher",
    [
        pytest.param([*DEBIANS_OPEN_MPI, "--host", "h1,h2,h3"], id="Open MPI"),
        pytest.param(["mpiexec.mpich", "-hosts", "h1,h2,h3", "-n", 3], id="MPICH", marks=needs_mpich),
    ],
)
def test_under_debians_launchers_across_hosts_it_refuses_with_a_way_out_that_works(portable, launcher):
    how = portable | {"via": [*portable["via"], *launcher]}
    for command in ("datagen", "run"):
        done = feedbench(command, *tiny(), "-r", "out", status=None, **how).says("cannot join them")
        assert done.err.count("error:") == 1 and not Path("data").exists() and not Path("out").exists()
    named = re.search(r"launch it with (\S+)", done.err).group(1)
    how = portable | {"via": [*portable["via"], named, "--allow-run-as-root", "--host", "h1,h2,h3"]}
    assert run(*simulated(), **how)["num_hosts"] == 3


def test_debians_open_mpi_launcher_is_refused_as_its_launcher_for_other_hosts(portable):
    flags = [*simulated(), "--hosts", "h1,h2", "--mpi-bin", "mpiexec.openmpi", "-r", "out"]
    feedbench("run", *flags, status=2, **portable).says("belongs to Open MPI 4", "leave out --mpi-bin")
    assert not Path("out").exists()


@pytest.mark.parametrize("words", ["srun --mpi=pmix -N 2 -n 2", "salloc -N 2 -n 2"])
def test_it_runs_under_slurm(portable, slurm, words):
    assert placement(run(*simulated(), **portable | {"via": [*slurm(), *words.split()]})) == {"h1": 1, "h2": 1}


def test_from_a_path_with_a_blank_it_runs_here_and_refuses_other_hosts(portable, archive):
    shutil.copytree(archive, "data/a b", copy_function=os.link)
    how = portable | {"program": Path("data/a b/bin/feedbench").absolute()}
    assert run(*simulated(), "-n", 2, **how)["num_accelerators"] == 2
    feedbench("run", *simulated(), "--hosts", "h1,h2", status=2, **how).says("a b/", "no blanks")


def test_it_reads_what_todays_h5py_writes(portable):
    Path("data/train").mkdir(parents=True)
    for number in range(2):
        with h5py.File(f"data/train/img_{number}_of_2.hdf5", "w", libver="latest") as file:
            file.create_dataset("records", data=numpy.ones((8, 64, 64), numpy.uint8), compression="gzip")
    assert run(*of_format("hdf5", num_files_train=2), **portable)["feedbench"]["samples_read"] == 16


@needs_s3
def test_it_trusts_the_systems_authorities(privileged, archive, new_proxy, data):
    flags = [*tiny(**data), "-p", f"{OPTIONS}.endpoint_url={new_proxy(certificate('ca')).url}"]
    how = {"program": archive / "bin/feedbench"}
    feedbench("datagen", *flags, status=1, **how).says("certificate")
    trust = 'mount --bind ca /etc/ssl/certs/ca-certificates.crt; exec "$0" "$@"'
    feedbench("datagen", *flags, via=["unshare", "--mount", "sh", "-ec", trust], **how)


def assert_runs_in(root, archive, user):
    """Without root, a network or any file of this machine."""
    shutil.copytree(archive, root / "opt/feedbench", copy_function=os.link)
    for folder in ("proc", "sys", "dev", "tmp", "work"):
        (root / folder).mkdir(exist_ok=True)
    for folder in ("tmp", "work"):
        (root / folder).chmod(0o1777)
    mounts = f"ip link set lo up; for each in proc sys dev; do mount --rbind /$each {root}/$each; done"
    enter = [
        "unshare",
        "--mount",
        "--net",
        "sh",
        "-ec",
        f'{mounts}; exec "$0" "$@"',
        "chroot",
        f"--userspec={user}",
        root,
    ]
    how = {"via": [*enter, "/bin/sh", "-c", 'cd /work; HOME=/work PATH=/usr/bin:/bin exec "$0" "$@"']}
    how["program"] = "/opt/feedbench/bin/feedbench"
    feedbench("datagen", *tiny(), "-n", 2, **how)
    record(how["program"], "run", *tiny(), "-n", 3, "-r", "out", **how)
    assert "format: tfrecord" in feedbench("fit", "job.trace", **how).out
    feedbench("datagen", *tiny(data_folder="data/same"))
    expected = counts(run(*tiny(data_folder="data/same"), "-n", 3, program=FEEDBENCH))
    shutil.copy(root / "work/out/summary.json", "out")
    assert counts(summary()) == expected


def test_it_runs_in_a_fresh_debian_that_has_no_mpi(privileged, archive):
    root = copy_of_debian(Path("data/root").absolute())
    assert not list(root.rglob("libmpi*"))
    assert_runs_in(root, archive, "nobody:nogroup")


def test_it_runs_on_the_glibc_of_rhel_8(privileged, archive):
    """A root of that glibc, from the compiler's sysroot, and BusyBox stands in for RHEL 8."""
    root = Path("data/root").absolute()
    (sysroot,) = (CACHE / "current").glob("*-conda-linux-gnu/sysroot")
    shutil.copytree(sysroot / "lib64", root / "lib64", symlinks=True)
    assert (root / "lib64/libc-2.28.so").exists()
    (root / "bin").mkdir()
    for name in ("sh", "dirname", "readlink"):
        shutil.copy(shutil.which("busybox"), root / "bin" / name)
    assert_runs_in(root, archive, "54321:54321")
