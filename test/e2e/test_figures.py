"""Every summary says its kind and its figures, and writes are measured as reads are."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, checkpoint, data_files, feedbench, model, read_json, run, summary, tiny


def values_of(document, kind):
    own = document["feedbench"]
    assert own["kind"] == kind
    for figure in own["figures"].values():
        assert figure.keys() == {"value", "unit", "origin"} and figure["origin"] in ("measured", "derived")
    return {key: figure["value"] for key, figure in own["figures"].items()}


def check_writes(document, files):
    storage = document["feedbench"]["storage"]
    written = sum(path.stat().st_size for path in files)
    assert document["feedbench"]["figures"]["bytes_written"]["value"] == written
    assert sum(map(sum, storage["bytes_written_by_phase_and_second"])) == written
    assert storage["writes"] >= len(files) and storage["syncs"] >= len(files)
    for operation in ("write", "sync"):
        latency = storage[f"{operation}_latency_seconds"]
        assert 0 < latency["p50"] <= latency["p99"] <= latency["max"]


def test_datagen_and_verify_have_figures():
    printed = json.loads(feedbench("datagen", *tiny(), "-n", 2, "-r", "out", "--json").out)
    assert printed["feedbench"] == summary()["feedbench"]
    assert values_of(printed, "datagen")["files_written"] == 8
    check_writes(printed, data_files())
    replaced = json.loads(feedbench("datagen", *tiny(num_files_train=2), "--replace", "--json").out)
    assert replaced["feedbench"]["storage"]["deletes"] >= 8
    verified = values_of(json.loads(feedbench("verify", "data", "--json").out), "verify")
    assert (verified["files"], verified["bad_files"]) == (2, 0)
    assert verified["bytes_read"] >= sum(path.stat().st_size for path in data_files())


def test_the_latencies_of_datagen_stay_out_of_its_standard_output():
    done = feedbench("datagen", *tiny())
    assert done.out.startswith("Generated 8 files") and done.out.count("\n") == 1
    assert "8 writes: median" in done.err


def test_a_report_passes_over_the_summary_of_datagen():
    feedbench("datagen", *tiny(), "-r", "all/generated")
    feedbench("run", *tiny(), "-r", "all/trained")
    own = json.loads(feedbench("reportgen", "-r", "all", "--json").out)["feedbench"]
    assert ([result["kind"] for result in own["results"]], own["left_out"]) == (["train"], [])


def test_a_summary_whose_counts_have_a_point_gives_the_same_report():
    checkpoint(*model(), "-n", 2)
    before = feedbench("reportgen", "-r", "out").out
    Path("out/summary.json").write_text(json.dumps(json.loads(Path("out/summary.json").read_text(), parse_int=float)))
    assert feedbench("reportgen", "-r", "out").out == before


def test_checkpoints_have_write_and_sync_latencies():
    result = checkpoint(*model(), "checkpoint.num_checkpoints_write=2", "-n", 2)
    files = list(Path("data").rglob("*.pt"))
    check_writes(result, files)
    figures = values_of(result, "checkpoint")
    assert figures["bytes_read"] == figures["bytes_written"] / 2
    assert {key: figures[key] for key in result["metric"] if "stdev" not in key}.items() <= result["metric"].items()
    without_sync = checkpoint(*model("other"), "checkpoint.fsync=false", "-n", 2)
    assert without_sync["feedbench"]["storage"]["syncs"] == 0
    only_saves = checkpoint(*model("third"), "checkpoint.num_checkpoints_read=0", "-n", 2)
    assert only_saves["feedbench"]["hosts"][0]["served_from_cache"] == "unknown"
    assert "sync_latency_p50_seconds" not in without_sync["feedbench"]["figures"]


def test_training_tells_measured_from_derived_and_its_saves_from_its_reads():
    flags = tiny("unet3d", checkpoint_folder="saves", model_size=5000, checkpoint_after_epoch=1, num_samples_per_file=1)
    feedbench("datagen", *flags)
    result = run(*flags)
    figures = values_of(result, "train")
    assert figures["train_au_mean_percentage"] == result["metric"]["train_au_mean_percentage"]
    assert (figures["bytes_written"], result["feedbench"]["storage"]["opens"]) == (5000, 8)
    origins = {key: figure["origin"] for key, figure in result["feedbench"]["figures"].items()}
    assert (origins["train_io_mean_MB_per_second"], origins["measured_io_MB_per_second"]) == ("derived", "measured")


def test_checkpoints_load_what_they_saved_on_simulated_storage():
    flags = [*model(), "storage.storage_type=simulated", "-n", 2]
    figures = values_of(checkpoint(*flags), "checkpoint")
    assert figures["bytes_read"] == figures["bytes_written"] > 0 and not Path("data").exists()
    feedbench("checkpoint", *flags, "--num-checkpoints-write", 0, status=2).says("saved in the same job")


def test_run_takes_a_workload_that_names_its_kind():
    feedbench("run", *model(), "-n", 2, status=2).says("use `feedbench checkpoint`")
    report = json.loads(feedbench("run", *model(), "kind=checkpoint", "-n", 2, "--runs", 2, "--json").out)
    assert report["overall"]["save_checkpoint_count"] == 2
    feedbench("find-max", *model(), "kind=checkpoint", "model.parallelism.tensor=1", status=2).says("no goal")
    feedbench("datagen", *model(), "kind=checkpoint", status=2).says("needs no datagen")
    feedbench("checkpoint", *model(), "kind=train", status=2).says("is of the kind train")


def test_a_run_that_generates_first_starts_after_that():
    result = run(*tiny(generate_data=True))
    generated = next(line for line in Path("out/dlio.log").read_text().splitlines() if " Generated " in line)
    assert generated.split()[0] <= result["start"] and "bytes_written" not in values_of(result, "train")


def test_verify_has_a_plan():
    feedbench("verify", "-w", "unet3d", "-n", 25, "--dry-run").says("every file in", "25 ranks")


def test_a_rank_takes_the_folder_as_the_command_resolved_it():
    home = Path("home").absolute()
    elsewhere = ["--mpi-params", f"-x HOME={Path('elsewhere').absolute()}"]
    feedbench("datagen", *tiny(data_folder="~/d"), *elsewhere, env={"HOME": str(home)})
    assert len(data_files(home / "d")) == 8 and not data_files("elsewhere")


def test_an_edited_figure_fails_the_check_of_a_bundle():
    checkpoint(*model(), "-n", 2)
    shutil.copy(ROOT / "configs" / "system.yaml", "system.yaml")
    folder = Path(json.loads(feedbench("bundle", "-r", "out", "--system", "system.yaml", "--json").out)["folder"])
    (path,) = folder.rglob("summary.json")
    edited = read_json(path)
    edited["feedbench"]["figures"]["save_checkpoint_io_mean_GB_per_second"]["value"] *= 2
    path.write_text(json.dumps(edited))
    feedbench("bundle", "--check", folder, status=1).says("feedbench/figures/save_checkpoint_io_mean_GB_per_second")


@pytest.mark.parametrize(
    ("line", "refused"),
    [('"low/a.hpp"', False), ('"high/a.hpp"', True), ("<high/a.hpp>", True), ('"../high/a.hpp"', True)]
    + [('"kinds/train.hpp"', True), ("<sys/stat.h>", False)],
)
def test_the_build_refuses_an_include_against_the_table_of_modules(line, refused):
    for module in ("low", "middle", "high", "kinds/train"):
        Path("lib", module).mkdir(parents=True)
    Path("lib/middle/a.cpp").write_text(f"#include {line}\n")
    arguments = [f"-DLIB={Path('lib').absolute()}", "-DMODULE=middle", "-DUSES=low"]
    done = subprocess.run(["cmake", *arguments, "-P", ROOT / "cmake" / "check_includes.cmake"], capture_output=True)
    assert (done.returncode != 0, b"a.cpp" in done.stderr) == (refused, refused)


def test_the_manual_has_the_table_of_modules_that_the_build_enforces():
    declared = re.findall(
        r"feedbench_module\(([\w/]+)(?:\s+USES\s([^)A-Z]*))?", (ROOT / "lib/CMakeLists.txt").read_text()
    )
    page = (ROOT / "docs/architecture.md").read_text().split("## Modules")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `([a-z0-9_/]+)` \|.*\|(.*)\|$", page, re.MULTILINE)
    in_manual = {name: set(uses.replace(",", " ").split()) for name, uses in rows}
    assert in_manual == {name: set(uses.split()) for name, uses in declared} != {}


def test_only_the_s3_module_and_the_table_of_back_ends_name_s3():
    code = [path for top in ("lib", "apps") for path in (ROOT / top).rglob("*.[ch]pp")]
    # Mountpoint and s3fs are file systems, and no back ends. Nor is the client of a recorded job.
    left_out = '//[^\n"]*|Mountpoint for S3|fuse.s3fs|S3 (and other network )?clients'
    naming = {path for path in code if re.search(r"\b[sS]3", re.sub(left_out, "", path.read_text()))}
    assert {path.relative_to(ROOT).parts[1] for path in naming} == {"s3", "builtin"}
