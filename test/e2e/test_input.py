"""Input means what it means to PyYAML and Hydra, or is refused by name."""

import json
import os
import shutil
from pathlib import Path

import pytest
import yaml
from harness import ANY_AU, DLIO_BENCHMARK, ROOT, data_files, feedbench, model, read_json, run, simulated, tiny

ENVIRONMENT = {"DATA": "from-env", "EMPTY": "", "WORD": "null", "AGAIN": "${oc.env:DATA}", "COUNT": "12"}


def view(text="model: m", *overrides, status=0, env=None):
    Path("w.yaml").write_text(text)
    params = [word for override in overrides for word in ("-p", override)]
    return feedbench("configview", "-w", "w.yaml", *params, status=status, env=ENVIRONMENT | (env or {}))


def shown(*args, **how):
    return yaml.safe_load(view(*args, **how).out)["workload"]


def folder_in_plan(*flags):
    plan = json.loads(feedbench("datagen", "--dry-run", "--json", *flags, env=ENVIRONMENT).out)["plan"]
    (line,) = [line for line in plan if line.startswith("Folder:")]
    return line.split(f"{Path.cwd()}/", 1)[1]


def assert_folder_survives_storing(name, *flags):
    assert folder_in_plan(*flags) == name
    Path("again.yaml").write_text(feedbench("configview", *flags, env=ENVIRONMENT).out)
    assert folder_in_plan("-w", "again.yaml") == name


# The results are those of OmegaConf 2.3.
@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("${oc.env:DATA}", "from-env"),
        ("a/${oc.env:DATA}/${ oc.env : 'COUNT' }", "a/from-env/12"),
        ("${oc.env:DATA,other}", "from-env"),
        ("${oc.env:UNSET,a b}", "a b"),
        ("${oc.env:UNSET, 'a,}b' }", "a,}b"),
        (r"${oc.env:UNSET,a\,b}", "a,b"),
        ("${oc.env:UNSET,${oc.env:DATA}}", "from-env"),
        ("${oc.env:UNSET,null}", "data"),
        ("x${oc.env:EMPTY,other}", "x"),
        ("${oc.env:WORD}", "null"),
        ("${oc.env:AGAIN}", "${oc.env:DATA}"),
        (r"\${oc.env:DATA}", "${oc.env:DATA}"),
        (r"a\\${oc.env:DATA}", r"a\from-env"),
        (r"a\\\${b}", r"a\${b}"),
    ],
)
def test_a_file_reads_the_environment_as_omegaconf_does(written, name):
    Path("w.yaml").write_text(yaml.safe_dump({"dataset": {"data_folder": written}}))
    assert_folder_survives_storing(name, "-w", "w.yaml")


# The results are those of Hydra 1.3.
@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("${oc.env:DATA}", "from-env"),
        ("'${oc.env:UNSET,a b}'", "a b"),
        (r"\${x}", "${x}"),
        ("null", "data"),
        ("NULL", "data"),
        ("'null'", "null"),
        (r"a\,b\=c\ d", "a,b=c d"),
        ("trail\\ ", "trail "),
        ("' both '", " both "),
        (r"'it\'s'", "it's"),
        (r"'a\\b'", r"a\\b"),
        (r"'a\\'", "a\\"),
        (r"a\\b", r"a\b"),
        ("'{x}'", "{x}"),
        ("'[x]'", "[x]"),
    ],
)
def test_an_override_is_read_as_hydra_reads_it(typed, name):
    assert_folder_survives_storing(name, *tiny(data_folder=typed))


def test_a_blank_at_the_end_of_a_name_is_kept_with_a_note():
    feedbench("datagen", *tiny(data_folder="trail ")).says("the name in dataset.data_folder ends in a blank")
    assert Path("trail /train").is_dir() and not Path("trail").exists()


def test_a_workload_may_come_through_a_pipe():
    Path("mine.yaml").write_text(feedbench("configview", *tiny()).out)
    feedbench("datagen", via=["bash", "-c", '"$@" -w <(cat mine.yaml)', "bash"]).says("Generated 8 files")


def test_numbers_lists_and_maps_read_the_environment_too():
    text = "dataset:\n  num_files_train: ${oc.env:COUNT}\n  record_dims:\n  - ${oc.env:COUNT}\n  - 2\n"
    found = shown(text, "train.computation_time={mean:${oc.env:COUNT},stdev:${oc.env:UNSET,2}}")
    assert found["dataset"] == {"num_files_train": 12, "record_dims": [12, 2]}
    assert found["train"]["computation_time"] == {"mean": 12, "stdev": 2}


def test_a_map_or_a_list_in_an_override_may_hold_urls_and_quotes():
    options = shown("model: m", "storage.storage_options={endpoint_url:http://a:1,region:'b'}")["storage"]
    assert options["storage_options"] == {"endpoint_url": "http://a:1", "region": "b"}
    options = shown("model: m", "storage.storage_options.endpoint_url=['http://a','http://b']")["storage"]
    assert options["storage_options"]["endpoint_url"] == "[http://a,http://b]"


@pytest.mark.parametrize("as_override", [False, True])
@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("???", "is ???"),
        ("${workload.model}/d", "the interpolation ${workload.model}"),
        ("${now:%Y}", "the interpolation ${now:%Y}"),
        ("${env:DATA}", "the interpolation ${env:DATA}"),
        ("${oc.env:DATA,a,b}", "the interpolation ${oc.env:DATA,a,b}"),
        ("${oc.env:UNSET}", "variable UNSET, which is not set"),
        ("${oc.env:EMPTY}", "has no value"),
        ("${oc.env:DATA", "not closed"),
        ("s3:/bucket/d", "mistyped URL"),
        ("S3//bucket", "mistyped URL"),
    ],
)
def test_what_is_not_evaluated_is_refused_by_name(written, message, as_override):
    text = yaml.safe_dump({"dataset": {"data_folder": "d" if as_override else written}})
    overrides = [f"dataset.data_folder={written}"] if as_override else []
    view(text, *overrides, status=2).says("--param" if as_override else "w.yaml:2", "data_folder", message, "fix:")


@pytest.mark.parametrize("written", ["???", "${oc.env:UNSET}", "${workload.other}"])
def test_an_override_may_supply_what_a_file_leaves_open(written):
    text = yaml.safe_dump({"dataset": {"data_folder": written, "num_files_train": written}})
    view(text, "dataset.data_folder=d", status=2).says("dataset.num_files_train")
    assert shown(text, "dataset.data_folder=d", "dataset.num_files_train=3")["dataset"]["num_files_train"] == 3


def test_a_key_without_effect_is_not_evaluated():
    assert shown("logging: {file: '${hydra:run.dir}'}")["logging"] == {"file": "${hydra:run.dir}"}


@pytest.mark.parametrize("null", ["null", "~", "NULL", "", "!!null x"])
def test_null_in_a_file_leaves_a_key_unset(null):
    assert shown(f"workload:\n  model: m\n  reader: {null}\n  dataset:\n    data_folder: {null}\n") == {"model": "m"}


@pytest.mark.parametrize(
    ("override", "left"),
    [
        ("train.epochs=null", {"computation_time"}),
        ("~workload.train.epochs", {"computation_time"}),
        ("train.computation_time=null", {"epochs"}),
        ("train={epochs:null}", {"computation_time"}),
        ("~train", set()),
    ],
)
def test_an_override_unsets_a_key_or_a_section(override, left):
    found = shown("model: m\ntrain: {epochs: 3, computation_time: {mean: 1, stdev: 2}}", override)
    assert set(found.get("train", {})) == left


def test_unsetting_is_an_override_that_the_rules_see():
    for override in ("train.epochs=null", "~train"):
        flags = ["-w", "resnet50", "-g", "h100", "-c", "closed", "--dry-run", "-p", override]
        feedbench("run", *flags, status=2).says("does not allow", "train.epochs")
    view("model: m", "~train.epochs=3", status=2).says("only if it has a given value")


def test_a_secret_from_the_environment_is_never_shown_or_stored():
    key = "storage.storage_options.secret_access_key"
    secret = {"KEY": "s3cr3t-value"}
    Path("w.yaml").write_text("storage.storage_options.access_key_id: ${oc.env:KEY}\ndataset.format: synthetic")
    done = feedbench("run", "-w", "w.yaml", "-r", "out", "-p", key + "=${oc.env:KEY}", env=secret)
    texts = [done.out, done.err, *(path.read_text() for path in Path("out").rglob("*") if path.is_file())]
    for typed, value in [("${oc.env:KEY}", "s3cr3t\r"), ("${s3cr3t}", ""), ("${oc.env:KEY,s3cr3t,x}", "")]:
        texts.append(view("model: m", f"{key}={typed}", status=2, env={"KEY": value}).says(key).err)
    assert not [text for text in texts if "s3cr3t" in text]


def test_a_result_stores_the_values_that_it_ran_with_and_passes_its_check_elsewhere():
    names = ["dataset.file_prefix=${oc.env:AGAIN}", r"model.type=' it\'s null\\'", "model.name='null'"]
    flags = [*simulated(au=ANY_AU, epochs="${oc.env:TWO}"), *names, "reader.read_threads=null"]
    run(*flags, env=ENVIRONMENT | {"TWO": "2"})
    assert yaml.safe_load(Path("out/configs/config.yaml").read_text())["workload"]["train"]["epochs"] == 2
    overrides = yaml.safe_load(Path("out/configs/overrides.yaml").read_text())
    assert shown("model: m", *overrides[1:])["model"] == {"name": "null", "type": " it's null\\"}
    feedbench("bundle", "-r", "out", "--system", ROOT / "configs/system.yaml")
    feedbench("bundle", "--check", "example-org-nvme-4-nodes", env={"TWO": "3"})


def test_a_stored_workload_does_not_read_the_environment_of_its_reader():
    run(*simulated())
    shutil.copytree("out", "other")
    stored = Path("other/configs/config.yaml")
    document = yaml.safe_load(stored.read_text())
    document["workload"]["dataset"] |= {"file_prefix": "${oc.env:PRIVATE}", "data_folder": "???", "file_list": "~/l"}
    stored.write_text(yaml.safe_dump(document))
    done = feedbench("compare", "out", "other", "--json", env={"PRIVATE": "reviewers", "HOME": "/reviewers"})
    done.says("oc.env:PRIVATE")
    assert "reviewers" not in done.out + done.err


def test_hydras_own_folders_take_interpolations_and_null():
    def dlio(*more, status=0):
        keys = [f"++workload.{word}" for word in simulated() if "=" in word]
        return feedbench("workload=resnet50_h100", *keys, *more, program=DLIO_BENCHMARK, env=ENVIRONMENT, status=status)

    dlio("hydra.run.dir=${oc.env:DATA}/a", "hydra.output_subdir='${oc.env:UNSET,b c}'", "~workload.train.epochs")
    assert "epochs" not in Path("from-env/a/b c/config.yaml").read_text()
    dlio("hydra.run.dir=null", "hydra.output_subdir=null")
    (folder,) = Path("results/resnet50").iterdir()
    assert (folder / "summary.json").exists() and not list(folder.rglob("*.yaml"))
    dlio("hydra.run.dir=out/${now:%Y}", status=2).says("hydra.run.dir has the interpolation ${now:%Y}")


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("train:\n  <<: {computation_time: {mean: 1, stdev: 2}}\n  computation_time: {mean: 3}", "time.stdev"),
        ("<<: {reader: {batch_size: 2, read_threads: 3}}\nreader: {batch_size: 4}", "reader.read_threads"),
        ("reader: {batch_size: 4}\n<<: {reader: {read_threads: 3}, model: m}", "reader.read_threads"),
        ("train:\n  <<: {epochs: 2}\n  <<: {epochs: 3}", "train.epochs"),
        ("train:\n  computation_time: &a {mean: 0.1}\nevaluation:\n  eval_time: {<<: [*a, {mean: 1, stdev: 2}]}", None),
        ("train:\n  <<: [{epochs: 2}, {<<: {seed: 1, epochs: 3}}]\n  seed: 5", None),
    ],
)
def test_a_merge_key_means_what_it_means_to_pyyaml(text, left_out):
    done = view(text)
    assert yaml.safe_load(done.out)["workload"] == yaml.safe_load(text)
    assert left_out in done.err if left_out else "<<" not in done.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dataset: {data_folder: !ENV DATA}", "the YAML tag !ENV"),
        ("dataset: {data_folder: !!binary aGk=}", "the YAML tag !!binary"),
        ("dataset: !include {format: npz}", "the YAML tag !include"),
        ('dataset:\n  data_folder: "open\n  format: npz\n', "a quote is not closed"),
        ("dataset:\n  data_folder: 'open\n  format: npz\n", "a quote is not closed"),
        ("checkpoint: {checkpoint_folder: [a, b]}", "is a list"),
        ("'<<': {model: m}", "<<.model is not a workload key"),
        ("model: {<<: m}", "no map"),
        ("null: {model: m}", "a key is not a word"),
        ('dataset: {file_prefix: "a\\0"}', "file_prefix has the control character 0x00"),
        ('dataset: {data_folder: "C:\\new"}', "data_folder has the control character 0x0a"),
        ("dataset:\n  data_folder: |\n    data\n", "data_folder has the control character 0x0a"),
        ('output: {log_file: "a\\0b"}', "log_file has the control character"),
        ('model: "\\e[2J"', "model has the control character 0x1b"),
        ('"mo\\0del": m', "mo?del is not a workload key"),
    ],
)
def test_yaml_that_would_be_misread_is_refused(text, message):
    view(text, status=2).says("w.yaml:", message, "fix:")


def test_a_section_that_is_given_twice_gets_a_note():
    view("train: {epochs: 5}\nmodel: m\ntrain: {seed: 3}").says("the section train is given twice", "epochs: 5")


def test_a_long_item_of_a_list_is_kept_whole():
    url = "http://" + "a" * 300
    assert url in view(f"storage.storage_options.endpoint_url: ['{url}']").out


@pytest.mark.parametrize("name", [".5", "-1", "+1", ".inf", "-.INF", ".NaN", "=", "<<"])
def test_a_name_that_looks_like_something_else_is_written_as_a_name(name):
    assert shown(yaml.safe_dump({"model": name})) == {"model": name}


@pytest.mark.parametrize("name", ["trail ", "{x}", "'q'", "${oc.env:DATA}", r"a\\b", "null", "[x]"])
def test_a_folder_that_a_flag_names_is_kept_as_given(name):
    Path(name).mkdir()
    Path(name, "file").write_text("12345")
    Path("mine.yaml").write_text(feedbench("describe", name, env=ENVIRONMENT).out)
    folder = Path(name).absolute()
    feedbench("verify", "-w", "mine.yaml", "--dry-run", env=ENVIRONMENT).says(f"every file in {folder}, on")
    feedbench("verify", name, "--dry-run", env=ENVIRONMENT).says(f"every file in {folder}, on")
    feedbench("checkpoint", *model(), "-n", 2, "--checkpoint-folder", name, "--dry-run").says(str(folder))


@pytest.mark.parametrize(
    "words",
    [
        ["-p", "reader.odirect=false", "data"],
        ["-p", "reader.odirect=false", "train.epochs=1", "./data", "-n", "1"],
        ["--param=reader.odirect=false", "data"],
        ["--hosts", "localhost", "./data"],
    ],
)
def test_a_folder_may_follow_a_flag_that_takes_many_values(words):
    Path("data").mkdir()
    Path("data/file").write_text("12345")
    feedbench("verify", "--dry-run", *words).says(f"every file in {Path('data').absolute()},")


def test_verify_reads_the_folder_that_follows_its_overrides():
    feedbench("datagen", *tiny(data_folder="year=1"))
    assert len(data_files("year=1")) == 8
    done = feedbench("verify", "-p", "reader.checksums=true", Path("year=1").absolute(), "--json")
    assert json.loads(done.out)["files"] == 8


KEPT_BY_FILE_SYSTEMS = [".snapshot", ".snapshots", ".snap", ".zfs", "~snapshot", "#recycle", "lost+found", ".Trash-0"]


def test_snapshots_and_deleted_files_are_passed_over_with_a_note():
    for name in ["a", ".hidden/b", "snapshot/.snap", *(f"{folder}/hourly/a" for folder in KEPT_BY_FILE_SYSTEMS)]:
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_bytes(bytes(10 if "hourly" in name else 100))
    shutil.copytree("data/.snapshot", "data/.hidden/.snapshot")
    Path("mine.yaml").write_text(feedbench("describe", "data").says("passed over", *KEPT_BY_FILE_SYSTEMS).out)
    feedbench("run", "-w", "mine.yaml", "-r", "out").says("passed over")
    assert read_json("out/summary.json")["feedbench"]["bytes_read"] == 300
    assert json.loads(feedbench("verify", "-w", "mine.yaml", "--json").says("passed over").out)["files"] == 3
    assert "num_files_train: 1\n" in feedbench("describe", "data/.snapshot").out


def test_an_unreadable_lost_and_found_is_passed_over_but_no_other_folder():
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    Path("data").mkdir()
    Path("data/a").write_text("12345")
    Path("data/lost+found").mkdir(mode=0)
    feedbench("describe", "data", via=as_a_user).says("lost+found", "num_files_train: 1\n")
    Path("data/private").mkdir(mode=0)
    feedbench("describe", "data", via=as_a_user, status=1).says("private", "Permission denied")


def test_a_url_in_the_list_of_a_local_folder_is_refused():
    Path("list").write_text("\ns3://bucket/a\n")
    feedbench("describe", ".", "-p", "dataset.file_list=list", status=2).says("list:2: s3://bucket/a leads away")
