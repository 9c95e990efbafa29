"""run --flat-out, and what find-max makes of it. scripts/check-ceilings holds the figures to their arithmetic."""

import json
import re
from pathlib import Path

import pytest
from harness import ANY_AU, feedbench, model, of_format, read_json, run, simulated, strace, take_trace, tiny

CEILING = ("ceiling_MB_per_second", "ceiling_accelerators", "idle_read_latency_seconds")


def test_a_flat_out_run_only_reads_and_never_claims_more_than_the_storage_has():
    # Paced, this job would compute for an hour, and save and evaluate too.
    flags = simulated("unet3d", computation_time=100, bandwidth="1MiB", read_latency=0.005, record_length=16384)
    more = ["checkpoint.checkpoint_after_epoch=1", "workflow.evaluation=true", "reader.preprocess_time=100"]
    own = run(*flags, *more, "dataset.num_samples_per_file=1", "dataset.num_files_train=16", "--flat-out")["feedbench"]
    rate, accelerators, idle_seconds = (own["figures"][key]["value"] for key in CEILING)
    assert [own[key] for key in CEILING] == [rate, accelerators, idle_seconds]
    assert own["measured_io_MB_per_second"] <= rate <= 1.03 and idle_seconds >= 0.005
    bytes_a_step = own["bytes_read"] / own["steps_per_epoch"]
    assert accelerators == pytest.approx(rate * 2**20 / (bytes_a_step / 100))
    assert own["bytes_written"] == 0 and "goal" not in own and own["rules"]["division"] == "none"
    assert any("an epoch took only" in warning for warning in own["warnings"])


def test_the_ceiling_in_accelerators_goes_by_the_bytes_that_a_sample_really_takes():
    flags = of_format("csv", num_samples_per_file=1)
    feedbench("datagen", *flags)
    own = run(*flags, "--flat-out", "--no-drop-caches")["feedbench"]
    bytes_a_step = own["bytes_read"] / own["steps_per_epoch"]
    assert bytes_a_step > 2 * 2 * 4096
    assert own["ceiling_accelerators"] == pytest.approx(own["ceiling_MB_per_second"] * 2**20 / (bytes_a_step / 0.01))
    assert own["hosts"][0]["cache_clearing"] == "none"


def test_the_idle_probe_makes_one_small_uncached_read_at_a_time_on_one_rank():
    flags = tiny(num_files_train=4)
    feedbench("datagen", *flags)
    result = run(*flags, "-n", 2, "--flat-out", via=strace("pread64,read,fadvise64"))
    assert result["feedbench"]["hosts"][0]["cache_clearing"] == "file_by_file"
    last = take_trace()[-40:]
    assert all("DONTNEED" in line for line in last[0::2])
    reads = [re.search(r", (\d+), (\d+)\) += ", line) for line in last[1::2]]
    assert all(int(read[1]) <= 4096 and int(read[2]) >= 8192 for read in reads)
    assert len({read[2] for read in reads}) > 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([*simulated(computation_time=0)], "no ceiling can be given in accelerators"),
        ([*tiny(data_loader="synthetic")], "no ceiling"),
        ([*simulated(), "--require-au"], "excludes"),
        (["-w", "resnet50", "-g", "h100", "-c", "closed"], "run.flat_out"),
        ([*model(), "kind=checkpoint", "-n", 2], "no compute time to leave out"),
    ],
)
def test_a_job_without_a_ceiling_is_refused(flags, cause):
    feedbench("run", *flags, "--flat-out", status=2).says(cause)


def test_a_search_reports_its_ceiling_logs_its_probes_and_can_be_planned():
    flags = [*simulated(num_files_train=64, au=ANY_AU, computation_time=0.001, read_threads=1), "-n", 2, "-r", "out"]
    feedbench("find-max", *flags, "--dry-run").says("from 1 to 2", "flat-out probes", "cleared before each epoch")
    feedbench("find-max", *flags, "--dry-run", "--no-drop-caches").says("never cleared")
    assert not Path("out").exists()
    found = json.loads(feedbench("find-max", *flags, "--probe-time", 0.01, "--label", "fw=4.2", "--json").out)
    assert all(found[key] > 0 for key in CEILING) and found["labels"] == {"fw": "4.2"}
    assert found["ceiling_MB_per_second"] in [probe["ceiling_MB_per_second"] for probe in found["flat_out_probes"]]
    assert found["probes"][0]["accelerators"] == 2
    assert read_json("out/confirm-2/summary.json")["feedbench"]["labels"] == {"fw": "4.2"}
    log = Path("out/find-max.log").read_text()
    assert log.count("Launching: ") >= len(found["flat_out_probes"]) + len(found["probes"])
    assert all(part in log for part in ("Flat out with 1 accelerator", "Probe with 2", "Epoch 1", "At least 2"))


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["firmware"], "is not NAME=VALUE"),
        (["firmware="], "has no value"),
        (["a=1", "a=2"], "repeats the name"),
        (["a=1\n2"], "one line"),
        (["a=" + "x" * 300], "256 bytes"),
        (["password=hunter22"], "looks like a secret"),
    ],
)
def test_a_bad_label_is_refused(labels, cause):
    done = feedbench("run", *simulated(), *[word for label in labels for word in ("--label", label)], status=2)
    assert cause in done.err and "hunter22" not in done.err
