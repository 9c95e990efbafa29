"""The image of configs/Containerfile, and the examples that run it."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml
from harness import (
    CACHE,
    ROOT,
    data_files,
    feedbench,
    needs_portable,
    read_json,
    start,
    summary,
    tiny,
    wait_until_serving,
)
from roots import copy_of_debian, unpack_archive
from testbed import placement

MPIJOB = yaml.safe_load((ROOT / "configs/mpijob.yaml").read_text())
APPTAINER = CACHE / "apptainer/bin"
COUNT = {"type": "integer", "minimum": 0}


def fields(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def one_of(*words):
    return {"enum": list(words)}


# The fields of kubeflow.org/v2beta1 down to the pods. Kubeflow publishes its schema only with its operator.
REPLICAS = fields(["template"], replicas=COUNT, template={}, restartPolicy=one_of("Never", "OnFailure"))
MPIJOB_SCHEMA = fields(
    ["apiVersion", "kind", "metadata", "spec"],
    apiVersion=one_of("kubeflow.org/v2beta1"),
    kind=one_of("MPIJob"),
    metadata=fields(["name"], name={"type": "string"}, namespace={"type": "string"}),
    spec=fields(
        ["mpiReplicaSpecs"],
        slotsPerWorker=COUNT,
        runLauncherAsWorker={"type": "boolean"},
        sshAuthMountPath={"type": "string"},
        launcherCreationPolicy=one_of("AtStartup", "WaitForWorkersReady"),
        mpiImplementation=one_of("OpenMPI", "Intel", "MPICH"),
        runPolicy=fields(cleanPodPolicy=one_of("All", "Running", "None"), backoffLimit=COUNT),
        mpiReplicaSpecs=fields(["Launcher"], Launcher=REPLICAS, Worker=REPLICAS),
    ),
)


def test_the_mpijob_passes_its_schema_and_its_pods_that_of_kubernetes():
    jsonschema.validate(MPIJOB, MPIJOB_SCHEMA)
    for replicas in MPIJOB["spec"]["mpiReplicaSpecs"].values():
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": replicas["template"]["spec"]}
        kubernetes_validate.validate(pod, "1.34", strict=True)
        with pytest.raises(kubernetes_validate.ValidationError):
            kubernetes_validate.validate(pod | {"spec": pod["spec"] | {"volume": []}}, "1.34", strict=True)


@pytest.fixture(scope="module")
def image(privileged, tmp_path_factory):
    """A folder with the image as Buildah has built it, in root/ and as feedbench.sif.

    A fresh Debian from debootstrap stands in for the base image, which only a registry has.
    """
    folder = tmp_path_factory.mktemp("image")

    def buildah(*words, **how):
        store = ["--root", folder / "store", "--runroot", folder / "run", "--storage-driver", "vfs"]
        return subprocess.run(["buildah", *store, *words], check=True, stdout=subprocess.PIPE, text=True, **how).stdout

    base = buildah("from", "scratch").strip()
    buildah("add", base, copy_of_debian(folder / "debian"), "/")
    buildah("commit", "--rm", base, "localhost/base")
    (folder / "archive").mkdir()
    recipe = ["-t", "feedbench", "-f", "share/doc/feedbench/configs/Containerfile", "."]
    offline = ["--pull-never", "--isolation", "chroot", "--build-arg", "BASE=localhost/base"]
    buildah("build", *offline, *recipe, cwd=unpack_archive(folder / "archive"))
    buildah("push", "localhost/feedbench", f"docker-archive:{folder}/feedbench.tar")
    (folder / "root").symlink_to(
        buildah("mount", buildah("from", "--pull-never", "localhost/feedbench").strip()).strip()
    )
    caches = {"APPTAINER_CACHEDIR": folder / "cache", "PATH": f"{APPTAINER}:{os.environ['PATH']}"}
    convert = ["apptainer", "build", "feedbench.sif", "docker-archive:feedbench.tar"]
    subprocess.run(convert, check=True, cwd=folder, env=os.environ | caches)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def apptainer(image, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{APPTAINER}")
    # As an ordinary user's container has none. Root's would ask for all capabilities, which root may lack here.
    monkeypatch.setenv("APPTAINER_NO_PRIVS", "1")
    return {"via": ["apptainer", "exec", image / "feedbench.sif"], "program": "feedbench"}


@needs_portable
def test_the_image_generates_and_runs_under_apptainer(apptainer):
    feedbench("datagen", *tiny(), "-n", 2, **apptainer)
    feedbench("run", *tiny(), "-n", 2, "-r", "out", **apptainer)
    assert summary()["feedbench"]["samples_read"] == 64


@needs_portable
@pytest.mark.parametrize("expected", [{"h1": 1, "h2": 1}, {"h1": 4}, {"h1": 1}], ids=str)
def test_the_slurm_example_makes_one_job_of_its_containers(image, apptainer, slurm, expected):
    feedbench("datagen", *tiny(), **apptainer)
    nodes = [f"--nodelist={','.join(expected)}", f"--nodes={len(expected)}", f"--ntasks-per-node={expected['h1']}"]
    sbatch = [*slurm(), "sbatch", "--wait", "--output=slurm.log", *nodes]
    env = {"IMAGE": str(image / "feedbench.sif"), "STORAGE": str(Path("data").absolute())}
    running = start(*tiny()[4:], "-r", "out", via=sbatch, program=ROOT / "configs/apptainer.sbatch", env=env)
    assert running.process.wait() == 0, Path("slurm.log").read_text()
    assert placement(summary()) == expected


@needs_portable
def test_the_commands_of_the_mpijob_run_in_the_image(image, bed):
    """Two test hosts and the head stand in for the pods, with the files and variables that the operator gives them."""
    root = Path("data/root").absolute()
    root.parent.mkdir()
    subprocess.run(["cp", "-a", f"{image}/root/.", root], check=True)
    for folder in ("root/.ssh", "etc/mpi"):
        (root / folder).mkdir(exist_ok=True)
    (root / "root/.ssh").chmod(0o1777)
    shutil.copy(bed.folder / "key", root / "root/.ssh/id_ed25519")
    shutil.copy(bed.folder / "key.pub", root / "root/.ssh/authorized_keys")
    shutil.copy(bed.folder / "hosts", root / "etc/hosts")
    (root / "etc/mpi/hostfile").write_text("a.site.test slots=2\nb.site.test slots=2\n")
    # The test hosts have an sshd of their own on port 22.
    (root / "root/.ssh/config").write_text("Port 2222\n")
    (root / "etc/ssh/sshd_config.d/port.conf").write_text("Port 2222\n")

    def pod(host, role, *variables):
        spec = MPIJOB["spec"]["mpiReplicaSpecs"][role]["template"]["spec"]
        container = spec["containers"][0]
        command = shlex.join(container["command"] + container.get("args", []))
        small = " ".join(tiny(data_folder=None)[4:])
        command = command.replace("dataset.num_files_train=5115", small).replace("-n 32", "-n 4")
        mounts = f"for each in proc sys dev; do mount --rbind /$each {root}/$each; done"
        for mount in container["volumeMounts"]:
            (volume,) = [each for each in spec["volumes"] if each["name"] == mount["name"]]
            source = Path(volume.get("persistentVolumeClaim", {}).get("claimName", f"{host}-{volume['name']}"))
            source.mkdir(exist_ok=True)
            mounts += f"; mkdir -p {root}{mount['mountPath']}; mount --bind {source} {root}{mount['mountPath']}"
        enter = f"{mounts}; exec chroot {root} env -i PATH=/usr/local/bin:/usr/bin {shlex.join(variables)} {command}"
        return start("--mount", "sh", "-ec", enter, via=bed.on(host), program="unshare")

    workers = []
    for host in ("h1", "h2"):
        workers.append(pod(host, "Worker").process)
        wait_until_serving(lambda host=host: ":2222" in bed.run(host, "ss -ltn"), *workers)
    operator = {
        "orte_default_hostfile": "/etc/mpi/hostfile",
        "orte_keep_fqdn_hostnames": "true",
        "orte_set_default_slots": "2",
        "plm_rsh_args": "-o ConnectionAttempts=10",
    }
    try:
        pod(
            "head", "Launcher", "HOME=/root", *(f"OMPI_MCA_{name}={value}" for name, value in operator.items())
        ).finish()
    finally:
        for worker in workers:
            worker.terminate()
    assert placement(read_json("feedbench-results/resnet50/summary.json")) == {"h1": 2, "h2": 2}
    assert len(data_files("feedbench-data")) == 8
