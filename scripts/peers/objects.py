"""The client's CPU and memory for reading objects from MinIO on loopback, beside rclone."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from table import Measure, in_turn, print_alone, print_row
from tools import GIB


def cpu_seconds(command: list[str], folder: Path, env: dict[str, str]) -> float:
    """Of the command and all its children, start-up included."""
    before = os.times()
    subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def compare_kind(feedbench: str, folder: Path, env: dict[str, str], repeats: int, files: int, side: int) -> None:
    """Reads `files` objects of about side × side bytes."""
    bucket = f"objects-{side}"
    keys = f"dataset.data_folder=s3://{bucket} dataset.num_files_train={files} dataset.record_length={side * side} "
    keys += "dataset.record_length_stdev=0 reader.batch_size=1 train.epochs=1 train.computation_time=0 "
    flags = ["-w", "unet3d", "-g", "h100", "-p", *keys.split(), "workflow.checkpoint=false"]
    cpu_seconds(["rclone", "mkdir", f"s3:{bucket}"], folder, env)
    cpu_seconds([feedbench, "datagen", *flags], folder, env)
    large = side > 1024
    scale = GIB / (files * side * side) if large else 1000 / files
    cost: dict[str, Measure] = {
        "feedbench": lambda: scale * cpu_seconds([feedbench, "run", *flags, "-r", "out"], folder, env),
        "rclone": lambda: scale * cpu_seconds(["rclone", "cat", "--discard", f"s3:{bucket}/train"], folder, env),
    }
    store = "S3 over TLS" if "AWS_CA_BUNDLE" in env else "S3"
    what = f"{side * side / 2**20:g} MiB objects: CPU s a GiB" if large else "16 KiB objects: CPU ms a request"
    print_row(f"{store}, {what}", in_turn(cost, repeats))
    host = json.loads((folder / "out" / "summary.json").read_text())["feedbench"]["hosts"][0]
    print_alone("The same: memory of the rank (PSS), MiB", [host["benchmark_memory_bytes"] / 2**20])


def make_certificate(folder: Path) -> Path:
    """Writes a key and a certificate for loopback, which signs itself, under the names that MinIO looks for."""
    folder.mkdir()
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout private.key -out public.crt -subj /CN=compare-peers"
    address = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *address], cwd=folder, check=True, capture_output=True)
    return folder / "public.crt"


@contextmanager
def minio(folder: Path, tls: bool = False) -> Iterator[dict[str, str]]:
    """Runs MinIO, and gives the environment in which feedbench and rclone reach it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    key, secret, url = "compare-peers", secrets.token_hex(), f"{'https' if tls else 'http'}://{address}"
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    env |= {"MINIO_ROOT_USER": key, "MINIO_ROOT_PASSWORD": secret, "MINIO_CI_CD": "1"}
    env |= {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_ENDPOINT_URL": url}
    remote = {"TYPE": "s3", "PROVIDER": "Minio", "ENDPOINT": url, "ACCESS_KEY_ID": key, "SECRET_ACCESS_KEY": secret}
    env |= {f"RCLONE_CONFIG_S3_{name}": value for name, value in remote.items()}
    command = ["minio", "server", "--address", address, str(folder / "minio")]
    if tls:
        certificate = make_certificate(folder / "certificates")
        env |= {"AWS_CA_BUNDLE": str(certificate), "RCLONE_CA_CERT": str(certificate)}
        command += ["--certs-dir", str(certificate.parent)]
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            time.sleep(3)
            yield env
        finally:
            server.kill()


def compare_objects(feedbench: str, folder: Path, repeats: int) -> None:
    for tls in (False, True):
        with tempfile.TemporaryDirectory(dir=folder) as home, minio(Path(home), tls) as env:
            compare = partial(compare_kind, feedbench, Path(home), env, repeats)
            compare(24, 16384)
            compare(5000, 128)
