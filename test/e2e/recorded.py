"""What the tests of `record` and `fit` share."""

import functools
import sys
import tempfile
from pathlib import Path

import numpy
import traces
import yaml
from harness import compile_c, feedbench

RECORDING_FILES = {"libfeedbench-record.so", "python-hook.zip"}


@functools.cache
def folder_of_programs():
    return tempfile.TemporaryDirectory(prefix="feedbench-programs-")


@functools.cache
def stand_in():
    return compile_c("stand_in_job", Path(folder_of_programs().name), None, "-O1", "-ldl")


def record(*command, **how):
    return feedbench("record", "-o", "job.trace", "--", *command, **how)


def events():
    return traces.read("job.trace")


def assert_it_records(**how):
    """For an installed program: its job gets the library and the hook."""
    assert record(sys.executable, "-c", "import sys; print('_feedbench_hook' in sys.modules)", **how).out == "True\n"
    assert any(event.kind == "read" for event in events())


def fit(trace="job.trace"):
    """Writes job.yaml. The result has its keys, by their dotted names, as `keys`."""

    def flat(section, prefix):
        for name, value in section.items():
            yield from flat(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]

    done = feedbench("fit", trace)
    Path("job.yaml").write_text(done.out)
    # To YAML 1.1 a row of a table, such as 50:30, is a number in base 60.
    done.keys = dict(flat(yaml.load(done.out, yaml.BaseLoader), ""))
    return done


def write_files(sizes, ending="dat"):
    """Writes the files of the stand-in job."""
    Path("data/secret-set").mkdir(parents=True, exist_ok=True)
    for number, size in enumerate(sizes):
        Path(f"data/secret-set/secret-{number}.{ending}").write_bytes(b"SECRET-BYTES".ljust(size, b"x")[:size])


def uneven_sizes(count, mean=30000):
    return [int(size) + 1 for size in numpy.random.default_rng(5).gamma(2, mean / 2, count)]


def stand_in_job(how, files, samples_a_file=1, *words, workers=2, batch=8, step_ms=20):
    return [stand_in(), how, "data/secret-set", files, samples_a_file, workers, batch, step_ms, *words]
