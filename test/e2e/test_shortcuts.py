"""The shortcuts that spare the client's CPU change nothing that is read, found or timed."""

import re
from pathlib import Path

import h5py
import numpy
import pytest
from harness import (
    data_files,
    feedbench,
    needs_default_build,
    needs_disk,
    needs_s3,
    of_format,
    run,
    simulated,
    strace,
    take_trace,
    tiny,
)
from store import OPTIONS, certificate

SAMPLES, SAMPLE_BYTES = 4, 5000


def write_hdf5(number, gap=0, **options):
    """Files of one size, whose samples begin `gap` bytes later than they could. Returns that offset."""
    path = Path(f"data/train/img_{number}_of_6.hdf5")
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.create_dataset("before", data=numpy.ones(8 + gap, "u1"))
        records = file.create_dataset("records", data=numpy.full((SAMPLES, SAMPLE_BYTES), number, "u1"), **options)
        file.create_dataset("behind", data=numpy.ones(1000 - gap, "u1"))
        return records.id.get_offset()


def six_hdf5_files():
    keys = ["reader.file_shuffle=off", "reader.sample_shuffle=off"]
    shape = {"num_files_train": 6, "num_samples_per_file": SAMPLES, "record_length": SAMPLE_BYTES}
    return of_format("hdf5", *keys, read_threads=1, **shape)


def test_hdf5_files_of_one_size_are_each_read_where_their_own_samples_lie():
    starts = [write_hdf5(number, gap) for number, gap in enumerate([0, 0, 512, 512, 0, 64])]
    assert len(set(starts)) == 3 and len({path.stat().st_size for path in data_files()}) == 1
    run(*six_hdf5_files(), via=strace("pread64"))
    reads = [re.search(r"img_(\d)_.*, (\d+), (\d+)\) += ", line).groups() for line in take_trace()]
    of_samples = {(int(file), int(offset)) for file, size, offset in reads if int(size) == SAMPLE_BYTES}
    assert of_samples == {(file, starts[file] + i * SAMPLE_BYTES) for file in range(6) for i in range(SAMPLES)}


@pytest.mark.parametrize("signature", [b"\x89HDF", b"TREE", b"HEAP", b"SNOD"])
def test_damaged_hdf5_structure_is_found_after_sound_files_of_the_same_layout(signature):
    for number in range(6):
        write_hdf5(number)
    damaged = data_files()[3]
    damaged.write_bytes(damaged.read_bytes().replace(signature, b"????", 1))
    feedbench("run", *six_hdf5_files(), status=None).says(damaged.name, "damaged")


def test_generated_csv_has_each_value_of_a_byte_as_a_plain_number():
    feedbench("datagen", *of_format("csv", num_files_train=2, num_samples_per_file=2, record_length=70000))
    header, *rows = (line.split(",") for line in data_files()[0].read_text().splitlines())
    assert header == ["", *map(str, range(len(header) - 1))]
    for number, row in enumerate(rows):
        assert (row[0], len(row), set(row[1:])) == (str(number), len(header), set(map(str, range(256))))


@pytest.mark.parametrize("fields", [120, 121, 1000])
def test_a_long_last_row_of_csv_that_lacks_one_field_is_cut_short(fields):
    Path("data/train").mkdir(parents=True)
    flags = of_format("csv", num_files_train=2, num_samples_per_file=2, record_length=fields)
    first_row = ",".join(["1"] * fields) + "\n"
    for number in range(2):
        Path(f"data/train/img_{number}_of_2.csv").write_text(first_row + ",".join(["123"] * fields))
    assert run(*flags)["feedbench"]["samples_read"] == 4
    data_files()[1].write_text(first_row + ",".join(["123"] * (fields - 1)))
    feedbench("run", *flags, status=None).says("cut short")


@needs_s3
@pytest.mark.parametrize("closes", [False, True], ids=["kept-alive", "closed"])
def test_the_end_of_a_large_object_is_not_awaited_while_it_lies_in_the_buffer_of_tls(new_proxy, data, closes):
    shape = {"num_files_train": 16, "num_samples_per_file": 1, "record_length": 2**21, "record_length_stdev": 2**19}
    flags = tiny("unet3d", batch_size=1, read_threads=2, **shape, **data)
    feedbench("datagen", *flags)
    secure = new_proxy(certificate("ca"))
    secure.closes_connections = closes
    result = run(*flags, f"{OPTIONS}.endpoint_url={secure.url}", f"{OPTIONS}.ca_file=ca", via=strace("recvfrom"))
    assert result["feedbench"]["samples_read"] == 16 and secure.count("GET", "img_") == 16
    assert any(", 524288, " in line for line in take_trace("socket:")), "no read has gone through the buffer"


@needs_disk
@pytest.mark.parametrize("depth", [1, 4])
def test_direct_reads_of_many_threads_and_sizes_keep_to_their_own_buffers(depth):
    shape = {"num_files_train": 48, "num_samples_per_file": 1, "record_length": 2**20, "record_length_stdev": 2**20}
    flags = [*tiny("unet3d", read_threads=8, epochs=3, **shape), "-p", "reader.loader_version=v3.0"]
    feedbench("datagen", *flags)
    result = run(*flags, "reader.odirect=true", f"reader.io_depth={depth}", "reader.checksums=true")
    assert result["feedbench"]["samples_read"] == 3 * 48


def ranks_look_for_devices(**env):
    run(*simulated(), "-n", 2, via=strace("openat"), env=env)
    traces = [path.read_text() for path in Path().glob("trace.*")]
    take_trace()
    # Only a rank loads Open MPI's layer for messages.
    of_ranks = [trace for trace in traces if "mca_pml_ob1" in trace]
    assert len(of_ranks) == 2
    return any("/sys/bus/pci/devices" in trace for trace in of_ranks)


@needs_default_build
def test_ranks_look_for_devices_only_for_a_fabric_or_if_hwloc_has_been_set_up(monkeypatch):
    for name in ("HWLOC_COMPONENTS", "HWLOC_PLUGINS_PATH"):
        monkeypatch.delenv(name)
    assert not ranks_look_for_devices()
    assert ranks_look_for_devices(OMPI_MCA_btl="^uct,openib,ofi")
    assert ranks_look_for_devices(HWLOC_HIDE_ERRORS="1")


def test_the_long_naps_of_the_start_do_not_last_into_the_job():
    run(*simulated(), "-n", 4, via=strace("prctl"))
    of_ranks = [path.read_text() for path in Path().glob("trace.*") if "PR_GET_TIMERSLACK" in path.read_text()]
    assert len(of_ranks) == 4
    for trace in of_ranks:
        before = re.search(r"PR_GET_TIMERSLACK\) += (\d+)", trace)[1]
        assert re.findall(r"PR_SET_TIMERSLACK, (\d+)", trace)[:2] == ["200000", before]
