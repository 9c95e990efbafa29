"""An error names its own cause and its own fix, and input that can mean only one thing is taken."""

import json
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import feedbench, run, simulated, tiny
from store import CREDENTIALS, Handler, error_document

RESNET = ["-w", "resnet50", "-g", "h100"]


def fix_of(*words, status=2, **how):
    done = feedbench(*words, status=status, **how)
    assert done.err.count("error:") == 1
    return done.err.partition("fix:")[2]


def test_an_unknown_accelerator_runs_with_its_compute_time_and_is_outside_the_rules():
    flags = [word.replace("h100", "b200") for word in simulated()]
    run(*flags)
    assert "workload=resnet50_b200" in Path("out/configs/overrides.yaml").read_text()
    assert not any("h100" in path.read_text() for path in Path("out").rglob("*.*"))
    # Even the compute time of the rules' own accelerator does not make it that one.
    same = ["-w", "resnet50", "-g", "b200", "-p", "train.computation_time=0.224"]
    feedbench("run", *same, "--dry-run", "-c", "open", status=2).says("resnet50_b200 is no workload")


@pytest.mark.parametrize(
    "command", [["configview"], ["datasize", "-n", 1, "-m", 8], ["datagen", "--dry-run"]], ids=lambda words: words[0]
)
def test_each_command_takes_an_unknown_accelerator_only_with_a_compute_time(command):
    flags = [*command, "-w", "resnet50", "-g", "b200"]
    assert "train.computation_time=" in fix_of(*flags)
    assert "train.computation_time=" in fix_of(*flags, "-p", "train.computation_time.stdev=0.1")
    feedbench(*flags, "-p", "train.computation_time=0.1")


@pytest.mark.parametrize(
    ("workload", "time"),
    [
        (["resnet50"], "train.computation_time=0"),
        (["resnet50_b200"], "++workload.train.computation_time.mean=0.1"),
        (["bert", "-g", "GB200"], "train.computation_time={type:uniform,min:0.1,max:0.2}"),
    ],
)
def test_other_ways_to_name_the_accelerator_and_give_the_time(workload, time):
    assert json.loads(feedbench("configview", "--json", "-w", *workload, "-p", time).out)["workload"]["model"]


@pytest.mark.parametrize(
    ("override", "right", "wrong"),
    [
        ("reader.read_threads=2,4,8", "give one value", "write"),
        ("reader.read_threads=[2,4]", "give one value", "write"),
        ("reader.transfer_size=1MiB,2MiB", "give one value", "GiB"),
        ("dataset.format=npz,hdf5", "give one value", "choose"),
        ("reader.read_threads=2,reader.batch_size=4", "with blanks", "write"),
        ("dataset.num_files_train=2,500", "write 2500;", "2.500"),
        ("train.computation_time=0,35", "write 0.35;", "1000"),
        ("metric.au=90%", "write 0.9", "plain"),
        ("train.computation_time={mean:1", "{mean:0.1,stdev:0.01}", "indentation"),
        ("zzzzzz=1", "--keys", "did you mean"),
        ("reader=4", "reader.KEY", "did you mean"),
    ],
)
def test_an_override_gets_the_fix_for_its_own_fault(override, right, wrong):
    fix = fix_of("configview", *RESNET, "-p", override)
    assert right in fix and wrong not in fix


@pytest.mark.parametrize(
    ("words", "cause", "fix"),
    [
        (["frobnicate"], "frobnicate is not a command", "datagen, verify"),
        (["datgen", *RESNET], "datgen is not a command", "did you mean datagen?"),
        (["training", "run"], "training is not a command", "datagen, verify"),
        ([*RESNET, "run"], "-w stands where a command", "the command first"),
        (["run", "--wokload", "resnet50"], "--wokload is not a flag", "did you mean --workload?"),
        (["run", *RESNET, "--replace"], "--replace is not a flag", "it is for datagen"),
        (["run", *RESNET, "storage.secret_access_key=hush"], "storage.secret_access_key", "put --param before"),
    ],
)
def test_a_word_out_of_place_is_named(words, cause, fix):
    assert "hush" not in feedbench(*words, status=2).says(cause, fix).err


@pytest.mark.parametrize(("folder", "fix"), [("file/data", "a file stands where"), ("loop/data", "symbolic links")])
def test_a_path_that_cannot_be_followed_gets_the_fix_for_that(folder, fix):
    Path("file").touch()
    Path("loop").symlink_to("loop")
    assert fix in fix_of("datagen", *tiny(data_folder=folder), status=1)


@pytest.mark.parametrize(
    ("status", "code", "fix"),
    [
        (400, "InvalidBucketName", "correct the bucket's name"),
        (400, "ExpiredToken", "renew the temporary credentials"),
        (400, "InvalidToken", "AWS_SESSION_TOKEN"),
        (400, "InvalidArgument", "refuses this request"),
        (403, "QuotaExceeded", "quota"),
        (507, "InsufficientStorage", "free some space"),
        (503, "SlowDown", "overloaded"),
    ],
)
def test_a_servers_refusal_gets_the_fix_for_that(status, code, fix):
    class Refusing(Handler):
        def refuse(self):
            self.answer(status, error_document(code))

        do_GET = do_HEAD = refuse

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.bytes_per_second = 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        env = CREDENTIALS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}", "AWS_MAX_ATTEMPTS": "1"}
        said = fix_of("describe", "s3://bucket", status=1, env=env)
        server.shutdown()
    assert fix in said and "network" not in said


def test_blanks_around_a_listed_name_count_only_if_there_is_such_a_file():
    Path("data").mkdir()
    for name, size in {"a": 1, "b": 10, "c": 100, "c ": 1000}.items():
        Path("data", name).write_bytes(bytes(size))
    Path("list.txt").write_text("a  \r\n  b\t\nc \n")
    draft = json.loads(feedbench("describe", "data", "--json", "-p", "dataset.file_list=list.txt").out)
    assert draft["workload"]["dataset"]["record_length_bytes"] == 1011 / 3


def test_one_fix_has_every_key_that_the_manifest_contradicts():
    feedbench("datagen", *tiny())
    fix = fix_of("doctor", *RESNET, "-p", "dataset.data_folder=data")
    overrides = fix.partition("--param")[2].partition(",")[0].split()
    assert "dataset.num_files_train=8" in overrides
    feedbench("doctor", *RESNET, "-p", "dataset.data_folder=data", "reader.batch_size=2", *overrides)
