"""Other people's scripts around DLIO keep working with our dlio_benchmark."""

import json
import math
import os
import pty
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from harness import (
    ANY_AU,
    DLIO_BENCHMARK,
    OPEN_MPI,
    PATIENCE,
    ROOT,
    SAMPLES,
    SANITIZED,
    contents,
    data_files,
    feedbench,
    flip,
    needs_s3,
    needs_samples,
    read_json,
    run,
    summary,
    tiny,
)
from store import KEY_ID, SECRET, Minio


def overrides(keys):
    return [f"++workload.{key}" for key in keys.split()]


def dlio(name, keys="", *more, **how):
    """A name of None names no workload."""
    named = [] if name is None else [f"workload={name}"]
    return feedbench(*named, *overrides(keys), *more, program=DLIO_BENCHMARK, **how)


def shown(name, *more):
    return yaml.safe_load(dlio(name, "", "--cfg=job", *more).out)["workload"]


SMALL = (
    "dataset.num_files_train=4 dataset.num_samples_per_file=2 dataset.record_length=1024 dataset.record_length_stdev=0 "
    "reader.batch_size=1 reader.batch_size_eval=1 train.epochs=1 train.computation_time=0.001 "
    f"evaluation.eval_time=0.001 metric.au={ANY_AU} "
)
GENERATE = "workflow.generate_data=True "
ONLY_GENERATE = GENERATE + "workflow.train=False "
SIMULATED = SMALL + "storage.storage_type=simulated "
SMALL_MODEL = (
    "model.num_layers=2 model.parallelism.tensor=1 model.parallelism.pipeline=1 model.transformer.vocab_size=64 "
    "model.transformer.hidden_size=384 model.transformer.ffn_hidden_size=64 checkpoint.time_between_checkpoints=0 "
    "checkpoint.num_checkpoints_write=1 checkpoint.num_checkpoints_read=1 "
)

# Names of workloads

TRAINING = [
    "bert_v100",
    "cosmoflow_a100",
    "cosmoflow_h100",
    "cosmoflow_v100",
    "default",
    "dlrm",
    "megatron_deepspeed_LLNL",
    "resnet50_a100",
    "resnet50_h100",
    "resnet50_tf",
    "resnet50_v100",
    "unet3d_a100",
    "unet3d_h100",
    "unet3d_v100",
]
LLAMAS = ["llama_1t", "llama_405b", "llama_70b", "llama_70b_zero3", "llama_7b", "llama_7b_zero3", "llama_8b_zero3"]
ON_S3 = ["unet3d_a100_s3", "unet3d_h100_s3", "unet3d_v100_s3"]
OLDER = ["bert", "cosmoflow", "megatron_deepspeed", "resnet50", "unet3d"]


@pytest.mark.parametrize("name", [*TRAINING, *OLDER, None])
def test_each_of_dlios_training_workloads_generates_and_trains_scaled_down(name):
    one_rank = "model.parallelism.tensor=1 model.parallelism.pipeline=1"
    dlio(name, SMALL + GENERATE + one_rank, "hydra.run.dir=out")
    assert summary()["feedbench"]["samples_read"] == 8
    recorded = yaml.safe_load(Path("out/.hydra/overrides.yaml").read_text())
    assert recorded[0] == "workload=" + {None: "default", "bert": "bert_v100"}.get(name, name)
    assert len(recorded) == 1 + len((SMALL + GENERATE + one_rank).split())


@pytest.mark.parametrize("name", LLAMAS)
def test_each_of_dlios_checkpoint_workloads_saves_and_loads_scaled_down(name):
    done = dlio(name, SMALL_MODEL).says("[METRIC] Checkpoint save", "[METRIC] Checkpoint load")
    assert ("only saves and loads" in done.err) == (name == "llama_1t")


@needs_s3
def test_dlios_workloads_for_object_stores_run_on_the_endpoint_that_is_given(tmp_path):
    minio = Minio(tmp_path)
    try:
        reach = {"endpoint_url": minio.url, "access_key_id": KEY_ID, "secret_access_key": SECRET}
        keys = " ".join(f"storage.storage_options.{key}={value}" for key, value in reach.items())
        minio.rclone("mkdir", "s3:s3pytorchconnector")
        for name in ON_S3:
            dlio(name, f"{SMALL} {keys} dataset.keep_files=false", "hydra.run.dir=out")
            assert summary()["feedbench"]["samples_read"] == 8
    finally:
        minio.stop()


def test_a_workload_that_cannot_run_as_it_is_says_why():
    dlio("llama_70b", status=2).says("use a multiple of 32 ranks", "++workload.checkpoint.mode=subset")
    dlio(None, status=2).says("no dataset in", "data/default", "add ++workload.workflow.generate_data=True")


def effective_values(workload, keys):
    """The value of each key that has an effect, by its present name."""

    def leaves(node, path):
        if not isinstance(node, dict):
            return [(path, node)]
        return [leaf for name, item in node.items() for leaf in leaves(item, f"{path}.{name}".lstrip("."))]

    honoured = [key for key in keys if key["effect"] == "honoured"]
    names = {spelling: key["key"] for key in honoured for spelling in [key["key"], *key["older_spellings"]]}
    values = {key["key"]: yaml.safe_load(key["default"]) for key in honoured}
    values |= {names[path]: value for path, value in leaves(workload, "") if path in names}
    values["dataset.data_folder"] = values["dataset.data_folder"].rstrip("/")
    # The type is free text, of which only this word matters.
    values["model.type"] = values["model.type"] == "transformer"
    return values


@needs_samples
def test_the_built_in_workloads_have_the_values_of_dlios_files():
    keys = json.loads(feedbench("configview", "--keys", "--json").out)
    files = {path.stem: path for path in SAMPLES.glob("workloads/dlio/*.yaml")}
    assert files.keys() == {*TRAINING, *LLAMAS, *ON_S3}
    for name, path in files.items():
        expected = effective_values(yaml.safe_load(feedbench("configview", "-w", path).out)["workload"], keys)
        if name == "llama_1t":
            expected |= {"workflow.generate_data": False, "workflow.train": False}
        assert effective_values(shown(name), keys) == expected, name


def test_a_model_alone_is_the_workload_of_dlios_manual():
    assert shown("unet3d") == shown("unet3d_v100") == shown("UNET3D_V100")
    assert shown("unet3d")["train"]["computation_time"] == 1.3604
    assert shown("unet3d", "++workload.train.computation_time=0.5")["reader"]["batch_size"] == 4
    assert shown("resnet50")["dataset"]["num_samples_per_file"] == 1024
    assert shown("cosmoflow")["dataset"]["num_samples_per_file"] == 512
    dlio("resnet50", SIMULATED).says("note: this is the resnet50 of DLIO's manual", "workload=resnet50_h100")


def test_a_file_wins_over_one_of_dlios_names_and_a_folder_does_not():
    Path("dlrm").write_text("model: mine")
    Path("default").mkdir()
    assert shown("dlrm") == {"model": "mine"}
    assert shown("default") == shown(None)


def test_no_workload_means_the_default_of_a_configuration_folder_unless_it_may_choose_another():
    Path("site/workload").mkdir(parents=True)
    Path("site/workload/default.yaml").write_text("model: mine")
    assert shown(None, "--config-dir=site") == {"model": "mine"}
    Path("site/config.yaml").write_text("defaults:\n - _self_\n - workload: default\n")
    assert shown(None, "--config-path=site") == {"model": "mine"}
    Path("site/config.yaml").write_text("defaults:\n - workload: other\n")
    dlio(None, "", "--config-path=site", status=2).says("config.yaml", "add workload=NAME")
    dlio("", status=2).says("no workload is named")


def test_feedbench_itself_does_not_have_dlios_names():
    assert not re.search("llama_|megatron|default", feedbench("workloads").out)
    feedbench("configview", "-w", "unet3d", status=2).says("--accelerator-type")
    feedbench("configview", "-w", "unet3d_v100", status=2).says("no compute time")


# Advice

STRING = r'R"\(.*?\)"|"(?:[^"\\\n]|\\.)*"'
TOKEN = re.compile(rf"//[^\n]*|/\*.*?\*/|(?:(?:{STRING})\s*)+|'(?:[^'\\]|\\.)'|\w+|\S", re.S)
FLAG = r"(?<![\w-])(--[a-z][a-z-]+|-[a-z](?![\w-]))"
# A command without its arguments, and an override that is advised without ++workload.
OTHER_SYNTAX = r"`feedbench [a-z-]+`|datagen command|\b(?:set|pass|add|give|use|or|with|needs) [a-z_]+\.[a-z_.{}]+="

# Code that dlio_benchmark never runs. Then texts that are no advice, or take a flag or command of feedbench to be seen.
NOT_REACHED = (
    "lib/bundle/",
    "lib/campaign/",
    "lib/fit/",
    "lib/kinds/kvcache/suite_guide.cpp",
    "lib/kinds/survey/",
    "lib/mix/",
    "lib/report/",
    "lib/sizing/",
    "lib/suite/",
    "lib/trace/",
    "lib/os/wrapped_job.cpp",
)
NOT_REACHED += ("lib/base/advice.cpp", "lib/config/key_reference.cpp")
NOT_SHOWN = {
    "apps/common/program.cpp": {"--json"},
    "apps/common/start.cpp": {"--after-run", "--expect-mount", "-n"},
    "apps/common/typed_command.cpp": {"--after-run", "--before-epoch", "--between-phases", "--mpi-params"},
    "lib/bench/hook.cpp": {"-c"},
    "lib/bench/job.cpp": {"--results-dir"},
    "lib/bench/labels.cpp": {"--label"},
    "lib/bench/mounts.cpp": {"--expect-mount"},
    "lib/bench/space.cpp": {"--allow-low-space"},
    "lib/bench/timeouts.cpp": {"--stall-timeout", "--start-timeout"},
    "lib/dataset/draft.cpp": {"-p", "--dry-run"},
    "lib/formats/hdf5_options.cpp": {"-p"},
    "lib/formats/tokens.cpp": {"-p"},
    "lib/kinds/train/cache_clearing.cpp": {"-n"},
    "lib/kinds/train/probe.cpp": {"--explain"},
    "lib/kinds/train/search_guide.cpp": None,
    "lib/kinds/train/sizing.cpp": {"--param"},
    "lib/kinds/train/sizing_demand.cpp": {"--dataset-size"},
    "lib/kinds/train/train.cpp": {"set dataset.keep_files="},
    "lib/launch/hosts.cpp": {"--hosts"},
    "lib/launch/launch.cpp": {"--hosts", "--hostfile", "--mpi-bin"},
    "lib/launch/launcher.cpp": {"--output", "-n"},
    "lib/launch/open_mpi_options.cpp": {"--mpi-params", "-l"},
    "lib/launch/open_mpi_options.hpp": {"-o"},
    "lib/mlperf/checkpoint_ranks.cpp": {"with model.parallelism.data="},
    "lib/mlperf/division.cpp": {"--category"},
    "lib/mlperf/driver_command.cpp": None,
    "lib/os/limits.cpp": {"-n", "-c"},
    "lib/rank/rules_check.cpp": {"--category", "--client-host-memory-in-gb", "`feedbench datasize`"},
    "lib/results/after_run.cpp": {"--after-run"},
    "lib/results/live_file.cpp": {"--live-json"},
    "lib/results/live_target.cpp": {"--live-json"},
    "lib/results/writer.cpp": {"--require-au"},
}


def texts_for_dlio(source):
    """The string literals of C++ code, without those that only feedbench uses or that base/advice.hpp completes."""
    calls = []  # For each open bracket: the word before it, and the number of commas in it so far.
    before = ""
    for token in TOKEN.findall(source):
        if token in "({":
            calls.append([before, 0])
        elif token in ")}":
            calls.pop()
        elif token == "," and calls:
            calls[-1][1] += 1
        elif token.startswith(('"', 'R"')):
            is_exempt = ["by_program", 0] in calls or any(name == "feedbench_command" for name, _ in calls)
            if not is_exempt:
                yield "".join(piece[1:-1] for piece in re.findall(STRING, token, re.S))
        before = token


@pytest.fixture(scope="module")
def refused_flags():
    """The flags that feedbench has and dlio_benchmark lacks."""
    manual = subprocess.check_output([DLIO_BENCHMARK.with_name("feedbench"), "--bash-completion"], text=True)
    own = subprocess.check_output([DLIO_BENCHMARK, "--help"], text=True).split("Example:")[0]
    flags = set(re.findall(FLAG, manual)) - set(re.findall(FLAG, own)) - {"--version"}
    assert {"--param", "--replace", "--accelerator-type", "--explain"} <= flags
    return flags | {"-n", "-p", "-w", "-g", "-r"}


def foreign_advice(source, refused_flags):
    texts = list(texts_for_dlio(source))
    # A command line in backquotes is whole, and ulimit has flags of its own.
    flags = {flag for text in texts for flag in re.findall(FLAG, re.sub(r"`feedbench .*?`|ulimit -\w+", "", text))}
    return flags & refused_flags | {found for text in texts for found in re.findall(OTHER_SYNTAX, text)}


def test_no_message_in_the_sources_advises_what_dlio_benchmark_refuses(refused_flags):
    """A new finding needs base/advice.hpp or, if dlio_benchmark cannot show that text, a row in NOT_SHOWN."""
    found = {}
    for folder in ("lib", "apps/common"):
        for path in (ROOT / folder).rglob("*.?pp"):
            name = str(path.relative_to(ROOT))
            if not name.startswith(NOT_REACHED) and NOT_SHOWN.get(name, set()) is not None:
                found[name] = foreign_advice(path.read_text(), refused_flags) - NOT_SHOWN.get(name, set())
    assert {name: advice for name, advice in found.items() if advice} == {}


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ('f("a", "add "\n  "--replace"); // --param', {"--replace"}),
        (
            'f(by_program(g("a", "--param"), "--explain") + "see `feedbench verify`")',
            {"--explain", "`feedbench verify`"},
        ),
        ('f("set reader.odirect=true", \'"\', "set " + as_setting("a.b=1"))', {"set reader.odirect="}),
    ],
)
def test_that_check_finds_advice_in_the_other_syntax(refused_flags, code, found):
    assert foreign_advice(code, refused_flags) == found


def advised(done):
    """The overrides in an error's fix."""
    return " ".join(re.findall(r"\+\+workload\.([^\s,;]+)", done.err.split("fix:")[1]))


def test_following_the_fixes_for_a_dataset_leads_to_a_run():
    keys = SMALL + advised(dlio("unet3d_h100", SMALL, status=2))
    dlio("unet3d_h100", keys)
    other = SMALL + "dataset.record_length=4096 dataset.num_files_train=9 "
    fix = advised(dlio("unet3d_h100", other, status=2))
    assert fix == "dataset.record_length=1024 dataset.num_files_train=4"
    dlio("unet3d_h100", other + fix)


def follow_feedbench_command(done, name, keys):
    (line,) = re.findall(r"`feedbench (.*?)` \(job.yaml is what --cfg=job prints\)", done.err + done.out)[:1]
    Path("job.yaml").write_text(dlio(name, keys, "--cfg=job").out)
    return shlex.split(line.replace("RANKS", "1").replace("HOSTS", "1"))


def test_a_feedbench_command_in_a_fix_is_whole():
    dlio("unet3d", SMALL + ONLY_GENERATE)
    other = SMALL + ONLY_GENERATE + "dataset.record_length=4096"
    feedbench(*follow_feedbench_command(dlio("unet3d", other, status=2), "unet3d", other)).says("Generated 4 files")

    keys = SMALL + "dataset.record_length=4096 "
    flip(data_files()[0])
    feedbench(*follow_feedbench_command(dlio("unet3d", keys, status=1), "unet3d", keys), status=1).says("1 bad file")

    keys += "reader.batch_size=100"
    feedbench(*follow_feedbench_command(dlio("unet3d", keys, status=2), "unet3d", keys)).says("num_files_train")


@pytest.mark.parametrize(
    ("name", "words", "advice"),
    [
        ("retinanet", "", "workload=retinanet_b200 or retinanet_mi355, or give the seconds of a step with ++workload."),
        ("nothing", "", "unet3d_v100"),
        ("dlrm", "reader.batch_size=2", "++workload.reader.batch_size=VALUE"),
        ("dlrm", "++workload.reader.batch=2", "override: reader.batch is not a workload key"),
        ("dlrm", "++workload.train.epochs=1,train.seed=2", "++workload.A=1 ++workload.B=2"),
        ("dlrm", "++workload.reader.io_depth=4", "add ++workload.reader.odirect=true"),
        ("dlrm", "++workload.dataset.format=png", "pass ++workload.dataset.num_samples_per_file=1"),
        ("dlrm", "++workload.workflow.train=False", "++workload.workflow.train=True"),
        ("llama_7b", "++workload.workflow.train=True", "++workload.workflow.train=False"),
    ],
)
def test_a_usage_error_is_in_the_syntax_of_dlio_benchmark(refused_flags, name, words, advice):
    done = dlio(name, "", *words.split(), status=2).says(advice)
    assert not set(re.findall(FLAG, re.sub("`feedbench .*?`", "", done.err))) & refused_flags


@pytest.mark.parametrize("via", [[], [*OPEN_MPI, "-n", 2]], ids=["alone", "mpirun"])
def test_warnings_and_the_verdict_are_in_that_syntax_too(refused_flags, via):
    done = dlio("unet3d", SIMULATED + "storage.simulated.bandwidth=64KiB metric.au=0.99 train.epochs=2", via=via)
    done.says("Bottleneck:")
    said = re.sub("`feedbench [a-z-]+ -w job.yaml.*?`", "", done.err + done.out)
    assert "`feedbench" not in said and not set(re.findall(FLAG, said)) & refused_flags


# What is printed and written, and where

BOTH = ["workload=default", *overrides(SMALL + GENERATE)]
LAUNCHERS = pytest.mark.parametrize("via", [[], [*OPEN_MPI, "-n", "2"]], ids=["alone", "mpirun"])


def metric_lines(text):
    return [line for line in text.splitlines() if line.startswith("[METRIC]")]


@LAUNCHERS
def test_streams_that_are_kept_apart_both_have_the_metrics(via):
    done = feedbench(*BOTH, program=DLIO_BENCHMARK, via=via)
    assert metric_lines(done.err) == metric_lines(done.out) != []
    assert done.err.count("Generation done") == 1 and "Generated 12 files" in done.out
    (log,) = Path("hydra_log").glob("default/*/dlio.log")
    assert metric_lines(log.read_text()) == metric_lines(done.out) and "Generation done" in log.read_text()


def on_a_terminal(line):
    """What a shell command shows on a terminal."""
    screen, terminal = pty.openpty()
    shell = subprocess.Popen(line, shell=True, stdin=subprocess.DEVNULL, stdout=terminal, stderr=terminal)
    os.close(terminal)
    text = b""
    try:
        while chunk := os.read(screen, 4096):
            text += chunk
    except OSError:  # Linux's answer once the terminal's last writer has ended.
        pass
    os.close(screen)
    assert shell.wait(PATIENCE) == 0, text
    return text.decode()


@LAUNCHERS
@pytest.mark.parametrize("redirection", ["", "| tee log", "2>&1 | tee log", "> log 2>&1; cat log", "2> log"])
def test_no_line_comes_twice_where_the_streams_meet(via, redirection):
    screen = on_a_terminal(f"{shlex.join([*via, str(DLIO_BENCHMARK), *BOTH])} {redirection}")
    log = Path("log").read_text() if redirection else screen
    assert screen.count("train_au_meet_expectation") == log.count("train_au_meet_expectation") == 1


def test_generation_is_done_only_when_it_has_succeeded_and_only_in_dlio_benchmark():
    assert "Generation done" in dlio("unet3d", SMALL + ONLY_GENERATE).err
    assert "Generation done" in dlio("unet3d", SMALL + ONLY_GENERATE + "dataset.format=synthetic").err
    assert "Generation done" not in dlio("unet3d", SMALL + ONLY_GENERATE + "dataset.format=npy", status=2).err
    assert "Generation done" not in feedbench("datagen", *tiny(data_folder="other")).err
    assert "[METRIC]" not in feedbench("run", *tiny(data_folder="other"), "-r", "out").err


def test_results_go_to_hydra_log_and_are_still_found_under_results():
    Path("elsewhere").mkdir()
    Path("job").mkdir()
    Path("job/results").symlink_to("../elsewhere")
    os.chdir("job")
    for _ in range(2):
        dlio("resnet50_h100", SIMULATED)
    folders = sorted(Path("hydra_log/resnet50").iterdir())
    originals = sorted(Path("results/resnet50").iterdir())
    assert re.fullmatch(r"\d{4}(-\d\d){5}", folders[0].name) and re.fullmatch(r"\d{8}-\d{6}", originals[0].name)
    assert len(folders) == 2 and (folders[0] / ".hydra/config.yaml").exists()
    for original, copy in zip(originals, folders, strict=True):
        assert not original.is_symlink() and not copy.is_symlink()
        subprocess.run(["diff", "--recursive", "--no-dereference", original, copy], check=True)
    for tree in ("results", "hydra_log", "."):
        feedbench("reportgen", "-r", tree).says(": 2 runs")


def test_a_named_results_folder_is_the_only_one():
    dlio("resnet50_h100", SIMULATED, "++hydra.run.dir=out")
    dlio("resnet50_h100", SIMULATED + "output.folder=out")
    assert not Path("hydra_log").exists() and not Path("results").exists()


def test_a_models_name_stays_in_hydra_log_and_a_copy_that_cannot_be_made_is_a_warning():
    dlio("resnet50_h100", SIMULATED + "model.name=../a")
    assert list(Path("hydra_log/.._a").glob("*/summary.json")) and not Path("a").exists()
    Path("hydra_log/resnet50").write_text("mine")
    dlio("resnet50_h100", SIMULATED).says("warning: the results are only in results/resnet50/")
    assert Path("hydra_log/resnet50").read_text() == "mine"


# Billions of samples in a file

SAMPLES_OF_DLRM = 4_195_198_976
# The figures of DLIO 2.0.0's dlrm.yaml.
DLRM = (
    f"dataset.num_samples_per_file={SAMPLES_OF_DLRM} dataset.record_length=327680 dataset.keep_files=True "
    "dataset.eval_num_samples_per_file=91681240 workflow.do_eval=True reader.batch_size=2048 "
    "reader.batch_size_eval=16384 train.total_training_steps=32768 train.total_eval_steps=2048 "
    "evaluation.eval_time=0.0843 evaluation.steps_between_evals=16384 "
)
FEW_STEPS = "train.total_training_steps=3 reader.batch_size=4 train.computation_time=0.001 "


def test_dlrm_of_dlio_2_is_planned_and_sized():
    Path("dlrm.yaml").write_text(dlio("dlrm", DLRM, "--cfg=job").out)
    feedbench("run", "-w", "dlrm.yaml", "-n", 8, "--dry-run").says("4195198976 samples", "32768 steps")
    size = json.loads(feedbench("datasize", "-w", "dlrm.yaml", "-n", 8, "-c", 1, "-m", 64, "--json").out)
    # Two files, whose samples are squares of 572 bytes and have two index entries each.
    assert size["bytes_on_disk"] == 2 * SAMPLES_OF_DLRM * (572 * 572 + 16)
    dlio("dlrm", DLRM + GENERATE, status=None).says("2.44 PiB")
    assert not data_files()


@pytest.mark.parametrize("samples", [SAMPLES_OF_DLRM, 10**10])
@pytest.mark.parametrize("layout", ["", "dataset.format=tfrecord reader.data_loader=tensorflow reader.shuffle_size=2"])
def test_billions_of_samples_cost_no_memory(samples, layout):
    keys = f"{DLRM} {FEW_STEPS} {layout} storage.storage_type=simulated dataset.num_samples_per_file={samples}"
    dlio("dlrm", keys, "hydra.run.dir=out")
    result = summary()
    assert (result["num_samples_per_file"], result["feedbench"]["samples_read"]) == (samples, 12)
    assert result["data_size_per_host_GB"] == pytest.approx(samples * 327680 / 2**30)
    # One bit for each sample would take more.
    assert result["feedbench"]["hosts"][0]["benchmark_memory_bytes"] < SAMPLES_OF_DLRM / 8 or SANITIZED


def test_a_file_of_more_than_2_to_the_32_samples_is_read():
    """Sparse files stand in for the dataset, with samples of 4 bytes and the start of each index."""
    samples = 2**32 + 5
    path = Path("data/dlrm/train/img_0_of_1.indexed_binary")
    path.parent.mkdir(parents=True)
    starts = {"": b"", ".off.idx": np.arange(0, 2048, 4, "<u8").tobytes(), ".sz.idx": np.full(512, 4, "<u8").tobytes()}
    for suffix, start in starts.items():
        Path(f"{path}{suffix}").write_bytes(start)
        os.truncate(f"{path}{suffix}", samples * (8 if suffix else 4))
    keys = f"{FEW_STEPS} dataset.num_samples_per_file={samples} dataset.record_length=4"
    dlio("dlrm", keys, "hydra.run.dir=out", via=[*OPEN_MPI, "-n", 2])
    assert summary()["feedbench"]["samples_read"] == 24


def test_the_limit_on_a_datasets_bytes_keeps_its_count_of_samples_in_64_bits():
    keys = "dataset.num_files_train=1e10 dataset.num_samples_per_file=1e10 dataset.record_length=1"
    dlio("dlrm", keys, status=2).says("the limit is 10^18 bytes")


# Datasets of DLIO 1.0

# Its square of float64 has 3,872 bytes, which is further below this than any square of bytes would be.
RECORD = 4200


def write_as_dlio_1(split, files, subfolders):
    """NumPy stands in for DLIO 1.0, which pads no number and fills one subfolder after the other."""
    side = int(math.sqrt(RECORD / 8))
    for index in range(files):
        folder = Path("data", split, str(index // math.ceil(files / subfolders)) if subfolders else "")
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(folder / f"img_{index}_of_{files}.npz", x=np.random.random((side, side, 1)), y=[0])


def workload_of(files, **more):
    keys = {"num_files_train": files, "num_samples_per_file": 1, "record_length": RECORD, "batch_size": 1}
    return tiny("unet3d", computation_time=0.001, **keys | more)


@pytest.mark.parametrize(("files", "subfolders"), [(64, 0), (64, 2), (100, 10), (110, 12), (12, 12), (8, 2), (9, 4)])
def test_a_dataset_of_dlio_1_runs_and_verifies(files, subfolders):
    write_as_dlio_1("train", files, subfolders)
    write_as_dlio_1("valid", 12, subfolders)
    flags = workload_of(files, num_files_eval=12, evaluation=True, eval_time=0.001)
    result = run(*flags)
    assert result["feedbench"]["samples_read"] == files and "eval_au_mean_percentage" in result["metric"]
    feedbench("verify", *flags).says(f"{files + 12} files")


def test_a_part_of_it_runs_and_a_missing_or_damaged_file_has_its_own_name():
    write_as_dlio_1("train", 64, 4)
    keys = f"dataset.data_folder=data dataset.num_samples_per_file=1 dataset.record_length={RECORD}"
    dlio("unet3d", SMALL + keys, "hydra.run.dir=out")
    assert read_json("out/summary.json")["feedbench"]["samples_read"] == 4
    Path("data/train/0/img_7_of_64.npz").unlink()
    flip(Path("data/train/3/img_50_of_64.npz"))
    feedbench("run", *workload_of(64), status=None).says("train/0/img_7_of_64.npz is missing")
    feedbench("verify", *workload_of(64), status=1).says("0/img_7_of_64.npz", "3/img_50_of_64.npz", "2 bad files")


def test_describe_drafts_a_workload_that_reads_it():
    write_as_dlio_1("train", 64, 2)
    Path("draft.yaml").write_text(feedbench("describe", "data").out)
    assert run("-w", "draft.yaml", "-n", 1, "-p", "train.computation_time=0.001")["feedbench"]["samples_read"] == 64


@pytest.mark.parametrize("subfolders", [0, 2])
def test_datagen_harms_none_of_it(subfolders):
    write_as_dlio_1("train", 64, subfolders)
    before = contents("data")
    for files in (64, 128):
        done = feedbench("datagen", *workload_of(files, num_subfolders_train=subfolders), "--replace", status=2)
        assert Path(re.search(r"did not write, such as (\S+)", done.err).group(1)).exists()
    feedbench("run", *workload_of(64), "-p", "dataset.keep_files=false")
    assert contents("data") == before and not list(Path("data").glob("feedbench*"))


def test_datagen_harms_none_of_it_where_dlio_1_has_written_over_a_dataset_of_ours():
    feedbench("datagen", *workload_of(64))
    shutil.copy("data/train/img_07_of_64.npz", "data/train/img_7_of_64.npz")
    feedbench("datagen", *workload_of(64)).says("kept 64 files")
    write_as_dlio_1("train", 64, 0)
    before = contents("data")
    feedbench("datagen", *workload_of(64), "--replace", status=2).says("did not write", "img_0_of_64.npz")
    assert contents("data") == before
