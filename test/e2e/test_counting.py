"""Steps, samples, bytes and the figures that come from them."""

import re
import statistics
from datetime import datetime
from pathlib import Path

import pytest
import yaml
from harness import (
    FEEDBENCH,
    OPEN_MPI,
    data_files,
    feedbench,
    read_json,
    run,
    simulated,
    strace,
    summary,
    take_trace,
    tiny,
)


def steps_of(rank):
    return len(read_json(f"out/{rank}_output.json")["1"]["compute"]["block1"])


def test_32_accelerators_are_32_in_the_result():
    # Records of 16 bytes keep the three million samples small.
    flags = tiny(num_files_train=2395, num_samples_per_file=None, batch_size=None, record_length=16)
    feedbench("datagen", *flags, "-n", 2)
    result = run(*flags, "-n", 32)
    assert result["num_accelerators"] == len(list(Path("out").glob("*_output.json"))) == 32
    assert [steps_of(rank) for rank in range(32)] == [234] * 32
    assert result["feedbench"]["samples_read"] == 234 * 400 * 32
    assert [host["ranks"] for host in result["feedbench"]["hosts"]] == [32]


@pytest.mark.parametrize("loader", ["tensorflow", "pytorch"])
@pytest.mark.parametrize(
    ("files", "samples", "batch", "ranks", "steps"), [(100, 1, 3, 7, 4), (145, 1, 16, 3, 3), (2, 1251, 100, 5, 5)]
)
def test_uneven_counts_give_equal_steps_and_no_byte_twice(loader, files, samples, batch, ranks, steps):
    flags = tiny(num_files_train=files, num_samples_per_file=samples, batch_size=batch, data_loader=loader)
    feedbench("datagen", *flags)
    result = run(*flags, "-n", ranks, via=strace("pread64"))["feedbench"]
    assert [steps_of(rank) for rank in range(ranks)] == [steps] * ranks
    assert result["samples_read"] == steps * batch * ranks
    assert result["samples_left_over"] == files * samples - result["samples_read"]
    reads = sorted(
        (name, int(offset), int(size))
        for name, offset, size in (re.search(r"(img_\w+).*, (\d+)\) = (\d+)", line).groups() for line in take_trace())
    )
    assert all(a[0] != b[0] or a[1] + a[2] <= b[1] for a, b in zip(reads, reads[1:], strict=False))
    assert sum(size for *_, size in reads) >= result["samples_read"] * 4096


@pytest.mark.parametrize("workload", ["resnet50", "unet3d"])
@pytest.mark.parametrize("odirect", [False, True])
def test_bytes_opens_and_reads_are_what_strace_counts(workload, odirect):
    flags = tiny(workload, record_length=100000, record_length_stdev=20000, epochs=2, odirect=odirect)
    feedbench("datagen", *flags)
    result = run(*flags, "-n", 3, via=strace("read,pread64,readv,preadv,preadv2,openat"))["feedbench"]
    trace = take_trace()
    reads = [int(line.rsplit("= ", 1)[1]) for line in trace if "openat(" not in line]
    assert (result["bytes_read"], result["storage"]["reads"]) == (sum(reads), len(reads))
    assert sum(map(sum, result["storage"]["bytes_by_epoch_and_second"])) == sum(reads)
    # A direct run first tries one open, to fail early where that is refused.
    assert result["storage"]["opens"] == len(trace) - len(reads) - odirect
    assert all(("O_DIRECT" in line) == odirect for line in trace if "openat(" in line)


def test_an_epoch_of_one_step_is_refused_with_the_files_needed():
    done = feedbench("run", "-w", "unet3d", "-g", "h100", "-n", 13, "-r", "out", status=2)
    done.says("only 1 step", "dataset.num_files_train=182")
    assert not Path("out").exists()


def test_four_steps_on_slow_storage_are_too_short_to_trust():
    tenth = 6 * 7 * 4096 / 0.05 / 10
    flags = tiny("unet3d", num_files_train=168, num_samples_per_file=1, batch_size=7, computation_time=0.05)
    flags += ["-p", "storage.storage_type=simulated", "-p", f"storage.simulated.bandwidth={2 * tenth}"]
    feedbench("run", *flags, "-n", 6, "-r", "out").says("too short to trust")
    assert summary()["feedbench"]["too_short"]
    assert summary()["feedbench"]["whole_epoch_au_percentage"] < 10


@pytest.mark.parametrize("loader", ["tensorflow", "pytorch"])
def test_each_epoch_reads_everything_once_in_a_new_order_that_the_seed_decides(loader):
    shuffled = {"num_files_train": 4, "epochs": 3, "file_shuffle": "seed", "sample_shuffle": "seed", "read_threads": 0}
    flags = tiny(**shuffled, data_loader=loader, transfer_size=0)
    feedbench("datagen", *flags)

    def order(*more):
        run(*flags, *more, via=strace("pread64"))
        return [re.search(r"(img_\d).*, 12, (\d+)\)", line).groups() for line in take_trace() if ", 12, " in line]

    first = order()
    epochs = [tuple(first[at : at + 32]) for at in (0, 32, 64)]
    assert len(first) == 96 and len(set(epochs)) == 3
    assert all(len(set(epoch)) == 32 for epoch in epochs)
    assert order() == first
    assert order("-p", "train.seed=5") != first


def test_a_rank_that_starts_late_costs_the_first_epoch_nothing():
    late = ["sh", "-c", '[ "$OMPI_COMM_WORLD_RANK" = 0 ] || { sleep 1; date +%s.%N > arrived; }; exec "$0" "$@"']
    run(*simulated(), via=[*OPEN_MPI, "-n", 2, *late], program=FEEDBENCH)
    ended = datetime.fromisoformat(read_json("out/per_epoch_stats.json")["1"]["end"]).timestamp()
    assert read_json("out/0_output.json")["1"]["duration"]["block1"] <= ended - float(Path("arrived").read_text())


@pytest.mark.parametrize("loader", ["tensorflow", "pytorch"])
def test_au_is_the_bandwidth_delivered_over_the_demand_and_simulated_storage_caps_it(loader):
    demand = 2 * 2 * (4096 + 53) / 0.01
    flags = simulated(num_files_train=200, num_samples_per_file=1, read_threads=2, data_loader=loader)
    result = run(*flags, "-p", f"storage.simulated.bandwidth={0.4 * demand}", "-n", 2)["feedbench"]
    assert result["simulated"] and result["bytes_read"] == 200 * (4096 + 53)
    seconds = [read_json(f"out/{rank}_output.json")["1"]["duration"]["block1"] for rank in range(2)]
    delivered = statistics.mean(result["bytes_read"] / each for each in seconds)
    assert result["whole_epoch_au_percentage"] == pytest.approx(100 * delivered / demand)
    assert result["whole_epoch_au_percentage"] <= 40
    assert result["measured_io_MB_per_second"] * 2**20 <= 0.4 * demand


@pytest.mark.parametrize("evaluation", [False, True])
@pytest.mark.parametrize("checkpoint", [False, True])
def test_the_summary_follows_from_the_records_of_each_step(checkpoint, evaluation):
    flags = tiny("unet3d", epochs=5, checkpoint=checkpoint, evaluation=evaluation, num_files_eval=2, eval_time=0.004)
    flags += ["-p", "checkpoint.model_size=3000001", "-p", "train.computation_time={mean:0.004,stdev:0.001}"]
    feedbench("datagen", *flags)
    metric = run(*flags, "-n", 2)["metric"]
    ranks = [read_json(f"out/{rank}_output.json") for rank in range(2)]
    for phase, block in [("train", "block1"), ("eval", "eval")][: 1 + evaluation]:
        for epoch in range(5):
            records = [{key: value.get(block) for key, value in rank[str(epoch + 1)].items()} for rank in ranks]
            for record in records:
                seconds = 2 * len(record["compute"]) / record["throughput"] / (2 if phase == "eval" else 1)
                assert sum(record["proc"]) <= seconds + 1e-6
                au = 100 * sum(record["compute"][1:]) / (seconds - record["proc"][0])
                assert record["au"] == pytest.approx(au, abs=1e-3)
            assert metric[f"{phase}_au_percentage"][epoch] == pytest.approx(statistics.mean(r["au"] for r in records))
            rate = metric[f"{phase}_throughput_samples_per_second"][epoch]
            assert rate == pytest.approx(sum(record["throughput"] for record in records))
        assert metric[f"{phase}_au_stdev_percentage"] == pytest.approx(
            statistics.pstdev(metric[f"{phase}_au_percentage"])
        )
    assert ("eval_au_mean_percentage" in metric, "checkpoint_size_GB" in metric) == (evaluation, checkpoint)
    saved = {str(path): path.stat().st_size for path in Path().glob("checkpoints/**/*.pt")}
    assert saved == ({"checkpoints/unet3d/global_epoch5_step16/model_states-0.pt": 3000001} if checkpoint else {})
    assert ("ckpt1" in read_json("out/per_epoch_stats.json")["5"]) == checkpoint


def test_checkpoints_by_step_cut_the_epoch_into_blocks_and_spare_foreign_ones():
    flags = tiny("unet3d", steps_between_checkpoints=6, total_training_steps=15, model_size=1000, checkpoint_folder="c")
    feedbench("datagen", *flags)
    for _ in range(2):
        run(*flags, "-p", "checkpoint.type=all_ranks", "-n", 2)
    blocks = read_json("out/1_output.json")["1"]["compute"]
    assert {name: len(steps) for name, steps in blocks.items()} == {"block1": 6, "block2": 6, "block3": 3}
    saved = list(Path("c").glob("*/*.pt"))
    assert len({path.read_bytes() for path in saved}) == 4
    Path("c/.feedbench/global_epoch1_step12.json").unlink()
    feedbench("run", *flags, status=2).says("global_epoch1_step12", "did not write")


@pytest.mark.parametrize("workload", ["resnet50", "unet3d"])
def test_published_reader_settings_run(workload):
    feedbench("datagen", *tiny(workload))
    size = sum(path.stat().st_size for path in data_files())
    settings = [{"transfer_size": size} for size in (0, 256, 104857600)]
    for setting in [*settings, {"prefetch_size": 0}, {"read_threads": 1}, {"read_threads": 96}]:
        result = run(*tiny(workload, **setting, computation_time=0.001), "-n", 2)["feedbench"]
        assert result["samples_read"] == 64
        assert workload == "unet3d" or result["bytes_read"] == size


def test_the_log_and_the_terminal_end_with_the_metric_block():
    out = feedbench("run", *simulated(), "-n", 2, "-r", "out").out
    block = out.splitlines()[-7:]
    assert block[1] == "[METRIC] Number of Simulated Accelerators: 2"
    assert Path("out/dlio.log").read_text().splitlines()[-7:] == block
    overrides = yaml.safe_load(Path("out/configs/overrides.yaml").read_text())
    assert overrides[0] == "workload=resnet50_h100" and "++workload.reader.batch_size=2" in overrides


def test_result_files_have_every_key_of_dlio_with_its_type(theirs):
    def compare(ours, other, path):
        assert type(ours) is type(other), path
        if isinstance(other, list):
            compare(ours[0], other[0], path)
        elif isinstance(other, dict) and path not in ("host_cpuinfo", "host_meminfo"):
            for key, value in other.items():
                compare(ours[key], value, key)

    run(*simulated(), "-n", 2)
    for name in ("summary.json", "per_epoch_stats.json", "1_output.json"):
        compare(read_json(f"out/{name}"), read_json(theirs / "results" / "dlio-2-ranks" / name), name)
