"""A fitted workload says what the job did, and its twin makes the job's calls."""

import re
import sys
from collections import Counter
from pathlib import Path

import h5py
import numpy
import pytest
import traces
from harness import ANY_AU, FEEDBENCH, data_files, feedbench, needs_plain_build
from PIL import Image
from pytest import approx
from recorded import events, fit, record, stand_in_job, uneven_sizes, write_files
from traces import Event

TWIN = ["-w", "job.yaml", "-p", "dataset.data_folder=data/twin"]


def load_on(folder):
    """What the recorded job has asked of the data files below a folder."""
    trace = events()
    opens = [
        event
        for event in trace
        if event.kind == "open" and folder in event.text and "feedbench" not in event.text.split(folder)[1]
    ]
    handles = {event.values[0] for event in opens} - {0}
    reads = [event.values for event in trace if event.kind == "read" and event.values[0] in handles and event.values[3]]
    return {"opens": len(handles), "reads": len(reads), "bytes": sum(read[3] for read in reads)}, reads


def assert_twin_is_like_job(folder="/secret-set/", margin=0.05):
    """Returns the reads of the job and of its twin."""
    of_job, job_reads = load_on(folder)
    feedbench("datagen", *TWIN)
    record(FEEDBENCH, "run", *TWIN, f"metric.au={ANY_AU}", "-r", "out")
    of_twin, twin_reads = load_on("/twin/")
    assert of_twin == approx(of_job, rel=margin)
    return job_reads, twin_reads


def supply_steps(batch_size):
    """Sets what `fit` has left to the user."""
    workload = re.sub(r"batch_size: .*", f"batch_size: {batch_size}", Path("job.yaml").read_text())
    Path("job.yaml").write_text(re.sub(r"computation_time: .*", "computation_time: 0.002", workload))


def keys_of(fitted, expected):
    return {key: fitted.keys.get(key) for key in expected}


def step_of(fitted):
    return float(fitted.keys.get("train.computation_time") or fitted.keys["train.computation_time.mean"])


@pytest.mark.parametrize(
    ("how", "files", "samples_a_file", "expected"),
    [
        ("whole", 400, 1, {"reader.read_sizes": ["buffered", "4096"], "reader.sample_shuffle": "seed"}),
        ("labelled", 400, 1, {"dataset.side_files": [{"bytes": "200", "stdev": "0"}]}),
        ("rows", 4, 100, {"reader.read_type": "on_demand", "dataset.record_length_bytes": "20005"}),
        ("stream", 8, 48, {"reader.iterable": "true", "reader.read_sizes": "65536"}),
    ],
)
def test_the_twin_makes_the_calls_of_a_job_whose_steps_are_seen(how, files, samples_a_file, expected):
    write_files(
        uneven_sizes(files) if samples_a_file == 1 else [512 * (how == "rows") + 20000 * samples_a_file] * files
    )
    write_files([200] * files, "tag")
    record(*stand_in_job(how, files, samples_a_file, "notes"))
    fitted = fit().says("/data/secret-set/", "A trace cannot see page faults")
    expected |= {"dataset.num_files_train": str(files), "dataset.num_samples_per_file": str(samples_a_file)}
    expected |= {"reader.batch_size": "8", "reader.read_threads": "2", "reader.prefetch_size": "4", "train.epochs": "1"}
    assert keys_of(fitted, expected) == expected
    assert step_of(fitted) >= 0.02 and "SET THIS" not in fitted.out
    assert float(re.search(r"explains ([\d.]+)%", fitted.err).group(1)) > 99
    assert_twin_is_like_job()


@pytest.mark.parametrize(
    ("how", "files", "samples_a_file"), [("whole", 400, 1), ("labelled", 400, 1), ("rows", 4, 100)]
)
def test_without_steps_the_calls_are_fitted_and_the_step_is_left_to_the_user(how, files, samples_a_file):
    write_files(uneven_sizes(files) if samples_a_file == 1 else [512 + 20000 * samples_a_file] * files)
    write_files([200] * files, "tag")
    record(*stand_in_job(how, files, samples_a_file, workers=3))
    fitted = fit().says("No PyTorch DataLoader", "SET THIS: train.computation_time=")
    assert re.search(r"# SET THIS: .*\n(  #.*\n)*  computation_time:", fitted.out)
    assert fitted.keys["reader.read_threads"] == "3"
    supply_steps(8)
    assert_twin_is_like_job()


def test_a_twin_has_any_size_and_the_jobs_distribution():
    sizes = uneven_sizes(400)
    write_files(sizes)
    record(*stand_in_job("whole", 400, 1, "notes", step_ms=1))
    fit()
    for files in (40, 400, 1000):
        feedbench("datagen", *TWIN, f"dataset.num_files_train={files}")
        twin = [path.stat().st_size for path in data_files("data/twin")]
        assert len(twin) == files and numpy.mean(twin) == approx(numpy.mean(sizes), rel=0.05)
    assert numpy.percentile(twin, [10, 50, 90]) == approx(numpy.percentile(sizes, [10, 50, 90]), rel=0.05)


def test_saves_give_their_size_interval_and_sync():
    write_files([5000] * 160)
    record(*stand_in_job("whole", 160, 1, "notes", "saves"))
    expected = {"model.model_size_bytes": "300000", "checkpoint.steps_between_checkpoints": "5"}
    expected |= {"checkpoint.fsync": "true", "checkpoint.keep_last": "1", "workflow.checkpoint": "true"}
    assert keys_of(fit().says("SET THIS: checkpoint.checkpoint_folder"), expected) == expected
    assert_twin_is_like_job()
    writes = [event.values[3] for event in traces.on_file(events(), ".pt") if event.kind == "write"]
    assert sum(writes) == 4 * 300000


def test_neither_the_workload_nor_the_report_has_a_name_or_a_byte_of_the_data():
    write_files(uneven_sizes(160))
    write_files([200] * 160, "tag")
    record(*stand_in_job("labelled", 160, 1, "notes", "saves"))
    shared = feedbench("fit", "--report", "job.trace").says("Report: job.html").out + Path("job.html").read_text()
    assert shared.count("<svg") == 3 and "side_file" in Path("job.html").read_text()
    paths = [path.absolute() for path in Path("data").rglob("*")]
    names = {part for path in paths for part in (path.name, path.stem)} | {".dat", ".tag", Path.cwd().name, "job.trace"}
    assert len(names) > 480 and not [
        name for name in [*names, "secret", "SECRET"] if re.search(rf"{re.escape(name)}\b", shared)
    ]


def test_a_report_replaces_only_a_report():
    write_files([5000] * 32)
    record(*stand_in_job("whole", 32, step_ms=1))
    for _ in range(2):
        feedbench("fit", "job.trace", "--report", "page.html")
    Path("page.html").write_text("mine")
    feedbench("fit", "job.trace", "--report", "page.html", status=2).says("is no report of feedbench's")
    assert Path("page.html").read_text() == "mine"


def most_open_at_once(trace, ending):
    calls = [event for event in traces.on_file(trace, ending) if event.kind in ("open", "close")]
    return max(numpy.cumsum([1 if event.kind == "open" else -1 for event in calls]))


@pytest.mark.parametrize(
    ("workload", "keys", "format_name", "threads"),
    [
        ("unet3d", "num_files_train=84 record_length=2000000 record_length_stdev=900000", "npz", 4),
        ("resnet50", "num_files_train=48 num_samples_per_file=40", "tfrecord", 8),
    ],
)
def test_our_own_workloads_give_back_their_sizes_reads_and_open_files(workload, keys, format_name, threads):
    flags = ["-w", workload, "-g", "h100", "-p", *[f"dataset.{key}" for key in keys.split()], "train.epochs=1"]
    flags += ["dataset.data_folder=data/own", "workflow.checkpoint=false", "train.computation_time=0.05"]
    flags += [f"reader.batch_size={7 if workload == 'unet3d' else 32}", f"metric.au={ANY_AU}"]
    feedbench("datagen", *flags)
    record(FEEDBENCH, "run", *flags, "-r", "first")
    fitted = fit()
    assert (fitted.keys["dataset.format"], fitted.keys["reader.read_threads"]) == (format_name, str(threads))
    supply_steps(4)
    open_in_job = most_open_at_once(events(), format_name)

    job_reads, twin_reads = assert_twin_is_like_job("/own/")
    for reads in (job_reads, twin_reads):
        assert Counter(read[3] for read in reads).most_common(1)[0][0] == 262144
    sizes = [[path.stat().st_size for path in data_files(folder)] for folder in ("data/own", "data/twin")]
    assert numpy.percentile(sizes[1], [10, 50, 90]) == approx(numpy.percentile(sizes[0], [10, 50, 90]), rel=0.06)
    # Each of unet3d's readers has one file, and they need not all have it at one moment.
    limit = 3 * threads if workload == "resnet50" else threads
    for most_open in (open_in_job, most_open_at_once(events(), format_name)):
        assert limit - 2 * threads < most_open <= limit


def write_pictures():
    Path("data/secret-set").mkdir(parents=True)
    for number in range(200):
        pixels = numpy.random.default_rng(number).integers(0, 256, (100 + number, 300, 3), numpy.uint8)
        Image.fromarray(pixels).save(f"data/secret-set/{number}.jpg", quality=95)
    return "from PIL import Image\nfor path in paths: Image.open(path).load()"


def write_arrays():
    Path("data/secret-set").mkdir(parents=True)
    with h5py.File("data/secret-set/all.h5", "w") as file:
        file["rows"] = numpy.ones((300, 70000), numpy.uint8)
    return "import h5py\nrows = h5py.File(paths[0])['rows']\nfor row in random.sample(range(300), 300): rows[row]"


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (write_pictures, {"dataset.format": "jpeg", "reader.read_sizes": "pil"}),
        (write_arrays, {"dataset.format": "pattern", "reader.read_type": "memory", "reader.sample_shuffle": "seed"}),
    ],
)
def test_real_libraries_are_told_from_their_own_files_and_fitted(write, expected):
    record(sys.executable, "-c", "import glob, random\npaths = glob.glob('data/secret-set/*')\n" + write())
    fitted = fit()
    assert keys_of(fitted, expected) == expected
    supply_steps(4)
    assert_twin_is_like_job()


def test_a_mapped_dataset_names_the_key_to_set():
    write_files([1000000] * 2)
    script = "import glob, numpy\nfor path in glob.glob('data/*/*'): numpy.memmap(path, 'u1', 'r')[::5000].sum()"
    record(sys.executable, "-c", script)
    fitted = fit().says("Not seen: page faults", "SET THIS: dataset.record_length_bytes=")
    assert fitted.keys["reader.access"] == "mmap"
    feedbench("datagen", *TWIN)
    assert sum(path.stat().st_size for path in data_files("data/twin")) == approx(2000000, rel=0.01)


def test_reads_through_io_uring_and_sockets_are_said_to_be_unseen():
    write_files([50000] * 40)
    script = """
import glob, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
for path in glob.glob("data/*/*"): open(path).close()
"""
    record(sys.executable, "-c", script)
    feedbench("fit", "job.trace", status=1).says("shows no dataset", "Not seen: io_uring", "Not seen: S3")


def pictures_on_blocks_of(block):
    """A trace of Pillow on a file system whose blocks are larger than any picture."""
    trace = [Event("recording", values=(0, 0, 1)), Event("process")]
    for number in range(1, 101):
        size, at = 90000 + number, number * 1000
        trace += [Event("open", start=at, values=(number, size, block), text=f"/set/{number}.jpg")]
        trace += [
            Event("buffered", start=at, values=(number,)),
            Event("read", start=at, values=(number, 0, block, size)),
        ]
        trace += [Event("close", start=at + 500, values=(number,))]
    return [*trace, Event("end", start=10**9)]


def trace_of_loader(files_of_sample, *, samples=80, epochs=1, work_ms=lambda step: 10, saves_every=0):
    """Writes the trace of a loader without workers, with batches of 4 and files of 5,000 bytes."""
    trace, now, steps = [Event("recording", values=(0, 0, 1)), Event("process")], 0, 0

    def use(path, kind, size):
        handle = len(trace)
        trace.append(
            Event("open", start=now, values=(handle, size * (kind == "read"), 4096, kind == "write"), text=path)
        )
        trace.extend(
            [Event(kind, start=now, values=(handle, 0, size, size)), Event("close", start=now, values=(handle,))]
        )

    for epoch in range(epochs):
        settings = f'{{"framework": "pytorch", "workers": 0, "samples": {samples}}}'
        trace.append(Event("pass", start=now, values=(1,), text=settings))
        for first in range(0, samples, 4):
            trace.append(Event("fetching", start=now, values=(1, first)))
            for sample in range(first, first + 4):
                for name in files_of_sample(sample, epoch):
                    use(f"/set/{name}", "read", 5000)
            trace += [Event("fetched", 1, 1, now, 1000, (4,)), Event("step", 1, 1, now, 2000, (1, 4))]
            steps += 1
            now += 2000 + work_ms(steps) * 10**6
            if saves_every and steps % saves_every == 0:
                use(f"/saves/{steps}.pt", "write", 100000)
                now += 1000
        trace.append(Event("step", start=now, values=(1, 0)))
    traces.write("job.trace", [*trace, Event("end", start=now)])


@pytest.mark.parametrize(
    ("files_of_sample", "epochs", "files", "batch_size", "twin_epochs"),
    [
        (lambda sample, _: [f"{sample}.{'wav' if sample % 2 else 'flac'}"], 1, 80, 4, 1),
        (lambda sample, _: [f"{sample}/{frame}.bin" for frame in range(64)], 1, 5120, 256, 1),
        (lambda sample, _: [f"{sample}/{part}.bin" for part in range(1 + sample % 2)], 1, 120, 6, 1),
        (lambda sample, epoch: [f"{sample}.bin"] * (epoch == 0), 3, 80, 4, 1),
        (lambda sample, _: [f"{sample}.bin"], 3, 80, 4, 3),
        (lambda sample, _: [f"{numpy.random.default_rng(sample).integers(80)}.bin"], 1, 80, 4, 1),
    ],
    ids=["two endings", "clips", "one file or two", "cached", "three epochs", "with replacement"],
)
def test_the_twin_opens_as_many_files_as_the_job(files_of_sample, epochs, files, batch_size, twin_epochs):
    trace_of_loader(files_of_sample, epochs=epochs)
    keys = fit().keys
    found = [int(keys[key]) for key in ("dataset.num_files_train", "reader.batch_size", "train.epochs")]
    assert found == [files, batch_size, twin_epochs] and keys["dataset.num_samples_per_file"] == "1"
    assert "reader.handover_time" not in keys


def test_steps_that_differ_give_their_mean():
    trace_of_loader(lambda sample, _: [f"{sample}.bin"], samples=400, work_ms=lambda step: 10 if step % 4 else 40)
    assert step_of(fit().says("utilization (AU) was about")) == approx(0.0175, rel=0.02)


@pytest.mark.parametrize(("saves_every", "key"), [(15, "steps"), (30, "steps"), (20, "epochs"), (40, "epochs")])
def test_the_twin_saves_as_often_as_the_job_across_epochs(saves_every, key):
    trace_of_loader(lambda sample, _: [f"{sample}.bin"], epochs=5, work_ms=lambda _: 8, saves_every=saves_every)
    assert f"checkpoint.{key}_between_checkpoints" in fit().keys
    feedbench("run", *TWIN, "storage.storage_type=simulated", "--dry-run").says(f" {100 // saves_every} saves")


def test_settings_that_are_read_twice_and_a_program_that_loads_slowly_mislead_no_fit():
    def settings_at(handle, start):
        opening = Event("open", start=start, values=(handle, 134, 4096), text="/job/settings.ini")
        return [opening, Event("read", start=start, values=(handle, 0, 4096, 134))]

    first, _, *pictures, last = pictures_on_blocks_of(2**20)[:42] + [Event("end", start=10**12)]
    slow = [Event("unrecorded", text="/bin/job"), Event("process", text="/bin/job")]
    pictures = [
        event._replace(values=(*event.values[:3], 9000)) if event.kind == "read" else event for event in pictures
    ]
    traces.write("job.trace", [first, *slow, *settings_at(501, 0), *pictures, *settings_at(502, 10**12), last])
    assert "not recorded" not in fit().says("below /set/").err


def test_reads_that_followed_large_blocks_follow_the_twins():
    traces.write("job.trace", pictures_on_blocks_of(2**20))
    fit().says("buffers of 1.00 MiB")
    feedbench("datagen", *TWIN)
    record(FEEDBENCH, "run", *TWIN, "train.computation_time=0.001", "-r", "out")
    assert {read[3] for read in load_on("/twin/")[1] if read[1] == 0} == {data_files("data/twin")[0].stat().st_blksize}


def test_a_cut_or_damaged_trace_gives_a_stated_partial_fit_or_one_error():
    traces.write("whole.trace", pictures_on_blocks_of(2**20))
    whole = Path("whole.trace").read_bytes()
    assert "PARTIAL" not in fit("whole.trace").out
    late = len(whole) * 3 // 4
    for data, status, message in [
        (whole[:late], 0, "PARTIAL FIT: the trace is cut short"),
        (whole[:late] + b"\xff" + whole[late + 1 :], 0, "PARTIAL FIT: the trace is damaged at byte"),
        (whole + bytes(4096), 0, "PARTIAL FIT: the trace is damaged at byte"),
        (whole[:100], 1, "the trace is cut short"),
        (whole[:10], 2, "is no trace"),
        (b"", 2, "is empty"),
        (whole[:16] + b"\2" + whole[17:], 1, "has the format version 2"),
    ]:
        Path("job.trace").write_bytes(data)
        done = feedbench("fit", "job.trace", status=status).says(message)
        assert message in done.out if status == 0 else done.out == ""
    feedbench("fit", "missing.trace", status=2).says("there is no trace missing.trace")
    feedbench("fit", ".", status=2).says("is no plain file")


PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@needs_plain_build("they take memory of their own")
def test_memory_does_not_grow_with_the_trace():
    def kibibytes_for(blocks):
        opening = traces.block_of([Event("open", values=(1, 2**30, 4096), text="/set/all.bin")])
        reads = [Event("read", start=at, values=(1, at * 7919 % 2000 * 4096, 100, 100)) for at in range(2000)]
        Path("data").mkdir(exist_ok=True)
        Path("data/job.trace").write_bytes(traces.HEADER + opening + traces.block_of(reads) * blocks)
        return int(feedbench("fit", "data/job.trace", via=[sys.executable, "-c", PRINT_PEAK]).out)

    assert kibibytes_for(3000) < min(1.05 * kibibytes_for(1000), 400 * 1024)
