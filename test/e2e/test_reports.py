"""reportgen, compare and bundle."""

import csv
import hashlib
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import FEEDBENCH, ROOT, SAMPLES, checkpoint, feedbench, model, needs_samples, read_json, simulated, tiny

FLAGS = simulated(computation_time=0.05, num_files_train=4, epochs=2, evaluation=True, num_files_eval=1)
SYSTEM = ROOT / "configs" / "system.yaml"
BUNDLE = Path("example-org-nvme-4-nodes")


@pytest.fixture(scope="module")
def one_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    subprocess.run([FEEDBENCH, "run", *FLAGS, "-n", "2", "-r", folder], check=True, capture_output=True)
    return folder


def edit(path, change):
    document = read_json(path)
    change(document)
    Path(path).write_text(json.dumps(document))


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


@needs_samples
@pytest.mark.parametrize("name", ["v1.0-ddn-cosmoflow", "v1.0-micron-unet3d"])
def test_published_reports_are_reproduced(name):
    ours, theirs = (
        report(SAMPLES / "results" / name),
        read_json(SAMPLES / "results" / name / "mlperf_storage_report.json"),
    )
    close = {key: pytest.approx(value, rel=1e-12) for key, value in theirs["overall"].items() if "throughput" in key}
    assert ours["overall"] == theirs["overall"] | close
    assert sorted(ours["runs"]) == [f"run{number}" for number in range(1, 6)]
    assert all(entry in theirs["runs"].values() for entry in ours["runs"].values())
    assert [(result["division"], result["counts"]) for result in ours["feedbench"]["results"]] == [("closed", True)]


@needs_samples
@pytest.mark.parametrize("name", ["dlio-2-ranks", "dlio-checkpoint", "lone-rank"])
def test_a_bare_result_of_dlio_is_reported(name):
    assert report(SAMPLES / "results" / name)["feedbench"]["results"][0]["overall"]["num_benchmark_runs"] == 1


def test_one_run_is_reported_as_one_of_five(one_run):
    feedbench("reportgen", "-r", one_run, "-o", "out").says("1 of 5 runs")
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
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    Path("page.html").write_text(html.replace("</html>", "") + MEASURE)
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update"
    words = ["chromium", *options.split(), "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile"]
    words += [f"--window-size={width},900", "--dump-dom", Path("page.html").absolute().as_uri()]
    dom = subprocess.run(words, capture_output=True, text=True, check=True, timeout=120).stdout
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


def test_any_edited_figure_fails_the_check_even_with_new_checksums(bundle):
    folder = bundle / "results/nvme-4-nodes/resnet50-h100"
    numbers = [
        key for key, value in read_json(folder / "run1/summary.json")["metric"].items() if not isinstance(value, str)
    ]

    def raise_figure(key):
        def change(summary):
            value = summary["metric"][key]
            summary["metric"][key] = [value[0] + 0.1, *value[1:]] if isinstance(value, list) else value + 0.1

        return change

    edits = [("run1/summary.json", raise_figure(key)) for key in numbers]
    edits += [("run2/1_output.json", lambda steps: steps["2"]["compute"]["block1"].__setitem__(3, 0.01))]
    edits += [("mlperf_storage_report.json", lambda r: r["overall"].update(train_throughput_mean_MB_per_second=9))]
    sums = (BUNDLE / "SHA256SUMS").read_text()
    for name, change in edits:
        before = (folder / name).read_bytes()
        listed = (folder / name).relative_to(BUNDLE)
        edit(folder / name, change)
        old, new = (hashlib.sha256(text).hexdigest() for text in (before, (folder / name).read_bytes()))
        (BUNDLE / "SHA256SUMS").write_text(sums)
        feedbench("bundle", "--check", BUNDLE, status=1).says("does not match its checksum")
        (BUNDLE / "SHA256SUMS").write_text(sums.replace(f"{old}  {listed}", f"{new}  {listed}"))
        assert "checksum" not in feedbench("bundle", "--check", BUNDLE, status=1).out
        (folder / name).write_bytes(before)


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
