"""Both loads of the KV cache, on real files, on MinIO and on simulated storage."""

import collections
import json
import os
import random
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from harness import (
    SAMPLES,
    feedbench,
    needs_s3,
    needs_samples,
    read_json,
    start,
    strace,
    summary,
    take_trace,
    wait_until,
)
from stored_runs import edit

USERS = ["--cpu-mem-gb", 0, "--generation-mode", "none"]
SMALL_USERS = [*USERS, "--num-users", 40, "--max-requests", 12, "-p", "kvcache.bytes_per_token=16"]
FLAT_OUT = ["-p", "kvcache.bytes_per_token=256", "kvcache.speedup=0"]
# 2 blocks of 512 tokens and a part; the same again; the first of those and another.
THREE_REQUESTS = [(0, 1100, [1, 2, 3]), (0, 1100, [1, 2, 3]), (0, 1024, [1, 4])]


def kvcache(*args, **how):
    return feedbench("kvcache", "--cache-dir", "kv", "-r", "out", *args, **how)


def figures():
    return {key: figure["value"] for key, figure in summary()["feedbench"]["figures"].items()}


def lines_of(requests):
    return [
        json.dumps({"timestamp": time, "input_length": tokens, "output_length": 9, "hash_ids": ids})
        for time, tokens, ids in requests
    ]


def trace_of(requests):
    Path("requests").write_text("".join(line + "\n" for line in lines_of(requests)))
    return ["--trace", "requests"]


def tree(folder="kv"):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*"))


def cached_files():
    return [path for path in Path("kv").rglob("*") if path.suffix in (".npy", ".bin", ".pt")]


def rank_summaries(option=1, trial=0):
    return [read_json(path)["summary"] for path in sorted(Path(f"out/option_{option}/trial_{trial}").glob("*/*"))]


def calls_by_file(name):
    """The successful calls on each file, in order, as one string. A temporary file's count for its final name."""
    words = {"openat": "open", "pread64": "read", "fadvise64": "fadvise", "newfstatat": "stat", "renameat2": "rename"}
    calls = collections.defaultdict(list)
    for line in take_trace(name):
        call, path = re.search(rf"\s(\w+)\(.*?[\"<]([^\"<>]*{re.escape(name)})", line).groups()
        # Looking at a file that is open, and a first try to create one before its folders are made.
        if "AT_EMPTY_PATH" in line or (call == "openat" and "ENOENT" in line):
            continue
        call = "create" if "O_CREAT" in line else words.get(call, call)
        calls[path].append(call + ("-direct" if "O_DIRECT" in line else ""))
    return {path: " ".join(each) + " " for path, each in calls.items()}


FILE_CALLS = "openat,write,pread64,fadvise64,fsync,fdatasync,sync_file_range,newfstatat,close,?rename,renameat2"


# MLPerf's load.


def test_entries_are_numpys_and_have_mlperfs_calls():
    flags = ["--model", "tiny-1b", "--num-users", 2, "--seed", 2, "--max-requests", 3, "--keep-cache"]
    kvcache(*USERS, *flags, "--output", "one.json", via=strace(FILE_CALLS))
    calls = calls_by_file(".npy")
    finished = {path.name: path for path in cached_files()}
    assert len(finished) >= 3
    for name, path in finished.items():
        entry = np.load(path, mmap_mode="r")
        assert (entry.dtype, entry.shape[:2], entry.shape[3:]) == (np.dtype("<f2"), (12, 2), (4, 128))
        assert path.stat().st_size == 128 + entry.shape[2] * 24576
        (own,) = [each for traced, each in calls.items() if traced.endswith(name)]
        assert re.fullmatch(r"create (write ){2,}fsync close (stat open fadvise close open (read )+close )*", own), own
    assert "fadvise" in "".join(calls.values())
    assert read_json("one.json")["summary"] == rank_summaries()[0]


def test_the_options_are_made_of_the_ranks_files_and_can_be_checked_in_a_bundle():
    shorter = ["-p", "kvcache.bytes_per_token=16", "kvcache.trials=2", "kvcache.rest=0.01", "--max-requests", 10]
    kvcache("-w", "kvcache-options", "-n", 2, *shorter).says("200 users", "a CPU tier of 4 GiB", "4 writes at once")
    result = summary()
    assert [result[key] for key in ("host_count", "total_ranks", "trials_per_option", "partial_failure")] == [
        1,
        2,
        2,
        False,
    ]
    for number, option in result["options"].items():
        ranks = rank_summaries(number, 0) + rank_summaries(number, 1)
        assert [rank["total_requests"] for rank in ranks] == [10] * 4
        tokens = sum(rank["total_tokens"] / rank["elapsed_time"] for rank in ranks) / 2
        assert option["aggregated_avg_throughput_tokens_per_sec"] == pytest.approx(tokens)
        assert option["aggregated_p95_latency_ms"] == max(rank["storage_io_latency_ms"]["p95"] for rank in ranks)
        # The CPU tier of option 2 holds these small entries.
        assert (option["aggregated_write_bandwidth_gbps"] > 0) == (number != "2")
    assert (list(result["options"]), tree()) == (["1", "2", "3"], [])

    Path("system.yaml").write_text("organization: o\nname: n\nstorage: {servers: 4}\n")
    pack = ["bundle", "-r", "out", "--system", "system.yaml", "--json"]
    feedbench("bundle", "--check", json.loads(feedbench(*pack).out)["archive"])
    edit("out/summary.json", lambda stored: stored["options"]["3"].update(aggregated_read_bandwidth_gbps=99))
    feedbench(*pack, "-o", "forged", status=None).says("options/3/aggregated_read_bandwidth_gbps is 99")


def test_only_work_inside_the_window_counts():
    slow = ["-p", "storage.storage_type=simulated", "storage.simulated.bandwidth=16MiB", "kvcache.bytes_per_token=256"]
    kvcache(*USERS, "--num-users", 40, "--duration", 1, *slow)
    (rank,) = rank_summaries()
    stats = rank["cache_stats"]
    assert rank["elapsed_time"] == 1
    assert rank["total_requests"] < rank["requests_offered"]
    assert stats["tier_storage_read_bandwidth_gbps"] + stats["tier_storage_write_bandwidth_gbps"] <= 16 / 1024


@pytest.mark.parametrize(("flag", "reads", "writes"), [("--prefill-only", False, True), ("--decode-only", True, False)])
def test_a_rank_may_stand_for_one_stage(flag, reads, writes):
    kvcache(*SMALL_USERS, flag, "--disable-multi-turn")
    assert ("bytes_read" in figures(), "bytes_written" in figures()) == (reads, writes)


def test_the_closed_category_has_three_options_and_fixes_them():
    plan = kvcache("--category", "closed", "--dry-run")
    plan.says("1866025 tokens", "838307 tokens", "579311 tokens", "3 of 5 min 0 s for each option")
    kvcache("-c", "closed", "--num-users", 8, "--dry-run", status=2).says("does not allow overriding kvcache.num_users")
    kvcache("-c", "closed", "-p", "reader.odirect=true", "--dry-run", status=2).says("no O_DIRECT")
    assert kvcache("-c", "open", "--num-users", 8, "--dry-run").out.count("; 8 users on each rank") == 3


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--gpu-mem-gb", 16], "--gpu-mem-gb 16 asks for a GPU tier"),
        (["--enable-rag"], "--enable-rag is for kv-cache.py's RAG mode"),
        (["--dataset-path=chat.json"], "--dataset-path is for kv-cache.py's datasets"),
        (["--model", "gpt-5"], "--model gpt-5"),
        (["--prefill-only", "--decode-only"], "--prefill-only excludes --decode-only"),
        (["--preset", "vllm", "--cpu-mem-gb", 4], "no memory tier"),
        (["-w", "kvcache-mlperf", "--preset", "vllm"], "no use for kvcache.preset"),
        (["--output", "one.json", "-n", 2], "--output is for one trial"),
        (["--output", "."], "--output . is no plain file"),
        (["--trace", "requests.jsonl.gz", "--dry-run"], "is compressed"),
        (["--trace", "/dev/null", "--dry-run"], "is a pipe or a device"),
        (["--trace", ""], "--trace  is empty"),
    ],
)
def test_what_is_left_out_is_refused_by_name(flags, cause):
    kvcache(*flags, status=2).says(cause)
    assert not Path("kv").exists()


# The cache of blocks.


@needs_samples
@pytest.mark.parametrize(
    ("capacity", "hits", "written"),
    [(1000, 12831, 275669), (10000, 60921, 227579), (50000, 102290, 186210), (0, 105710, 182790)],
)
def test_the_hits_of_mooncakes_conversations(capacity, hits, written):
    job = ["--trace", SAMPLES / "traces" / "mooncake-conversation.jsonl", "-p", f"kvcache.capacity_blocks={capacity}"]
    kvcache(*job, "--dry-run").says(f"has {hits} hits", f"writes {written} blocks")
    if capacity == 10000:
        kvcache(*job, "kvcache.bytes_per_token=1", "kvcache.speedup=0", "storage.storage_type=simulated")
        assert (figures()["blocks_hit"], figures()["blocks_written"]) == (hits, written)


@pytest.mark.parametrize(("capacity", "concurrency"), [(3, 8), (40, 1), (0, 32)])
def test_hits_are_those_of_an_lru_whatever_the_timing(capacity, concurrency):
    chance, ids, prompts = random.Random(capacity), iter(range(10**6)), [[]]
    for _ in range(200):
        earlier = chance.choice(prompts[-12:])
        prompts.append(earlier[: chance.randint(0, 8)] + [next(ids) for _ in range(chance.randint(0, 3))])
    cache, hits = collections.OrderedDict(), 0
    for block in (block for prompt in prompts for block in prompt):
        hits += block in cache
        cache[block] = True
        cache.move_to_end(block)
        if 0 < capacity < len(cache):
            cache.popitem(last=False)
    written = sum(map(len, prompts)) - hits

    keys = [f"kvcache.capacity_blocks={capacity}", f"kvcache.concurrency={concurrency}", "kvcache.bytes_per_token=8"]
    kvcache(*trace_of((0, 512 * len(prompt), prompt) for prompt in prompts), "-n", 2, "--keep-cache", "-p", *keys)
    found = figures()
    assert (found["requests"], found["blocks_hit"], found["blocks_written"]) == (402, 2 * hits, 2 * written)
    assert (found["bytes_read"], found["bytes_written"]) == (2 * hits * 4096, 2 * written * 4096)
    assert len(cached_files()) == 2 * len(cache)


HASH = "[0-9a-f]{64}"
# Two loads of one block may overlap.
PLAIN = "create write close (open |read |close )*"
RENAMED = "stat create write close rename (stat |open |read |close )*"
# Tokens a block, hits, blocks written, the names, and the calls on each file.
PRESETS = {
    "none": (512, 4, 4, r"block_\d_\w+\.bin", PLAIN),
    "lmcache": (256, 6, 6, r"llama3\.1-8b@1@0@[0-9a-f]+\.pt", PLAIN),
    "vllm": (16, 100, 100, r"llama3\.1-8b_\w+/(\w{3})/(\w{2})_g0/\1\2[0-9a-f]{59}\.bin", RENAMED),
    "sglang": (64, 25, 25, rf"{HASH}\.bin", RENAMED),
}


@pytest.mark.parametrize(
    ("preset", "odirect"), [*((preset, None) for preset in PRESETS), ("lmcache", True), ("vllm", False)]
)
def test_each_preset_has_its_stacks_files_and_calls(preset, odirect):
    tokens, hits, written, name, calls = PRESETS[preset]
    keys = [f"reader.odirect={odirect}"] if odirect is not None else []
    kvcache(*trace_of(THREE_REQUESTS), "--preset", preset, "--keep-cache", *FLAT_OUT, *keys, via=strace(FILE_CALLS))
    assert (figures()["blocks_hit"], figures()["blocks_written"], len(cached_files())) == (hits, written, written)
    for path in cached_files():
        assert re.fullmatch(name, str(path.relative_to("kv/rank_0")))
        assert path.stat().st_size == tokens * 256

    is_direct = preset == "vllm" if odirect is None else odirect
    if is_direct:
        calls = re.sub("(create|open)", r"\1-direct", calls)
    traced = calls_by_file(cached_files()[0].suffix)
    assert [each for each in traced.values() if not re.fullmatch(calls, each)] == []
    made = collections.Counter("".join(traced.values()).replace("-direct", "").split())
    assert (made["open"], made["read"], made["stat"]) == (hits, hits, hits + written if "stat" in calls else 0)
    assert summary()["feedbench"]["storage"]["direct_writes"] == is_direct


@needs_s3
@pytest.mark.parametrize("preset", [*PRESETS, "mlperf"])
def test_each_load_runs_on_s3_and_leaves_the_rest(preset, minio, bucket):
    Path("theirs").write_text("mine")
    minio.rclone("copyto", "theirs", f"s3:{bucket}/kv/rank_0/a.bin")
    job = SMALL_USERS if preset == "mlperf" else [*trace_of(THREE_REQUESTS), "--preset", preset, *FLAT_OUT]
    keeps = preset == "vllm"
    feedbench("kvcache", "--cache-dir", f"s3://{bucket}/kv", "-r", "out", *job, *(["--keep-cache"] if keeps else []))
    assert figures()["bytes_read"] > 0
    if preset in PRESETS:
        assert (figures()["blocks_hit"], figures()["blocks_written"]) == PRESETS[preset][1:3]
    if keeps:
        feedbench("clean", f"s3://{bucket}/kv").says("100 files", "1 KV cache")
    assert minio.rclone("lsf", "-R", "--files-only", f"s3:{bucket}").split() == ["kv/rank_0/a.bin"]


def test_a_trace_is_read_as_people_save_it():
    lines = lines_of((1.7e12 + time, tokens, ids) for time, tokens, ids in THREE_REQUESTS)
    Path("requests").write_bytes(("\ufeff" + "\r\n \r\n\r\n".join(lines)).encode())
    done = kvcache("--trace", "requests", "-p", "kvcache.bytes_per_token=8")
    assert (figures()["requests"], figures()["blocks_hit"], "line" in done.err) == (3, 4, False)
    odd = trace_of([(5, 512, [1]), (4, 512, [-1.0]), (6, 512, [1, 2, 3])])
    kvcache(*odd, *FLAT_OUT).says("line 2 of", "an earlier timestamp", "line 3 of", "kvcache.trace_block_tokens")


@pytest.mark.parametrize(
    ("last_line", "fault"),
    [
        ('{"timestamp": 3, "input_length": 9, "hash_', "is no whole JSON object"),
        ('{"timestamp": "3", "input_length": 9, "hash_ids": []}', "has no number for timestamp"),
        ('{"timestamp": 3, "input_length": 9}', "has no list for hash_ids"),
        ('{"timestamp": 3, "input_length": 9, "hash_ids": [1.5]}', "has an id that is no whole number"),
    ],
)
def test_a_line_that_is_no_request_is_named(last_line, fault):
    Path("requests").write_text("\r\n".join([*lines_of(THREE_REQUESTS), "", last_line]))
    kvcache("--trace", "requests", "--dry-run", status=2).says(f"line 5 of {Path('requests').absolute()} {fault}")


def on_simulated(*keys):
    """Conversations of one turn: each request loads 4 blocks of 256 KiB, and stores one."""
    own = ["bytes_per_token=512", "turns=1", "turn_tokens=512", "system_prompts=1", "arrivals=even", "think_time=0"]
    return ["-w", "kvcache-blocks", "-p", "storage.storage_type=simulated", *(f"kvcache.{key}" for key in own), *keys]


def verdict():
    own = summary()["feedbench"]
    return own["goal"]["met"], own["bottleneck"], own["verdict"]["cause"]


def test_the_first_token_is_timed_from_the_arrival():
    burst = trace_of([(0, 1024, [1, 2])] + [(0, 1536, [1, 2, 3 + request]) for request in range(5)])
    slow = ["storage.storage_type=simulated", "storage.simulated.read_latency=0.03", "kvcache.concurrency=1"]
    done = kvcache(*burst, "-p", "kvcache.bytes_per_token=8", "kvcache.prefill_speed=102400", *slow)
    found = figures()
    # The last request waits for all ten loads, and then computes 512 tokens.
    assert found["ttft_latency_max_seconds"] >= 10 * 0.03 + 0.005
    assert found["ttft_latency_max_seconds"] == pytest.approx(found["prefix_load_latency_max_seconds"] + 0.005)
    assert found["ttft_without_cache_latency_max_seconds"] == pytest.approx(0.015)
    assert found["speedup_over_recompute"] == pytest.approx(5 * 0.01 / found["prefix_load_seconds"])
    done.says("This storage does not beat recomputing")


def test_a_run_whose_requests_pile_up_cannot_pass_although_each_has_waited_less_than_the_target():
    keys = ["storage.simulated.bandwidth=8MiB", "kvcache.request_rate=200", "kvcache.ttft_target=100"]
    done = feedbench("run", "-r", "out", "--duration", 0.5, "--require-au", *on_simulated(*keys), status=3)
    done.says("Too many requests were left waiting", "twice as many")
    found = figures()
    assert found["requests_unanswered"] > 10 * found["requests"]
    assert found["requests_per_second"] == found["requests"] / 0.5
    # The waiting requests count, and so does the part of a prefix that has come.
    assert found["prefix_tokens_loaded"] == 512 * found["blocks_loaded"]
    assert found["prefix_load_seconds"] > 0.2 * found["requests_unanswered"]
    assert verdict()[0] is False


def test_stores_that_fall_behind_cannot_pass():
    keys = ["storage.simulated.bandwidth=4MiB", "kvcache.request_rate=100", "kvcache.system_prompt_tokens=0"]
    feedbench("run", "-r", "out", "--duration", 0.5, *on_simulated(*keys, "kvcache.ttft_target=100"))
    assert verdict() == (False, "storage", "writes")


def test_find_max_raises_the_rate_and_names_a_target_that_prefill_misses():
    search = ["find-max", "-r", "out", "--duration", 100, "-n", 3]
    one_request = "kvcache.max_requests=1"
    feedbench(*search, *on_simulated(one_request, "kvcache.ttft_target=100")).says("At least 3 requests per second")
    assert [probe["load"] for probe in read_json("out/find-max.json")["probes"]] == [1, 2, 3]
    missed = feedbench(*search, *on_simulated(one_request, "kvcache.ttft_target=0.05"))
    missed.says("At most 0 requests", "no storage could meet")
    feedbench(*search, "-w", "kvcache-mlperf", status=2).says("no pass mark")


def test_find_max_ends_where_the_space_does(mount):
    mount("kv", "-t", "tmpfs", "-o", "size=3m", "tmpfs")
    # The cache has room for 20 blocks of 32 KiB for each request a second, and for 18 more.
    keys = ["cache_dir=kv", "bytes_per_token=64", "turns=1", "turn_tokens=512", "max_requests=1", "ttft_target=100"]
    job = ["-w", "kvcache-blocks", "-p", *(f"kvcache.{key}" for key in keys)]
    feedbench("find-max", "-r", "out", *job).says("At least 3 requests per second", "The free space set the limit")
    assert read_json("out/find-max.json")["limited_by"] == "free_space"


def test_the_lower_capacity_holds_and_keys_of_training_are_named():
    keys = ["kvcache.capacity_blocks=5000", "kvcache.speedup=1e9", "dataset.data_folder=/mnt"]
    plan = kvcache("--storage-capacity-gb", 1, "--dry-run", "-p", *keys)
    plan.says("up to 16 blocks", "no effect with this command, format, loader and storage: dataset.data_folder")


def test_a_mix_shows_what_the_first_token_has_lost():
    keys = ["2:kvcache.num_users=40", "2:kvcache.cpu_mem_gb=0", "2:kvcache.generation_mode=none"]
    keys += ["1:kvcache.max_requests=1", "2:kvcache.max_requests=10", "kvcache.bytes_per_token=8"]
    jobs = ["kvcache-blocks:1", "kvcache-mlperf:1", "-r", "out", "-p", "storage.storage_type=simulated", *keys]
    blocks, users = json.loads(feedbench("mix", *jobs, "--json").out)["jobs"]
    for job, key in (blocks, "ttft_latency_p99_seconds"), (users, "aggregated_p95_latency_ms"):
        alone, together = (job[part]["figures"][key] for part in ("alone", "together"))
        assert job["lost_percentage"].get(key, 0) == pytest.approx(100 * (1 - alone / together))
    assert "speedup_over_recompute" in blocks["lost_percentage"]


def test_runs_on_two_folders_can_be_compared_and_packed():
    for name in "ab":
        job = [*trace_of(THREE_REQUESTS), "-p", "kvcache.bytes_per_token=8", "kvcache.ttft_target=100"]
        feedbench("kvcache", *job, "--cache-dir", f"kv-{name}", "--runs", 2, "-r", name).says("p99 first token")
    compared = feedbench("compare", "a", "b").says("Speed over recomputing")
    assert not re.search("same work|Both carried|flat-out", compared.out + compared.err)
    Path("system.yaml").write_text("organization: o\nname: n\nstorage: {servers: 4}\n")
    pack = ["bundle", "-r", "a", "--system", "system.yaml", "--json"]
    feedbench("bundle", "--check", json.loads(feedbench(*pack).out)["archive"])
    edit("a/run1/summary.json", lambda stored: stored["feedbench"]["figures"]["blocks_written"].update(value=99))
    feedbench(*pack, "-o", "forged", status=None).says("more blocks than its bytes written allow")


# Faults, and other people's files.


def add_strangers():
    for name in "rank_0/conv_0_turn_1_0123456789abcdef.npy", "rank_0/abc/de_g0/f.bin", "rank_7/x.pt", "notes":
        Path("kv", name).parent.mkdir(parents=True, exist_ok=True)
        Path("kv", name).write_text("mine")
    Path("kv/rank_0/empty").mkdir()
    Path("kv/rank_1").mkdir()
    return tree()


def test_a_kept_cache_is_cleaned_and_nothing_else():
    before = add_strangers()
    job = [*trace_of(THREE_REQUESTS), "--preset", "vllm", *FLAT_OUT, "-n", 3]
    kvcache(*job, "--keep-cache")
    kept = tree()
    feedbench("doctor", "-w", "kvcache-mlperf", "-p", "kvcache.cache_dir=kv")
    kvcache(*SMALL_USERS, "-n", 2).says("still holds the KV cache of an earlier job")
    assert tree() == kept

    own = next(path for path in cached_files() if "rank_1" in path.parts and len(path.name) > 60)
    copy = Path(shutil.copy(own, f"kv/{own.name}"))
    feedbench("clean", "-w", "kvcache-blocks", "-p", "kvcache.cache_dir=kv").says("300 files", "3 KV caches")
    assert tree() == sorted([*before, copy.name])


def test_clean_leaves_a_cache_of_a_later_version():
    kvcache(*SMALL_USERS, "--keep-cache")
    (record,) = Path("kv/rank_0").glob(".feedbench-kvcache-*")
    assert read_json(record) == {"format_version": 1, "made_folder": True}
    edit(record, lambda stored: stored.update(format_version=2))
    before = tree()
    feedbench("clean", "kv", status=1).says("a newer feedbench wrote")
    assert tree() == before


def start_slow_trace():
    """Returns once the first block is stored. A request for it then comes every 50 ms."""
    requests = trace_of((50 * request, 512, [1]) for request in range(5000))
    job = start("kvcache", "--cache-dir", "kv", "-r", "out", *requests, "-p", "kvcache.bytes_per_token=8")
    whole = wait_until(lambda: [path for path in cached_files() if path.stat().st_size == 4096])
    return job, whole[0]


def flip_in_place(path):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, 77)[0] ^ 1]), 77)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(Path.unlink, "is missing, although it was stored"), (flip_in_place, "differs from what was stored, at byte 77")],
)
def test_a_lost_block_and_a_flipped_byte_fail_the_run(damage, cause):
    job, block = start_slow_trace()
    damage(block)
    job.finish(1).says(block.name, cause)
    assert (summary()["feedbench"]["status"], tree()) == ("failed", [])


def test_ctrl_c_keeps_the_figures_and_removes_the_cache():
    job, _ = start_slow_trace()
    job.process.send_signal(signal.SIGINT)
    job.finish(130).says("`feedbench clean` removes them")
    assert (summary()["feedbench"]["status"], figures()["requests"] > 0, tree()) == ("interrupted", True, [])


def test_a_full_disk_is_refused_or_fails_the_run(mount):
    mount("kv", "-t", "tmpfs", "-o", "size=1m", "tmpfs")
    blocks = [*trace_of([(0, 512 * 9, list(range(9)))]), *FLAT_OUT]
    kvcache(*blocks, status=1).says("not enough space for the KV cache", "kvcache.capacity_blocks")
    kvcache(*blocks, "--allow-low-space", status=1).says("No space left")
    kvcache(*SMALL_USERS, "kvcache.bytes_per_token=512", status=1).says("not enough space", "a smaller model")
    endless = [*USERS, "--num-users", 100, "-p", "kvcache.bytes_per_token=16"]
    kvcache(*endless, "--storage-capacity-gb", 1, status=1).says("share of the free space", "No space left")
    kvcache(*SMALL_USERS, "--decode-only", status=1).says("the entries to decode take 12.5 MiB")
    assert tree() == []


def test_by_default_entries_are_evicted_before_the_disk_is_full(mount):
    mount("kv", "-t", "tmpfs", "-o", "size=16m", "tmpfs")
    kvcache(*USERS, "--num-users", 100, "--max-requests", 60, "-p", "kvcache.bytes_per_token=256")
    assert rank_summaries()[0]["cache_stats"]["evictions"] > 0
