"""Vector search: its reads as the kernel and a server see them, its figures, and what can go wrong."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    ROOT,
    feedbench,
    needs_disk,
    needs_s3,
    read_json,
    run,
    start,
    strace,
    summary,
    take_trace,
    wait_until,
)

SEGMENT = Path("data/segment-0000_disk.index")
FORBID_IO_URING = ["-e", "inject=io_uring_setup:error=EPERM"]


def index(*keys, folder="data"):
    """A small index whose queries make about 26 reads. More KEY=VALUE words may follow the result."""
    shape = "points=3000 dimension=128 degree=32 search_list=20 beam_width=4"
    return [
        "-w",
        "diskann-1m",
        "-p",
        *(f"vector.{key}" for key in shape.split()),
        f"dataset.data_folder={folder}",
        *keys,
    ]


def simulated_index(*keys, latency=0):
    return index("storage.storage_type=simulated", f"storage.simulated.read_latency={latency}", *keys)


def figures(result):
    return {key: figure["value"] for key, figure in result["feedbench"]["figures"].items()}


def bottleneck(result):
    return result["feedbench"]["bottleneck"], result["feedbench"]["verdict"]["cause"]


@needs_disk
def test_one_thread_carries_all_queries_through_io_uring_with_direct_reads():
    job = index("vector.concurrency=32", "vector.max_queries=150")
    feedbench("datagen", *job)
    result = run(*job, via=strace("openat,pread64,clone,clone3"))
    lines = take_trace("")
    assert any(SEGMENT.name in line and "O_DIRECT" in line for line in lines)
    assert len([line for line in lines if "pread64" in line and SEGMENT.name in line]) < 10
    assert len([line for line in lines if "CLONE_THREAD" in line]) < 20

    own, storage = figures(result), result["feedbench"]["storage"]
    assert result["query_count"] == 150
    assert storage["direct"] and storage["reads"] == pytest.approx(150 * own["reads_per_query"])
    assert own["bytes_read"] == 4096 * storage["reads"]
    assert result["throughput_qps"] == own["queries_per_second"] == pytest.approx(150 / result["total_time_seconds"])
    assert (result["num_vectors"], result["dimension"], result["index_type"]) == (3000, 128, "DISKANN")
    for statistic in ("mean", "p95", "p99", "p999"):
        assert result[f"{statistic}_latency_ms"] == pytest.approx(1000 * own[f"query_latency_{statistic}_seconds"])
        assert 0 < own[f"read_latency_{statistic}_seconds"] < own["query_latency_max_seconds"]
    assert "recall" not in json.dumps(result)
    about = result["feedbench"]["vector_search"]
    assert "model of DiskANN" in about["model"] and not about["extrapolated"] and not about["thread_for_each_read"]


@needs_disk
def test_plain_reads_stand_in_for_io_uring_and_no_two_runs_or_ranks_ask_the_same():
    job = index("vector.dimension=1536", "vector.concurrency=1", "vector.max_queries=1")
    feedbench("datagen", *job)
    reads = []
    for ranks in (1, 2):
        result = run(*job, "-n", ranks, via=[*strace("pread64,io_uring_setup"), *FORBID_IO_URING])
        assert any("forbids io_uring" in warning for warning in result["feedbench"]["warnings"])
        calls = re.findall(r", 8192, (\d+)\) = 8192", "\n".join(take_trace(SEGMENT.name)))
        offsets = [int(offset) for offset in calls if int(offset) % 8192 == 4096]
        assert len(offsets) == result["feedbench"]["storage"]["reads"]
        reads.append(offsets)
    entry = int.from_bytes(SEGMENT.read_bytes()[24:32], "little")
    assert reads[0][0] == 4096 + 8192 * entry and reads[1].count(reads[0][0]) == 2
    everything = reads[0] + reads[1]
    assert len(set(everything)) > 0.7 * len(everything)


@needs_s3
def test_on_s3_each_read_is_one_range(bucket, proxy):
    job = index("vector.segments=2", "vector.concurrency=2", "vector.max_queries=4", folder=f"s3://{bucket}/index")
    feedbench("datagen", *job)
    proxy.forget()
    result = run(*job)
    ranges = [re.fullmatch(r"bytes=(\d+)-(\d+)", headers.get("range", "")) for headers in proxy.headers]
    sectors = [found for found in ranges if found and int(found[1]) > 0 and int(found[2]) - int(found[1]) == 4095]
    assert len(sectors) == result["feedbench"]["storage"]["reads"] == 4 * figures(result)["reads_per_query"]


@needs_disk
@pytest.mark.parametrize("fault", ["wrong", "short"])
def test_a_sector_that_goes_bad_fails_the_run_and_is_named(fault):
    feedbench("datagen", *index())
    entry = int.from_bytes(SEGMENT.read_bytes()[24:32], "little")
    offset = 4096 * (1 + entry // 6)
    job = start("run", *index("vector.concurrency=1"), "--duration", 200, "-r", "out").wait_for("Searching")
    with SEGMENT.open("r+b") as file:
        if fault == "wrong":
            os.pwrite(file.fileno(), b"stranger", offset + 100)
        else:
            file.truncate(offset)
    done = job.finish(status=1)
    named = int(re.search(rf"{SEGMENT}: the sector at offset (\d+) (?:has|is) {fault}", done.err)[1])
    assert named == offset or (fault == "short" and named > offset)
    assert summary()["feedbench"]["status"] == "failed" and "throughput_qps" not in summary()


def test_a_query_takes_the_sum_of_its_rounds_and_its_compute_time():
    result = run(
        *simulated_index("vector.concurrency=50", "vector.threads=2", "vector.compute_scale=100", latency=0.002),
        "-n",
        2,
        "--duration",
        0.6,
    )
    own = figures(result)
    least = own["rounds_per_query"] * 0.002 + 100 * (35e-6 + own["reads_per_query"] * 4.6e-6)
    assert own["query_latency_mean_seconds"] >= 0.99 * least
    assert own["read_latency_p50_seconds"] == pytest.approx(0.002, rel=0.02)
    # Each place is busy from the start until its last query ends, which is at the duration or later.
    assert result["query_count"] * own["query_latency_mean_seconds"] >= 100 * 0.6
    assert result["total_time_seconds"] >= 0.6


def test_the_wait_for_a_last_slow_query_does_not_lower_the_rate():
    """Each place is stuck for 1.5 s after some 40 queries."""
    tail = ["storage.simulated.tail_share=0.001", "storage.simulated.tail_latency=1.5", "vector.concurrency=64"]
    result = run(*simulated_index(*tail, latency=0.001), "--duration", 0.3)
    assert result["total_time_seconds"] < 1.5 <= figures(result)["query_latency_max_seconds"]


def test_a_billion_points_take_the_memory_of_a_million_and_a_rare_delay_shows_in_the_p99():
    keys = ["storage.storage_type=simulated", "vector.concurrency=100", "vector.max_queries=200"]
    keys += ["storage.simulated.tail_share=0.001", "storage.simulated.tail_latency=0.3"]
    results = [run("-w", "diskann-1b", "-p", *keys, f"vector.points={points}") for points in (10**6, 10**9)]
    million, billion = (result["feedbench"]["hosts"][0]["benchmark_memory_bytes"] for result in results)
    assert billion < million + 4 * 2**20
    assert results[1]["p99_latency_ms"] >= 0.99 * 300
    assert results[1]["feedbench"]["vector_search"]["extrapolated"]
    assert "is an extrapolation" in results[1]["feedbench"]["verdict"]["evidence"]


def test_at_a_rate_the_wait_for_a_place_counts_and_a_backlog_cannot_pass():
    """One query at a time takes over 20 ms, and they come every 5 ms."""
    job = simulated_index("vector.query_rate=200", "vector.p99_target=1000", latency=0.003)
    result = run(*job, "vector.concurrency=1", "--duration", 0.5, "--require-au", status=3)
    own = figures(result)
    assert own["queries_answered"] + own["queries_unanswered"] == 100 and own["queries_unanswered"] > 0
    assert own["query_latency_p99_seconds"] > 0.9
    assert bottleneck(result)[0] == "concurrency"

    result = run(*job, "vector.max_queries=1")
    assert result["query_count"] == 1 and bottleneck(result)[0] == "none"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("storage.simulated.read_latency=0.03", ("storage", "read_latency")),
        ("storage.simulated.bandwidth=4MiB vector.p99_target=0.5", ("storage", "read_rate")),
        ("vector.p99_target=0.0001", ("compute", "")),
    ],
)
def test_a_missed_target_gets_its_cause(keys, expected):
    result = run(*simulated_index("vector.query_rate=400", *keys.split()), "--duration", 0.1, "--require-au", status=3)
    assert bottleneck(result) == expected


def test_ctrl_c_keeps_the_figures_so_far_and_shows_a_backlog():
    overload = simulated_index("vector.query_rate=1000", "vector.concurrency=1", latency=0.001)
    job = start("run", *overload, "-r", "out", "--live-json", "live")
    wait_until(lambda: Path("live").exists() and re.search(r'"reads": ?[1-9]\d{3}', Path("live").read_text()))
    job.process.send_signal(signal.SIGINT)
    job.finish(status=130)
    assert summary()["feedbench"]["status"] == "interrupted" and summary()["query_count"] > 0
    assert figures(summary())["queries_unanswered"] > summary()["query_count"]


def test_find_max_raises_the_rate_and_the_report_draws_latency_against_it():
    job = simulated_index("vector.p99_target=100")
    done = feedbench("find-max", *job, "-n", 3, "--probe-time", 0.1, "--duration", 0.2, "-r", "out")
    done.says("At least 3 queries per second meet 100 s p99 latency", "a rank carries", "model of DiskANN")
    assert read_json("out/find-max.json")["max_load"] == 3
    feedbench("reportgen", "-r", "out").says("search for 100 s p99 latency: at least 3", "vector.query_rate=3")
    page = Path("mlperf_storage_report.html").read_text()
    assert "queries per second" in page and page.index("p99 latency, s") < page.index("Findings")

    feedbench("find-max", *job, "-n", 1, "--probe-time", 0.1, "--duration", 0.2, "-r", "lower")
    assert json.loads(feedbench("compare", "out", "lower", "--json").out)["same_work"]


def test_at_the_same_rate_the_gate_trips_on_the_latency():
    for folder, latency in (("fast", 0), ("slow", 0.1)):
        job = simulated_index("vector.query_rate=20", "vector.p99_target=100", "vector.search_list=4", latency=latency)
        feedbench("run", *job, "vector.max_queries=2", "--runs", 3, "-r", folder)
    feedbench("compare", "fast", "slow", "--fail-below", 0.5, status=4).says("in p99 latency, ms")


def test_a_workload_with_a_searchs_keys_is_not_taken_for_training():
    Path("mine.yaml").write_text("vector:\n  points: 5000\n")
    for command in ("datagen", "run"):
        feedbench(command, "-w", "mine.yaml", status=2).says("vector.points", "`kind: vector_search`")
    planned = feedbench("run", "-w", "resnet50_h100", "-n", 1, "-p", "vector.points=5000", "--dry-run")
    planned.says("no effect with this command, format, loader and storage: vector.points")


def test_searches_can_be_mixed_compared_and_packed():
    job = simulated_index("vector.max_queries=100", latency=0.0001)
    Path("small.yaml").write_text(feedbench("configview", *job).out)
    searching, _ = json.loads(feedbench("mix", "small.yaml:1", "small.yaml:1", "--json", "-r", "mixed").out)["jobs"]
    assert "queries_per_second" in searching["lost_percentage"]

    feedbench("run", *job, "--flat-out", "--dry-run").says("and 0 us of compute")
    feedbench("run", *job, "--flat-out", "-r", "a")
    feedbench("run", *job, "vector.concurrency=2", "--flat-out", "-r", "b")
    compared = feedbench("compare", "a", "b").says("Queries/s", "p99 query")
    assert "same work" not in compared.out + compared.err
    shutil.copy(ROOT / "configs" / "system.yaml", "system.yaml")
    pack = ["bundle", "--system", "system.yaml", "--json"]
    feedbench("bundle", "--check", json.loads(feedbench(*pack, "-r", "a").out)["archive"])
    forged = read_json("b/summary.json")
    forged["throughput_qps"] *= 2
    Path("b/summary.json").write_text(json.dumps(forged))
    feedbench(*pack, "-r", "b", "-o", "forged", status=None).says("its throughput_qps is not what")


def test_datasize_gives_the_files_and_the_reads():
    size = json.loads(feedbench("datasize", "-w", "diskann-1m", "-n", 1, "--json").out)
    assert (size["bytes_on_disk"], size["read_bytes"]) == (4096 + 8192 * 10**6, 8192)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("vector.beam_width=21", "cannot read 21 nodes from a search list of 20"),
        ("vector.degree=2", "cannot read 4 of a node's 2 neighbours"),
        ("vector.search_list=2000 vector.segments=2", "a segment has only 1500 points"),
        ("vector.segments=100", "a segment of 30 points cannot give each 32 neighbours"),
        ("vector.points=5e9", "the limit is 4294967295"),
        ("vector.cached_nodes=3000", "90% of the 3000 points"),
        ("vector.threads=3 vector.concurrency=2", "3 threads cannot share 2 queries"),
        ("vector.concurrency=10000", "40000 reads in flight"),
        ("vector.query_rate=5 run.flat_out=true", "waits for no arrivals"),
        ("vector.query_rate=100 vector.max_queries=1e12", "longer than the limit"),
        ("vector.element_type=double", "float32"),
    ],
)
def test_settings_that_make_no_sense_are_refused(keys, cause):
    feedbench("run", *index(*keys.split()), status=2).says(cause)
    assert not Path("results").exists()
