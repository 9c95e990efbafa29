"""A bundle is whole or absent, says what does not count, and its check covers all that a reviewer reads."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import golden
import pytest
from harness import ANY_AU, FEEDBENCH, ROOT, feedbench, model, read_json, simulated, start, tiny, wait_until
from stored_runs import MISSED, copy_run, edit, make, on_arm, own, replace

SYSTEM = ROOT / "configs" / "system.yaml"
BUNDLE = Path("example-org-nvme-4-nodes")
PACK = ["bundle", "-r", "tree", "--system", SYSTEM]
SAVES = {"checkpoint": True, "checkpoint_after_epoch": 1, "steps_between_checkpoints": 6, "model_size": 4096}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A run with every phase on simulated storage, a run of checkpoints, and the bundle of both."""
    folder = tmp_path_factory.mktemp("made")
    flags = simulated(au=ANY_AU, computation_time=0.001, epochs=2, evaluation=True, num_files_eval=2, **SAVES)
    make(folder, "run", *flags, "-n", 2, "-r", "tree/trained")
    make(folder, "checkpoint", *model(), "-n", 2, "-r", "tree/saved")
    make(folder, *PACK)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def tree(made):
    shutil.copytree(made / "tree/trained", "tree/trained")
    return Path("tree/trained")


def renew_checksums(bundle):
    files = sorted(path for path in bundle.rglob("*") if path.is_file() and path.name != "SHA256SUMS")
    lines = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(bundle)}\n" for path in files]
    (bundle / "SHA256SUMS").write_text("".join(lines))


def passes(bundle):
    renew_checksums(bundle)
    done = subprocess.run([FEEDBENCH, "bundle", "--check", bundle], capture_output=True, text=True)
    assert done.returncode == 0 or "fails its check" in done.stderr, done.stderr
    return done.returncode == 0


def value_at(path, new=None):
    """An edit of one value of a JSON file: to `new`, or else to another of its type."""

    def change(text):
        holder = document = json.loads(text)
        *parents, key = (int(part[1:]) if part.startswith("#") else part for part in path.split("/"))
        for parent in parents:
            holder = holder[parent]
        old = holder[key]
        if new is not None:
            holder[key] = new
        elif isinstance(old, bool):
            holder[key] = not old
        else:
            holder[key] = old + "x" if isinstance(old, str) else old * 0.5 + 0.25 if isinstance(old, float) else old + 1
        return json.dumps(document)

    return path, change


def text_at(pattern, new):
    def change(text):
        assert re.search(pattern, text), pattern
        return re.sub(pattern, new, text, count=1)

    return pattern, change


def unnoticed(bundle, folder, edits):
    """The edits, by file below `folder`, with which the bundle still passes."""
    missed = []
    for name, changes in edits.items():
        file = bundle / folder / name
        before = file.read_bytes()
        for label, change in changes:
            file.write_bytes(change(before.decode()).encode())
            if passes(bundle):
                missed.append(f"{name}: {label}")
        file.write_bytes(before)
    assert passes(bundle)
    return missed


def edits_of_training(system):
    summary = "measured_io_MB_per_second whole_epoch_au_percentage steady_state_samples_per_second samples_left_over"
    summary += " au_target_percentage record_length_bytes simulated checksums loader bottleneck hosts/#0/bytes_read"
    summary += " hosts/#0/hostname storage/opens storage/read_latency_seconds/max rules/checks/#1/passed"
    summary += " version storage/direct checkpoints/fsync verdict/evidence"
    return {
        "run1/summary.json": [
            *(value_at(f"feedbench/{path}") for path in summary.split()),
            value_at("feedbench/rules/division", "closed"),
            value_at("feedbench/warnings", []),
            value_at("feedbench/verdict/evidence", ""),
            value_at("data_size_per_host_GB"),
            value_at("num_hosts"),
        ],
        "run1/1_output.json": [value_at(path) for path in ("1/au/block1", "2/throughput/eval", "1/proc/block1/#1")],
        "run1/per_epoch_stats.json": [value_at("1/duration", "9.00"), value_at("2/block1/duration", "9.00")],
        "run1/dlio.log": [
            text_at(r"(\[AU\] \(%\): )[\d.]+", r"\g<1>12.3456"),
            text_at(r"\[METRIC\] Training Throughput.*\n", ""),
            text_at(r"(at a measured )", r"\g<1>9"),
            text_at(r"(Epoch 2/2: AU )", r"\g<1>9"),
        ],
        "run1/configs/config.yaml": [text_at("epochs: 2", "epochs: 5")],
        "mlperf_storage_report.csv": [text_at(",none,", ",closed,"), text_at(r",true,", ",true,9")],
        "mlperf_storage_report.html": [
            text_at(r'(class="big">)', r"\g<1>9"),
            text_at("Does not meet the v1.0 rules", "Meets the v1.0 rules, in the closed division"),
            text_at(">not met<", ">met<"),
            text_at(r"(<td>run1</td><td>[^<]*</td><td>)", r"\g<1>9"),
            text_at(" on 2 h100", " on 64 h100"),
            text_at("<footer>", "<p>Up to 987654 MiB/s</p><footer>"),
        ],
        "mlperf_storage_report.json": [
            value_at(f"feedbench/results/#0/{path}") for path in ("title", "edition", "checks/#0/passed", "counts")
        ],
        f"../../../systems/{system}.json": [text_at('"hosts": 1', '"hosts": 4'), value_at("organization")],
        "../../../code/README.md": [text_at("is not an", "is an")],
        "../../../../../bundle.json": [
            value_at("results/#0/counts"),
            value_at("results/#0/division", "closed"),
            value_at("written_by"),
        ],
    }


def test_the_check_covers_all_that_a_reviewer_reads(made):
    shutil.copytree(made / BUNDLE, BUNDLE)
    folder = "other/example-org/results/nvme-4-nodes/resnet50-h100"
    assert unnoticed(BUNDLE, folder, edits_of_training("nvme-4-nodes")) == []
    own_members = "figures/read_latency_p99_seconds/value figures/train_io_mean_MB_per_second/origin goal/threshold"
    own_members += " series/#0/values/#0 measured_write_MB_per_second verdict/finding rules/checks/#1/detail start"
    own_members += " ledger/#0/delivered ledger/#1/delivered"
    edits = {
        "run1/summary.json": [value_at(f"feedbench/{path}") for path in own_members.split()],
        "mlperf_storage_report.html": [text_at(r'(<polyline points=")', r"\g<1>1")],
    }
    assert unnoticed(BUNDLE, folder, edits) == []
    edits = {
        "run1/summary.json": [
            value_at(f"feedbench/{path}")
            for path in ("measured_io_MB_per_second", "bytes_written", "folders/#0/file_system/type")
        ],
        "run1/dlio.log": [text_at(r" is on \w+ from", " is on lustre from")],
        "run1/0_per_epoch_stats.json": [value_at("1/save_ckpt1/throughput")],
        "run1/per_epoch_stats.json": [value_at("1/load_ckpt1/duration")],
    }
    assert unnoticed(BUNDLE, "other/example-org/results/nvme-4-nodes/llama3-8b", edits) == []


def test_the_check_finds_the_same_edits_in_a_bundle_of_the_release():
    golden.bundle_check("org-box")
    assert unnoticed(Path("org-box"), "other/org/results/box/unet3d-h100-3", edits_of_training("box")) == []
    feedbench("bundle", "--check", "org-box").says("not the wording or the charts")


def test_a_bundle_of_the_release_that_averages_two_systems_is_sound_and_says_so():
    golden.bundle_check("org-box")
    second_run = "org-box/other/org/results/box/unet3d-h100/run2/summary.json"
    edit(second_run, lambda summary: summary["feedbench"]["hosts"][0].update(kernel="newer"))
    assert passes(Path("org-box"))
    feedbench("bundle", "--check", "org-box").says("one system: run2 is averaged with run1", "kernels (newer")


def test_versions_that_are_built_without_git_can_be_told_apart():
    def version_of(code):
        Path("lib").mkdir(exist_ok=True)
        Path("lib/main.cpp").write_text(code)
        keys = [f"-DSOURCE={Path.cwd()}", "-DVERSION=1", "-DOUTPUT=version.inc"]
        subprocess.run(
            ["cmake", *keys, "-P", ROOT / "cmake/version.cmake"], check=True, env=os.environ | {"GIT_DIR": "none"}
        )
        return Path("version.inc").read_text()

    assert version_of("old") == version_of("old") != version_of("new")


def claim_an_earlier_writer():
    version = read_json(BUNDLE / "bundle.json")["written_by"].removeprefix("feedbench ")
    for file in [BUNDLE / "bundle.json", *BUNDLE.rglob("README.md"), *BUNDLE.rglob("mlperf_storage_report.[jh]*")]:
        replace(file, version, "0.0.9 (earlier)")


def test_the_processor_of_arm_clients_is_named_unless_an_earlier_version_wrote_the_bundle(tree):
    for file in [tree / "summary.json", *tree.glob("*_output.json")]:
        edit(file, on_arm("0xd0c"))
    feedbench(*PACK)
    (system,) = BUNDLE.rglob("systems/*.json")
    replace(system, "aarch64 (implementer 0x41, part 0xd0c)", "")
    assert not passes(BUNDLE)
    claim_an_earlier_writer()
    assert passes(BUNDLE)


def test_a_later_version_finds_a_figure_by_its_key(made):
    shutil.copytree(made / BUNDLE, BUNDLE)
    claim_an_earlier_writer()
    (page,) = BUNDLE.rglob("resnet50-h100/*.html")
    replace(page, '"soft">Samples/s<', '"soft">Samples a second<')
    edits = {page.name: [text_at(r'(Samples a second</div><div class="big">)', r"\g<1>9")]}
    assert unnoticed(BUNDLE, page.parent.relative_to(BUNDLE), edits) == []


@pytest.mark.parametrize("listed", [True, False])
def test_a_result_in_another_division_s_folder_fails_the_check(made, listed):
    shutil.copytree(made / BUNDLE, BUNDLE)
    shutil.copytree(BUNDLE / "other", BUNDLE / "closed")
    if listed:
        shutil.rmtree(BUNDLE / "other")
        replace(BUNDLE / "bundle.json", "other/", "closed/")
    assert not passes(BUNDLE)


def test_a_failed_check_is_one_json_document_with_the_error(made):
    shutil.copytree(made / BUNDLE, BUNDLE)
    next(BUNDLE.rglob("summary.json")).unlink()
    done = feedbench("bundle", "--check", BUNDLE, "--json", status=1)
    printed = json.loads(done.out)
    assert printed["faults"] and not printed["passed"] and printed["error"] in done.err


def test_both_commands_say_what_does_not_count_and_why(tree):
    for command in (PACK, ["bundle", "--check", BUNDLE]):
        feedbench(*command).says("does not count", "runs: 1 of 5", "dataset has 8 files", "storage is simulated")
    (result,) = json.loads(feedbench("bundle", "--check", BUNDLE, "--json").out)["results"]
    assert not result["counts"] and len(result["objections"]) == 3


def test_a_bundle_keeps_the_warm_up_and_what_broke_the_row(made):
    copy_run(made / "tree/trained", "tree/warm-up", 0, own(warm_up=True))
    for minute in range(1, 7):
        copy_run(made / "tree/trained", f"tree/run{minute}", minute, *[MISSED] * (minute == 3))
    feedbench(*PACK, "--rules", "v2.0").says("only 3 of 5 in a row")
    done = feedbench("bundle", "--check", BUNDLE).says("only 3 of 5 in a row", "figures of 5 runs")
    assert "warm-up:" not in done.err


def make_unreadable(path):
    """Root may read a file of any mode."""
    path.unlink()
    path.mkdir()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("1_output.json", Path.unlink),
        ("1_output.json", lambda path: path.write_text("{")),
        ("per_epoch_stats.json", Path.unlink),
        ("dlio.log", make_unreadable),
        ("dlio.log", lambda path: path.write_text("")),
        ("dlio.log", lambda path: replace(path, "against a target of ", "against a target of 9")),
        ("configs/config.yaml", lambda path: path.write_text("[")),
        ("configs/config.yaml", make_unreadable),
        ("summary.json", lambda path: edit(path, own(samples_read=1))),
        ("summary.json", lambda path: edit(path, own(warnings=[]))),
    ],
)
def test_no_bundle_is_written_that_would_fail_its_check(tree, name, damage):
    damage(tree / name)
    done = feedbench(*PACK, "-o", "out", status=1).says("tree/trained")
    assert "draft" not in done.err and not list(Path("out").iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_bundle_that_is_stopped_does_not_block_the_next(tree, number):
    # Compressing these bytes takes seconds, so the signal arrives while the archive is being written.
    padding = tree / "padding_output.json"
    padding.write_bytes(os.urandom(96 << 20))
    running = start(*PACK, "-o", "out", via=["env", "--default-signal=INT"])
    draft_archive = Path(f"out/.{BUNDLE}.feedbench-draft/{BUNDLE}.tar.gz")
    wait_until(lambda: draft_archive.exists() or running.process.poll() is not None)
    running.process.send_signal(number)
    if number == signal.SIGKILL:
        running.finish(-number)
    else:
        running.finish(128 + number)
        assert not list(Path("out").iterdir())
    padding.unlink()
    feedbench(*PACK, "-o", "out")
    assert sorted(path.name for path in Path("out").iterdir()) == [str(BUNDLE), f"{BUNDLE}.tar.gz"]


def test_a_full_disk_is_called_one(tree, mount):
    feedbench(*PACK)
    pages = sum(-(-path.stat().st_size // 4096) for path in BUNDLE.rglob("*") if path.is_file())
    # The first is full while the runs are copied, and the second only as the archive is written.
    for name, size in {"small": 2, "larger": pages + 1}.items():
        mount(name, "-t", "tmpfs", "-o", f"size={size * 4096}", "tmpfs")
        feedbench(*PACK, "-o", name, status=1).says("No space left", "fix: free some space")
        assert not list(Path(name).iterdir())
    feedbench("bundle", "--check", f"{BUNDLE}.tar.gz", env={"TMPDIR": "small"}, status=1).says("set TMPDIR")


@pytest.mark.parametrize("folder", ["/mnt/secret_data:v2", "password=1: x", "/mnt/caf\udce9/api_key=1"])
def test_a_data_folder_of_any_name_gives_a_bundle_that_passes(folder):
    flags = tiny(storage_type="simulated", au=ANY_AU, computation_time=0.001, data_folder=folder)
    feedbench("run", *flags, "-r", "tree")
    feedbench(*PACK)
    feedbench("bundle", "--check", f"{BUNDLE}.tar.gz")
    (packed,) = BUNDLE.rglob("config.yaml")
    assert packed.read_bytes() == Path("tree/configs/config.yaml").read_bytes()


def test_a_workload_with_a_latin_1_name_gives_a_bundle_that_passes(made):
    shutil.copy(made / "tree/trained/configs/config.yaml", "caf\udce9.yaml")
    make(".", "run", "-w", "caf\udce9.yaml", "-n", 2, "-r", "tree")
    make(".", *PACK)
    make(".", "bundle", "--check", BUNDLE)


def test_a_secret_after_a_word_that_only_looks_like_one_is_blanked(tree):
    with open(tree / "dlio.log", "a") as log:
        log.write("reading /mnt/secret/data with AWS_SECRET_ACCESS_KEY=hunter2\n")
    feedbench(*PACK)
    (packed,) = BUNDLE.rglob("dlio.log")
    assert "/mnt/secret/data with AWS_SECRET_ACCESS_KEY=REDACTED\n" in packed.read_text()


@pytest.mark.parametrize("text", [b"a: 1\n---\nb: 2\n", b"just words\n", b"", b"a: [\n", b"organization: o\nname: n\n"])
def test_a_system_file_with_bad_yaml_gets_advice_on_system_files(tree, text):
    Path("system.yaml").write_bytes(text)
    done = feedbench("bundle", "-r", "tree", "--system", "system.yaml", status=2).says("a system file is one YAML map")
    assert "workload" not in done.err


def test_a_name_that_the_record_cannot_hold_is_refused(tree):
    Path("system.yaml").write_bytes(b"organization: caf\xe9\nname: n\nstorage: {a: 1}\n")
    feedbench("bundle", "-r", "tree", "--system", "system.yaml", status=2).says("UTF-8")
