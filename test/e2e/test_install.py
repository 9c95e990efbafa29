"""The installed program, the limits that it states, and the commands that the manual shows."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    ANY_AU,
    BUILD,
    FEEDBENCH,
    PORTABLE,
    ROOT,
    expected_skip,
    feedbench,
    model,
    needs_default_build,
    needs_plain_build,
    run,
    simulated,
    tiny,
)
from recorded import RECORDING_FILES, assert_it_records

pytestmark = needs_plain_build("theirs is not one to install or to limit")


def install(*more):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", "data/usr", *more], check=True, capture_output=True)


@expected_skip(PORTABLE, "needs the system's compiler: conda-forge's has programs look in its own folder first")
def test_an_installation_works_after_a_move_with_its_own_libraries():
    install()
    assert {path.name for path in Path("data/usr/lib/feedbench").iterdir()} == RECORDING_FILES
    install("--component", "libraries")
    home = Path("data/usr").rename("data/else where").absolute()
    assert run(*simulated(), "-n", 2, program=home / "bin/feedbench")["feedbench"]["rules"]["edition"] == "v1.0"
    assert_it_records(program=home / "bin/feedbench")
    loaded = subprocess.check_output(["ldd", home / "bin/feedbench"], text=True)
    assert all(
        re.search(rf"{name}\S* => .*else where", loaded)
        for name in ("libhdf5", "libcurl", "libssl", "libspdlog", "libmount", "libarchive")
    )
    assert not list(home.glob("lib/feedbench/libmpi*"))
    assert "\\-\\-stall\\-timeout" in (home / "share/man/man1/feedbench.1").read_text()
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _feedbench; echo "${COMPREPLY[@]}"'
    for typed, offered in {"fin": "find-max", "run --req": "--require-au", "run -w cos": "cosmoflow"}.items():
        words = ["bash", "-c", script, home / "share/bash-completion/completions/feedbench", "feedbench"]
        assert subprocess.check_output([*words, *typed.split()], text=True).strip() == offered


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n" for old, new in zip("abcdefghijk", "bcdefghijkl", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB, "expands to more than"),
        ("a: &a {b: *a}", "expands to more than"),
        ("a: " + "[" * 100000, "more than 16 levels"),
        ("# a stray comma\n, a", "w.yaml:2: not valid YAML"),
        ("{model: a}, {model: b}", "w.yaml:1: not valid YAML"),
        ("#" * 2**21, "larger than 1 MiB"),
        ("dataset: {num_files_train: 1000000000000000000}", "w.yaml:1: dataset.num_files_train"),
        ("reader: {batch_size: -1}", "out of range"),
        ("reader: {read_threads: 100000}", "out of range"),
        ("train: {computation_time: .nan}", "is not a number"),
        ("train:\n  computation_time: NaN", "w.yaml:2"),
        ("dataset: {record_dims: [1000000, 1000000, 1000000]}", "64 GiB"),
        ("train: {computation_time: '0,224'}", "comma"),
        ("train:\n  epochs: 1\n  Epochs: 2", "given twice"),
        ("train: {epochs: 010}", "octal"),
    ],
    ids=lambda value: value[:30],
)
def test_input_past_a_limit_or_ambiguous_is_refused_in_little_memory(text, message):
    Path("w.yaml").write_text(text)
    feedbench("run", "-w", "w.yaml", via=["prlimit", f"--as={256 * 2**20}", "--cpu=2"], status=2).says(message)


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_workload_as_people_save_it_is_the_same_workload(line_end):
    Path("clean.yaml").write_text(
        f"dataset: {{data_folder: {Path.home()}/d, format: npz, num_files_train: 1000, record_length: 146800640}}\n"
        "reader: {odirect: true, batch_size: 1000000}\ntrain: {computation_time: 0.224}\nevaluation: {eval_time: 0.224}"
    )
    typed = (
        "\ufeff# mine\nWorkload:\n  DataSet: {data_folder: ~/d, format: NPZ, num_files_train: '1_000', "
        "record_length: 140MiB}\n  reader: {odirect: True, batch_size: 1e6}  # large\n"
        "  train: {computation_time: &step 224ms}\n  evaluation: {eval_time: *step}\n"
    )
    Path("typed.yaml").write_bytes(typed.replace("\n", line_end).encode())
    assert feedbench("configview", "-w", "typed.yaml").out == feedbench("configview", "-w", "clean.yaml").out


@pytest.mark.parametrize(
    ("words", "key"),
    [
        (["datasize", *tiny(), "-n", 1], "num_files_train"),
        (["datasize", "-w", "llama3-8b", "-n", 8], "checkpoint_bytes"),
        (["configview", *tiny()], "workload"),
        (["doctor"], "results"),
        (["run", *tiny(), "--dry-run"], "command"),
        (["datagen", *tiny()], "files_written"),
        (["run", *simulated()], "metric"),
        (["run", *simulated(), "--runs", 1], "overall"),
        (["describe", ROOT / "configs"], "workload"),
        (["verify", ROOT / "configs", "-p", "dataset.format=raw"], "bad_files"),
    ],
)
def test_json_is_all_that_standard_output_gets(words, key):
    assert json.loads(feedbench(*words, "--json").out)[key] is not None


SCALE_DOWN = f"""
feedbench() {{
  local more=()
  case $1 in datagen | doctor | run | find-max)
    more=(-p dataset.num_files_train=64 dataset.num_samples_per_file=4 dataset.record_length=1024 reader.batch_size=1
      reader.computation_threads=1 train.epochs=1 train.total_training_steps=20 train.computation_time=0.005
      metric.au={ANY_AU}) ;;
  checkpoint) more=({" ".join(model()[2:-1])}) ;;
  esac
  [[ $1 != find-max ]] || more+=(--probe-time 0.1 -n 2)
  command {FEEDBENCH} "${{@//client1,client2/localhost}}" "${{more[@]}}"
}}
"""


@pytest.mark.parametrize("page", ["README.md", "docs/walkthrough.md"])
def test_the_commands_that_the_manual_shows_run(page):
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    assert script.count("feedbench ") >= 4
    # This test is part of test.sh, and the README's first command has a test of its own.
    script = re.sub(r"^scripts/(test|quickstart).sh.*", "", script, flags=re.MULTILINE)
    script = script.replace("--expect-mount /mnt/storage", '--expect-mount "$(stat -c %m .)"').replace(
        "/mnt/storage", "data"
    )
    Path("configs").symlink_to(ROOT / "configs")
    feedbench("-ec", SCALE_DOWN + re.sub(r"-n \d+", "-n 2", script), program="bash")


@needs_default_build
@pytest.mark.alone
def test_quickstart_gives_a_result():
    done = feedbench("data", program=ROOT / "scripts/quickstart.sh")
    done.says("[METRIC] Number of Simulated Accelerators: 4")
    assert "Built target" not in done.err + done.out
    assert sum(path.stat().st_size for path in Path("data").rglob("*")) < 2**31


def test_the_version_says_when_the_tree_had_uncommitted_changes():
    def git(*words):
        return feedbench("-c", "user.name=a", "-c", "user.email=a@b", *words, program="git").out.strip()

    def version(source="."):
        keys = [f"-DSOURCE={Path(source).absolute()}", "-DVERSION=1", "-DOUTPUT=version.inc"]
        feedbench(*keys, "-P", ROOT / "cmake/version.cmake", program="cmake")
        return Path("version.inc").read_text()

    Path("lib").mkdir()
    Path("lib/main.cpp").write_text("committed")
    git("init")
    git("add", "lib")
    git("commit", "-m", "first")
    commit = git("rev-parse", "--short=10", "HEAD")
    assert version() == f'"1 ({commit})"\n'

    changed = set()
    for name, text in [("main.cpp", "one"), ("main.cpp", "two"), ("new.cpp", "three")]:
        git("checkout", "lib")
        Path("lib", name).write_text(text)
        changed.add(version())
    assert len(changed) == 3 and all(f"{commit} and uncommitted changes" in each for each in changed)

    shutil.copytree("lib", "unpacked/lib")
    assert commit not in version("unpacked")


TOY_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(toy CXX)
add_executable(toy toy.cpp)
"""


def test_the_scripts_share_objects_and_only_a_strict_build_fails_on_a_warning():
    def script(commands, status=0):
        line = f"source scripts/common.sh; {commands}"
        return feedbench("-euo", "pipefail", "-c", line, program="bash", status=status, env={"CCACHE_DIR": "cache"})

    shutil.copytree(ROOT / "scripts", "scripts")
    shutil.copy(ROOT / "CMakePresets.json", ".")
    Path("CMakeLists.txt").write_text(TOY_PROJECT)
    Path("toy.cpp").write_text("#warning careful\nint main() {}\n")
    quiet = script("configure release 2> /dev/null; with_progress log compile build")
    assert quiet.err == "==> Building feedbench\n"
    script("with_progress log compile_strictly build", status=None).says("careful", "warnings are errors")
    Path("toy.cpp").write_text("int main() {}\n")
    script("compile build").says("Building CXX")
    assert "Building CXX" not in script("compile_strictly build").err
