"""What the manual repeats from the program: its tables, its links, and the output that it shows and explains."""

import functools
import json
import re
from pathlib import Path

import pytest
import yaml
from harness import ANY_AU, ROOT, feedbench, simulated, tiny

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / name).read_text()


def tables(name, *first_headings):
    """The rows, as lists of cells, of the page's tables whose headings begin with those. There must be one."""
    rows = []
    for block in re.findall(r"(?:^\|.*\n)+", page(name), re.MULTILINE):
        headings, _rule, *body = (
            [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in block.splitlines()
        )
        if tuple(headings[: len(first_headings)]) == first_headings:
            rows += body
    assert rows, f"{name} has no table that begins with {first_headings}"
    return rows


def code_spans(text):
    return [double or single for double, single in re.findall(r"`` (.+?) ``|`([^`]+)`", text)]


def document(*args):
    return json.loads(feedbench(*args, "--json").out)


def built_in(kind):
    return [entry for entry in document("workloads") if entry["kind"] == kind]


def workload_file(name):
    return yaml.safe_load(page(f"workloads/{name}.yaml"))


def key_rows():
    """Key -> its row of `configview --keys`. test_workloads.py checks that docs/keys.md is that output."""
    return {row[0].strip("`"): row for row in tables("docs/keys.md", "Key", "Default")}


# Links.


def anchors_of(path):
    """The anchors that GitHub gives the headings of a page."""
    prose = re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda path: path.name)
def test_links_lead_to_a_file_and_a_heading(path):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", path.read_text()):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\((docs/.+?)\)", str(tables("README.md", "Page", "Topic")))
    assert sorted(listed) == sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_page_that_says_au_spells_it_out(path):
    text = " ".join(path.read_text().split())
    if re.search(r"\bAU\b", text):
        assert "accelerator utilization" in text.lower()


def test_the_walk_through_the_code_names_what_the_headers_declare():
    for _, _, names, header in tables("docs/architecture.md", "", "What happens"):
        name = header.strip("`")
        (path,) = [ROOT / name] if name.startswith("lib/") else ROOT.glob(f"lib/**/include/{name}")
        declarations = re.sub(r"//.*", "", path.read_text())
        for declared in code_spans(names):
            assert re.search(rf"\b{declared}\b", declarations), f"{name} does not declare {declared}"


# Tables that repeat the workloads.


def value_for(cell, accelerator):
    """One accelerator's value in a cell such as `7`, `a100 0.6, h100 0.3` or `168 × 1; b200 7200 × 1`."""
    parts = re.split(r"[,;] ", cell)
    own = [part.removeprefix(f"{accelerator} ") for part in parts if part.startswith(f"{accelerator} ")]
    return own[0] if own else parts[0]


def test_the_table_of_training_workloads():
    rows = {row[0]: row[1:] for row in tables("docs/workloads.md", "Workload", "Loader, format")}
    entries = [entry for entry in built_in("training") if entry["accelerator"]]
    documented = {(name, part.split()[0]) for name, row in rows.items() for part in row[-1].split(", ")}
    assert documented == {(entry["workload"], entry["accelerator"]) for entry in entries}
    for entry in entries:
        keys = workload_file(f"{entry['workload']}_{entry['accelerator']}")
        dataset, reader = keys["dataset"], keys["reader"]
        loader_and_format, *cells = rows[entry["workload"]]
        encoding = "raw " if dataset.get("image_encoding") == "raw" else ""
        assert loader_and_format == f"{reader['data_loader']}, {encoding}{entry['format']}"
        deviation = dataset.get("record_length_stdev")
        assert [value_for(cell, entry["accelerator"]) for cell in cells] == [
            f"{dataset['num_files_train']} × {dataset['num_samples_per_file']}",
            f"{entry['record_length_bytes']:.12g}" + (f" ({deviation})" if deviation else ""),
            str(entry["batch_size"]),
            str(reader["read_threads"]),
            f"{entry['au_target_percentage']:g}%",
            f"{entry['computation_time']:g}",
        ]


def test_the_tables_of_checkpoint_workloads():
    rows = tables("docs/checkpoints.md", "Workload")
    assert sorted(row[0] for row in rows) == sorted(entry["workload"] for entry in built_in("checkpoint"))
    full_jobs = []
    for name, degrees, zero_stage, size in rows:
        tensor, pipeline, data = map(int, degrees.split(" × "))
        ranks = tensor * pipeline * data
        stated = workload_file(name)["model"]["parallelism"]
        assert (tensor, pipeline, int(zero_stage)) == (stated["tensor"], stated["pipeline"], stated["zero_stage"])
        assert document("datasize", "-w", name, "-n", ranks)["checkpoint_bytes"] == int(size)
        # The closed division allows only the ranks of the full job.
        feedbench("checkpoint", "-w", name, "-n", ranks, "--category", "closed", "--dry-run")
        full_jobs.append(f"{ranks:,}")
    smallest, larger = tables("docs/rules.md", "Checkpoints of")
    assert smallest[1] == f"{full_jobs[0]} ranks"
    assert larger[1].startswith("{}, {} and {} ranks".format(*full_jobs[1:]))


def test_the_table_of_the_kv_caches_models():
    for row in tables("docs/kvcache.md", "`--model`"):
        for names, size in row[:2], row[2:]:
            for name in code_spans(names):
                plan = feedbench("kvcache", "--preset", "none", "--model", name, "--dry-run")
                plan.says(f"{name}, {int(size) / 1024:.1f} KiB a token")


def test_the_table_of_models_to_load():
    rows = tables("docs/model-load.md", "Workload")
    assert {row[0] for row in rows} | {"load-model"} == {
        entry["workload"] for entry in document("workloads") if entry["kind"] == "model_load"
    }
    for name, ranks, *counts in rows:
        sized = document("datasize", "-w", name, "-n", ranks)
        assert [sized[key] for key in ("replicas", "tensors", "files", "model_bytes")] == [1, *map(int, counts)]


def test_the_table_of_vector_indexes():
    rows = tables("docs/vector-search.md", "Workload")
    assert {row[0] for row in rows} == {
        entry["workload"] for entry in document("workloads") if entry["kind"] == "vector_search"
    }
    for name, points, vector, segments, length, beam, size, reads, read_size in rows:
        feedbench("datasize", "-w", name, "-n", 1).says(
            f"{points} vectors of {vector}, degree 64, in {segments} segment",
            f"a list of {length}, a beam of {beam},",
            f"about {reads} reads of {read_size.replace(' ', '.00 ')}",
            f": {size} in",
        )


def test_the_table_of_accelerators_on_a_link():
    rates = {(entry["workload"], entry["accelerator"]): entry["bytes_per_second"] for entry in built_in("training")}
    listing = feedbench("workloads").out
    usable_bytes_per_second = 0.85 * 100e9 / 8
    for name, accelerator, rate, count in tables("docs/clients.md", "Workload", "Accelerator"):
        assert re.search(rf"^{name} +{accelerator} .* {re.escape(rate)}$", listing, re.MULTILINE)
        assert int(count) == usable_bytes_per_second // rates[name, accelerator]


def test_the_examples_of_the_concepts():
    keys = workload_file("resnet50_h100")
    dataset, reader, train = keys["dataset"], keys["reader"], keys["train"]
    examples = {row[0]: row[2] for row in tables("docs/concepts.md", "Term")}
    expected = {
        "Sample": f"{dataset['record_length'] / 1024:.0f} KiB, and {dataset['num_samples_per_file']} in a file",
        "Batch": f"{reader['batch_size']} samples",
        "Step": f"{train['computation_time']} s of compute time",
        "Epoch": f"{train['epochs']} in a run",
        "Loader, read threads": f"{reader['read_threads']} files are read at a time",
    }
    assert {term: examples[term] for term in expected} == expected
    two_batches_mib = 2 * reader["batch_size"] * dataset["record_length"] / 2**20
    for rate, *cells in tables("docs/concepts.md", "The storage delivers"):
        reading = two_batches_mib / int(rate.split()[0])
        step = max(reading, train["computation_time"])
        au = train["computation_time"] / step
        outcome = "pass" if au >= keys["metric"]["au"] else "fail"
        assert cells == [f"{reading:.3f} s", f"{step:.3f} s", f"{au:.0%}, a {outcome}"]


def edition(name):
    keys = yaml.safe_load(page(f"configs/rules/{name}.yaml"))
    return edition(keys["extends"]) | keys if "extends" in keys else keys


def test_the_tables_of_the_editions():
    names = sorted(path.stem for path in ROOT.glob("configs/rules/*.yaml"))
    rows = {row[0]: row[1:] for row in tables("docs/rules.md", "", *names)}
    clearing = {"never": "never", "run": "before each run", "epoch": "before each epoch"}
    for column, name in enumerate(names):
        cells = {label: row[column] for label, row in rows.items()}
        workloads = re.findall(r"[\w-]+", cells["Checkpoint workloads"])
        workloads += [name for label, cell in cells.items() if "KV cache" in label for name in cell.split()]
        for group in cells["Training workloads"].split("; "):
            models, accelerators = (part.split(", ") for part in group.split(" on "))
            workloads += [f"{model}_{accelerator}" for model in models for accelerator in accelerators]
        rules = edition(name)
        assert sorted(workloads) == sorted(rules["workloads"])
        assert cells["Warm-up runs, then measured runs"] == f"{rules['warm_up_runs']}, {rules['runs']}"
        assert cells["The seed changes each run"] == ("yes" if rules["seed_changes"] else "no")
        assert cells["Caches are cleared"] == clearing[rules["clear_caches"]]
    explained = {key for row in tables("docs/rules.md", "Key") for key in code_spans(row[0])}
    assert explained == set(edition(names[-1]))


@pytest.mark.parametrize(
    ("name", "flags", "size"),
    [
        ("README.md", ["-n", 32, "-c", 1], "681 GiB"),
        ("docs/walkthrough.md", ["-n", 64, "-c", 2], "1.33 TiB"),
    ],
)
def test_the_size_that_a_page_warns_of(name, flags, size):
    sized = document("datasize", "-w", "resnet50", "-g", "h100", "-m", 64, *flags)
    gib = sized["bytes_on_disk"] / 2**30
    assert size in (f"{gib:.0f} GiB", f"{gib / 1024:.2f} TiB")
    assert f"writes {size}" in " ".join(page(name).split())
    assert f"dataset.num_files_train={sized['num_files_train']})" in page(name)


# Tables that repeat the keys, the commands and the scripts.


def test_every_key_that_the_manual_names_exists():
    known = set(code_spans(page("docs/keys.md")))
    sections = "|".join({key.split(".")[0] for key in key_rows() if "." in key})
    for path in PAGES:
        if path.name in ("architecture.md", "keys.md"):
            continue
        for key in re.findall(rf"(?<![\w/.-])(?:{sections})\.[a-z_0-9.]*[a-z_0-9]", path.read_text()):
            is_section = any(name.startswith(f"{key}.") for name in known)
            assert key in known or is_section or key.endswith((".md", ".py", ".json")), f"{path.name}: {key}"


def test_the_table_of_formats():
    documented = {
        name for row in tables("docs/datasets.md", "Format", "A file of `n` samples") for name in code_spans(row[0])
    }
    assert documented == set(re.split(r", | or ", key_rows()["dataset.format"][2].split(": ")[1]))


def test_the_table_of_s3_settings():
    prefix = "storage.storage_options."
    rows = tables("docs/s3.md", "Key below `storage.storage_options`")
    documented = {prefix + name for row in rows for name in code_spans(row[0])}
    # These keys choose O_DIRECT or the reads of Parquet, and are no settings of S3.
    assert documented == {key for key in key_rows() if key.startswith(prefix)} - {
        prefix + "storage_library",
        prefix + "uri_scheme",
        prefix + "columns",
        prefix + "coalesce_rgs",
    }


def test_the_table_of_timeouts():
    keys = key_rows()
    stall, start = tables("docs/safety.md", "Flag", "Key", "Default")
    assert {stall[1].strip("`"), start[1].strip("`")} == {key for key in keys if key.startswith("timeouts.")}
    assert stall[2] == f"{keys['timeouts.stall'][1]} s"
    seconds, ranks = re.search(r"(\d+) \+ ranks / (\d+)", keys["timeouts.start"][2]).groups()
    assert start[2] == f"{seconds} s, and 1 s for every {ranks} ranks"


def test_the_tables_of_commands_and_flags():
    commands = re.findall(r"^  ([a-z][a-z-]+)  ", feedbench("--help").out, re.MULTILINE)
    documented = [name for row in tables("docs/commands.md", "Command", "Does") for name in code_spans(row[0])]
    assert sorted(documented) == sorted(commands)
    helps = "".join(feedbench(command, "--help").out for command in commands)
    flags = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", helps))
    for row in tables("docs/commands.md", "Flag", "Meaning"):
        assert {span.split()[0] for span in code_spans(row[0])} <= flags


def test_the_lists_of_packages():
    def packages_in(script, variable):
        lists = re.findall(rf"\b{variable}\+?=\((.*?)\)", page(script), re.DOTALL)
        return {word for words in lists for word in words.split() if "$" not in word}

    listed = re.search(r"^    g\+\+ .*?\n\n", page("docs/install.md"), re.MULTILINE | re.DOTALL).group()
    assert set(listed.split()) == packages_in("scripts/common.sh", "build_packages")
    for_tests = {name for row in tables("docs/install.md", "When") for name in code_spans(row[1])}
    assert for_tests == packages_in("scripts/test.sh", "packages") | packages_in("scripts/conda.sh", "tools")


# The output that the manual shows and explains.

# The program puts these in front of a message, so they are not next to it in the source.
PREFIXES = r"^(warning: |Warning: |note: |Bottleneck: )"


@functools.cache
def source_strings():
    """The program's string literals, with adjacent ones joined as the compiler joins them."""
    literal = r'"(?:[^"\\\n]|\\.)*"'
    strings = []
    for path in [*ROOT.glob("lib/**/*.[ch]pp"), *ROOT.glob("apps/**/*.[ch]pp")]:
        for adjacent in re.findall(rf"{literal}(?:\s*{literal})*", path.read_text()):
            strings.append("".join(part[1:-1] for part in re.findall(literal, adjacent)))
    return strings


def is_formatted_by_source(sentence):
    """Whether one sentence of a format string, with at least three words of its own, can give this one."""
    text = re.sub(PREFIXES, "", sentence)
    for string in source_strings():
        for template in sentences_of(string):
            fixed_parts = re.split(r"\{[^}]*\}", template)
            has_words = len(re.findall(r"[A-Za-z]{2,}", " ".join(fixed_parts))) >= 3
            if has_words and re.fullmatch(".+".join(map(re.escape, fixed_parts)), text):
                return True
    return False


def sentences_of(line):
    """A line of the verdict can have several sentences. Any other line is taken whole."""
    line = line.strip()
    return re.split(r"(?<=\.) (?=[A-Z`{])", line) if line.endswith(".") else [line]


def form_of(line):
    """The line without its numbers, units, paths, file system and plural endings."""
    line = re.sub(r"is on \S+ from \S+, mounted at \S+", "is on STORAGE", line)
    line = re.sub(r"(?<= )(/|results/)[\w/.-]+", "PATH", line)
    line = re.sub(r"\d+(\.\d+)?( ([KMGT]iB|bytes|B|us|ms|s|seconds?|minutes?)\b)?", "N", line)
    return re.sub(r"s\b", "", line)


def printed_lines():
    """What the program prints today for small jobs like those that the manual shows, both failing and passing."""
    slow = simulated(num_files_train=5, bandwidth="400KiB")
    on_disk = tiny(num_files_train=5, data_folder=Path("data").absolute(), au=ANY_AU)
    feedbench("datagen", *on_disk)
    # With --rules, this job fails the checks of its division, its dataset's size and its AU.
    too_few_files = ["-w", "resnet50", "-g", "h100", "-p", "dataset.num_files_train=2", "train.epochs=1"]
    too_few_files += ["storage.storage_type=simulated", "storage.simulated.bandwidth=120MiB"]
    runs = [
        feedbench("run", *slow, "-n", 3, "--runs", 5, "-r", "results/slow"),
        feedbench("run", *slow, "-n", 3, "--explain", "-r", "results/explained"),
        feedbench("run", *too_few_files, "--runs", 2, "--rules", "v2.0", "-r", "results/rules"),
        feedbench("run", *on_disk, "-n", 3, "-r", "results/disk"),
    ]
    return [line for done in runs for line in (done.err + done.out).splitlines()]


def shown_lines(name):
    blocks = re.findall(r"```text\n(.*?)```", page(name), re.DOTALL)
    assert blocks, f"{name} shows no output"
    return "".join(blocks).splitlines()


def explained_beginnings():
    """The beginnings of lines, with … for what varies, that the tables of docs/output.md explain."""
    rows = [row for heading in ("Line", "Finding", "Evidence or advice") for row in tables("docs/output.md", heading)]
    return [span for row in rows for span in code_spans(row[0])]


def begins_with(line, beginning):
    return re.match(".*".join(map(re.escape, beginning.split("…"))), line.strip()) is not None


def test_the_output_in_the_manual_is_what_the_program_prints():
    printed = printed_lines()
    sizing = feedbench("datasize", "-w", "resnet50", "-g", "h100", "-n", 32, "-c", 1, "-m", 64)
    sizing_lines = (sizing.err + sizing.out).splitlines()
    assert set(sizing_lines) <= set(shown_lines("README.md"))
    shown = [line for line in shown_lines("README.md") + shown_lines("docs/output.md") if line not in sizing_lines]

    # Whether a run prints a progress line, a warning or a certain verdict depends on its timing. For such a line it
    # is enough that the source can print it.
    forms = {form_of(line) for line in printed}
    for line in shown:
        assert form_of(line) in forms or all(map(is_formatted_by_source, sentences_of(line))), f"not printed: {line}"

    beginnings = explained_beginnings()
    for line in shown + printed:
        for sentence in sentences_of(line):
            assert any(begins_with(sentence, beginning) for beginning in beginnings), f"not explained: {sentence}"

    sources = "\n".join(source_strings())
    for beginning in beginnings:
        fixed_parts = re.sub(PREFIXES, "", beginning).removesuffix(":").split("…")
        is_in_source = all(part.strip() in sources for part in fixed_parts)
        assert is_in_source or any(begins_with(line, beginning) for line in printed), f"never printed: {beginning}"


def test_the_lines_of_other_commands_are_printed_as_the_manual_says():
    commands = {
        "datagen": ["datagen", *tiny()],
        "verify": ["verify", "data"],
        "doctor": ["doctor"],
        "--dry-run": ["run", *tiny(), "--runs", 5, "--dry-run"],
        "--dry-run on S3": ["run", *tiny(data_folder="s3://bucket/data"), "--dry-run"],
    }
    endpoint = {"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}
    for name, beginnings, _ in tables("docs/output.md", "Printed by"):
        words = commands[name.replace("`", "")]
        done = feedbench(*words, *["--replace"] * (words[0] == "datagen"), env=endpoint)
        for beginning in code_spans(beginnings):
            assert any(begins_with(line, beginning) for line in (done.err + done.out).splitlines()), beginning


def test_the_trial_of_quickstart_says_nothing_about_the_rules():
    overrides = re.findall(r"--param ([a-z_.]+=[\d.]+)", page("scripts/quickstart.sh"))
    assert len(overrides) >= 3
    # The number of files has no bearing on whether a run claims the rules.
    flags = ["-w", "resnet50", "-g", "h100", "-p", *overrides, "dataset.num_files_train=1"]
    feedbench("datagen", *flags)
    done = feedbench("run", *flags)
    assert "rules" not in done.err + done.out


def test_the_panels_of_the_html_report_are_explained():
    feedbench("run", *simulated(computation_time=0.08, bandwidth="100KiB"), "--runs", 1, "--rules", "v2.0", "-r", "out")
    panels = re.findall(r"<h3>(.*?)</h3>", Path("out/mlperf_storage_report.html").read_text())
    explained = tuple(name for row in tables("docs/output.md", "Panel") for name in row[0].split(", "))
    assert len(panels) >= 5
    assert [panel for panel in panels if not panel.startswith(explained)] == []
