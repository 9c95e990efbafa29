"""What a report says before anything else, and how it says which command made it."""

import re
from html import unescape
from pathlib import Path

import pytest
from harness import ANY_AU, checkpoint, feedbench, model, run, simulated, summary

SECRET = "hunter2-hunter2"


def page():
    feedbench("reportgen", "-r", "out")
    return Path("mlperf_storage_report.html").read_text()


def answer(html):
    """The paragraphs of the box that follows the page's title."""
    box = re.search(r"</h1>\n<section>(.*?)</section>", html, re.S).group(1)
    return [unescape(text) for text in re.findall(r"<p[^>]*>(.*?)</p>", box)]


def test_a_run_that_misses_begins_with_the_storages_name_the_miss_the_limit_and_what_au_is():
    run(
        *simulated(computation_time=0.001, bandwidth="1MiB", read_threads=0, data_loader="pytorch"),
        "--label",
        "name=<b>Array</b>",
    )
    name, carried, limit, note = answer(page())
    assert name == "<b>Array</b>" and carried.startswith("Does not carry resnet50 on 1 h100, 1 host: AU ")
    assert carried.endswith("misses the target of 90%.") and limit.startswith(("Limited by ", "Bottleneck: "))
    assert note.startswith("AU is accelerator utilization")


def test_checkpoints_begin_with_their_mount_and_their_rates():
    mount = checkpoint(*model(), "-n", 2, "--num-checkpoints-write", 1, "--num-checkpoints-read", 1)["feedbench"][
        "folders"
    ][0]
    html = page()
    name, carried, _ = answer(html)
    assert name.startswith(mount["file_system"]["type"]) and "Save" in carried
    assert f"<td>Writes</td><td>{summary()['feedbench']['storage']['writes']}</td>" in html


def test_a_search_begins_with_its_answer_and_not_with_its_full_run():
    flags = simulated(num_files_train=80, au=ANY_AU, computation_time=0.001, epochs=1)
    feedbench("find-max", *flags, "-n", 2, "--probe-time", 0.01, "-r", "out")
    assert answer(page())[:-1] == [
        "Simulated storage",
        "In resnet50_h100 at 0.01% AU, it carries at least 2 accelerators, in steps of 2, on simulated storage.",
        "Limited by the highest load that the search was allowed.",
    ]


def test_the_steps_tail_is_that_of_the_recorded_steps():
    result = run(*simulated(computation_time=0.02, read_threads=0, data_loader="pytorch", open_latency=0.01, epochs=1))
    steps = result["feedbench"]["latency_seconds"]["step"]
    assert steps["p50"] * 1.02 >= 0.03 and steps["p50"] <= steps["p99"] <= steps["max"]
    assert "<td>Step</td>" in page()


def test_a_warning_of_several_results_is_said_once():
    for ranks in (1, 2):
        feedbench("run", *simulated(au=ANY_AU), "-n", ranks, "-r", f"out/{ranks}")
    assert page().count("these figures describe no real system") == 1


@pytest.mark.parametrize("hook", [["--before-epoch", f"true -u admin:{SECRET}"], [f"--after-run=true {SECRET}"]])
def test_the_command_is_shown_without_secrets_and_hook_scripts(hook):
    run(*simulated(au=ANY_AU), f"storage.storage_options.secret_access_key={SECRET}", *hook, "--label", "a=b c")
    command = summary()["feedbench"]["command"]
    assert command.startswith("feedbench run -r out -w resnet50") and command.endswith("... --label 'a=b c'")
    html = page()
    assert f"<code>{command}</code>" in unescape(html) and SECRET not in html + command
