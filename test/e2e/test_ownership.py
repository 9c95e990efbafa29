"""What feedbench did not make, it does not delete, overwrite or kill."""

import json
import os
import random
import re
import signal
import socket
import stat
import subprocess
from pathlib import Path

import kills
import pytest
from harness import (
    ANY_AU,
    OPEN_MPI,
    ROOT,
    S3_TOOLS,
    assert_no_success,
    assert_nothing_left,
    checkpoint,
    data_files,
    endless,
    feedbench,
    flip,
    model,
    needs_fuse,
    needs_s3,
    of_format,
    own_processes,
    rank_pids,
    read_json,
    require,
    simulated,
    start,
    tiny,
    wait_until,
)

SAVING = ["--num-checkpoints-write", 100000, "--keep-last", 1, "-p", "checkpoint.time_between_checkpoints=0.05"]


def test_only_the_ownership_code_deletes_replaces_or_kills():
    calls = r"(?<![\w.>:])(unlink|unlinkat|rmdir|renameat2?|truncate|kill|killpg)\("
    calls += "|(std|fs|filesystem)::(remove|rename)|O_TRUNC"
    sources = [path for folder in ("lib", "apps") for path in (ROOT / folder).rglob("*.?pp")]
    users = {str(path.relative_to(ROOT)) for path in sources if re.search(calls, path.read_text())}
    assert users == {"lib/base/ownership.cpp", "lib/os/process.cpp", "lib/os/descendants.cpp"}


def test_a_failed_job_spares_the_children_that_a_shell_has_left_it():
    shell = 'sleep 300 & echo $! > child; (sleep 300 & echo $! > grandchild; sleep 1) & exec "$@" 2> >(cat > log)'
    feedbench("run", *simulated(), "--before-epoch", "sleep 2; false", via=["bash", "-c", shell, "bash"], status=1)
    wait_until(lambda: "exited with status 1" in Path("log").read_text())
    assert {int(Path(name).read_text()) for name in ("child", "grandchild")} <= set(own_processes())


@pytest.mark.parametrize("own_launcher", [False, True])
def test_a_killed_launcher_leaves_nothing_in_shared_memory(own_launcher):
    how = {"via": [*OPEN_MPI, "-n", 3]} if own_launcher else {}
    running = start("run", *endless(), "-n", 3, **how).wait_for("Epoch 2/")
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in rank_pids().values())
    segments = set(re.findall(r"/dev/shm/\S+$", maps, re.MULTILINE))
    assert segments
    os.kill(running.process.pid if own_launcher else kills.children_of(running.process.pid)[0], signal.SIGKILL)
    running.finish(None)
    assert_nothing_left()
    assert not [segment for segment in segments if Path(segment).exists()]


@pytest.mark.parametrize("change", [[], ["--replace"], ["-p", "dataset.num_files_train=9"]], ids=str)
@pytest.mark.parametrize("target", ["precious", "nowhere"])
def test_a_link_at_a_files_name_is_never_written_through_or_removed(change, target):
    feedbench("datagen", *tiny())
    Path("precious").write_text("mine")
    link = data_files()[3]
    link.unlink()
    link.symlink_to(Path(target).absolute())
    feedbench("datagen", *tiny(), *change, status=2).says(link.name, "is a symbolic link")
    assert (link.is_symlink(), Path("precious").read_text(), Path("nowhere").exists()) == (True, "mine", False)
    assert len(list(Path("data/train").glob("*_of_8.*"))) == 8


def test_a_file_that_the_user_has_moved_and_linked_is_kept():
    feedbench("datagen", *tiny())
    link = data_files()[3]
    link.symlink_to(link.rename(Path("moved").absolute()))
    feedbench("datagen", *tiny()).says("kept 8 files")
    feedbench("run", *tiny(), "-p", "dataset.keep_files=false").says("the dataset is kept", "is a symbolic link")
    assert link.is_symlink() and len(data_files()) == 8


def test_a_hard_link_keeps_its_bytes_when_a_file_is_written_again():
    feedbench("datagen", *tiny())
    short = data_files()[0]
    short.write_text("cut")
    os.link(short, "snapshot")
    feedbench("datagen", *tiny()).says("Generated 1 file")
    assert Path("snapshot").read_text() == "cut"


def test_a_strangers_index_file_is_not_overwritten():
    index = Path("data/train/img_2_of_8.indexed_binary.off.idx")
    index.parent.mkdir(parents=True)
    index.write_text("mine")
    feedbench("datagen", *of_format("indexed_binary"), status=2).says("did not write", index.name)
    assert index.read_text() == "mine"


@pytest.mark.parametrize("how", ["link", "mount"])
def test_a_subfolder_on_another_mount_stays_and_is_used(mount, how):
    Path("data/train").mkdir(parents=True)
    mount("other" if how == "link" else "data/train/0", "-t", "tmpfs", "none")
    if how == "link":
        Path("data/train/0").symlink_to(Path("other").absolute())
    device = Path("data/train/0").stat().st_dev
    for files, subfolders, more in [(4, 2, []), (8, 2, []), (8, 2, ["--replace"]), (9, 3, [])]:
        feedbench("datagen", *tiny(num_files_train=files, num_subfolders_train=subfolders), *more)
        assert [path.stat().st_dev for path in Path("data/train/0").iterdir()] == [device] * (files // subfolders)
        feedbench("verify", "data")
    feedbench("run", *tiny(num_files_train=9), "-p", "dataset.keep_files=false").says("Removed the dataset")
    assert (Path("data/train/0").stat().st_dev, list(Path("data/train/0").iterdir())) == (device, [])


def test_a_checkpoints_folder_that_is_a_link_stays_and_is_used():
    Path("data").mkdir()
    Path("other").mkdir()
    Path("data/global_epoch1_step1").symlink_to(Path("other").absolute())
    for _ in range(2):
        checkpoint(*model(), "-n", 2)
        assert len(list(Path("other").glob("*.pt"))) == 4


@pytest.mark.parametrize("name", ["dlio.log", "summary.json", "0_output.json", "summary.json.feedbench-draft"])
def test_no_result_is_written_through_a_link(name):
    Path("out").mkdir()
    Path("out", name).symlink_to(Path("nowhere").absolute())
    start("run", *simulated(), "-r", "out").finish(None if "draft" in name else 0)
    assert not Path("nowhere").exists()
    assert [path.name for path in Path("out").rglob("*") if path.is_symlink()] == [name]


@pytest.mark.parametrize("name", ["0_output.json", "summary.json", "per_epoch_stats.json", "configs", ".."])
def test_the_log_cannot_have_the_name_of_another_result_file(name):
    feedbench("run", *simulated(), "-p", f"output.log_file={name}", "-r", "out", status=2).says("another part")
    assert not Path("out").exists()


def test_doctor_makes_no_folder():
    feedbench("datagen", *tiny())
    feedbench("doctor", *tiny(checkpoint=True, checkpoint_folder="new/saved")).says("checkpoints can be saved")
    feedbench("doctor", *model("new/saved"), "-n", 2).says("checkpoints can be saved")
    assert not Path("new").exists()


@pytest.mark.parametrize("size", ["24k", "44k", "64k", "72k"])
def test_a_full_results_disk_leaves_each_rank_file_whole_or_absent(mount, size):
    mount("out", "-t", "tmpfs", "-o", f"size={size}", "none")
    flags = endless(num_files_train=300, computation_time=0.0001)
    feedbench("run", *flags, "-r", "out", "-n", 2, status=1).says("No space left on device")
    for path in Path("out").glob("*.json"):
        assert isinstance(read_json(path), dict)
    assert_no_success()


def test_loads_pass_over_a_save_that_was_cut_short():
    checkpoint(*model(), "-n", 2, "--num-checkpoints-write", 3)
    record = Path("data/.feedbench/global_epoch1_step2.json")
    record.write_text(json.dumps(read_json(record) | {"complete": False}))
    loads = ["--num-checkpoints-write", 0, "--num-checkpoints-read", 2]
    done = feedbench("checkpoint", *model(), "-n", 2, *loads).says("global_epoch1_step2 is passed over")
    assert re.findall(r"Loaded (\w+)", done.err) == ["global_epoch1_step1", "global_epoch1_step3"]


def test_a_second_checkpoint_command_is_refused_and_the_first_goes_on():
    first = start("checkpoint", *model(), "-n", 2, *SAVING).wait_for("Saved")
    feedbench("checkpoint", *model(), "-n", 2, status=2).says("another job", "is writing to")
    assert first.process.poll() is None
    first.process.terminate()
    first.finish(143)
    assert not list(Path("data").glob(".feedbench-lease*"))
    feedbench("checkpoint", *model(), "-n", 2)


@pytest.fixture
def other_client(privileged, tmp_path):
    """Words that run a command as another client would: it sees shared/ at view/, and shares no lock or process."""
    require(needs_fuse)
    require(needs_s3)
    for name in ("shared", "view"):
        Path(name).mkdir()
    uncached = ["--dir-cache-time=0", "--attr-timeout=0", "--config="]
    server = subprocess.Popen([S3_TOOLS / "rclone", "mount", "shared", "view", *uncached], stderr=subprocess.DEVNULL)
    wait_until(Path("view").is_mount)
    yield ["unshare", "--pid", "--fork", "--mount-proc"]
    subprocess.run(["umount", "--lazy", tmp_path / "view"], check=True)
    server.terminate()
    server.wait()


def test_a_job_is_refused_where_locks_do_not_reach_and_takes_over_from_one_that_stands_still(other_client):
    first = start("checkpoint", *model("shared"), "-n", 2, *SAVING, "--stall-timeout", 0).wait_for("Saved")
    second = ["checkpoint", *model("view"), "-n", 2]
    feedbench(*second, via=other_client, status=2).says(f"another job on {socket.gethostname()} is writing to")

    paused = rank_pids().values()
    for pid in paused:
        os.kill(pid, signal.SIGSTOP)
    feedbench(*second, via=other_client).says("has not released")
    for pid in paused:
        os.kill(pid, signal.SIGCONT)
    first.finish(1).says("no longer holds")
    feedbench("checkpoint", *model("shared"), "-n", 2, "--num-checkpoints-write", 0).says("Loaded global_epoch1_step1")


def state_of(path):
    """All that would show a change to a stranger's entry. A folder's entries may change, but it stays the same one."""
    info = path.lstat()
    content = path.read_bytes() if stat.S_ISREG(info.st_mode) else os.readlink(path) if path.is_symlink() else None
    times = None if stat.S_ISDIR(info.st_mode) else info.st_mtime_ns
    return info.st_ino, info.st_mode, times, content


class Stranger:
    """Puts things in the folder data/, many at names that feedbench uses or nearly uses, and remembers them."""

    def __init__(self, choose):
        self.choose, self.own = choose, {}
        self.remember(self.folder(Path("elsewhere").absolute()))

    def remember(self, path):
        self.own[path] = state_of(path)
        return path

    def folder(self, path):
        # A mode that feedbench never gives shows a folder that was removed and made again.
        path.mkdir(mode=0o711)
        return path

    def outside(self):
        return Path(f"elsewhere/{len(self.own)}").absolute()

    def names(self):
        pick = self.choose.choice
        split = pick(["train", "train", "valid"])
        folder = pick([split, split, f"{split}/{pick('012')}"])
        data = f"img_{pick('0123')}_of_{pick('468')}.{pick(['npy', 'indexed_binary'])}"
        saved = f"global_epoch1_step{pick('123')}"
        folders = [split, f"{split}/{pick('0123')}", f"{split}/{pick('012')}", saved, saved, "notes", f"{split}/07"]
        beside = ["README", f"{folder}/{data}.bak", f"{folder}/._{data}", f"{folder}/labels.txt", f"{saved}/latest"]
        in_the_way = [f"{folder}/{data}", f"{folder}/{data}.off.idx", f"{saved}/model_states-0.pt"]
        return pick(folders), pick(in_the_way if self.choose.random() < 0.2 else beside)

    def add(self):
        folder, file = self.names()
        kind = self.choose.choice(["folder", "folder link", "file", "file", "link", "dangling link", "pipe"])
        path = Path("data", folder if "folder" in kind else file).absolute()
        if os.path.lexists(path):
            return
        for parent in reversed(path.parents):
            if not parent.exists():
                self.remember(self.folder(parent))
        if kind == "folder":
            self.folder(path)
        elif kind == "file":
            path.write_bytes(self.choose.randbytes(100))
        elif kind == "pipe":
            os.mkfifo(path)
        else:
            target = self.outside()
            if kind == "folder link":
                self.remember(self.folder(target))
            if kind == "link":
                target.write_text("mine")
                self.remember(target)
            path.symlink_to(target)
        self.remember(path)

    def changed(self):
        return [path for path, state in self.own.items() if not os.path.lexists(path) or state_of(path) != state]


def own_files(stranger):
    theirs = {path.parent.resolve() / path.name for path in stranger.own}
    found = [path for pattern in ("*/img_*", "*/*/img_*") for path in Path("data").glob(pattern)]
    return sorted(path for path in found if path.parent.resolve() / path.name not in theirs)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FEEDBENCH_STRANGERS", 8))))
def test_a_strangers_files_links_and_folders_outlast_any_sequence_of_commands(seed):
    choose = random.Random(seed)
    stranger = Stranger(choose)
    for _ in range(14):
        stranger.add()
    shape = {"num_files_train": 4, "num_files_eval": 4, "num_subfolders_train": choose.choice([0, 2, 3])}
    name = choose.choice(["npy", "indexed_binary"])
    steps = ["generate", *choose.choices(["extend", "repair", "replace", "save", "train and remove"], k=5)]
    for step in steps:
        if step == "extend":
            shape["num_files_train"] = min(8, shape["num_files_train"] + 2)
        if step in ("extend", "replace") and choose.random() < 0.5:
            shape["num_subfolders_train"] = choose.choice([0, 2, 3, 10])
        if step == "replace":
            shape["num_files_train"] = choose.choice([4, 6])
        flags = [*of_format(name, **shape, au=ANY_AU), "-n", choose.choice([1, 2]), "--stall-timeout", 20]
        if step == "repair" and (files := own_files(stranger)):
            flip(choose.choice(files))
            start("verify", "data").process.wait()
        words = {
            "replace": ["datagen", *flags, "--replace"],
            "save": ["checkpoint", *model(), "-n", 2, "--num-checkpoints-write", 3, "--keep-last", 1],
            "train and remove": ["run", *flags, "-p", "dataset.keep_files=false", "workflow.generate_data=true"],
        }.get(step, ["datagen", *flags])
        running = start(*words)
        running.process.wait()
        done = running.finish(running.process.returncode)
        assert stranger.changed() == [], f"{step} of {steps}: {done.err}"
        if done.status != 0:
            assert re.search("feedbench did not write|a file of its own|holds another dataset", done.err), done.err
        elif words[0] == "datagen":
            feedbench("verify", "data")
    feedbench("clean", "data", "-n", choose.choice([1, 2]))
    assert stranger.changed() == [], steps
    tops = [Path("data").absolute(), Path("elsewhere").absolute()]
    left = {path for top in tops for path in [top, *top.rglob("*")]}
    assert left == {path.parent.resolve() / path.name for path in stranger.own}, steps


def test_a_checkpoint_that_another_program_saves_during_the_job_is_not_overwritten():
    theirs = Path("saved/global_epoch1_step32/model_states-0.pt")
    flags = tiny("unet3d", generate_data=True, checkpoint=True, checkpoint_after_epoch=1, checkpoint_folder="saved")
    hook = f"mkdir -p {theirs.parent} && echo mine > {theirs}"
    feedbench("run", *flags, "--before-epoch", hook, status=2).says("a checkpoint that feedbench did not write")
    assert theirs.read_text() == "mine\n"


@pytest.mark.parametrize("hook", ["umount saved && mount --bind disk saved", "rm -rf saved/* saved/.f*; sleep 5"])
def test_a_hook_script_may_remount_or_empty_the_checkpoint_folder(mount, hook):
    Path("disk").mkdir()
    mount("saved", "--bind", "disk")
    flags = tiny("unet3d", generate_data=True, checkpoint=True, checkpoint_after_epoch=1, checkpoint_folder="saved")
    feedbench("run", *flags, "--before-epoch", hook).says("Saved")


def test_a_job_that_has_generated_its_dataset_lets_others_have_the_folder():
    start("run", *tiny(generate_data=True, epochs=100000)).wait_for("Epoch 1/")
    feedbench("datagen", *tiny(), "-p", "dataset.data_folder=data/../data").says("kept 8 files")


def test_a_record_that_has_outlasted_its_checkpoint_does_not_claim_anothers():
    checkpoint(*model(), "-n", 2)
    ours, theirs, *_ = sorted(Path("data").glob("*/*.pt"))
    os.truncate(ours, 100)
    checkpoint(*model(), "-n", 2)
    theirs.write_text("mine")
    feedbench("checkpoint", *model(), "-n", 2, status=2).says("a checkpoint that feedbench did not write")
    assert theirs.read_text() == "mine"


@pytest.mark.parametrize("ending", ["json", "csv", "html"])
def test_each_file_of_a_report_that_is_not_ours_is_kept(ending):
    feedbench("run", *simulated(), "-r", "out")
    for _ in range(2):
        feedbench("reportgen", "-r", "out")
    assert not list(Path().glob("*.1"))
    Path(f"mlperf_storage_report.{ending}").write_text("mine")
    feedbench("reportgen", "-r", "out")
    assert Path(f"mlperf_storage_report.{ending}.1").read_text() == "mine"


def test_evaluation_files_are_not_written_over_training_files():
    Path("data/train").mkdir(parents=True)
    Path("data/valid").symlink_to("train")
    feedbench("datagen", *tiny(num_files_eval=8), status=2).says("are one folder")


def test_a_pipe_at_the_name_of_a_record_is_not_waited_for():
    feedbench("datagen", *tiny())
    os.mkfifo("data/feedbench-damaged.json")
    feedbench("datagen", *tiny(), status=1).says("feedbench-damaged.json is damaged")
