"""`datasize` for a customer's job. The expected figures come from the formulas of the manual, or from real runs."""

import json
import math
import re
from pathlib import Path

import pytest
from harness import ANY_AU, ROOT, feedbench, model, of_format, read_json, run, simulated, tiny
from pytest import approx
from stored_runs import MISSED, copy_run, edit, make, own

KIB, MIB, GIB = 2**10, 2**20, 2**30
IMAGES = ["-w", "resnet50", "-g", "h100", "-n", 512]
CUSTOMER = [*IMAGES, "--dataset-size", "40TB", "--checkpoint-model", "llama3-70b", "--checkpoint-interval", "30m"]


def sized(*flags):
    return json.loads(feedbench("datasize", "--json", *flags).out)


def llama3_70b_bytes_of_a_rank(ranks):
    """By "Files and sizes" in docs/checkpoints.md: ZeRO 3, 16-bit weights and a 32-bit optimizer."""
    layers, hidden, feed_forward, vocabulary, tensor = 80, 8192, 28672, 128256, 8
    copies = ranks // tensor
    key_value = hidden // 128 * 8
    matrices = [hidden * (hidden + 2 * key_value), hidden**2, 2 * feed_forward * hidden, feed_forward * hidden]
    parameters = 2 * hidden * vocabulary + hidden + layers * (2 * hidden + sum(matrices))
    layer = 2 * (hidden // copies) + sum(matrix // tensor // copies for matrix in matrices)
    weights = 2 * (hidden * vocabulary // tensor // copies) + hidden // copies + layers * layer
    return 2 * weights + 4 * 3 * (parameters // ranks + 5 * hidden)


def test_512_h100s_40_tb_of_images_and_a_70b_checkpoint_every_30_minutes():
    record, batch, step, samples_a_file = 114660.07, 400, 0.224, 1251
    # A sample is a square of bytes, with about 50 bytes of framing.
    file_bytes = samples_a_file * (math.isqrt(int(record)) ** 2 + 50)
    rank_bytes = llama3_70b_bytes_of_a_rank(512)
    training_seconds = math.ceil(1800 / step) * step
    save_seconds = training_seconds / 0.9 - training_seconds

    def rates(accelerators):
        samples = accelerators * batch / step
        written = accelerators * rank_bytes
        return {
            "accelerators": accelerators,
            "read_bytes_per_second": samples * record,
            "read_bytes_per_second_at_target": 0.9 * samples * record,
            "opens_per_second": samples / samples_a_file,
            "reads_per_second": samples / samples_a_file * math.ceil(file_bytes / (256 * KIB)),
            "write_bytes_per_second": written / save_seconds,
            "mean_write_bytes_per_second": written / (training_seconds + save_seconds),
            "writes_per_second": written / save_seconds / (2 * MIB),
            "peak_bytes_per_second": samples * record,
            "link_gbit_per_second": samples * record * 8 / 1e9,
        }

    answer = sized(*CUSTOMER)
    links = {
        (part, network): tuple(answer[part].pop(network).values())
        for part in ("job", "host")
        for network in ("ethernet", "infiniband")
    }
    assert answer["job"] == approx(rates(512))
    assert answer["host"] == approx(rates(8))
    # The job reads 839 Gbit/s, and a host 13.1.
    assert list(links.values()) == [(2, 800), (2, 800), (1, 25), (1, 100)]
    assert (answer["hosts"], answer["dataset_bytes"], answer["warnings"]) == (64, 40 * 10**12, [])
    assert answer["capacity_bytes"] == 40 * 10**12 + 3 * 512 * rank_bytes
    assert answer["training"]["num_files_train"] == approx(40e12 / file_bytes, rel=2e-4)
    assert answer["checkpoint"]["save_seconds"] == approx(save_seconds)
    assert answer["checkpoint"]["restart_seconds"] == approx(512 * rank_bytes / rates(512)["read_bytes_per_second"])

    printed = feedbench("datasize", *CUSTOMER).says(
        "40.0 TB (36.4 TiB)", "up to 8 accelerators", *answer["assumptions"]
    )
    shown = re.search(r"```text\n(.*?)```", (ROOT / "docs/sizing.md").read_text(), re.DOTALL).group(1)
    assert printed.out.startswith(shown)


def test_flags_and_keys_change_what_is_assumed():
    keys = ["checkpoint.async=true", "checkpoint.keep_last=5", "metric.goodput=0.99", "reader.transfer_size=1MiB"]
    answer = sized(*CUSTOMER, "-c", 128, "-m", 1000, "-p", *keys)
    rank_bytes = llama3_70b_bytes_of_a_rank(512)
    save_seconds = math.ceil(1800 / 0.224) * 0.224 / 0.99 - rank_bytes / 20e9
    host = answer["host"]
    assert answer["capacity_bytes"] == 40 * 10**12 + 6 * 512 * rank_bytes
    assert host["write_bytes_per_second"] == approx(4 * rank_bytes / save_seconds)
    assert host["peak_bytes_per_second"] == approx(host["read_bytes_per_second"] + host["write_bytes_per_second"])
    assert host["reads_per_second"] == approx(137 * host["opens_per_second"])
    assert ["fits in the clients'" in warning for warning in answer["warnings"]] == [True]

    # The hosts are only counted, so a launcher that is not there does no harm.
    assert sized(*CUSTOMER, "--hosts", "a,b", "--mpi-bin", "missing")["host"]["accelerators"] == 256


def test_each_flag_works_without_the_others():
    reads = sized(*IMAGES, "--dataset-size", "1.5 PiB")
    assert (reads["capacity_bytes"], reads["checkpoint"]) == (3 * 2**49, None)
    assert sized(*IMAGES, "--checkpoint-model", "llama3-70b")["checkpoint"]["interval_seconds"] == approx(1800, abs=1)
    assert "describes no model" in sized(*IMAGES, "--checkpoint-interval", "1h")["warnings"][0]

    # These files differ in size, and are saved after every second epoch.
    volumes = sized("-w", "unet3d", "-g", "h100", "-n", 64, "--dataset-size", "40TB")
    files = volumes["training"]["num_files_train"]
    assert files == approx(40e12 / 146600628, rel=0.01)
    assert volumes["checkpoint"]["interval_seconds"] == approx(2 * (files // (64 * 7)) * 0.323)

    saves = sized("-w", "llama3-70b", "-n", 64, "--checkpoint-interval", "15m")
    assert (saves["training"], saves["job"]["write_bytes_per_second"]) == (None, approx(978406572032 / 100))

    whole_job = ["-w", "llama3-70b-job", "-n", 256]
    own_saves = sized(*whole_job, "--dataset-size", "60TB")["checkpoint"]
    assert own_saves["interval_seconds"] == approx(33 * 18.7)
    assert (own_saves["async"], own_saves["goodput_target_percentage"]) == (True, 95)
    assert own_saves["bytes"] == approx(789 * GIB, rel=1e-3)
    # Every rank reads all of PyTorch's metadata.
    assert own_saves["bytes"] < own_saves["restart_bytes"] < 1.1 * own_saves["bytes"]
    hourly = sized(*whole_job, "--checkpoint-interval", "1h")["checkpoint"]
    assert (hourly["bytes"], hourly["interval_seconds"]) == (own_saves["bytes"], approx(193 * 18.7))
    other = sized(*whole_job, "--checkpoint-model", "llama3-70b")["checkpoint"]
    assert (other["bytes"], other["interval_seconds"]) == (256 * llama3_70b_bytes_of_a_rank(256), approx(33 * 18.7))


@pytest.mark.parametrize("in_background", [False, True])
def test_the_plan_of_a_long_run_has_the_same_rate_of_writes(in_background):
    job = ["-w", "llama3-70b-job", "-n", 256, "-p", f"checkpoint.async={in_background}", "train.epochs=1000"]
    plan = feedbench("run", *job, "--dry-run").out
    planned = float(re.search(r"([\d.]+) GiB/s of writes during a save", plan).group(1))
    assert sized(*job, "--checkpoint-interval", "10m")["job"]["write_bytes_per_second"] / GIB == approx(
        planned, rel=0.005
    )


PATTERNS = {
    "tfrecord": tiny(record_length=100_000, transfer_size=65536),
    "tfrecord by record": tiny(transfer_size=0),
    "webdataset": of_format("webdataset", transfer_size=8192),
    "npz": of_format("npz", num_samples_per_file=1, record_length=600_000),
    "npy of many samples": of_format("npy"),
    "jpeg": of_format("jpeg", record_length=65536),
    "hdf5": of_format("hdf5"),
    "indexed_binary": of_format("indexed_binary", num_samples_per_file=32),
    "parquet": of_format("parquet", "reader.loader_version=v3.0", "dataset.parquet.row_group_size=2"),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_the_calls_of_a_sample_are_those_of_a_real_run(name):
    flags = [*PATTERNS[name], "-p", "workflow.checkpoint=false", "train.computation_time=0.001", "-n", 1]
    counted = run(*flags, "-p", "workflow.generate_data=true")["feedbench"]
    expected = sized(*flags, "--dataset-size", "1TB")["training"]
    assert expected["calls"] == "counted"
    for calls in ("opens", "reads"):
        assert counted["storage"][calls] == approx(expected[f"{calls}_per_sample"] * counted["samples_read"])
    assert counted["bytes_read"] == approx(expected["bytes_per_sample"] * counted["samples_read"], rel=0.03)


def test_the_calls_of_the_largest_built_in_files_are_counted():
    answer = sized("-w", "dlrm", "-g", "b200", "-n", 8, "--dataset-size", "40TB")["training"]
    # One open for the footer, and one for each row group.
    assert (answer["calls"], answer["opens_per_sample"]) == ("counted", approx((1 + 250) / 1536000))


def test_the_calls_of_files_too_large_to_make_are_estimated():
    answer = sized(*IMAGES, "--dataset-size", "1PB", "-p", "dataset.num_samples_per_file=1000000")["training"]
    assert (answer["calls"], answer["opens_per_sample"]) == ("estimated", 1e-6)
    assert answer["reads_per_sample"] == approx(114660.07 / (256 * KIB), rel=1e-5)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--dataset-size 40", "has no unit"),
        ("--dataset-size 40T", "unknown here, or ambiguous"),
        ("--dataset-size 40Tb", "unit of bits"),
        ("--dataset-size 1,5TB", "is not a size"),
        ("--dataset-size 1e999TB", "is not a size"),
        ("--dataset-size 0TB", "out of range"),
        ("--dataset-size 1e300EB", "out of range"),
        ("--dataset-size 40kB", "smaller than one sample"),
        ("--checkpoint-interval 0", "out of range"),
        ("--checkpoint-model cosmoflow", "describes no model"),
        ("--checkpoint-model llama3-405b -p model.parallelism.tensor=3", "512 is no multiple of 96"),
        ("--checkpoint-model llama3-8b -p metric.goodput=1", "no rate of writes"),
        ("--checkpoint-model llama3-8b --checkpoint-interval 1 -p checkpoint.async=true metric.goodput=0.999", "copy"),
        ("--dataset-size 40TB -c 513", "no more hosts than accelerators"),
        ("--dataset-size 40TB -p train.computation_time=0", "no compute time"),
        ("--measured nowhere", "is no folder"),
        ("--measured .", "no complete result"),
    ],
)
def test_what_cannot_be_sized_gets_one_error(flags, cause):
    done = feedbench("datasize", *IMAGES, *flags.split(), status=2).says(cause)
    assert (done.out, done.err.count("error:")) == ("", 1)


# Multiples of a measured system.

SMALL = simulated(au=ANY_AU)
SMALL_JOB = [*SMALL, "-n", 8000, "--dataset-size", "1TB"]
SMALL_JOB_READS = 8000 * 2 / 0.01 * 4096


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Runs on simulated storage. The tests pass copies off as those of real systems."""
    folder = tmp_path_factory.mktemp("results")
    make(folder, "run", *SMALL, "-n", 1, "-r", "paced")
    make(folder, "run", *SMALL, "-n", 1, "-r", "flat", "--flat-out")
    make(folder, "find-max", *SMALL, "-n", 1, "-r", "search", "-p", "dataset.num_files_train=64")
    make(folder, "checkpoint", *model(), "storage.storage_type=simulated", "-n", 2, "-r", "saves")
    return folder


def figure(key, value):
    def change(summary):
        for part in (summary["metric"], summary["feedbench"]):
            if key in part:
                part[key] = value
        summary["feedbench"]["figures"][key]["value"] = value

    return change


REAL = own(simulated=False)


def ceiling(mib_per_second, *, reached=True):
    return REAL, figure("ceiling_MB_per_second", mib_per_second), own(ceiling_reached=reached)


def test_multiples_of_a_measured_system_for_reads_and_saves(results):
    copy_run(results / "flat", "tree/old", 0, *ceiling(900))
    copy_run(results / "flat", "tree/new", 1, *ceiling(1100))
    copy_run(results / "paced", "tree/paced", 2, REAL)
    copy_run(results / "flat", "tree/failed", 3, *ceiling(9000), own(status="failed"))
    copy_run(results / "saves", "saves", 4, REAL, figure("save_checkpoint_io_mean_GB_per_second", 0.5))
    job = [*SMALL_JOB, "--checkpoint-model", "llama3-70b", "--checkpoint-interval", "30m", "-p", "metric.goodput=0.9"]
    both = [*job, "--measured", "tree", "--measured", "saves/summary.json"]
    of_reads = SMALL_JOB_READS / (1000 * MIB)
    of_saves = 8000 * llama3_70b_bytes_of_a_rank(8000) / 200 / (0.5 * GIB)

    answer = sized(*both)
    measured = answer["measured"]
    assert (measured["reads"]["multiple"], measured["reads"]["runs"]) == (approx(of_reads), 2)
    assert measured["multiple"] == measured["saves"]["multiple"] == approx(of_saves)
    assert measured["systems"] == measured["clients"] == math.ceil(of_saves)
    assert (measured["set_by"], measured["is_upper_bound"]) == ("saves", False)
    failed, passed_over = answer["warnings"]
    assert "it is failed" in failed and "1 other result is passed over" in passed_over
    feedbench("datasize", *both).says(f"Needed:     {math.ceil(of_saves)} × the measured system", "linear scaling")

    feedbench("datasize", *job, "--measured", "tree/new").says("leaves out the saves", "set by the reads alone")
    assert not sized(*job, "--measured", "tree/paced")["measured"]["is_upper_bound"]
    feedbench("datasize", *job, "--measured", "tree/failed", status=2).says("it is failed")
    feedbench("datasize", *SMALL_JOB, "--measured", "saves", status=2).says("no rate of anything")


def test_a_result_that_may_mislead_is_called_so(results):
    def cached(summary):
        summary["feedbench"]["hosts"][0]["served_from_cache"] = True

    def held_back(summary):
        summary["feedbench"]["goal"]["met"] = False
        summary["feedbench"]["bottleneck"] = summary["feedbench"]["verdict"]["bottleneck"] = "storage"

    copy_run(results / "paced", "met", 0, REAL)
    copy_run(results / "paced", "missed", 0, REAL, MISSED, held_back)
    copy_run(results / "flat", "unreached", 0, *ceiling(100, reached=False))
    copy_run(results / "flat", "cached", 0, *ceiling(100), cached)
    feedbench("datasize", *SMALL_JOB, "--measured", "met").says("only a lower bound", "met its target", "at most")
    feedbench("datasize", *SMALL_JOB, "--measured", "unreached").says("only a lower bound", "ceiling was not reached")
    feedbench("datasize", *SMALL_JOB, "--measured", "cached").says("warning: cached was served by the clients' caches")
    feedbench("datasize", *SMALL_JOB, "--measured", results / "flat").says("is of simulated storage")
    feedbench("datasize", *IMAGES, "--measured", "missed").says("another pattern", "size of a sample 4.00 KiB, not")

    missed = sized(*SMALL_JOB, "--measured", "missed")["measured"]
    delivered = read_json("missed/summary.json")["feedbench"]["figures"]["measured_io_MB_per_second"]["value"]
    assert (missed["multiple"], missed["is_upper_bound"]) == (approx(SMALL_JOB_READS / (delivered * MIB)), False)


def test_a_search_gives_its_ceiling_or_else_its_maximum(results):
    record = read_json(results / "search/find-max.json")
    of_ceiling = sized(*SMALL_JOB, "--measured", results / "search")["measured"]["reads"]
    assert (of_ceiling["source"], of_ceiling["bytes_per_second"]) == ("ceiling", record["ceiling_MB_per_second"] * MIB)

    # As the first release wrote it.
    Path("find-max.json").write_text(json.dumps({key: record[key] for key in record if "ceiling" not in key}))
    edit("find-max.json", lambda search: search.update(hosts=4))
    answer = sized(*SMALL_JOB, "--measured", "find-max.json")["measured"]
    multiple = SMALL_JOB_READS / (record["confirmations"][-1]["rate"] * MIB)
    assert (answer["reads"]["source"], answer["is_upper_bound"]) == ("maximum", True)
    assert (answer["multiple"], answer["clients"]) == (approx(multiple), math.ceil(4 * multiple))
