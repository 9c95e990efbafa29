"""What the golden tests observe of a build, and how that is compared with the recording in test/golden.

An observer takes a case, works in the current folder, and returns JSON in which a set stands for a list that later
releases may add to. test/golden/record.py calls the same observers on the release.
"""

import csv
import functools
import hashlib
import itertools
import json
import math
import re
import signal
import subprocess
from pathlib import Path

from harness import DLIO_BENCHMARK, FEEDBENCH, ROOT, feedbench, flip, read_json, start, strace

GOLDEN = ROOT / "test" / "golden"
STORED = GOLDEN / "stored.tar.gz"
STORED_V3 = GOLDEN / "stored-v3.tar.gz"


# Comparing


@functools.cache
def recorded(topic):
    return read_json(GOLDEN / f"{topic}.json")


def losses(then, now, where=""):
    """Yields what `now` has dropped, retyped or changed. It may have more keys, and more members of a set."""
    if isinstance(then, list) and isinstance(now, set):
        yield from (f"{where}: {member!r} is gone" for member in then if member not in now)
    elif type(then) is not type(now):
        yield f"{where}: was {then!r}, is {now!r}"
    elif isinstance(then, dict):
        for key, value in then.items():
            yield from losses(value, now[key], f"{where}/{key}") if key in now else [f"{where}/{key} is gone"]
    elif isinstance(then, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from losses(*pair, f"{where}/{index}")
    elif not (math.isclose(then, now, rel_tol=1e-9, abs_tol=1e-12) if isinstance(then, float) else then == now):
        yield f"{where}: was {then!r}, is {now!r}"


def assert_kept(then, now):
    lost = list(losses(then, now))
    assert not lost, "\n".join(["this differs from the release:", *lost])


# Common ground


def document(*args, **how):
    return json.loads(feedbench(*args, "--json", **how).out)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def unpack(*members, archive=STORED):
    """Copies folders of what the release wrote into the current folder."""
    subprocess.run(["tar", "--extract", "--touch", "--no-same-owner", "--file", archive, *members], check=True)


def job(keys="", workload="unet3d", folder="data"):
    """The flags of a tiny job that meets its AU target on any machine. In `keys`, .KEY is short for dataset.KEY."""
    base = (
        f".data_folder={folder} .num_files_train=4 .num_samples_per_file=2 .record_length=400 .record_length_stdev=0 "
        "reader.batch_size=2 train.epochs=1 train.computation_time=0.001 workflow.checkpoint=false metric.au=0"
    )
    merged = dict(re.sub(r"^\.", "dataset.", word).split("=", 1) for word in f"{base} {keys}".split())
    return ["-w", workload, "-g", "h100", "-p", *(f"{key}={value}" for key, value in merged.items())]


def model(keys="", folder="checkpoints", saves=1, loads=1):
    """The flags of the checkpoints of a transformer of some kilobytes, on two ranks a copy."""
    sizes = "vocab_size=16 hidden_size=8 ffn_hidden_size=16 num_attention_heads=4 num_kv_heads=2"
    return [
        *f"-w llama3-8b --checkpoint-folder {folder} --num-checkpoints-write {saves}".split(),
        *f"--num-checkpoints-read {loads} -p checkpoint.time_between_checkpoints=0".split(),
        *(f"model.transformer.{size}" for size in sizes.split()),
        *f"model.num_layers=2 model.parallelism.tensor=2 {keys}".split(),
    ]


SIMULATED = "storage.storage_type=simulated"
# Each step waits 20 times as long as it computes.
STARVED = f"{SIMULATED} storage.simulated.open_latency=0.01 reader.read_threads=0 metric.au=0.9"
EVERY_PHASE = (
    ".num_files_train=8 .num_files_eval=4 train.epochs=2 workflow.evaluation=true evaluation.eval_time=0.001 "
    "workflow.checkpoint=true checkpoint.checkpoint_folder=saved checkpoint.model_size=1000 "
    "checkpoint.checkpoint_after_epoch=1 checkpoint.steps_between_checkpoints=3"
)
SEARCH = [*job(f"{SIMULATED} .num_files_train=64 reader.read_threads=1"), "-n", 2, "--probe-time", 0.01, "-m", 1]


def write_system_file():
    Path("system.yaml").write_text("organization: org\nname: box\nstorage:\n  product: Example 1.0\n  servers: 4\n")


# The interface


def commands():
    listing = feedbench("--help").out
    return set(re.findall(r"^  ([a-z][a-z-]*)  +\S", listing, re.MULTILINE))


def flags(*command):
    """Statements about each flag and positional argument that --help lists."""
    facts = set()
    for names, *rest in (line.split("  ")[1].split() for line in help_rows(*command)):
        takes = "values" if "..." in rest else "a value" if set(rest) - {"REQUIRED"} else "nothing"
        spellings = sorted(names.split(",")) if names.startswith("-") else ["the positional argument"]
        facts |= {f"{name} takes {takes}" for name in spellings}
        facts |= {f"{name} is optional" for name in spellings if "REQUIRED" not in rest}
        facts |= {f"{one} is {other}" for one, other in itertools.combinations(spellings, 2)}
    return facts


def help_rows(*command):
    # Later releases of CLI11 have titles in capitals, and a column for each spelling of a flag.
    text = re.sub(r"^ {2,16}(-\w,)? *(--)", r"  \1\2", feedbench(*command, "--help").out, flags=re.MULTILINE)
    sections = re.split(r"^(\w+):$", text.replace(", --", ",--"), flags=re.MULTILINE)[1:]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield from re.findall(r"^  \S.*" if title.lower() == "positionals" else r"^  -.*", body, re.MULTILINE)


def dlio_flags():
    return set(
        re.findall(r"--[a-z-]+|\+\+hydra[\w.]+|\+\+workload|workload=", feedbench("--help", program=DLIO_BENCHMARK).out)
    )


def keys():
    return {
        key["key"]: {"default": key["default"], "effect": key["effect"], "older_spellings": set(key["older_spellings"])}
        for key in document("configview", "--keys")
    }


def workloads():
    return {f"{entry['workload']} {entry['accelerator']}".strip(): entry for entry in document("workloads")}


def workload(name):
    """The merged settings of "WORKLOAD [ACCELERATOR]", and the size that the rules ask of it."""
    words = ["-w", *name.replace(" ", " -g ").split()]
    settings = document("configview", *words)["workload"]
    sizes = {"llama3-8b": 8, "llama3-70b": 64, "llama3-405b": 512, "llama3-1t": 1024}
    return {
        "settings": settings,
        "datasize": document("datasize", *words, "-n", sizes.get(name, 16), "-c", 2, "-m", 64),
    }


# exit_status() spells out the words in capitals, and provides the files that the lines name.
COMMAND_LINES = """
feedbench
feedbench --help
feedbench --version
feedbench --man-page
feedbench --bash-completion
feedbench --frobnicate
feedbench frobnicate
feedbench workloads
feedbench workloads surplus
feedbench configview
feedbench configview --keys
feedbench configview -w resnet50 -g h100
feedbench configview -w resnet50
feedbench configview -w resnet50 -g z1
feedbench configview -w nothing
feedbench configview -w missing.yaml
feedbench configview -w config/workload/mine.yaml
feedbench configview -w resnet50 -g h100 -p reader.batch_sise=1
feedbench configview -w resnet50 -g h100 -p reader.batch_size=0
feedbench configview -w resnet50 -g h100 -p reader.batch_size
feedbench configview -w resnet50 -g h100 -p reader.transfer_size=4MiB train.computation_time=224ms
feedbench configview -w resnet50 -g h100 -p reader.transfer_size=4MB
feedbench configview -w resnet50 -g h100 -p data_reader.batch_size=1 reader.pin_memory=true
feedbench configview -w resnet50 -g h100 -p reader.reader_classname=mine
feedbench datasize -w resnet50 -g h100 -n 32 -c 1 -m 64
feedbench datasize -w resnet50 -g h100
feedbench datasize -w resnet50 -g h100 -n 0
feedbench describe datasets/npz
feedbench describe missing
feedbench describe
feedbench doctor
feedbench doctor JOB
feedbench doctor JOB dataset.data_folder=missing
feedbench datagen JOB
feedbench datagen JOB dataset.record_length=900
feedbench datagen JOB dataset.record_length=900 --replace
feedbench datagen JOB dataset.format=nothing
feedbench datagen JOB --require-au
feedbench verify datasets/npz
feedbench verify datasets/damaged
feedbench verify datasets/incomplete
feedbench verify missing
feedbench run
feedbench run JOB
feedbench run JOB --require-au
feedbench run JOB --dry-run
feedbench run JOB -n 0
feedbench run JOB -n 4
feedbench run JOB -c closed
feedbench run JOB --rules v9.0
feedbench run JOB --replace
feedbench run JOB --before-epoch false
feedbench run JOB --mpi-bin ./missing
feedbench run JOB --hostfile missing
feedbench run JOB dataset.data_folder=missing
feedbench run JOB dataset.num_files_train=8
feedbench run JOB dataset.record_length=900
feedbench run JOB dataset.data_folder=datasets/damaged
feedbench run JOB dataset.data_folder=datasets/incomplete
feedbench run STARVED
feedbench run STARVED --require-au
feedbench find-max JOB
feedbench checkpoint MODEL -n 2
feedbench checkpoint MODEL -n 3
feedbench checkpoint MODEL -n 2 --between-phases false
feedbench checkpoint LOAD_ONLY -n 2
feedbench reportgen
feedbench reportgen -r results/training
feedbench reportgen -r missing
feedbench reportgen -r config
feedbench compare results/training results/series
feedbench compare results/training
feedbench bundle
feedbench bundle -r results/training
feedbench bundle -r results/training --system system.yaml
feedbench bundle --check missing.tar.gz
dlio_benchmark
dlio_benchmark -h
dlio_benchmark workload=resnet50_h100 --cfg=job
dlio_benchmark workload=resnet50_h100 --cfg job ++workload.train.epochs=1 +workload.train.seed=1 workload.metric.au=0
dlio_benchmark workload=resnet50_h100 --cfg=job ++workload.train.epoch=1
dlio_benchmark workload=resnet50_h100 --cfg=hydra
dlio_benchmark workload=resnet50_h100 --multirun
dlio_benchmark workload=nothing
dlio_benchmark workload=mine --config-path config --cfg=job
dlio_benchmark workload=mine --config-dir=config ++hydra.run.dir=out ++hydra.output_subdir=configs
dlio_benchmark workload=mine --config-dir=config ++workload.dataset.data_folder=missing
""".strip().splitlines()
SIGNALS = ["SIGHUP", "SIGINT", "SIGTERM"]


def write_own_workload():
    Path("config/workload").mkdir(parents=True)
    Path("config/workload/mine.yaml").write_text(
        "model: mine\nreader: {data_loader: pytorch}\ndataset:\n"
        "  {data_folder: datasets/npz, format: npz, num_files_train: 4, num_samples_per_file: 2, record_length: 400}\n"
    )


def exit_status(line):
    unpack("datasets/npz", "datasets/damaged", "datasets/incomplete", "results/training", "results/series")
    write_own_workload()
    write_system_file()
    short = {"JOB": job(folder="datasets/npz"), "STARVED": job(STARVED), "MODEL": model(), "LOAD_ONLY": model(saves=0)}
    program, *words = itertools.chain.from_iterable(short.get(word, [word]) for word in line.split())
    running = start(*words, program=FEEDBENCH.with_name(program))
    return running.finish(running.process.wait(300)).status


def interrupted(name):
    """Stops a run in out/ with a signal, and returns its exit status."""
    running = start("run", "-r", "out", *job(f"{SIMULATED} train.epochs=100000")).wait_for("Epoch 2/")
    running.process.send_signal(getattr(signal, name))
    return running.finish(None).status


# Keys and types

# These hold the string "unknown" on a machine that cannot measure them.
MEASURED = {
    **dict.fromkeys(["megabits_per_second", "read_ahead_kib", "benchmark_memory_bytes"], 0),
    **dict.fromkeys(["network_bytes_received", "block_device_bytes_read"], 0),
    **dict.fromkeys(["served_from_cache", "cached", "storage_shared", "passed"], False),
    "cpu_busy_percentage": 0.0,
}
# What these hold depends on the machine, or on timing.
OPAQUE = {"host_cpuinfo", "host_meminfo", "warnings", "links", "differences"}


def shape(value, path="", key=""):
    """A line "PATH: TYPE" for each value in a JSON document."""
    if value == "unknown":
        value = MEASURED.get(key, value)
    lines = {f"{path or '.'}: {type(value).__name__}"}
    if isinstance(value, dict) and key not in OPAQUE:
        return lines.union(*(shape(item, f"{path}.{name}", name) for name, item in value.items()))
    if isinstance(value, list) and key not in OPAQUE:
        return lines.union(*(shape(item, f"{path}[]") for item in value))
    return lines


def shape_of(path):
    return shape(read_json(path))


def metric_labels(text):
    return [line.split(":")[0] for line in re.findall(r"\[METRIC\] ([^=\n].*)", text)]


def result_folder(folder="out"):
    found = {"files": files_in(folder)} | {path.name: shape_of(path) for path in sorted(Path(folder).glob("*.json"))}
    log = Path(folder, "dlio.log")
    return found | ({"labels in the log": set(metric_labels(log.read_text()))} if log.exists() else {})


def training_documents():
    feedbench("datagen", *job(EVERY_PHASE))
    printed = feedbench("run", *job(EVERY_PHASE), "-n", 2, "-r", "out").out
    return result_folder() | {
        "labels printed": set(metric_labels(printed)),
        "record": shape_of("saved/.feedbench/global_epoch1_step3.json"),
        "report": shape(document("reportgen", "-r", "out")),
    }


def checkpoint_documents():
    printed = document("checkpoint", *model(saves=2, loads=2), "-n", 2, "--between-phases", "true", "-r", "out")
    return result_folder() | {"--json": shape(printed), "report": shape(document("reportgen", "-r", "out"))}


def failed_run_documents():
    unpack("datasets/damaged")
    printed = document("run", *job(folder="datasets/damaged"), "-r", "out", status=1)
    refused = document("run", *job(folder="missing"), "-r", "refused", status=2)
    return result_folder() | {"--json": shape(printed), "--json of a failed check": shape(refused)}


def interrupted_run_documents():
    interrupted("SIGINT")
    return {"files": files_in("out"), "summary.json": shape_of("out/summary.json")}


def series_documents():
    printed = document("run", *job(SIMULATED), "--runs", 2, "--rules", "v2.0", "-r", "out")
    return result_folder() | {"--json": shape(printed), "warm-up": shape_of("out/warm-up1/summary.json")}


def search_documents():
    printed = document("find-max", *SEARCH, "-r", "out")
    return result_folder() | {"--json": shape(printed)}


def dataset_documents():
    found = {"datagen": shape(document("datagen", *job(".format=hdf5"), "-r", "out"))}
    found |= result_folder() | {"manifest": shape_of("data/feedbench-manifest.json")}
    found["verify"] = shape(document("verify", "data"))
    found["describe"] = shape(document("describe", "data"))
    flip(Path("data/train/img_1_of_4.hdf5"))
    found["verify with damage"] = shape(document("verify", "data", status=1))
    found["damaged record"] = shape_of("data/feedbench-damaged.json")
    Path("data/train/img_1_of_6.hdf5").mkdir()
    found["failed datagen"] = shape(document("datagen", *job(".format=hdf5 .num_files_train=6"), status=1))
    return found | {"incomplete record": shape_of("data/feedbench-incomplete.json")}


def planning_documents():
    unpack("datasets/npz")
    return {
        "doctor": shape(document("doctor")),
        "failed doctor": shape(document("doctor", *job(".record_length=900", folder="datasets/npz"), status=2)),
        "run --dry-run": shape(document("run", *job(), "--dry-run")),
        "datagen --dry-run": shape(document("datagen", *job(), "--dry-run")),
        "checkpoint --dry-run": shape(document("checkpoint", *model(), "-n", 2, "--dry-run")),
        "configview --keys": shape(document("configview", "--keys")),
    }


def bundle_documents():
    unpack("results/training")
    write_system_file()
    return {
        "--json": shape(document("bundle", "-r", "results", "--system", "system.yaml")),
        "files": files_in("org-box"),
        "bundle.json": shape_of("org-box/bundle.json"),
        "system": shape_of("org-box/other/org/systems/box.json"),
        "--check": shape(document("bundle", "--check", "org-box.tar.gz")),
    }


def dlio_documents():
    write_own_workload()
    words = "workload=mine --config-dir=config ++workload.workflow.generate_data=true ++hydra.run.dir=out"
    feedbench(*words.split(), program=DLIO_BENCHMARK)
    return result_folder()


DOCUMENTS = {
    "training": training_documents,
    "checkpoint": checkpoint_documents,
    "failed run": failed_run_documents,
    "interrupted run": interrupted_run_documents,
    "series": series_documents,
    "search": search_documents,
    "dataset": dataset_documents,
    "planning": planning_documents,
    "bundle": bundle_documents,
    "dlio_benchmark": dlio_documents,
}


# The bytes that are written

IMAGE = ".num_samples_per_file=1"
STORED_DATASETS = {
    "tfrecord": ".format=tfrecord reader.data_loader=tensorflow",
    "tfrecord-stdev": ".format=tfrecord reader.data_loader=tensorflow .record_length_stdev=100",
    "npz": ".format=npz",
    "npz-zip": ".format=npz .compression=zip",
    "npz-spread": ".format=npz .record_length_stdev=100 .num_subfolders_train=2 .num_files_eval=3 "
    ".num_subfolders_eval=2 .file_prefix=part",
    "npy": ".format=npy",
    "npy-dims": ".format=npy .record_dims=[3,4,5] .record_element_type=float32",
    "hdf5": ".format=hdf5",
    "hdf5-chunks": ".format=hdf5 .enable_chunking=true .chunk_size=100",
    "hdf5-gzip": ".format=hdf5 .compression=gzip .compression_level=6",
    "hdf5-dims": ".format=hdf5 .record_dims=[4,6,8] .record_element_type=int16 .hdf5.num_dset_per_record=2 "
    ".hdf5.chunk_dims=[1,3,8]",
    "jpeg": f".format=jpeg {IMAGE}",
    "jpeg-raw": f".format=jpeg {IMAGE} .image_encoding=raw",
    "png": f".format=png {IMAGE}",
    "png-raw": f".format=png {IMAGE} .image_encoding=raw",
    "csv": ".format=csv",
    "csv-gzip": ".format=csv .compression=gzip",
    "indexed_binary": ".format=indexed_binary",
    "mmap_indexed_binary": ".format=mmap_indexed_binary",
}
# Files of several MiB are written in pieces.
LARGE = ".num_files_train=1 .record_length=2500000"
DATASETS = STORED_DATASETS | {
    f"{name}-large": f"{STORED_DATASETS[name]} {LARGE}"
    for name in ("tfrecord", "npz", "npz-zip", "npy", "hdf5", "jpeg", "png", "csv", "indexed_binary")
}
CHECKPOINTS = {
    "zero-0": (4, "model.parallelism.zero_stage=0"),
    "zero-1": (4, "model.parallelism.zero_stage=1"),
    "zero-1-pipeline": (4, "model.parallelism.zero_stage=1 model.parallelism.pipeline=2"),
    "zero-3": (2, "model.parallelism.zero_stage=3"),
    "subset": (2, "model.parallelism.zero_stage=3 model.parallelism.data=4 checkpoint.mode=subset"),
}
STORED_CHECKPOINTS = ["zero-1-pipeline", "zero-3"]


def dataset_in(folder):
    manifest = read_json(f"{folder}/feedbench-manifest.json")
    files = {name: Path(folder, name).read_bytes() for name in sorted(files_in(folder)) if "/" in name}
    return {key: manifest.get(key, "") for key in ("format_version", "dataset", "encoder", "bytes")} | {
        "sizes": {name: len(data) for name, data in files.items()},
        "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
    }


def generated(name):
    feedbench("datagen", *job(DATASETS[name]))
    return dataset_in("data")


def checkpoint_in(folder):
    """Without the seed, which is new for each run."""
    records = {path.name: read_json(path) for path in sorted(Path(folder, ".feedbench").iterdir())}
    return {
        "sizes": sorted(f"{name} {Path(folder, name).stat().st_size}" for name in files_in(folder) if name[0] != "."),
        "records": {name: without({"seed"}, record) for name, record in records.items()},
    }


def saved(name):
    ranks, keys = CHECKPOINTS[name]
    feedbench("checkpoint", *model(keys, loads=0), "-n", ranks, "-r", "out")
    return checkpoint_in("checkpoints")


# Opens and reads

TF = ".format=tfrecord reader.data_loader=tensorflow .num_samples_per_file=4 .record_length=90000"
TORCH = ".record_length=160000"
IN_ORDER = "reader.file_shuffle=off reader.sample_shuffle=off"
SHUFFLED = "reader.file_shuffle=seed reader.sample_shuffle=seed train.seed=7 train.epochs=2"
ALONE = f"reader.read_threads=0 {IN_ORDER}"
V3 = "reader.loader_version=v3.0"
# Name: (the order that is certain, ranks, keys). That order is of the whole job, of each thread, or of each file.
LOADERS = {
    "tensorflow": ("job", 1, f"{TF} {ALONE}"),
    "tensorflow-by-record": ("job", 1, f"{TF} {ALONE} reader.transfer_size=0"),
    "tensorflow-shuffled": ("job", 1, f"{TF} {ALONE} {SHUFFLED}"),
    "tensorflow-threads": ("file", 1, f"{TF} {IN_ORDER} reader.read_threads=2 .num_files_train=8 train.epochs=2"),
    "tensorflow-split-file": ("thread", 2, f"{TF} {ALONE} .num_files_train=3"),
    "pytorch-tfrecord": ("job", 1, f"{TF} {ALONE} reader.data_loader=pytorch {SHUFFLED}"),
    "pytorch-npz": ("job", 1, f"{TORCH} {ALONE}"),
    "pytorch-npz-zip": ("job", 1, f"{TORCH} {ALONE} .compression=zip"),
    "pytorch-npy": ("job", 1, f"{TORCH} {ALONE} .format=npy"),
    "pytorch-csv": ("job", 1, f"{ALONE} .format=csv .record_length=40000"),
    "pytorch-jpeg": ("job", 1, f"{ALONE} {STORED_DATASETS['jpeg-raw']} .record_length=300000"),
    "pytorch-hdf5": ("job", 1, f"{TORCH} {ALONE} .format=hdf5"),
    "pytorch-hdf5-chunks": ("job", 1, f"{TORCH} {ALONE} .format=hdf5 .enable_chunking=true .chunk_size=40000"),
    "pytorch-indexed_binary": ("job", 1, f"{TORCH} {ALONE} .format=indexed_binary"),
    "pytorch-shuffled": ("job", 1, f".format=indexed_binary reader.read_threads=1 {SHUFFLED}"),
    "pytorch-same-shuffle": ("job", 1, f".format=npy {ALONE} {SHUFFLED} train.seed_change_epoch=false"),
    "pytorch-shuffled-ranks": ("thread", 2, f".format=indexed_binary {ALONE} {SHUFFLED}"),
    "pytorch-workers": ("thread", 1, f".format=npy {IN_ORDER} reader.read_threads=2 .num_files_train=8"),
    "pytorch-evaluation": ("job", 1, f".format=npy {ALONE} .num_files_eval=2 workflow.evaluation=true"),
    "pytorch-memory-npz": ("job", 1, f"{TORCH} {ALONE} {SHUFFLED} reader.read_type=memory"),
    "pytorch-memory-hdf5": ("job", 1, f"{TORCH} {ALONE} .format=hdf5 reader.read_type=memory"),
    "pytorch-v3-npz": ("job", 1, f"{TORCH} {ALONE} {V3}"),
    "pytorch-v3-jpeg": ("thread", 1, f"{STORED_DATASETS['jpeg-raw']} .record_length=300000 {IN_ORDER} {V3}"),
}
CALL = re.compile(r"([\d.]+) (\w+)\(.*/data/(\w+/img_[\w.]+)")


def traced_calls():
    """(time, thread, file, "open" or "OFFSET+SIZE") of each call on a data file, in order of time."""
    calls = []
    for trace in Path().glob("trace.*"):
        for line in filter(CALL.match, trace.read_text().splitlines()):
            time, call, file = CALL.match(line).groups()
            if call == "pread64":
                size, offset = re.search(r"(\d+), (\d+)\) += ", line).groups()
                call = f"{offset}+{size}"
            calls.append((float(time), trace.name, file, call.removesuffix("at")))
    return sorted(calls, key=lambda call: call[0])


def reads(name):
    """Sequences of lines such as "train/img_0_of_4.npy open 0+928", each of the calls in a row on one file."""
    order, ranks, keys = LOADERS[name]
    feedbench("datagen", *job(keys))
    feedbench("run", *job(keys), "-n", ranks, "-r", "out", via=strace("openat,read,pread64,readv,preadv,preadv2,mmap"))
    sequences = {}
    for _, thread, file, call in traced_calls():
        lines = sequences.setdefault({"job": "", "thread": thread, "file": file}[order], [])
        if not lines or lines[-1].split()[0] != file:
            lines.append(file)
        lines[-1] += f" {call}"
    encoder = read_json("data/feedbench-manifest.json").get("encoder", "")
    return {"encoder": encoder, "sequences": sorted(sequences.values())}


# Figures from stored results

PROSE = {"detail", "warnings", "reason", "version", "written_by"}
REPORTS = ["results", *(f"results/{name}" for name in ("training", "checkpoint", "series", "search", "starved"))]
COMPARISONS = ["results/series results/training results/starved", "results/checkpoint results/checkpoint"]
BUNDLE = "org-box.tar.gz"
V3_BUNDLES = ["dlio-file", "dlio-object", "dlio-checkpoints", "own-o-direct", "own-built-in"]


def without(unwanted, value):
    """A document without some keys. Rule checks go by name, so that more can be added."""
    if isinstance(value, list):
        return [without(unwanted, item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {key: without(unwanted, item) for key, item in value.items() if key not in unwanted}
    return kept | ({"checks": {check["name"]: check["passed"] for check in kept["checks"]}} if "checks" in kept else {})


def report(folder):
    unpack("results")
    printed = document("reportgen", "-r", folder, "-o", "report")
    assert printed == read_json("report/mlperf_storage_report.json")
    header, *rows = csv.reader(Path("report/mlperf_storage_report.csv").read_text().splitlines())
    cells = [[float(cell) if re.fullmatch(r"\d+\.[\de-]+", cell) else cell for cell in row] for row in rows]
    return {
        "files": files_in("report"),
        "json": without(PROSE, printed),
        "columns": {name: index for index, name in enumerate(header)},
        "rows": [dict(zip(header, row, strict=True)) for row in cells],
    }


def comparison(folders):
    unpack("results")
    printed = document("compare", *folders.split(), "-o", "report")
    return {"files": files_in("report"), "json": without(PROSE, printed)}


def bundle_check(path):
    unpack(BUNDLE)
    subprocess.run(["tar", "--extract", "--touch", "--no-same-owner", "--file", BUNDLE], check=True)
    return without(PROSE, document("bundle", "--check", path))
