"""The probes of find-max read files that no earlier probe can have left in a cache.

ZFS and GPFS cannot be had here. What their caches could serve is a file that is read twice, which strace shows.
"""

import re
from pathlib import Path

import pytest
from harness import ANY_AU, feedbench, read_json, strace, take_trace, tiny

SEARCH = ["--probe-time", 0.01, "-r", "out", "--before-epoch", "cat mark"]
# The limit on the steps keeps the search from repeating a probe at twice its length.
QUICK = {
    "total_training_steps": 20,
    "computation_time": 0.001,
    "read_threads": 1,
    "computation_threads": 1,
    "prefetch_size": 1,
    "record_length": 512,
}


def files_of_each_job(flags, *more):
    """Runs a search, and gives the files that each of its jobs has read after its hook script.

    The single blocks that the idle probe reads, each from a file that it has just evicted, are left out.
    """
    Path("mark").write_text("x")
    feedbench("datagen", *flags)
    done = feedbench("find-max", *flags, *SEARCH, *more, via=strace("read,pread64,execve,fadvise64"))
    jobs = []
    is_checking = True
    evicted = None
    for line in take_trace(""):
        if re.search(r"execve\(.*mpiexec", line):
            is_checking = True
        elif "/mark>" in line and is_checking:
            jobs.append(set())
            is_checking = False
        elif not is_checking and (call := re.search(r"(read|fadvise)\w*\(\d+<.*/img_(\d+)", line)):
            file = int(call[2])
            if call[1] == "read" and file != evicted:
                jobs[-1].add(file)
            evicted = file if call[1] == "fadvise" else None
    return done, jobs


@pytest.mark.parametrize(
    "flags",
    [
        tiny(num_files_train=64, au=ANY_AU, **QUICK),
        tiny("unet3d", num_files_train=256, num_samples_per_file=1, file_shuffle="random", au=ANY_AU, **QUICK),
    ],
    ids=["streamed", "shuffled"],
)
def test_each_probe_runs_the_hook_script_and_reads_files_of_its_own(flags):
    done, (first, *others, _) = files_of_each_job(flags, "-n", 2)
    assert first and all(len(files) == 2 * len(first) for files in others)
    assert len(first.union(*others)) == len(first) + sum(map(len, others))
    assert "read before" not in done.err and "too small" not in done.out
    assert [probe["reread"] for probe in read_json("out/find-max.json")["probes"]] == [False]


def test_a_search_that_uses_up_the_dataset_starts_over_and_says_so():
    done, (first, second, *_) = files_of_each_job(tiny(num_files_train=12, au=ANY_AU, **QUICK), "-n", 2)
    assert (first, second) == (set(range(5)), {*range(5, 12), 0, 1, 2})
    done.says("on files read before", "too small to give each probe files of its own: 1 of 1 probe", "--before-epoch")
    assert [probe["reread"] for probe in read_json("out/find-max.json")["probes"]] == [True]


def test_the_files_with_which_a_miss_was_explained_count_as_read():
    in_order = {"num_samples_per_file": 1, "batch_size": 1, "file_shuffle": "off", "sample_shuffle": "off"}
    slow = tiny("unet3d", num_files_train=600, **QUICK | in_order | {"computation_time": 0.00001})
    _, jobs = files_of_each_job([*slow, "reader.preprocess_time=0.025"], "--tune-read-threads", "-n", 1)
    # The flat-out probe has read the files 0 to 19, and the first paced probe's epoch the next 20.
    assert set(range(20, 42)) <= jobs[1] and min(jobs[2]) >= 42


def test_a_search_says_when_a_cache_has_served_its_answer(mount):
    mount("data", "-t", "tmpfs", "none")
    flags = tiny(num_files_train=12, au=ANY_AU, **QUICK)
    feedbench("datagen", *flags)
    feedbench("find-max", *flags, *SEARCH[:4], "-n", 1).says(", from a cache", "cache served the full run")
    assert read_json("out/find-max.json")["confirmations"][0]["cached"] is True
