"""`record` notes what a job does, and the job behaves as it would have."""

import contextlib
import os
import random
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import traces
from harness import FEEDBENCH, OPEN_MPI, PATIENCE, compile_c, feedbench, start, wait_until
from recorded import events, fit, record, stand_in_job, write_files

SIZE = 100000
READ_WHOLE = "read openat pread readv preadv lseek dup sendfile fread fgets getc getline fscanf thread fork vfork"
PYTHON = [sys.executable, "-c"]
READ_FOREVER = "import time\nwhile True: open('data/secret-set/secret-0.dat', 'rb').read(); time.sleep(0.001)"


def reads_of(trace, name):
    return [event.values[1:] for event in traces.on_file(trace, name) if event.kind == "read" and event.values[3] > 0]


@pytest.mark.parametrize(
    ("flags", "variants"),
    [
        (["-O0", "-U_FORTIFY_SOURCE"], ["open", "getline"]),
        (["-O2", "-D_FORTIFY_SOURCE=2"], ["__open_2", "__read_chk", "__fread_chk", "__uflow"]),
        (["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"], ["__open64_2", "__pread64_chk", "fopen64"]),
    ],
)
def test_every_way_to_read_shows_each_byte_once(flags, variants):
    program = compile_c("every_call", Path.cwd(), None, "-pthread", "-w", *flags)
    imported = subprocess.check_output(["nm", "-D", program], text=True)
    assert all(f" {name}@" in imported for name in variants)
    Path("data/below").mkdir(parents=True)
    os.chdir("data")
    for name in [*READ_WHOLE.split(), "below/chdir", "errno", "fseek", "mapped"]:
        Path(name).write_text("".join(random.Random(name).choices("abcdefg \n", k=SIZE)))
    assert record(program).out == subprocess.check_output([program], text=True)

    trace = events()
    for name in [*READ_WHOLE.split(), "below/chdir"]:
        position = 0
        for offset, _, size in sorted(reads_of(trace, f"{Path.cwd()}/{name}")):
            assert offset == position, name
            position += size
        assert position == SIZE, name
    block = os.stat("fseek").st_blksize
    assert reads_of(trace, "/fread")[:2] == [(0, *[30000 // block * block] * 2), (30000 // block * block, block, block)]
    assert min(reads_of(trace, "/fseek"))[0] == 50000 // block * block
    assert [event.kind for event in traces.on_file(trace, "/vfork")].count("open") == 1
    assert [event.values[3] for event in traces.on_file(trace, "/mapped") if event.kind == "map"] == [SIZE]
    for name, size, syncs in [("/copied", SIZE, 1), ("/written.tmp", 60000, 0)]:
        calls = traces.on_file(trace, name)
        assert sum(event.values[3] for event in calls if event.kind == "write") == size
        assert Counter(event.kind for event in calls)["sync"] == syncs
    named = {(event.kind, event.text.replace(f"{Path.cwd()}", ".")) for event in trace}
    assert {("rename", "./written.tmp\0./written"), ("stat", "./written"), ("remove", "./copied")} <= named
    assert {("list", "."), ("open", "./below/missing")} <= named


def test_it_follows_scripts_pipes_and_descriptors_across_exec():
    write_files([5000, 6000, 7000])
    script = 'cd data/secret-set; wc -l < secret-0.dat; "$0" -c "print(len(open(\'secret-1.dat\').read()))" | cat'
    assert record("sh", "-c", script + "; exec sha1sum secret-2.dat >/dev/null", sys.executable).out == "0\n6000\n"
    trace = events()
    assert [sum(read[2] for read in reads_of(trace, f"secret-{number}.dat")) for number in range(3)] == [
        5000,
        6000,
        7000,
    ]


def test_many_threads_and_processes_lose_nothing():
    write_files([4096])
    script = """
import os, threading
file = os.open("data/secret-set/secret-0.dat", os.O_RDONLY)
os.fork(), os.fork()
threads = [threading.Thread(target=lambda: [os.pread(file, 7, 9) for _ in range(5000)]) for _ in range(3)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
try:
    while True: os.wait()
except ChildProcessError: pass
"""
    record(*PYTHON, script)
    reads = [event for event in traces.on_file(events(), ".dat") if event.kind == "read"]
    assert sorted(Counter(event.thread for event in reads).values()) == [5000] * 12


def test_arguments_input_and_output_pass_through():
    words = ["[a,b]", "--json", "-o", "", "--", "++", "a b", "--help"]
    command = [FEEDBENCH, "record", "-o", "job.trace", "--", "sh", "-c", 'cat; printf "<%s>" "$@"; echo e >&2; exit 7']
    done = subprocess.run([*command, "sh", *words], input="in", capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (7, "in" + "".join(f"<{word}>" for word in words))
    assert done.stderr.startswith("e\nfeedbench: Recorded")
    assert events()[-1][::5] == ("end", (0, 7, 0, 0))


@pytest.mark.parametrize("before", ["", "trap '' HUP PIPE CHLD;"])
def test_the_job_starts_with_the_signals_and_descriptors_that_it_would_have_had(before):
    shell = ["bash", "-c", before + 'exec "$@"', "bash"]
    for command in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        assert record(*command, via=shell).out == feedbench(*command[1:], program=command[0], via=shell).out


COUNT_SIGNALS = """
import signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, [{0}])
print("ready", file=sys.stderr, flush=True)
count = signal.sigwait([{0}]) and 1
while signal.sigtimedwait([{0}], 0.5): count += 1
sys.exit(40 + count)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_job_once(number, send):
    command = [*PYTHON, COUNT_SIGNALS.format(int(number))]
    running = start("record", "-o", "job.trace", "--", *command, via=["setsid"]).wait_for("ready")
    send(running.process.pid, number)
    running.finish(41)


def test_a_job_that_has_left_the_process_group_still_gets_its_signal():
    command = [*PYTHON, "import os; os.setpgid(0, 0)" + COUNT_SIGNALS.format(2)]
    running = start("record", "-o", "job.trace", "--", *command, via=["setsid"]).wait_for("ready")
    os.killpg(running.process.pid, signal.SIGINT)
    running.finish(41)


LOADER_USER = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
int main(void) { dlopen("missing.so", RTLD_NOW); access("x", 0); fopen("x", "r"); return dlerror() == NULL; }
"""


@pytest.mark.parametrize("flags", [[], ["-fsanitize=address"]])
def test_the_loaders_error_and_a_sanitizer_are_left_alone(flags):
    subprocess.run(["cc", *flags, "-x", "c", "-", "-o", "job", "-ldl"], input=LOADER_USER, text=True, check=True)
    record("./job")
    assert any(event.kind == "stat" and event.text.endswith("/x") for event in events())


def test_a_killed_job_leaves_all_its_calls_and_its_signal():
    write_files([5000])
    record(*PYTHON, "import os; open('data/secret-set/secret-0.dat').read(); os.kill(os.getpid(), 9)", status=-9)
    assert sum(read[2] for read in reads_of(events(), ".dat")) == 5000
    fit().says("PARTIAL FIT: the job was ended by signal 9")


def has_reads():
    with contextlib.suppress(OSError, AssertionError):
        return len(reads_of(events(), ".dat")) > 20


def test_a_killed_recorder_leaves_a_usable_trace_and_a_running_job():
    write_files([5000])
    script = READ_FOREVER.replace("True", "not __import__('os').path.exists('stop')") + "\nopen('ended', 'w')"
    running = start("record", "-o", "job.trace", "--", *PYTHON, script)
    wait_until(has_reads)
    feedbench("record", "-o", "job.trace", "--", "true", status=2).says("is being recorded to")
    running.process.kill()
    running.finish(-9)
    Path("stop").touch()
    wait_until(Path("ended").exists)
    fit().says("PARTIAL FIT: the trace is cut short")


def test_a_duration_stops_the_recording_and_not_the_job():
    write_files([5000])
    script = "while [ ! -e stop ]; do sleep 0.02; done; cat data/secret-set/secret-0.dat"
    running = start("record", "-o", "job.trace", "--duration", "0.1s", "--", "sh", "-c", script).wait_for("Recorded")
    Path("stop").touch()
    assert len(running.finish().out) == 5000
    assert events()[-1].values[0] == 2 and not reads_of(events(), ".dat")


MANY_READS = "import os\nfile = os.open('data/secret-set/secret-0.dat', 0)\n"
MANY_READS += "for at in range(400000): os.pread(file, 64, at * 7919 % 90000)\nprint('done')"


def test_a_trace_that_cannot_grow_harms_no_job():
    write_files([SIZE])
    done = record(*PYTHON, MANY_READS, via=["prlimit", "--fsize=300000"])
    assert done.says("the recording has stopped, and the job is not affected").out == "done\n"
    fit().says("PARTIAL FIT: the trace is cut short")


@pytest.mark.parametrize("job_fills_it", [False, True])
def test_a_small_disk_is_left_to_the_job(mount, job_fills_it):
    write_files([SIZE])
    mount("small", "-t", "tmpfs", "-o", "size=1m", "none")
    script = ("open('small/own', 'wb').write(bytes(700000))\n" if job_fills_it else "") + MANY_READS
    done = feedbench("record", "-o", "small/job.trace", "--", *PYTHON, script).says("the recording has stopped")
    assert done.out == "done\n" and Path("small/job.trace").stat().st_size < 650000
    fit("small/job.trace").says("PARTIAL FIT")


def test_a_recorder_that_falls_behind_counts_what_it_loses_and_holds_up_no_job():
    write_files([SIZE])
    script = (
        f"import os\nos.kill(os.getppid(), 19)\n{MANY_READS.replace('400000', '600000')}\nos.kill(os.getppid(), 18)"
    )
    assert record(*PYTHON, script).says("the trace lacks").out == "done\n"
    fit().says("PARTIAL FIT: the recorder lost")


@pytest.mark.parametrize("on_each_rank", [False, True])
def test_under_mpirun_all_ranks_are_fitted(on_each_rank):
    write_files([5000] * 64)
    job = stand_in_job("whole", 64, 1, "notes")
    if on_each_rank:
        record(*job, via=[*OPEN_MPI, "-n", 2])
    else:
        record(*OPEN_MPI, "-n", 2, *job)
    assert Path("job.trace.rank1").exists() == on_each_rank
    assert fit().says("on 2 ranks").keys["reader.read_threads"] == "2"
    if on_each_rank:
        Path("job.trace.rank1").unlink()
        fit().says("the traces of 1 of the job's ranks do not lie beside this one")


def test_a_static_program_is_named():
    Path("quiet.c").write_text('#include <unistd.h>\nint main(void) { while (access("stop", 0)) usleep(9999); }')
    subprocess.run(["cc", "-static", "quiet.c", "-o", "quiet"], check=True)
    running = start("record", "-o", "job.trace", "--", "./quiet")
    wait_until(lambda: Path("job.trace").exists() and b"/quiet" in Path("job.trace").read_bytes())
    Path("stop").touch()
    running.finish().says("nothing was recorded", "statically linked")
    feedbench("fit", "job.trace", status=1).says("shows no dataset", "static programs", "/quiet was not recorded")


def test_only_an_earlier_trace_gives_up_its_name():
    record("true")
    earlier = Path("job.trace").read_bytes()
    record("no-such-program", status=127)
    record("true").says("the earlier job.trace is kept as job.trace.1")
    assert Path("job.trace.1").read_bytes() == earlier
    Path("job.trace").write_text("mine")
    record("touch", "ran", status=2).says("job.trace exists, and is no trace")
    assert Path("job.trace").read_text() == "mine" and not Path("ran").exists()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--", "no-such-program"], 127, "cannot run no-such-program"),
        (["--", "/dev/null"], 126, "cannot run /dev/null"),
        (["touch", "ran", "--lr", "3"], 2, "needs -- and then the job's command"),
        (["--"], 2, "needs -- and then the job's command"),
        (["--duration", "soon", "--", "touch", "ran"], 2, "--duration"),
    ],
)
def test_a_command_that_cannot_be_right_runs_nothing_and_leaves_nothing(words, status, message):
    feedbench("record", "-o", "job.trace", *words, status=status).says(message)
    assert not Path("job.trace").exists() and not Path("ran").exists()
