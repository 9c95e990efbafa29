"""The command suite on real storage. scripts/check-suite holds it to its budget, which no test can."""

import json
import signal
from pathlib import Path

import pytest
import slowfs
from harness import (
    SLOWFS,
    assert_nothing_left,
    feedbench,
    needs_fuse,
    needs_s3,
    needs_slowfs,
    read_json,
    require,
    start,
    wait_until,
)
from suites import LOADS, SAVES, TRAINING, suite_flags

# Their targets are ones that no storage meets, so each search ends with its first probes.
CACHE = {
    "workload": "kvcache-blocks",
    "name": "cache",
    "params": {"kvcache.bytes_per_token": 64, "kvcache.preset": "lmcache", "kvcache.ttft_target": 0.01},
}
SEARCH = {
    "workload": "diskann-1m",
    "name": "search",
    "params": {"vector.dimension": 128, "vector.search_list": 10, "vector.p99_target": 1e-6},
}


def parts():
    return {part["name"]: part for part in read_json("out/suite.json")["parts"]}


def statuses():
    return {name: part["status"] for name, part in parts().items()}


def test_every_kind_is_measured_and_only_the_users_own_files_stay():
    Path("store").mkdir()
    Path("store/mine.txt").write_text("mine")
    Path("files").mkdir()
    Path("files/job.yaml").write_text(
        "dataset: {format: npz, record_length: 8192}\nreader: {data_loader: pytorch, batch_size: 64}\n"
        "train: {computation_time: 0.00001}\nworkflow: {checkpoint: true}\n"
    )
    flags = suite_flags("job.yaml", SAVES, LOADS, CACHE, SEARCH, folder="store/new/deep", max_size="8MiB")
    Path("suite.yaml").rename("files/suite.yaml")
    flags[flags.index("suite.yaml")] = "files/suite.yaml"
    done = feedbench(*flags, "--name", "Vendor <A>", "--storage-cache", "1GiB", "--json")

    suite = read_json("out/suite.json")
    assert json.loads(done.out) == suite
    assert (suite["format_version"], suite["name"], suite["complete"]) == (1, "Vendor <A>", True)
    assert [part["workload"] for part in suite["parts"]] == [
        "job",
        "llama3-8b",
        "load-llama3-8b",
        "kvcache-blocks",
        "diskann-1m",
    ]
    for part in suite["parts"]:
        assert part["status"] == "complete" and part["size_limited_by"] == "max_size"
        assert 2**20 < part["working_set_bytes"] < 1.02 * 2**23
        runs = part["rates"][0]["MB_per_second"]
        assert len(runs) == 3 and part["throughput_MB_per_second"] == pytest.approx(sum(runs) / 3)
    assert [part["maximum"] for part in suite["parts"]] == [0, None, None, 0, 0]
    assert parts()["search"]["lowest_failed"] == 1
    assert parts()["search"]["rates"][0]["MB_per_second"][0] in [
        step["MB_per_second"] for step in parts()["search"]["ramp"]
    ]

    saves = [read_json(path) for path in sorted(Path("out", parts()["saves"]["folder"]).glob("run*/summary.json"))]
    rates = [1024 * save["metric"]["save_checkpoint_io_mean_GB_per_second"] for save in saves]
    assert parts()["saves"]["rates"][0]["MB_per_second"] == pytest.approx(rates)
    assert saves[0]["feedbench"]["bytes_written"] == parts()["saves"]["working_set_bytes"]
    assert saves[0]["feedbench"]["labels"] == {"name": "Vendor <A>"}

    assert list(Path("store").rglob("*")) == [Path("store/mine.txt")]
    assert done.err.index("Plan, for a budget of") < done.err.index("Part 1 of 5")
    page = Path("out/suite.html").read_text()
    assert "<A>" not in page and "cache of 1.00 GiB could hold all of a working set in every part" in page
    feedbench("reportgen", "-r", "out", "-o", "again").says("Of storage's cache", "Vendor <A> feeds fewer than one")
    assert Path("again/suite.html").read_text() == page


def test_a_maximum_that_the_data_is_too_small_to_try_is_called_an_estimate_and_no_password_is_stored():
    # An accelerator needs 80 bytes a second to pass.
    easy = {"dataset.record_length": 8192, "reader.batch_size": 1, "train.computation_time": 0.01, "metric.au": 0.0001}
    easy |= {"reader.read_threads": 1, "reader.computation_threads": 1}
    endpoint = ["-p", "storage.storage_options.endpoint_url=me:hunter2@example.invalid"]
    done = feedbench(*suite_flags(TRAINING | {"params": easy}, max_size="1MiB"), *endpoint)
    assert not [path for path in Path("out").rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    found = parts()["training"]
    assert found["certainty"] == "estimated" and found["maximum"] > found["highest_passed"]
    done.says("A full run is missing for the maximum of training", "This is a first estimate")


def test_ranks_are_added_while_a_latency_and_not_the_storages_bandwidth_starves_them(privileged, tmp_path):
    require(needs_slowfs)
    require(needs_fuse)
    one_reader = {"reader.read_threads": 1, "reader.computation_threads": 1, "dataset.num_samples_per_file": 1}
    # The data then suffices for 16 ranks, and not for twice as many.
    one_reader["dataset.record_length"] = 8192
    flags = suite_flags(TRAINING | {"params": TRAINING["params"] | one_reader}, max_size="1MiB", run_time=0.5)
    Path("disk").mkdir()
    with slowfs.mount(slowfs.build(SLOWFS, tmp_path), Path("disk"), Path("store"), slowfs.Limits(read_ms=50)):
        feedbench(*flags)
    found = parts()["training"]
    assert [step["in_flight_factor"] for step in found["ramp"]] == [1, 4, 16]
    assert found["maximum"] == 0 and found["throughput_may_be_higher"]
    assert any("raise reader.read_threads" in warning for warning in found["warnings"])


@needs_s3
def test_a_bucket_is_left_empty(minio, bucket):
    feedbench(*suite_flags(TRAINING, LOADS, folder=f"s3://{bucket}/a b"))
    assert statuses() == {"training": "complete", "loads": "complete"}
    assert minio.rclone("lsf", "-R", f"s3:{bucket}") == ""


def test_parts_that_fail_or_do_not_fit_cost_no_other_and_are_all_that_is_repeated():
    too_large = {"workload": "unet3d_h100", "name": "too large"}
    # Its ranks cannot have so many files open.
    greedy = TRAINING | {"name": "greedy", "params": TRAINING["params"] | {"reader.read_threads": 512}}
    flags = suite_flags(greedy, too_large, LOADS)
    done = feedbench(*flags, status=1, via=["prlimit", "--nofile=400:400"])
    done.says("too large will be skipped: it needs at least", "max_size is 4.00 MiB", "lacks greedy and too large")
    assert statuses() == {"greedy": "failed", "too large": "skipped", "loads": "complete"}
    assert parts()["greedy"]["throughput_MB_per_second"] is None and "open files" in parts()["greedy"]["reason"]
    assert not Path("store").exists()

    loads = parts()["loads"]
    feedbench(*flags, status=1).says("Resuming", "1 of 3 parts complete")
    assert statuses() == {"greedy": "complete", "too large": "skipped", "loads": "complete"}
    assert parts()["loads"] == loads


def stopped_in_second_part(flags, number):
    suite = start(*flags).wait_for("Part 2 of 2")
    wait_until(lambda: Path("out/2-resnet50_h100/run1").exists())
    suite.process.send_signal(number)
    return suite


def test_a_killed_suite_resumes_and_removes_what_it_had_left():
    flags = suite_flags(LOADS, TRAINING)
    stopped_in_second_part(flags, signal.SIGKILL).finish(-signal.SIGKILL)
    assert_nothing_left()
    assert statuses() == {"loads": "complete", "training": "skipped"} and list(Path("store").rglob("img_*"))
    loads = parts()["loads"]
    assert "Part 1 of 2" not in feedbench(*flags).err
    assert statuses() == {"loads": "complete", "training": "complete"} and parts()["loads"] == loads
    assert not Path("store").exists()


def test_a_record_that_has_lost_a_part_is_not_resumed():
    flags = suite_flags(LOADS, {"workload": "unet3d", "name": "too large"}) + ["-g", "h100"]
    feedbench(*flags, status=1)
    suite = read_json("out/suite.json")
    assert suite["parts"][1]["workload"] == "unet3d_h100"
    Path("out/suite.json").write_text(json.dumps(suite | {"parts": suite["parts"][1:]}))
    feedbench(*flags, status=1).says("is now in out/earlier/1")
    assert statuses() == {"loads": "complete", "too large": "skipped"}


def test_another_suite_removes_a_killed_ones_data_and_keeps_its_results():
    stopped_in_second_part(suite_flags(LOADS, TRAINING), signal.SIGKILL).finish(-signal.SIGKILL)
    assert_nothing_left()
    killed = Path("out/suite.json").read_text()
    feedbench(*suite_flags(SAVES)).says("Removing what an earlier suite has left", "is now in out/earlier/1")
    assert (
        Path("out/earlier/1/suite.json").read_text() == killed and Path("out/earlier/1/1-load-llama3-8b/run1").is_dir()
    )
    assert not Path("store").exists()


def test_a_killed_suite_does_not_go_on_with_other_storage_and_names_its_data(mount):
    flags = suite_flags(LOADS, TRAINING)
    stopped_in_second_part(flags, signal.SIGKILL).finish(-signal.SIGKILL)
    assert_nothing_left()
    mount("store", "-t", "tmpfs", "none")
    feedbench(*flags, status=2).says("is now on tmpfs", "--start-over")
    left = f"store/feedbench-suite-{read_json('out/suite.json')['id']}"
    feedbench(*suite_flags(SAVES)).says("an earlier suite may have left data", left)


def test_ctrl_c_keeps_the_finished_parts_and_removes_the_data():
    done = stopped_in_second_part(suite_flags(LOADS, TRAINING), signal.SIGINT).finish(128 + signal.SIGINT)
    done.says("repeat the command with -r out")
    assert statuses() == {"loads": "complete", "training": "skipped"} and not Path("store").exists()


def test_a_run_that_outlasts_the_budget_is_ended_and_its_data_removed():
    flags = suite_flags(TRAINING, run_time="9.9s")
    flags[flags.index("--budget") + 1] = "10s"
    done = feedbench(*flags, status=1)
    assert statuses() != {"training": "complete"} and not Path("store").exists()
    assert done.err.count("error:") == 1 and "budget" in done.err + done.out
    assert_nothing_left()


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_folder_that_cannot_be_written_is_refused_with_one_error(mount, flags):
    mount("read-only", "-t", "tmpfs", "-o", "ro", "none")
    Path("file").touch()
    for folder, cause in (("read-only/new", "Read-only file system"), ("file", "Not a directory")):
        done = feedbench("suite", "--folder", folder, "-r", "out", *flags, status=1).says(cause, "give --folder")
        assert done.err.count("error:") == 1 and not Path("out/suite.json").exists()


def test_an_accelerator_reaches_a_model_however_that_is_spelled():
    feedbench(*suite_flags("llama3_8b-job"), "-g", "b200", status=2).says("no compute time for the accelerator b200")


def test_a_dry_run_plans_by_the_caches_and_the_free_space_and_writes_nothing(mount):
    mount("small", "-t", "tmpfs", "-o", "size=8g", "none")
    plan = feedbench("suite", "--folder", "small", "--storage-cache", "2GiB", "--dry-run").out
    rows = [line.split("  ") for line in plan.splitlines() if line.endswith("the free space")]
    assert len(rows) == 6 and "8.00 GiB free" in plan
    for row in rows:
        _, _, _, size, _, of_cache, _ = [cell.strip() for cell in row if cell]
        assert 3.5 < float(size.removesuffix(" GiB")) < 4.1 and 1.75 < float(of_cache.removesuffix(" ×")) < 2.05
    assert not list(Path("small").iterdir()) and not Path("results").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("parts: [llama3-8b, resnet5O_h100]", "in the part resnet5O_h100"),
        ("parts: [llama3-8b, missing.yaml]", "missing.yaml"),
        ("part: [llama3-8b]", "suite.yaml:1: part is no key of a suite file"),
        ("parts: [{workload: llama3-8b, ranks: 4}]", "unknown key ranks"),
        ("parts: [{workload: unet3d_h100, params: {reader.read_thread: 4}}]", "did you mean reader.read_threads"),
        ("parts: [{workload: unet3d_h100, params: {reader: {read_threads: many}}}]", "many"),
        ("parts: [{workload: unet3d_h100, params: [reader.read_threads=4]}]", "are no map"),
        ("parts: [{workload: unet3d_h100, params: {dataset.data_folder: /x}}]", "sets dataset.data_folder itself"),
        ("parts: [{workload: unet3d_h100, params: {dataset.file_pattern: '*'}}]", "files of your own"),
        ("parts: [{workload: unet3d_h100, params: {storage.storage_type: simulated}}]", "choose other storage"),
        ("parts: [kvcache-mlperf]", "generated conversations"),
        ("parts: [load-model]", "describes no model"),
        ("parts: [llama3-8b, llama3-8b]", "two entries that are called llama3-8b"),
        ("parts: [{name: nothing}]", "without a workload"),
        ("parts: []", "from 1 to 32"),
        ("parts: llama3-8b", "is no list"),
        ("max_size: 5GB", "max_size"),
        ("max_size: 300", "has no unit"),
        ("run_time: 10m", "not even one run of each part fits"),
        ("format_version: 2", "use a newer feedbench"),
    ],
)
def test_a_bad_suite_file_is_refused_before_anything_is_written(text, message):
    Path("suite.yaml").write_text(text)
    feedbench("suite", "--file", "suite.yaml", "--folder", "store", "-r", "out", status=2).says(message)
    assert not Path("store").exists() and not Path("out").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--budget", "59s"], "--budget 60s or more"),
        (["--name", "two\nlines"], "one line"),
        (["--storage-cache", "512"], "has no unit"),
        (["-g", "b200"], "--accelerator-type would change nothing"),
        (["-p", "run.duration=5"], "sets run.duration itself"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(flags, message):
    feedbench("suite", "--folder", "store", "-r", "out", *flags, status=2).says(message)
    assert not Path("store").exists() and not Path("out").exists()
