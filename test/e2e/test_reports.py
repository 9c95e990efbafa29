"""reportgen, compare and bundle."""

import csv
import functools
import hashlib
import itertools
import json
import operator
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import (
    ANY_AU,
    FEEDBENCH,
    PATIENCE,
    ROOT,
    checkpoint,
    feedbench,
    model,
    needs_chromium,
    read_json,
    require,
    simulated,
    tiny,
)
from stored_runs import edit

FLAGS = simulated(au=ANY_AU, num_files_train=4, epochs=2, evaluation=True, num_files_eval=1)
SYSTEM = ROOT / "configs" / "system.yaml"
BUNDLE = Path("example-org-nvme-4-nodes")


@pytest.fixture(scope="module")
def one_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    subprocess.run([FEEDBENCH, "run", *FLAGS, "-n", "2", "-r", folder], check=True, capture_output=True)
    return folder


@pytest.fixture
def add_run(one_run):
    """add_run(FOLDER, CHANGE) puts a copy of a real run there, with a start of its own."""

    def add(folder, change=lambda summary: None):
        shutil.copytree(one_run, folder)
        edit(f"{folder}/summary.json", lambda summary: summary.update(start=f"{summary['start']} {folder}"))
        edit(f"{folder}/summary.json", change)

    return add


def report(folder="tree"):
    return json.loads(feedbench("reportgen", "-r", folder, "--json").out)


@pytest.mark.parametrize("workload", ["cosmoflow", "unet3d"])
def test_reports_of_mlperf_storage_v1_are_reproduced(theirs, workload):
    (folder,) = theirs.glob(f"results/v1.0-*-{workload}")
    ours, stored = report(folder), read_json(folder / "mlperf_storage_report.json")
    close = {key: pytest.approx(value, rel=1e-12) for key, value in stored["overall"].items() if "throughput" in key}
    assert ours["overall"] == stored["overall"] | close
    assert sorted(ours["runs"]) == [f"run{number}" for number in range(1, 6)]
    assert all(entry in stored["runs"].values() for entry in ours["runs"].values())
    assert [(result["division"], result["counts"]) for result in ours["feedbench"]["results"]] == [("closed", True)]


@pytest.mark.parametrize("name", ["dlio-2-ranks", "dlio-checkpoint", "lone-rank"])
def test_a_bare_result_of_dlio_is_reported(theirs, name):
    assert report(theirs / "results" / name)["feedbench"]["results"][0]["overall"]["num_benchmark_runs"] == 1


def test_one_run_is_reported_as_one_of_five(one_run):
    feedbench("reportgen", "-r", one_run, "-o", "out", "--rules", "v1.0").says("1 of 5 runs")
    assert sorted(path.suffix for path in Path("out").iterdir()) == [".csv", ".html", ".json"]


def test_only_the_runs_that_belong_together_are_counted(add_run):
    for number in range(5):
        add_run(f"tree/runs/run{number}")
    feedbench("datagen", *tiny(), "-r", "tree/datagen")
    Path("tree/runs/._run1").write_bytes(b"\0\5\26\7")
    shutil.copytree("tree/runs/run1", "tree/runs/run1-copy")
    add_run("tree/failed", lambda s: s["feedbench"].update(status="failed"))
    add_run("tree/missed", lambda s: s["metric"].update(train_au_meet_expectation="fail"))
    add_run("tree/nan", lambda s: s["metric"].update(train_io_mean_MB_per_second=float("nan")))
    add_run("tree/text", lambda s: s.update(num_accelerators="2"))
    add_run("tree/more", lambda s: s.update(num_accelerators=3))
    add_run("tree/larger", lambda s: s.update(num_files_train=5))
    add_run("tree/twice")
    Path("tree/twice/summary.json").write_text('{"metric": {}, "metric": {}}')
    found = report()
    assert sorted(found["runs"]) == [f"run{number}" for number in range(5)]
    assert [result["overall"]["num_benchmark_runs"] for result in found["feedbench"]["results"]] == [5, 1, 1, 1]
    assert [entry["run"] for entry in found["feedbench"]["left_out"]] == ["failed", "nan", "run1-copy", "text", "twice"]
    assert report("tree/missed")["overall"] == {"num_benchmark_runs": 0}
    feedbench("reportgen", "-r", "tree/failed", status=1).says("no run", "it is failed")


def test_the_layout_of_v2_has_a_warm_up_and_may_hold_a_bare_nan(add_run):
    def as_dlio(summary):
        del summary["feedbench"]
        summary["metric"]["save_checkpoint_duration_mean_seconds"] = float("nan")

    for number in range(6):
        add_run(folder := f"tree/training/resnet50/run/20250601_10000{number}", as_dlio)
        Path(folder, "configs").rename(Path(folder, "dlio_config"))
    assert [name[-1] for name in report()["runs"]] == list("12345")


def test_saves_and_loads_of_two_commands_are_one_result():
    checkpoint(*model(), "-n", 4, "--num-checkpoints-write", 2, "--num-checkpoints-read", 0)
    Path("tree").mkdir()
    Path("out").rename("tree/write")
    loaded = checkpoint(*model(), "-n", 4, "--num-checkpoints-write", 0, "-p", "reader.checksums=false")["metric"]
    Path("out").rename("tree/read")
    (result,) = report()["feedbench"]["results"]
    assert (result["overall"]["save_checkpoint_count"], result["overall"]["load_checkpoint_count"]) == (2, 1)
    assert result["overall"]["load_checkpoint_io_mean_GB_per_second"] == loaded["load_checkpoint_io_mean_GB_per_second"]
    feedbench("bundle", "-r", "tree", "--system", SYSTEM)
    feedbench("bundle", "--check", BUNDLE).says("2 runs")


def test_a_report_of_another_program_is_kept(add_run):
    add_run("tree")
    Path("mlperf_storage_report.json").write_text("theirs")
    assert report() == report()
    assert [path.read_text() for path in Path().glob("*.json.*")] == ["theirs"]


@pytest.mark.parametrize(("hosts", "width"), [(1, 1280), (64, 390)])
def test_names_stay_text_in_the_csv_and_in_a_browser(add_run, hosts, width):
    def rename(summary):
        summary["feedbench"]["hosts"] = [summary["feedbench"]["hosts"][0] | {"hostname": "<b>"}] * hosts

    add_run("tree/=1+1", rename)
    add_run("tree/<b>", rename)
    report()
    with open("mlperf_storage_report.csv", newline="") as file:
        assert sorted(row["run"] for row in csv.DictReader(file)) == ["'=1+1", "<b>"]
    html = Path("mlperf_storage_report.html").read_text()
    assert "http" not in html and "<script" not in html
    require(needs_chromium)
    Path("page.html").write_text(html.replace("</html>", "") + MEASURE)
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update"
    words = ["chromium", *options.split(), "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile"]
    words += [f"--window-size={width},900", "--dump-dom", Path("page.html").absolute().as_uri()]
    dom = subprocess.run(words, capture_output=True, text=True, check=True, timeout=PATIENCE).stdout
    assert "<title>bold 0, charts 1, too wide false</title>" in dom and dom.count("<td>&lt;b&gt;</td>") == hosts + 1


MEASURE = """<script>
const count = tag => document.querySelectorAll(tag).length, page = document.documentElement;
document.title = `bold ${count('b')}, charts ${count('svg')}, too wide ${page.scrollWidth > page.clientWidth}`;
</script>"""


def test_compare_shows_what_differs_and_warns_of_other_work(one_run):
    feedbench("run", *FLAGS, "-n", 2, "-r", "tuned", "-p", "reader.read_threads=2")
    found = json.loads(feedbench("compare", one_run, "tuned", "--json").out)
    assert found["same_work"] and found["differences"] == {"reader.read_threads": ["8", "2"]}
    assert "reader.read_threads" in Path("comparison.html").read_text()
    feedbench("run", *FLAGS, "-n", 2, "-r", "other", "-p", "reader.batch_size=4")
    feedbench("compare", one_run, "other").says("did not do the same work", "reader.batch_size", "Against the first")


@pytest.fixture
def bundle(add_run):
    add_run("tree/a")
    add_run("tree/b")
    feedbench("datagen", *tiny(), "-r", "tree/datagen")
    with open("tree/a/configs/overrides.yaml", "a") as file:
        file.write("- ++workload.storage.storage_options.secret_access_key=hunter2\n")
    Path("tree/a/passwords.txt").write_text("hunter2")
    feedbench("bundle", "-r", "tree", "--system", SYSTEM)
    return BUNDLE / "other" / "example-org"


def test_a_bundle_has_the_submission_tree_and_no_secret(bundle):
    assert sorted(path.name for path in bundle.iterdir()) == ["code", "generation_logs", "results", "systems"]
    assert (bundle / "generation_logs/datagen1/dlio.log").exists()
    system = read_json(bundle / "systems/nvme-4-nodes.json")
    assert (system["storage"]["servers"], system["clients"]["resnet50-h100"]["hosts"]) == ("4", 1)
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=BUNDLE, check=True)
    with tarfile.open(f"{BUNDLE}.tar.gz") as archive:
        assert not [entry for entry in archive if entry.isfile() and b"hunter2" in archive.extractfile(entry).read()]
    feedbench("bundle", "--check", f"{BUNDLE}.tar.gz").says("2 runs", "64 recorded steps")
    feedbench("bundle", "-r", "tree", "--system", SYSTEM, status=2).says("exists")


def leaves(value, path=()):
    """The path to each plain value in a document."""
    if not isinstance(value, dict | list):
        return [path]
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return [leaf for key, member in members for leaf in leaves(member, (*path, key))]


def other_than(value):
    if isinstance(value, bool):
        return not value
    return value + "x" if isinstance(value, str) else value + 1


def assert_edits_are_found(file, *patterns):
    """Edits in turn each value whose path, joined by /, matches a pattern, and renews the file's checksum."""
    before, sums = file.read_bytes(), (BUNDLE / "SHA256SUMS").read_text()
    paths = {"/".join(map(str, path)): path for path in leaves(json.loads(before))}
    chosen = [[name for name in paths if re.fullmatch(pattern, name)] for pattern in patterns]
    assert all(chosen), f"{file} lacks one of {patterns}"
    for name in itertools.chain(*chosen):
        document = json.loads(before)
        *parents, key = paths[name]
        holder = functools.reduce(operator.getitem, parents, document)
        holder[key] = other_than(holder[key])
        replace_in_bundle(file, json.dumps(document).encode())
        done = subprocess.run([FEEDBENCH, "bundle", "--check", BUNDLE], capture_output=True, text=True)
        assert done.returncode == 1 and "fails its check" in done.stderr, f"{file}: {name}: {done.stderr}"
        assert "checksum" not in done.stdout
    file.write_bytes(before)
    (BUNDLE / "SHA256SUMS").write_text(sums)
    feedbench("bundle", "--check", BUNDLE)


def replace_in_bundle(file, content):
    listed, sums = file.relative_to(BUNDLE), BUNDLE / "SHA256SUMS"
    old, new = (f"{hashlib.sha256(text).hexdigest()}  {listed}" for text in (file.read_bytes(), content))
    file.write_bytes(content)
    sums.write_text(sums.read_text().replace(old, new))


def test_an_edited_missing_or_added_file_fails_the_checksums(bundle):
    folder = bundle / "results/nvme-4-nodes/resnet50-h100"
    (folder / "run1/dlio.log").write_text("edited")
    (folder / "run2/dlio.log").rename(folder / "run2/added.log")
    done = feedbench("bundle", "--check", BUNDLE, status=1)
    done.says("run1/dlio.log does not match its checksum", "run2/dlio.log is missing", "added.log has no checksum")


def test_the_check_recomputes_the_metrics_counts_and_report_of_training(bundle):
    folder = bundle / "results/nvme-4-nodes/resnet50-h100"
    assert_edits_are_found(
        folder / "run1/summary.json",
        r"metric/train_.*",
        r"metric/eval_(?!au_meet_expectation).*",
        *["epochs", "num_accelerators", "num_files_train", "num_samples_per_file"],
        *["feedbench/samples_read", "feedbench/steps_per_epoch", "feedbench/bytes_read"],
        r"feedbench/storage/bytes_by_epoch_and_second/1/0",
    )
    assert_edits_are_found(folder / "run2/1_output.json", r"2/(load|compute)/block1/3", r"2/duration/(block1|eval)")
    assert_edits_are_found(
        folder / "mlperf_storage_report.json",
        r"overall/.*",
        r"runs/run2/.*",
        r"feedbench/results/0/(overall/.*|runs/.*|train_au_mean_percentage|met_au_target|division|counts)",
    )


def test_no_bundle_is_made_of_a_success_that_the_steps_do_not_bear_out():
    feedbench("run", *simulated(num_files_train=2, read_threads=0, transfer_size=4096, read_latency=0.01), "-r", "tree")
    edit("tree/summary.json", lambda summary: summary["metric"].update(train_au_meet_expectation="success"))
    feedbench("bundle", "-r", "tree", "--system", SYSTEM, status=1).says("says success, but AU misses the target")
    edit("tree/summary.json", lambda summary: summary["metric"].update(train_au_mean_percentage=99))
    feedbench("bundle", "-r", "tree", "--system", SYSTEM, status=1).says("says success, but AU misses the target")


def test_the_check_recomputes_the_metrics_of_checkpoints():
    checkpoint(*model(), "-n", 4, "--num-checkpoints-write", 2, "--num-checkpoints-read", 2)
    feedbench("bundle", "-r", "out", "--system", SYSTEM)
    (file,) = BUNDLE.rglob("summary.json")
    assert_edits_are_found(
        file, "metric/.*", r"feedbench/checkpoints/(saves|loads)/1/(bytes|duration_seconds|GB_per_second)"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("organization: ../x\nname: n\nstorage: {a: 1}", "system.yaml:1: organization cannot be"),
        ("organization: o\nname: n\nstorage: {admin_password: x}", "looks like a secret"),
        ("organization: o\nname: n\nName: m\nstorage: {a: 1}", "system.yaml:3: name is given twice"),
        ("organization: o\nname: n", "lacks"),
    ],
)
def test_a_system_file_that_cannot_be_right_is_refused(one_run, text, message):
    Path("system.yaml").write_text(text)
    feedbench("bundle", "-r", one_run, "--system", "system.yaml", status=2).says(message)
