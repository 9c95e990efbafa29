"""Loading a model: its files beside the safetensors library, the readers' calls, and what can go wrong."""

import json
import os
import re
import shutil
import socket
import struct
from pathlib import Path
from urllib.parse import urlsplit

import huggingface_hub.constants
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from harness import (
    CACHE,
    ROOT,
    expected_skip,
    feedbench,
    flip,
    llama,
    needs_disk,
    needs_plain_build,
    needs_s3,
    read_json,
    run,
    strace,
    summary,
    take_trace,
)

INDEX = "model.safetensors.index.json"
READERS = ["mmap", "eager", "streamer"]
MIB = 2**20


def larger_llama(*keys, **named):
    """43 MiB in two files."""
    return llama(*keys, hidden_size=1024, file_size="24MiB", **named)


def own(folder="data"):
    return ["-w", "load-model", "-p", f"dataset.data_folder={folder}"]


def weight_files(folder="data"):
    return sorted(Path(folder).glob("*.safetensors"))


def loaded_bytes(folder="data"):
    return sum(path.stat().st_size for path in [*weight_files(folder), *Path(folder).glob(INDEX)])


def figures(result):
    return {key: figure["value"] for key, figure in result["feedbench"]["figures"].items()}


def answer(*args, **how):
    return json.loads(feedbench(*args, "--json", **how).out)


def save_own_model(folder="data"):
    """Two files of the library's own making, with an index."""
    files = {
        "a.safetensors": {"up_proj.weight": np.ones((5, 7), np.float32), "step": np.array(3)},
        "b.safetensors": {"down_proj.weight": np.ones((7, 5), np.float16), "empty": np.ones((0, 4), np.uint8)},
    }
    Path(folder).mkdir()
    for name, tensors in files.items():
        safetensors.numpy.save_file(tensors, Path(folder, name))
    weight_map = {tensor: name for name, tensors in files.items() for tensor in tensors}
    Path(folder, INDEX).write_text(json.dumps({"weight_map": weight_map}))


def test_the_safetensors_library_reads_our_model_and_would_write_the_same_bytes():
    planned = answer("datasize", *llama(), "-n", 1)
    feedbench("datagen", *llama(), "-n", 2)
    index = read_json(f"data/{INDEX}")
    found = {}
    for path in weight_files():
        with safetensors.safe_open(path, "numpy") as file:
            assert file.metadata() == {"format": "pt"}
        found |= {name: tensor | {"file": path.name} for name, tensor in safetensors.deserialize(path.read_bytes())}
    assert {name: tensor["file"] for name, tensor in found.items()} == index["weight_map"]
    assert {tensor["dtype"] for tensor in found.values()} == {"BF16"}
    assert found["model.layers.1.self_attn.k_proj.weight"]["shape"] == [16, 64]
    assert sum(len(tensor["data"]) for tensor in found.values()) == index["metadata"]["total_size"]
    assert (planned["model_bytes"], planned["tensors"], planned["files"]) == (index["metadata"]["total_size"], 21, 3)
    assert planned["bytes_on_disk"] == loaded_bytes() + Path("data/config.json").stat().st_size

    # NumPy has no bf16.
    feedbench("datagen", *llama("model.model_datatype=fp16", file_size="1GiB"), "--replace")
    assert sorted(os.listdir("data")) == ["config.json", "feedbench-model.json", "model.safetensors"]
    ours = Path("data/model.safetensors").read_bytes()
    assert safetensors.numpy.save(safetensors.numpy.load(ours), {"format": "pt"}) == ours


def hub_resolves():
    try:
        return bool(socket.getaddrinfo(urlsplit(huggingface_hub.constants.ENDPOINT).hostname, None))
    except OSError:
        return False


@expected_skip(huggingface_hub.constants.HF_HUB_OFFLINE or not hub_resolves(), "needs a way to Hugging Face's hub")
def test_a_real_model_is_loaded_from_the_cache_of_the_hub():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    file = Path(huggingface_hub.hf_hub_download(name, "model.safetensors", cache_dir=CACHE / "hub"))
    assert file.is_symlink()
    tensors = safetensors.numpy.load_file(file).values()
    for reader in READERS:
        result = run(*own(file.parent), f"model_load.reader={reader}", "model.parallelism.tensor=2", "-n", 2)
        load = result["feedbench"]["model_load"]
        assert (load["tensors"], load["model_bytes"]) == (len(tensors), sum(tensor.nbytes for tensor in tensors))
        assert (figures(result)["unshared_bytes"], load["verified"]) == (file.stat().st_size, False)
    feedbench("run", *own(file.parents[2]), status=2).says("holds no safetensors file", "snapshots")


def test_each_reader_makes_its_own_calls():
    feedbench("datagen", *larger_llama())
    sizes = {path.name: path.stat().st_size for path in weight_files()}

    def calls_of_load(*keys):
        """By thread, the calls after the last eviction, as (call, file, the arguments after the descriptor)."""
        result = run(*larger_llama(*keys), via=strace("openat,mmap,pread64,preadv,fadvise64"))
        assert figures(result)["bytes_read"] == loaded_bytes()
        by_thread = [path.read_text().splitlines() for path in Path().glob("trace.*")]
        lines = take_trace(".safetensors>")
        evictions = [line for line in lines if "DONTNEED" in line]
        assert len(evictions) == len(sizes)
        later = set(lines[lines.index(evictions[-1]) + 1 :])
        pattern = r"\S+ (\w+)\(.*/([^/]+\.safetensors)>(.*)"
        threads = [[re.match(pattern, line).groups() for line in thread if line in later] for thread in by_thread]
        return [thread for thread in threads if thread]

    def reads_of(thread):
        return [(name, *map(int, re.findall(r"\d+", rest)[:2])) for call, name, rest in thread if call == "pread64"]

    (mapped,) = calls_of_load()
    assert [call[:2] for call in mapped] == [(call, name) for name in sizes for call in ("openat", "mmap", "fadvise64")]
    assert all("SEQUENTIAL" in rest for call, _, rest in mapped if call == "fadvise64")

    (eager,) = calls_of_load("model_load.reader=eager")
    step = 16 * MIB
    assert reads_of(eager) == [
        (name, min(step, size - at), at) for name, size in sizes.items() for at in range(0, size, step)
    ]

    streams = [reads_of(thread) for thread in calls_of_load("model_load.reader=streamer")]
    (headers,) = [reads for reads in streams if reads[0][1:] == (8, 0)]
    assert [(name, offset) for name, _, offset in headers] == [(name, offset) for name in sizes for offset in (0, 8)]
    streams.remove(headers)
    assert len(streams) == 16 and max(length for reads in streams for _, length, _ in reads) == 2 * MIB
    reached = dict.fromkeys(sizes, 0)
    for name, length, offset in sorted(sum(streams, headers), key=lambda read: read[2]):
        assert offset == reached[name]
        reached[name] += length
    assert reached == sizes


@needs_disk
@pytest.mark.alone
def test_a_load_is_cold_and_a_host_needs_the_model_from_storage_once():
    flags = [*larger_llama("model.parallelism.tensor=2"), "-n", 4]
    feedbench("datagen", *flags)
    feedbench("run", *flags, "-r", "out").says("share its page cache", "The first of 2 replicas was ready after")
    (host,), shown = summary()["feedbench"]["hosts"], figures(summary())
    assert (host["cache_clearing"], host["served_from_cache"]) == ("file_by_file", False)
    assert host["block_device_bytes_read"] >= 0.99 * loaded_bytes()
    assert 2 * loaded_bytes() < shown["bytes_read"] < 2.01 * loaded_bytes()
    assert shown["unshared_bytes"] == loaded_bytes()
    seconds = summary()["feedbench"]["model_load"]["rank_seconds"]
    ready = sorted([max(seconds[:2]), max(seconds[2:])])
    assert [shown["first_replica_ready_seconds"], shown["last_replica_ready_seconds"]] == ready

    feedbench("run", *flags, "--no-drop-caches").says("client cache", "without --no-drop-caches")
    direct = run(*flags, "-p", "reader.odirect=true", "reader.io_depth=4", "model_load.threads=2")
    assert direct["feedbench"]["model_load"]["reader"] == "streamer"
    assert figures(direct)["unshared_bytes"] == figures(direct)["bytes_read"] >= 4 * loaded_bytes()


@needs_plain_build("they take memory of their own")
@pytest.mark.parametrize(("reader", "size"), [("mmap", 512 * MIB), ("streamer", 1100 * MIB + 1)])
def test_a_large_file_is_read_whole_and_does_not_stay_in_the_memory_of_a_rank(reader, size):
    Path("data").mkdir()
    header = json.dumps({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    with open("data/model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.truncate(file.tell() + size)
    measure = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"
    done = feedbench("run", *own(), f"model_load.reader={reader}", "-r", "out", via=["python3", "-c", measure])
    assert figures(summary())["bytes_read"] == loaded_bytes()
    assert int(done.out.split()[-1]) * 1024 < size / 2


@needs_s3
def test_the_readers_on_an_object_store(minio, proxy, data):
    flags = larger_llama(folder=data["data_folder"])
    feedbench("datagen", *flags)
    feedbench("run", *flags, "model_load.reader=mmap", status=2).says("needs a mount", "streamer")

    def ranges_of_load(*more):
        """The Range of each GET of weights, without the two or fewer with which each header is checked first."""
        proxy.forget()
        result = run(*flags, *more)
        assert figures(result)["unshared_bytes"] == figures(result)["bytes_read"]
        assert result["feedbench"]["model_load"]["verified"] is True
        gets = zip(proxy.requests, proxy.headers, strict=True)
        ranges = [headers["Range"] for request, headers in gets if re.match(r"GET .*\.safetensors$", request)]
        return [text for text in ranges if text != "bytes=0-4095"]

    assert ranges_of_load("model_load.reader=eager") == [None, None]
    distributed = ["model_load.distributed=true", "model.parallelism.tensor=2", "-n", 2]
    for more in [], distributed:
        spans = [
            [int(number) for number in re.findall(r"\d+", text)]
            for text in ranges_of_load("model_load.threads=2", *more)
        ]
        lengths = [last + 1 - first for first, last in spans if first > 8]
        assert (sum(lengths), max(lengths)) == (figures(summary())["model_bytes"], 8 * MIB)

    minio.rclone("deletefile", data["data_folder"].replace("://", ":") + "/model-00002-of-00002.safetensors")
    feedbench("run", *flags, status=1).says("model-00002-of-00002.safetensors is missing")
    assert answer("datagen", *flags)["files_written"] == 1
    assert answer("verify", *flags)["bad_files"] == 0
    assert answer("clean", *flags)["files"] == 5
    assert not minio.rclone("lsf", data["data_folder"].replace("://", ":"))


def test_damage_is_named_and_repaired():
    feedbench("datagen", *llama())
    first, second, third = weight_files()
    sound = [path.read_bytes() for path in weight_files()]
    flip(second)
    for reader in READERS:
        flags = llama(f"model_load.reader={reader}", "model.parallelism.tensor=2")
        done = feedbench("run", *flags, "-n", 2, "-r", "out", status=1)
        done.says(f"{second.name} is damaged: byte {len(sound[1]) // 2} is not", "feedbench verify")
        assert done.err.count("error:") == 1 and "replicas" not in figures(summary())
    assert run(*llama("reader.checksums=false"))["feedbench"]["model_load"]["verified"] is False
    third.write_bytes(sound[2][:-1])
    feedbench("run", *llama(), status=1).says(f"{third.name} is cut short")
    first.unlink()
    feedbench("doctor", *llama(), status=1).says(f"{first.name} is missing")

    feedbench("verify", "data", "-w", "load-model", "-n", 2, status=1).says(
        *map(str, (first, second, third)), "3 bad files"
    )
    repaired = answer("datagen", *llama())
    assert (repaired["files_written"], repaired["files_kept"]) == (3, 2)
    assert [path.read_bytes() for path in weight_files()] == sound


def with_header(header):
    return lambda old: struct.pack("<Q", len(header)) + header + old[-8:]


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("a.safetensors", lambda old: struct.pack("<Q", 100_000_001) + old[8:], "allows 100 MB"),
        ("a.safetensors", with_header(b"{no json"), "is not valid JSON"),
        ("a.safetensors", with_header(b'{"w":{"dtype":"U8","shape":[9],"data_offsets":[0,9]}}'), "ends at offset 9"),
        ("a.safetensors", lambda old: old[:20], "has only 20 in all"),
        ("a.safetensors", lambda old: b"", "has 0 bytes"),
        ("a.safetensors", lambda old: b"version 1\noid sha256:0\n", "git lfs pull"),
        (INDEX, lambda old: old.replace(b"b.safe", b"c.safe"), f"c.safetensors is missing, but {INDEX} names it"),
        (INDEX, lambda old: old.replace(b"b.safe", b"../b.safe"), "outside the model's folder"),
        (INDEX, lambda old: old.replace(b"step", b"stop"), "lacks the tensor stop"),
    ],
)
def test_a_bad_file_of_your_own_gets_one_error(name, change, words):
    save_own_model()
    Path("data", name).write_bytes(change(Path("data", name).read_bytes()))
    done = feedbench("run", *own(), "-n", 2, status=1).says(words, "fix:")
    assert done.err.count("error:") == 1


def test_a_model_of_your_own_is_loaded_and_never_changed():
    save_own_model()
    before = {path: path.read_bytes() for path in Path("data").iterdir()}
    shutil.copy("data/a.safetensors", "data/consolidated.safetensors")
    feedbench("run", *llama("model.parallelism.tensor=3"), "-n", 3, "-r", "out").says(
        "the workload describes a model of"
    )
    assert figures(summary())["unshared_bytes"] == sum(map(len, before.values()))
    feedbench("verify", *own()).says("Verified the structure of 3 files")
    feedbench("datagen", *llama(), "--replace", status=2).says("a.safetensors is not a file that feedbench wrote")
    feedbench("datagen", *own(), status=2).says("describes no model")
    assert {path: path.read_bytes() for path in before} == before and len(os.listdir("data")) == 4
    Path("data", INDEX).unlink()
    assert run(*own())["feedbench"]["model_load"]["files"] == 3


def test_loads_of_different_models_are_not_the_same_work():
    save_own_model()
    feedbench("run", *own(), "-r", "all/a")
    Path("data", INDEX).unlink()
    Path("data/b.safetensors").unlink()
    feedbench("run", *own(), "-r", "all/b")
    feedbench("compare", "all/a", "all/b").says("did not do the same work: they differ in model bytes")
    assert len(answer("reportgen", "-r", "all")["feedbench"]["results"]) == 2


def test_a_model_that_is_half_downloaded_is_refused():
    save_own_model()
    Path("data", INDEX).unlink()
    Path("data/a.safetensors").rename("data/model-00001-of-00002.safetensors")
    for command in "run", "doctor", "verify":
        feedbench(command, *own(), status=1).says("model-00002-of-00002.safetensors is missing")
    Path("data/b.safetensors").rename("data/model-00002-of-00002.safetensors")
    feedbench("doctor", *own())
    Path("data/model-00002-of-00002.safetensors").rename("data/model-00000-of-00002.safetensors")
    feedbench("doctor", *own())
    Path("data", INDEX).symlink_to("nowhere")
    feedbench("doctor", *own(), status=1).says(f"{INDEX} is a link to nothing")


def test_verify_says_which_files_datagen_will_not_replace():
    feedbench("datagen", *llama())
    first, second, _ = weight_files()
    first.write_bytes(bytes(4096) + first.read_bytes()[4096:])
    disowned = [first, Path("data", INDEX), Path("data/config.json")]
    for path in [second, *disowned[1:]]:
        flip(path)
    fix = feedbench("verify", *own(), status=1).says("remove them, then repeat").err.split("fix:")[1]
    assert all(str(path) in fix for path in disowned) and second.name not in fix
    feedbench("datagen", *llama(), status=2).says("not a file that feedbench wrote")
    for path in disowned:
        path.unlink()
    assert answer("datagen", *llama())["files_written"] == 4


def test_loads_are_compared_by_the_reader_that_ran():
    save_own_model()
    feedbench("run", *own(), "-r", "auto").says("with the reader mmap")
    feedbench("run", *own(), "model_load.reader=mmap", "-r", "mmap")
    assert answer("compare", "auto", "mmap")["same_work"] is True
    # With O_DIRECT, which is only tuning, auto is the streamer.
    shutil.copytree("auto", "direct")
    (config,) = Path("direct").rglob("config.yaml")
    config.write_text(config.read_text().replace("workload:\n", "workload:\n  reader: {odirect: true}\n"))
    feedbench("compare", "auto", "direct").says("they differ in model_load.reader")


def test_a_model_with_noted_damage_is_refused_until_it_is_sound():
    feedbench("datagen", *llama())
    flip(weight_files()[1])
    feedbench("verify", *own(), status=1)
    for command in "doctor", "run":
        feedbench(command, *llama("reader.checksums=false"), status=1).says("verify has found 1 bad file", "datagen")
    flip(weight_files()[1])
    feedbench("verify", *own())
    feedbench("doctor", *own())


def test_an_index_that_names_a_folder_is_refused():
    save_own_model()
    Path("data/b.safetensors").unlink()
    Path("data/b.safetensors").mkdir()
    feedbench("doctor", *own(), status=1).says(f"b.safetensors is a folder, but {INDEX} names it")


@needs_plain_build("they need more address space")
def test_a_file_that_cannot_be_mapped_gets_the_advice_of_another_reader():
    save_own_model()
    os.truncate("data/a.safetensors", 2**37)
    done = feedbench("doctor", *own(), via=["prlimit", f"--as={2**36}"], status=1)
    assert "reader.access" not in done.says("cannot map", "model_load.reader=streamer").err


def test_a_folder_without_a_model_gets_advice_that_works():
    feedbench("run", *llama(), status=2).says("data does not exist", "feedbench datagen")
    Path("data").mkdir()
    assert "datagen" not in feedbench("run", *own(), status=2).says("holds no safetensors file", "load-llama3-8b").err
    Path("data/pytorch_model.bin").write_text("weights")
    feedbench("run", *own(), status=2).says("PyTorch's own format", "convert it")


def test_datagen_resumes_and_spares_what_it_did_not_write():
    feedbench("datagen", *llama())
    first, second, _ = weight_files()
    record = Path("data/feedbench-model.json")
    sound, text = second.read_bytes(), record.read_text()
    record.write_text(text.replace("true", "false"))
    second.write_bytes(sound[:5000])
    feedbench("run", *llama(), status=1).says("datagen has not finished", "starts the unfinished ones again")
    assert (answer("datagen", *llama())["files_written"], second.read_bytes()) == (1, sound)

    feedbench("datagen", *llama("model.num_layers=3"), status=2).says("another model", "--replace")
    feedbench("run", *llama("model.num_layers=3"), status=2).says("another model", "model.num_layers=2")
    header_end = 8 + struct.unpack("<Q", sound[:8])[0]
    real_weights = sound[:header_end] + b"w" * (len(sound) - header_end)
    second.write_bytes(real_weights)
    feedbench("datagen", *llama(), "--replace", status=2).says(f"{second.name} is not a file that feedbench wrote")
    assert first.exists() and second.read_bytes() == real_weights
    record.write_text(text.replace('"format_version": 1', '"format_version": 2'))
    feedbench("run", *llama(), status=1).says("newer feedbench")


def test_clean_removes_a_generated_model_and_nothing_else():
    feedbench("datagen", *llama())
    first, second, third = weight_files()
    assert answer("clean", *llama(), "--dry-run")["files"] == len(os.listdir("data")) == 6
    first.write_bytes(b"mine" * 9999)
    second.rename("elsewhere")
    second.symlink_to("../elsewhere")
    third.write_bytes(third.read_bytes()[:5000])
    Path("data/tokenizer.json").write_text("{}")
    feedbench("clean", "data", "-n", 2).says("a model", f"{first.name}: a file without", "a symbolic link")
    assert sorted(os.listdir("data")) == [first.name, second.name, "tokenizer.json"] and second.exists()

    feedbench("datagen", *llama(folder="other"))
    Path("other/feedbench-model.json").write_text("{")
    feedbench("clean", *llama(folder="other"), status=1).says("is not valid JSON", "It stays")
    assert len(os.listdir("other")) == 6


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-w", "load-llama3-70b", "-n", 12], "give -n 8 for each replica"),
        (llama("model_load.reader=mmap", "reader.odirect=true"), "O_DIRECT"),
        (llama("model.transformer.num_attention_heads=7"), "no multiple of"),
        (llama("model.parallelism.pipeline=2"), "tensor parallelism only"),
        (llama(folder="[a,b]"), "loaded from one"),
        ([*own(), "storage.storage_type=simulated"], "no model of your own"),
    ],
)
def test_settings_that_cannot_work_are_refused(flags, words):
    feedbench("run", *flags, "--dry-run", status=2).says(words)


def test_a_load_gets_runs_a_report_a_comparison_and_a_bundle():
    flags = [*llama("storage.storage_type=simulated", "model.parallelism.tensor=2"), "-n", 4]
    feedbench("run", *flags, "--dry-run").says("21 tensors", "2 of 2 ranks each", "mmap")
    (result,) = answer("run", *flags, "--runs", 2, "-r", "a")["feedbench"]["results"]
    rates = [figures(read_json(f"a/run{number}/summary.json"))["replicas_per_minute"] for number in (1, 2)]
    assert result["figures"]["replicas_per_minute"]["value"] == pytest.approx(sum(rates) / 2)
    assert result["runs_needed"] == 1
    assert "Time until each replica was ready" in Path("a/mlperf_storage_report.html").read_text()
    feedbench("run", *flags, "-r", "b")
    feedbench("compare", "a", "b").says("Last replica ready, s", "Replicas/min")

    shutil.copy(ROOT / "configs" / "system.yaml", "system.yaml")
    archive = answer("bundle", "-r", "a", "--system", "system.yaml", "-o", "sound")["archive"]
    feedbench("bundle", "--check", archive).says("the figures of 2 runs follow")
    forged = read_json("b/summary.json")
    forged["feedbench"]["figures"]["first_replica_ready_seconds"]["value"] /= 2
    Path("b/summary.json").write_text(json.dumps(forged))
    feedbench("bundle", "-r", "b", "--system", "system.yaml", "-o", "forged", status=None).says(
        "the times of its ranks give"
    )
