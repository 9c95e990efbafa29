"""A dataset.data_folder that lists several mounts of one dataset.

Symbolic links to one folder stand in for the mounts of one NFS export, and strace shows through which a file was
reached. Where each needs a file system of its own, tmpfs and slowfs mounts do.
"""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
import slowfs
import yaml
from harness import (
    ANY_AU,
    DLIO_BENCHMARK,
    ROOT,
    SLOWFS,
    contents,
    counts,
    data_files,
    feedbench,
    flip,
    needs_fuse,
    needs_slowfs,
    read_json,
    run,
    simulated,
    strace,
    summary,
    take_trace,
    tiny,
)
from stored_runs import make

SINGLES = {"num_files_train": 24, "num_samples_per_file": 1, "au": ANY_AU, "computation_time": 0.001}
COPIES = "storage was not shared: the listed mounts hold separate copies"


def job(folders="[a,b]", **overrides):
    return tiny("unet3d", data_folder=folders, **SINGLES | overrides)


def link(*names):
    for name in names:
        Path(name).symlink_to("data")


def here(name):
    return str(Path(name).absolute())


def traced(calls):
    """Like `strace`, but with the paths as they were given, which show the link."""
    return [word for word in strace(calls) if word != "-y"]


def files_by_mount():
    """How often each data file's name was traced, by the folder through which it was reached."""
    found = {}
    for line in take_trace():
        folder, name = re.search(r"/(\w+)/(?:train|valid)/(img_\d+)", line).groups()
        found.setdefault(folder, Counter())[name] += 1
    return found


def mounts(result):
    return {Path(mount["path"]).name: mount for mount in result["feedbench"]["mounts"]}


def refused(*words, status=1):
    done = feedbench(*words, status=status).says("fix:")
    assert done.err.count("error:") == 1 and "Epoch" not in done.err
    return done


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    make(folder, "datagen", *job("data"))
    return folder / "data"


@pytest.fixture
def dataset(generated):
    """A dataset in data/, with the links a, b and c to it."""
    shutil.copytree(generated, "data")
    link("a", "b", "c")


def planned(*words):
    return feedbench("run", *words, "-n", 5, "--dry-run")


def test_a_list_is_written_as_in_yaml_or_hydra_and_is_stored_so(monkeypatch):
    monkeypatch.setenv("MOUNT", "from, env")
    names = ["a,b", "it's [1]", "null", "07", "from, env"]
    dealt = "Mounts:    " + ", ".join(f"1 rank on {here(name)}" for name in names)
    Path("w.yaml").write_text(yaml.safe_dump({"dataset": {"data_folder": [*names[:4], "${oc.env:MOUNT}"]}}))
    planned("-w", "w.yaml", "-p", "dataset.num_files_train=10").says(dealt)
    override = r"""[a\,b, "it's [1]", 'null', 07, ${oc.env:MOUNT}]"""
    planned(*job(override)).says(dealt)
    shown = feedbench("configview", *job(override)).out
    assert yaml.safe_load(shown)["workload"]["dataset"]["data_folder"] == names


@pytest.mark.parametrize(
    ("written", "name"),
    [("a,b", "a,b"), ("'[a,b]'", "[a,b]"), ("./[a,b]", "[a,b]"), ("[a]/b[1]", "[a]/b[1]"), ("[a]", "a")],
)
def test_one_folder_stays_one_folder(written, name):
    plan = planned(*job(written)).says(f"Folder:    {here(name)}\n")
    Path("w.yaml").write_text(feedbench("configview", *job(written)).out)
    planned("-w", "w.yaml").says(f"Folder:    {here(name)}\n")
    assert "Mounts:" not in plan.out


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("[]", "lacks a folder's name"),
        ("[a,,b]", "lacks a folder's name"),
        ("[a,null]", "lacks a folder's name"),
        ("[a,[b,c]]", "lacks a folder's name"),
        ("[a,./a/]", "a twice"),
        ("[a,s3://user:hush@bucket/d]", "a list takes only mounted folders"),
        ("[s3://one/d,s3://two/d]", "storage.storage_options.endpoint_url"),
        ("[a,gs://bucket/d]", "cannot read"),
    ],
)
def test_a_list_that_cannot_be_right_is_refused(written, message):
    assert "hush" not in refused("run", *job(written), "--dry-run", status=2).says("data_folder", message).err


def test_only_the_data_folder_takes_a_list():
    refused("run", *job("a", checkpoint_folder="[a,b]"), "--dry-run", status=2).says("where one name is needed")
    plan = planned(*simulated(data_folder="[a,b]")).says("stands in for the first listed folder")
    assert "Mounts:" not in plan.out


def test_ranks_are_dealt_over_the_mounts_and_each_sample_is_read_once(dataset):
    single = run(*job("a", epochs=2), "-n", 3)
    assert "mounts" not in single["feedbench"] and "Mount" not in Path("out/dlio.log").read_text()

    done = feedbench("run", *job(epochs=2), "-n", 3, "-r", "out", via=traced("openat"))
    opened, result = files_by_mount(), summary()
    assert {name: files.total() for name, files in opened.items()} == {"a": 32, "b": 16}
    assert opened["a"] + opened["b"] == {f"img_{index:02}": 2 for index in range(24)}
    assert counts(result) == counts(single)

    own = result["feedbench"]
    for name, ranks in {"a": 2, "b": 1}.items():
        mount = mounts(result)[name]
        assert (mount["ranks"], mount["bytes_read"]) == (ranks, own["bytes_read"] * ranks / 3)
        rate = mount["measured_io_MB_per_second"]
        assert rate == pytest.approx(own["measured_io_MB_per_second"] * ranks / 3)
        assert re.search(rf"^Mount {here(name)}: {ranks} ranks? read .* at {rate:.1f} MiB/s", done.out, re.M)
        done.says(f"Storage: {here(name)} is on")
    assert own["storage_shared"] is True
    done.says("two of the listed folders are on one file system")


def test_a_mount_without_a_rank_draws_a_warning(dataset):
    words = ["workload=unet3d_h100", *(f"++workload.{word}" for word in job("[a,b,c]")[5::2])]
    done = feedbench(*words, "++hydra.run.dir=out", program=DLIO_BENCHMARK)
    done.says(f"warning: no rank uses {here('b')} or {here('c')}")
    assert [mount["ranks"] for mount in mounts(summary()).values()] == [1, 0, 0]


def make_other(how):
    """Makes the folder `other`, which differs from data/."""
    if how == "empty":
        Path("other").mkdir()
        return
    shutil.copytree("data", "other")
    if how == "manifest":
        manifest = Path("other/feedbench-manifest.json")
        manifest.rename(manifest.with_name("feedbench-incomplete.json"))
        return
    last = data_files("other")[-1]
    if how == "size":
        last.write_bytes(last.read_bytes() + b"more")
        return
    for folder in ("data", "other"):
        Path(folder, "feedbench-manifest.json").unlink()
    flip(last)


@pytest.mark.parametrize(
    ("how", "command", "folders", "detail"),
    [
        ("empty", "run", "[a,b,other]", "the second has no manifest"),
        ("empty", "run", "[other,a]", "there is no dataset in"),
        ("empty", "doctor", "[other,a]", "there is no dataset in"),
        ("empty", "verify", "[a,other]", "the second has no manifest"),
        ("manifest", "run", "[a,other]", "an incomplete manifest"),
        ("size", "run", "[a,other]", "bytes in img_23_of_24.npz"),
        ("bytes without a manifest", "run", "[a,other]", "digest"),
    ],
)
def test_mounts_that_show_different_data_are_refused(dataset, how, command, folders, detail):
    make_other(how)
    done = refused(command, *job(folders), "-n", 2).says("do not show the same data", detail)
    assert {here("a"), here("other")} == set(re.search(r"(\S+) and (\S+) do not show", done.err).groups())


def test_separate_copies_are_read_with_a_warning_and_none_is_left_in_part(dataset):
    shutil.copytree("data", "copy")
    refused("verify", *job("[a,copy]"), "-n", 2, status=2).says("separate copies", "each folder by itself")
    feedbench("run", *job("[a,copy]"), "dataset.keep_files=false", "-n", 2, "-r", "out").says(COPIES)
    assert summary()["feedbench"]["storage_shared"] is False
    assert (len(data_files("data")), len(data_files("copy"))) == (0, 24)


def test_datagen_and_verify_go_through_all_mounts(generated):
    Path("data").mkdir()
    link("a", "b")
    done = feedbench("datagen", *job(), "-n", 2, "--json", via=traced("openat"))
    assert {name: len(files) for name, files in files_by_mount().items()} == {"a": 12, "b": 12}
    assert contents("data") == contents(generated)
    half = sum(path.stat().st_size for path in data_files()) / 2
    assert [mount["bytes_written"] for mount in mounts(json.loads(done.out)).values()] == [half, half]

    flip(data_files()[1])
    feedbench("verify", *job(), "-n", 2, status=1).says(f"{here('b')}/train/img_01_of_24.npz is damaged")


def test_datagen_refuses_mounts_that_are_not_one_folder_and_changes_nothing(dataset):
    shutil.copytree("data", "copy")
    before = sorted(Path().glob("[dc]*/**/*"))
    done = refused("datagen", *job("[a,copy]", num_files_train=30), "-n", 2)
    done.says(here("a"), here("copy"), "not one folder")
    assert sorted(Path().glob("[dc]*/**/*")) == before


def test_a_file_list_leads_each_rank_to_its_own_mount(dataset):
    names = [f"{('', here('a') + '/', here('b') + '/')[i % 3]}train/{path.name}" for i, path in enumerate(data_files())]
    Path("list.txt").write_text("\n".join(names))
    flags = [*job(format="raw"), "dataset.file_list=list.txt", "-n", 2]
    run(*flags, via=traced("openat"))
    opened = files_by_mount()
    # The check of the mounts opens no file, since there is a manifest.
    assert {name: files.total() for name, files in opened.items()} == {"a": 12, "b": 12}
    Path("list.txt").write_text("\n".join([*names, here("data/train/img_00_of_24.npz")]))
    refused("run", *flags, status=2).says("list.txt:25", "not below any of the listed mounts")


def test_each_mount_is_cleared_of_every_file(privileged, dataset):
    forbid = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro /proc/sys/vm /proc/sys/vm && exec "$0" "$@"']
    result = run(*job(), "-n", 3, "--drop-caches", via=[*forbid, *traced("openat")])
    assert result["feedbench"]["hosts"][0]["cache_clearing"] == "file_by_file"
    opened = files_by_mount()
    # One open to evict each file through each mount, and one to read it through either.
    assert len(opened["a"]) == len(opened["b"]) == 24
    assert set((opened["a"] + opened["b"]).values()) == {3}


def test_every_mount_is_expected_watched_and_judged_for_caching(mount, dataset):
    mount("memory", "-t", "tmpfs", "none")
    shutil.copytree("data", "memory", dirs_exist_ok=True)
    flags = [*job("[memory,a]"), "-n", 2]
    refused("run", *flags, "--expect-mount", here("memory")).says(f"{here('a')} is on", "--expect-mount asks for")

    flags = [*job("[a,memory]"), "-n", 2]
    own = run(*flags)["feedbench"]
    assert own["hosts"][0]["served_from_cache"] is True and "one file system" not in "".join(own["warnings"])

    private = ["unshare", "--mount"]
    swap = ["--before-epoch", f"mount --bind {here('data')} {here('memory')}"]
    feedbench("run", *flags, *swap, via=private, status=1).says("the mount has changed", here("memory"))


def test_reports_show_the_mounts_and_tell_them_from_one_folder(dataset):
    for name, folders in {"one": "a", "two/first": "[a,b]", "two/second": "[b,a]"}.items():
        feedbench("run", *job(folders), "-n", 2, "-r", f"tree/{name}")
    feedbench("reportgen", "-r", "tree", "-o", "report")
    results = read_json("report/mlperf_storage_report.json")["feedbench"]["results"]
    assert sorted(len(result["runs"]) for result in results) == [1, 2]
    page = Path("report/mlperf_storage_report.html").read_text()
    rate = mounts(read_json("tree/two/second/summary.json"))["b"]["measured_io_MB_per_second"]
    assert page.count("<h3>Mounts, in") == 1
    assert re.search(rf"<td>{here('b')}</td><td>1</td><td>[^<]*</td><td>{rate:.1f}</td>", page)
    feedbench("compare", "tree/one", "tree/two").says("dataset.data_folder", "[a, b]")


def test_a_bundle_holds_the_mounts_to_the_records(dataset):
    feedbench("run", *job(), "-n", 2, "--runs", 2, "-r", "tree")
    pack = ["bundle", "-r", "tree", "--system", ROOT / "configs" / "system.yaml"]
    feedbench(*pack)
    bundle = Path("example-org-nvme-4-nodes")
    feedbench("bundle", "--check", bundle)
    stored = next(bundle.rglob("summary.json"))
    document = read_json(stored)
    document["feedbench"]["mounts"][1]["measured_io_MB_per_second"] += 1
    stored.write_text(json.dumps(document))
    feedbench("bundle", "--check", bundle, status=1).says("the rate of the mount", f"says `Mount {here('b')}")


# A mount namespace that another test made meanwhile would keep the mounts alive, and their counters unwritten.
@pytest.mark.alone
@needs_slowfs
@needs_fuse
def test_two_slowfs_mounts_serve_each_sample_once_between_them(privileged, tmp_path):
    program, disk = slowfs.build(SLOWFS, tmp_path), Path("data")
    disk.mkdir()
    flags = job(record_length=1 << 20, epochs=2)
    with (
        slowfs.mount(program, disk, Path("a"), slowfs.Limits(), Path("a.json")),
        slowfs.mount(program, disk, Path("b"), slowfs.Limits(read_ms=5), Path("b.json")),
    ):
        result = run(*flags, "workflow.generate_data=true", "-n", 2)
    assert "one file system" not in "".join(result["feedbench"]["warnings"])
    half = sum(path.stat().st_size for path in data_files()) / 2
    for name, mount in mounts(result).items():
        served = read_json(f"{name}.json")
        assert mount["bytes_read"] == pytest.approx(2 * half, rel=0.01)
        # The rest is the manifest and the lease, which are far smaller than a sample.
        assert 0 <= served["bytes"] - 2 * half < 1 << 18 and 0 <= served["written"] - half < 1 << 18
    assert mounts(result)["b"]["mean_read_latency_seconds"] > 0.001


def test_a_list_that_is_typed_wrongly_gets_its_syntax():
    feedbench("run", *tiny(data_folder="a,b"), status=2).says("listed as [/a,/b]")
    for rest in (["b]"], ["b,", "c]"]):
        feedbench("run", *tiny(), "-p", "dataset.data_folder=[a,", *rest, status=2).says("no blanks inside a list")


def test_mounts_without_brackets_are_one_folder_with_a_warning():
    folder = f"{Path.cwd()}/a,/b"
    for command in ("datagen", "run"):
        feedbench(command, *tiny(data_folder=folder)).says(f"warning: {folder} is taken as one folder")
