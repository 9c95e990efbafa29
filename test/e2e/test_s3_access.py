"""Permissions and temporary credentials, which are MinIO's own. The policies are those of the manual.

MinIO answers 404 for a missing key whatever the policy. The proxy stands in for Amazon, which answers 403 unless
the credentials may list the bucket.
"""

import itertools
import json
import re
import shlex
import sys
import threading
from pathlib import Path

import pytest
from harness import (
    PATIENCE,
    ROOT,
    checkpoint,
    feedbench,
    model,
    needs_s3,
    run,
    start,
    tiny,
    wait_until,
)
from store import CREDENTIALS, error_document

pytestmark = needs_s3


def policy(bucket, *names, unreadable=None):
    """The statements with these names in the manual's policy."""
    text = re.search(r"```json\n(.*?)```", (ROOT / "docs/s3-stores.md").read_text(), re.DOTALL).group(1)
    whole = json.loads(text.replace("BUCKET", bucket).replace("PREFIX", "p"))
    statements = [statement for statement in whole["Statement"] if statement["Sid"] in names]
    assert len(statements) == len(names)
    if unreadable:
        statements.append(
            {"Effect": "Deny", "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::{bucket}/p/{unreadable}"}
        )
    return whole | {"Statement": statements}


@pytest.fixture
def allow(minio, proxy, bucket, monkeypatch):
    """allow(STATEMENT...) gives the commands that follow credentials with that policy."""

    def give(*names, **more):
        for name, value in minio.temporary_credentials(policy(bucket, *names, **more)).items():
            monkeypatch.setenv(name, value)
        proxy.hides_absence = True

    return give


def objects(minio, bucket):
    return minio.rclone("lsf", "-R", "--files-only", f"s3:{bucket}/p").split()


@pytest.mark.parametrize("names", [("Read", "Write"), ("Read", "Write", "List")])
def test_a_dataset_is_generated_and_extended_with_or_without_listings(minio, bucket, allow, names):
    allow(*names)
    folder = f"s3://{bucket}/p"
    done = feedbench("datagen", *tiny(data_folder=folder, num_files_train=2), "-n", 2)
    assert done.err.count("may not be listed (s3:ListBucket)") == (0 if "List" in names else 1)
    assert json.loads(feedbench("datagen", *tiny(data_folder=folder), "--json").out)["files_kept"] == 2
    assert len(objects(minio, bucket)) == 9


def test_reading_needs_only_get_object(minio, bucket, allow):
    flags = tiny(data_folder=f"s3://{bucket}/p")
    feedbench("datagen", *flags)
    allow("Read")
    own = run(*flags, "-n", 2)["feedbench"]
    assert (own["samples_read"], own["storage"]["errors"]) == (64, 0)
    feedbench("verify", f"s3://{bucket}/p").says("every byte of 8 files")
    feedbench("describe", f"s3://{bucket}/p").says("num_files_train: 8", "may not be listed")
    feedbench("datagen", *flags, status=1).says("PUT", "AccessDenied")
    minio.rclone("deletefile", f"s3:{bucket}/p/feedbench-manifest.json")
    feedbench("run", *flags, status=1).says("AccessDenied", "needs its manifest or a dataset.file_list")


@pytest.mark.parametrize("names", [("Read", "Write"), ("Read", "Write", "List")])
def test_verify_finds_a_missing_file_that_is_refused_and_datagen_repairs_it(minio, bucket, allow, names):
    flags = tiny(data_folder=f"s3://{bucket}/p")
    feedbench("datagen", *flags)
    minio.rclone("deletefile", f"s3:{bucket}/p/train/img_3_of_8.tfrecord")
    allow(*names)
    feedbench("verify", f"s3://{bucket}/p", "-n", 2, status=1).says("img_3_of_8.tfrecord is missing")
    assert "feedbench-damaged.json" in objects(minio, bucket)
    assert json.loads(feedbench("datagen", *flags, "--json").out)["files_written"] == 1


def test_checkpoints_are_saved_removed_and_found_again_without_listings(minio, bucket, allow):
    allow("Read", "Write")
    flags = [*model(f"s3://{bucket}/p", hidden_size=512), "-n", 2]
    checkpoint(*flags, "--num-checkpoints-write", 2, "--keep-last", 1)
    assert {name.split("/")[0] for name in objects(minio, bucket)} == {".feedbench", "global_epoch1_step2"}
    loads = checkpoint(*flags, "--num-checkpoints-write", 0)["feedbench"]["checkpoints"]["loads"]
    assert [load["name"] for load in loads] == ["global_epoch1_step2"]
    feedbench("clean", f"s3://{bucket}/p").says("1 checkpoint", "what stays there is unknown")
    assert objects(minio, bucket) == []


def test_all_ranks_look_for_foreign_checkpoint_files_at_once(proxy, bucket, allow):
    allow("Read", "Write")
    both, numbers = threading.Barrier(2), itertools.count()
    proxy.fault = lambda request: (
        (lambda: both.wait(PATIENCE)) if "HEAD" in request and request.endswith(".pt") and next(numbers) < 2 else None
    )
    assert checkpoint(*model(f"s3://{bucket}/p"), "-n", 2)["feedbench"]["storage"]["retries"] == 0


@pytest.mark.parametrize("sight", ["readable", "unreadable", "unreadable but listed"])
@pytest.mark.parametrize("what", ["small file", "large file", "checkpoint"])
def test_a_strangers_object_is_never_replaced(minio, bucket, allow, what, sight):
    folder = f"s3://{bucket}/p"
    name = "train/img_0_of_1.tfrecord"
    flags = ["datagen", *tiny(data_folder=folder, num_files_train=1, record_length=2**21 if "large" in what else 9)]
    if what == "checkpoint":
        name = "global_epoch1_step1/zero_pp_rank_0_mp_rank_1_model_states.pt"
        flags = ["checkpoint", *model(folder), "-n", 2]
    Path("theirs").write_text("theirs")
    minio.rclone("copyto", "theirs", f"s3:{bucket}/p/{name}")
    allow("Read", "Write", *(["List"] if "listed" in sight else []), unreadable=name if "un" in sight else None)
    # The second command finds a manifest or a record that names the object.
    for _ in range(2 if sight == "unreadable" else 1):
        feedbench(*flags, status=None).says("could not see" if sight == "unreadable" else "did not write")
    assert minio.rclone("cat", f"s3:{bucket}/p/{name}") == "theirs"


@pytest.mark.parametrize("what", ["other size", "same size", "replace", "listed", "checkpoint"])
def test_a_strangers_object_that_comes_into_sight_is_not_taken_for_ours(minio, bucket, allow, what):
    folder, name = f"s3://{bucket}/p", "train/img_1_of_2.tfrecord"
    flags = ["datagen", *tiny(data_folder=folder, num_files_train=2)]
    if what == "checkpoint":
        name = "global_epoch1_step1/zero_pp_rank_0_mp_rank_1_model_states.pt"
        flags = ["checkpoint", *model(folder), "-n", 2]
    theirs = "theirs"
    if what in ("same size", "checkpoint"):
        feedbench(*flags)
        theirs = "x" * int(minio.rclone("lsf", "--format=s", f"s3:{bucket}/p/{name}"))
        minio.rclone("delete", f"s3:{bucket}/p")
    Path("theirs").write_text(theirs)
    minio.rclone("copyto", "theirs", f"s3:{bucket}/p/{name}")
    allow("Read", "Write", unreadable=name)
    feedbench(*flags, status=1).says("could not see", "move it away")
    allow("Read", "Write", *(["List"] if what == "listed" else []))
    feedbench(*flags, *(["--replace"] if what == "replace" else []), status=2).says("did not write")
    assert minio.rclone("cat", f"s3:{bucket}/p/{name}") == theirs
    minio.rclone("deletefile", f"s3:{bucket}/p/{name}")
    feedbench(*flags)


@pytest.mark.parametrize("same_size", [False, True])
def test_an_object_that_comes_just_before_a_write_is_neither_removed_nor_adopted(
    minio, proxy, bucket, allow, same_size
):
    name = "train/img_0_of_1.tfrecord"
    allow("Read", "Write")

    def write_theirs():
        Path("theirs").write_text("x" * (int(proxy.sent("Content-Length", "PUT", name)[0]) if same_size else 1))
        minio.rclone("copyto", "theirs", f"s3:{bucket}/p/{name}")

    proxy.inject(write_theirs, "PUT", name, times=1)
    feedbench("datagen", *tiny(data_folder=f"s3://{bucket}/p", num_files_train=1), status=1).says("could not see")
    assert minio.rclone("cat", f"s3:{bucket}/p/{name}") == Path("theirs").read_text()


def test_a_conditional_write_whose_response_is_lost_counts_as_done(proxy, bucket, allow):
    allow("Read", "Write")
    proxy.inject("lost response", "PUT", ".tfrecord", times=1)
    feedbench("datagen", *tiny(data_folder=f"s3://{bucket}/p", num_files_train=1))
    assert proxy.count("PUT", ".tfrecord") == 2


@pytest.mark.parametrize("how", ["listed", "the store admits absence"])
def test_a_manifest_that_may_not_be_read_is_not_taken_for_missing(proxy, bucket, allow, how):
    flags = tiny(data_folder=f"s3://{bucket}/p")
    feedbench("datagen", *flags)
    allow("Read", *(["List"] if how == "listed" else []), unreadable="feedbench-manifest.json")
    proxy.hides_absence = how == "listed"
    feedbench("run", *flags, status=1).says("feedbench-manifest.json", "AccessDenied")


def test_a_store_that_ignores_conditions_is_not_written_to_without_listings(minio, proxy, bucket):
    proxy.inject((403, error_document("AccessDenied")), "list-type")
    proxy.hides_absence, proxy.ignored_header = True, "if-none-match"
    feedbench("datagen", *tiny(data_folder=f"s3://{bucket}/p"), status=1).says("If-None-Match", "s3:ListBucket")
    assert objects(minio, bucket) == []


def test_a_second_job_is_refused_and_a_dead_one_replaced_without_listings(minio, proxy, bucket, allow):
    allow("Read", "Write")
    flags = ["datagen", *tiny(data_folder=f"s3://{bucket}/p")]
    released = threading.Event()
    proxy.inject(lambda: released.wait(PATIENCE), "PUT", ".tfrecord", times=1)
    first = start(*flags)
    wait_until(lambda: proxy.count("PUT", ".tfrecord"))
    feedbench(*flags, status=2).says("another datagen", "is writing to")
    Path("lease").write_text(minio.rclone("cat", f"s3:{bucket}/p/.feedbench-lease-0"))
    released.set()
    first.finish()
    for name in ("0", "0.takeover"):
        minio.rclone("copyto", "lease", f"s3:{bucket}/p/.feedbench-lease-{name}")
    feedbench(*flags)
    assert not [name for name in objects(minio, bucket) if "lease" in name]


def held_datagen(proxy, flags):
    """A datagen that has its lease, and the event that lets it write its files."""
    released = threading.Event()
    proxy.inject(lambda: released.wait(PATIENCE), "PUT", ".tfrecord")
    job = start(*flags)
    wait_until(lambda: proxy.count("PUT", ".tfrecord"))
    return job, released


@pytest.mark.parametrize("is_taken_over", [False, True])
def test_a_stopped_job_removes_the_shared_lease_only_if_it_is_its_own(minio, proxy, bucket, allow, is_taken_over):
    allow("Read", "Write")
    job, released = held_datagen(proxy, ["datagen", *tiny(data_folder=f"s3://{bucket}/p")])
    if is_taken_over:
        Path("lease").write_text("another job's")
        minio.rclone("copyto", "lease", f"s3:{bucket}/p/.feedbench-lease-0")
    job.process.terminate()
    job.finish(143)
    released.set()
    left = [name for name in objects(minio, bucket) if "lease" in name]
    assert left == ([".feedbench-lease-0", ".feedbench-lease-0.beat"] if is_taken_over else [])


def test_the_slower_of_two_jobs_that_find_a_lease_dead_leaves_the_lease_of_the_faster(
    minio, proxy, new_proxy, bucket, allow
):
    allow("Read", "Write")
    flags, lease = ["datagen", *tiny(data_folder=f"s3://{bucket}/p")], f"s3:{bucket}/p/.feedbench-lease-0"
    dead, released = held_datagen(proxy, flags)
    Path("lease").write_text(minio.rclone("cat", lease))
    released.set()
    dead.finish()
    minio.rclone("delete", f"s3:{bucket}/p")
    minio.rclone("copyto", "lease", lease)
    proxy.forget()

    slow, has_decided, may_go_on = new_proxy(), threading.Event(), threading.Event()

    def hold_the_removal(request):
        if "DELETE" in request or "takeover" in request:
            return lambda: has_decided.set() or may_go_on.wait(PATIENCE)

    slow.hides_absence, slow.fault = True, hold_the_removal
    slower = start(*flags, env={"AWS_ENDPOINT_URL": slow.url})
    assert has_decided.wait(PATIENCE)
    faster, released = held_datagen(proxy, flags)
    may_go_on.set()
    slower.finish(2).says("another datagen")
    released.set()
    faster.finish()


PROCESS = """
import json, pathlib, sys, time
calls = pathlib.Path("calls")
with calls.open("a") as file:
    file.write("x")
issued = json.loads(pathlib.Path("issued").read_text())
if len(calls.read_text()) > 1:
    issued.pop(0)
if not issued:
    sys.exit("the secret is hunter2")
variables, seconds = issued[0]
names = ("AccessKeyId", "SecretAccessKey", "SessionToken")
expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))
print(json.dumps({"Version": 1, "Expiration": expiry} | dict(zip(names, variables.values()))))
"""


@pytest.fixture
def issue(proxy, data, monkeypatch):
    """issue(FIRST, LATER) sets what a credential_process prints: variables and seconds of life. No LATER fails."""
    feedbench("datagen", *tiny(**data))
    proxy.forget()
    for name in CREDENTIALS:
        monkeypatch.delenv(name)
    Path("process.py").write_text(PROCESS)
    Path("config").write_text(f"[default]\ncredential_process = {shlex.quote(sys.executable)} -I -S process.py\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", "config")
    return lambda *issued: Path("issued").write_text(json.dumps(issued))


def test_a_credential_process_runs_once_for_all_ranks(minio, data, issue):
    issue((minio.temporary_credentials(), 3600))
    assert run(*tiny(**data), "-n", 4)["feedbench"]["samples_read"] == 64
    assert Path("calls").read_text() == "x"


def test_a_credential_process_runs_only_for_what_uses_the_store(minio, data, issue):
    issue(*[(minio.temporary_credentials(), 3600)] * 2)
    feedbench("run", *tiny(**data), "--dry-run")
    assert not Path("calls").exists()
    feedbench("describe", data["data_folder"]).says("num_files_train: 8")
    feedbench("run", *tiny(**data), "--runs", 2, "-r", "out")
    assert Path("calls").read_text() == "xxx"


def test_each_rank_renews_its_credentials_and_none_of_them_is_shown(minio, proxy, data, issue):
    first, later = minio.temporary_credentials(), minio.temporary_credentials()
    issue((first, 4), (later, 3600))
    job = start("run", *tiny(epochs=100000, **data), "-n", 2, "-r", "out", "--verbose")
    wait_until(lambda: Path("calls").exists() and Path("calls").read_text() == "xxx" or job.process.poll())
    wait_until(lambda: any(later["AWS_SESSION_TOKEN"] in str(sent) for sent in proxy.headers) or job.process.poll())
    job.process.terminate()
    done = job.finish(143)
    shown = done.err + done.out + "".join(path.read_text() for path in Path("out").rglob("*") if path.is_file())
    assert not [secret for secret in (*first.values(), *later.values()) if secret in shown]
    assert Path("calls").read_text() == "xxx"


def test_credentials_that_the_server_calls_expired_are_renewed_at_once(minio, proxy, data, issue):
    issue((minio.temporary_credentials(), 3600), (minio.temporary_credentials(), 3600))
    proxy.inject((400, error_document("ExpiredToken")), "GET", "img_3_of_8", times=1)
    own = run(*tiny(**data), "-n", 2)["feedbench"]
    assert own["storage"]["retries"] == 1
    assert len(set(proxy.sent("x-amz-security-token", "GET", "img_3_of_8"))) == 2
    assert sum("for the credential_process" in warning for warning in own["warnings"]) == 1


LATE_PROCESS = """
import json, pathlib, time
with pathlib.Path("calls").open("a") as file:
    file.write("x")
call = len(pathlib.Path("calls").read_text())
if call == 1:
    pathlib.Path("expiry").write_text(str(int(time.time()) + 5))
expiry = int(pathlib.Path("expiry").read_text()) + (3600 if call > 2 else 0)
if call == 2:
    time.sleep(max(0, expiry + 0.5 - time.time()))
variables = json.loads(pathlib.Path("issued").read_text())[call > 2]
names = dict(zip(("AccessKeyId", "SecretAccessKey", "SessionToken"), variables.values()))
print(json.dumps({"Version": 1, "Expiration": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expiry))} | names))
"""


def test_a_renewal_that_ends_after_the_expiry_with_the_old_credentials_is_followed_by_another(
    minio, proxy, data, issue
):
    later = minio.temporary_credentials()
    issue(minio.temporary_credentials(), later)
    Path("process.py").write_text(LATE_PROCESS)
    job = start("run", *tiny(epochs=100000, **data))
    wait_until(
        lambda: any(later["AWS_SESSION_TOKEN"] in str(sent) for sent in proxy.headers[-9:]) or job.process.poll()
    )
    job.process.terminate()
    job.finish(143)


def test_credentials_that_cannot_be_renewed_end_the_job_when_they_expire(minio, data, issue):
    issue((minio.temporary_credentials(), 4))
    done = feedbench("run", *tiny(epochs=100000, **data), status=1)
    assert "hunter2" not in done.says("credentials have expired", "ended with status 1", "on every host").err


@pytest.mark.parametrize("answer", [(400, "ExpiredToken"), (403, "InvalidAccessKeyId")])
def test_expired_credentials_of_the_environment_are_called_so(minio, proxy, data, answer):
    proxy.inject((answer[0], error_document(answer[1])))
    env = minio.temporary_credentials() | {"AWS_CREDENTIAL_EXPIRATION": "2001-01-01T00:00:00Z"}
    feedbench("run", *tiny(**data), env=env, status=1).says("the temporary credentials have expired", "renew")


def test_a_profile_that_is_not_supported_sends_nothing(proxy, data, monkeypatch):
    for name in CREDENTIALS:
        monkeypatch.delenv(name)
    Path("config").write_text("[default]\nrole_arn = arn:aws:iam::1:role/r\nsource_profile = other\n")
    done = feedbench("run", *tiny(**data), env={"AWS_CONFIG_FILE": "config"}, status=2)
    done.says("role_arn", "credential_process = aws configure export-credentials")
    feedbench("run", *tiny(data_folder="s3://arn:aws:s3:lab:1:accesspoint/a"), status=2).says("an ARN")
    assert not proxy.requests
