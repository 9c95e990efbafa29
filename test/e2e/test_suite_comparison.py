"""Comparisons of suites whose figures are set by hand in a real suite's record."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import FEEDBENCH, feedbench, needs_chromium, read_json, run, simulated
from suites import SAVES, TRAINING, laid_out, suite_flags

TRIPPED = 4


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder, before = tmp_path_factory.mktemp("suite"), Path.cwd()
    os.chdir(folder)
    subprocess.run([FEEDBENCH, *suite_flags(TRAINING, SAVES), "--storage-cache=0"], check=True, capture_output=True)
    os.chdir(before)
    return (folder / "out/suite.json").read_text()


@pytest.fixture
def system(real):
    """system(NAME, READS, SAVES, KEY=VALUE...) makes the folder NAME. The keys are those of its training."""

    def make(name, reads, saves=None, runs=(0.99, 1, 1.01), folder=None, **training):
        suite = json.loads(real) | {"name": name}
        for part, rate in zip(suite["parts"], (reads, saves or reads), strict=True):
            part |= {"throughput_MB_per_second": rate, "limited_by": "storage", "served_from_client_cache": False}
            part["throughput_may_be_higher"] = False
            for each in part["rates"]:
                each |= {"MB_per_second": [rate * factor for factor in runs], "limited_by": "storage", "cause": ""}
        load = {"maximum": reads // 200, "capacity": reads / 200, "highest_passed": 0, "may_be_higher": False}
        suite["parts"][0] |= load | {"certainty": "estimated", "lowest_failed": None} | training
        Path(folder or name).mkdir()
        Path(folder or name, "suite.json").write_text(json.dumps(suite))

    return make


def blame_clients(folder, *keys):
    suite = read_json(f"{folder}/suite.json")
    for part in suite["parts"]:
        for rate in part["rates"]:
            if rate["key"] in keys:
                rate["limited_by"] = "client_cpu"
    Path(folder, "suite.json").write_text(json.dumps(suite))


def compare(*words, status=0):
    return json.loads(feedbench("compare", *words, "--json", status=status).out)


def test_the_faster_is_named_where_neither_feeds_an_accelerator_and_the_gate_trips_one_way(system):
    system("slow", 50)
    system("fast", 100)
    found = compare("slow", "fast", "--fail-below", 0.95)
    assert found["conclusion"] == "fast is faster than slow: 2.0 times as fast in all 3 measurements."
    assert [(row["title"], row["ratio"], row["maximum"]) for row in found["rows"]] == [
        ("training", pytest.approx(2), 0),
        ("saves (saves)", pytest.approx(2), None),
        ("saves (loads)", pytest.approx(2), None),
    ]
    reverse = compare("fast", "slow", "--fail-below", 0.95, status=TRIPPED)
    assert reverse["conclusion"] == found["conclusion"] and reverse["fastest"] == found["fastest"] == "fast"
    assert len(reverse["gate"]["losses"]) == 3


def test_leads_on_both_sides_and_differences_within_the_spread_name_no_winner(system):
    system("a", 100, 100)
    system("b", 300, 50)
    system("c", 93, 104)
    system("d", 400, 400)
    mixed = compare("a", "b")
    assert mixed["fastest"] is None and "b is faster in training (3.0 times as fast), and a in" in mixed["conclusion"]
    close = compare("a", "c", "--fail-below", 0.95)
    assert (
        close["conclusion"].startswith("Neither a nor c is shown to be faster") and "could hide" in close["warnings"][0]
    )
    assert compare("a", "b", "d")["conclusion"].startswith("d is the fastest of the 3.")


@pytest.mark.parametrize(("rate", "fastest"), [(110.5, None), (112, "b")])
def test_the_order_of_the_folders_decides_nothing(system, rate, fastest):
    system("a", 100, runs=(1, 1, 1))
    system("b", rate, runs=(1, 1, 1))
    for order in (["a", "b"], ["b", "a"]):
        found = compare(*order)
        assert found["fastest"] == fastest and found["conclusion"].startswith("b is faster" if fastest else "Neither")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"status": "failed", "reason": "it broke"}, "b lacks training"),
        ({"settings": {"reader.batch_size": "9"}}, "did not do the same work in training"),
        ({"served_from_client_cache": True}, "cache served only one"),
        ({"runs": [1]}, "only one run"),
        ({"runs": [0.1, 0.4, 2.5]}, "the runs vary as much"),
    ],
)
def test_the_gate_passes_nothing_that_it_cannot_judge(system, change, message):
    system("a", 100)
    system("b", 50, 100, **change)
    feedbench("compare", "a", "b", "--fail-below", 0.95, status=2).says(message)


def test_no_winner_is_named_that_trails_in_a_part_with_one_run(system):
    system("a", 100, 100)
    system("b", 150, 10)
    suite = read_json("b/suite.json")
    for rate in suite["parts"][1]["rates"]:
        rate["MB_per_second"] = [10]
    Path("b/suite.json").write_text(json.dumps(suite | {"storage_cache_bytes": None}))
    found = compare("a", "b")
    assert found["fastest"] is None and found["conclusion"].startswith("It is open which of a and b is faster.")
    assert "No cache size was stated for b" in found["conclusion"] and "Not judged: saves" in found["conclusion"]
    system("c", 150, 100)
    assert compare("b", "c")["conclusion"].startswith("It is open which of b and c is faster. They differ clearly")


def test_a_throughput_that_the_clients_set_counts_against_the_storage_only_if_it_is_far_lower(system):
    system("a", 100, 100)
    system("b", 62, 200)
    system("c", 40, 200)
    blame_clients("b", "read")
    blame_clients("c", "read")
    found = compare("a", "b", "--fail-below", 0.95)
    assert (found["fastest"], found["rows"][0]["finding"]) == ("b", "held_back")
    assert "The clients held b back in training" in found["conclusion"] and "0.620" in found["warnings"][0]
    assert compare("a", "c", "--fail-below", 0.95, status=TRIPPED)["fastest"] is None


def test_slow_saves_trip_the_gate_although_the_clients_limit_the_loads(system):
    system("a", 100, 100)
    system("b", 100, 62)
    blame_clients("b", "load")
    found = compare("a", "b", "--fail-below", 0.95, status=TRIPPED)
    assert [row["finding"] for row in found["rows"]] == ["within_spread", "worse", "held_back"]
    feedbench("reportgen", "-r", "b").says("the storage in saves, the clients' CPUs in loads")


def test_a_lead_that_comes_only_from_more_in_flight_is_not_judged(system):
    def ramp(*rates):
        return [{"in_flight_factor": 4**step, "MB_per_second": rate} for step, rate in enumerate(rates)]

    system("cut short", 100, 100, ramp=ramp(100), throughput_may_be_higher=True)
    system("level", 100, 100, ramp=ramp(100, 101))
    system("deep", 400, 100, ramp=ramp(102, 400, 401))
    system("quick", 400, 100, ramp=ramp(300, 400, 401))
    system("deeper", 1790, 100, ramp=ramp(112, 448, 1790))
    nearly_level = ramp(100, 400) + [{"in_flight_factor": 10, "MB_per_second": 440}]
    system("nearly level", 440, 100, ramp=nearly_level, throughput_may_be_higher=True)
    found = compare("deep", "cut short", "--fail-below", 0.95, status=2)
    assert found["rows"][0]["finding"] == compare("cut short", "deep")["rows"][0]["finding"] == "unfilled"
    assert "More requests in flight might have raised the throughput of training" in str(found["systems"][1]["doubts"])
    assert compare("level", "deep")["fastest"] == "deep"
    assert compare("cut short", "quick")["fastest"] == "quick"
    assert compare("cut short", "deeper")["rows"][0]["finding"] == "unfilled"
    assert compare("deeper", "nearly level", "--fail-below", 0.95, status=TRIPPED)["fastest"] == "deeper"


def test_the_gate_does_not_pass_on_a_minority_of_the_rows(system):
    system("a", 100, 100)
    system("b", 100, 67)
    blame_clients("b", "save", "load")
    feedbench("compare", "a", "b", "--fail-below", 0.95, status=2).says("only 1 of the 3 rows of b could be judged")


def test_tuning_is_listed_and_judged(system, real):
    system("a", 100)
    system("b", 200, settings=json.loads(real)["parts"][0]["settings"] | {"reader.read_threads": "16"})
    found = compare("a", "b")
    assert found["fastest"] == "b" and found["further_differences"] == [
        "In training, reader.read_threads is 8 for a, and 16 for b."
    ]


def test_a_part_that_was_scaled_down_otherwise_is_listed(system):
    system("a", 100, shortcut="files of 4 MiB, not 137 MiB")
    system("b", 200, shortcut="")
    listed = "In training, a had files of 4 MiB, not 137 MiB; b had the real workload's form."
    assert compare("a", "b")["further_differences"] == [listed]


def test_a_name_in_a_warning_cannot_steer_the_terminal(system):
    system("a", 100)
    system("b\x1b[2J", 100, folder="b")
    done = feedbench("compare", "a", "b", "--fail-below", 0.95).says("warning: b?[2J")
    assert "\x1b" not in done.out + done.err


def test_an_estimate_denies_no_need_just_above_it_and_advises_no_throughput_against_a_latency(system):
    system("a", 4000)
    system("latency", 400, maximum=0)
    assert [compare("a", "a", "--need", n)["need"]["systems"][0]["outcome"] for n in (22, 23)] == [
        "not_shown",
        "not_met",
    ]
    starved = compare("a", "latency", "--need", 6)["need"]["systems"][1]
    assert starved["conclusion"] == "latency does not: it feeds fewer than one in training."


def test_a_part_that_a_suite_never_had_needs_the_same_suite_file(system):
    system("a", 100)
    system("b", 100)
    suite = read_json("b/suite.json")
    Path("b/suite.json").write_text(json.dumps(suite | {"parts": suite["parts"][1:]}))
    feedbench("compare", "a", "b", "--fail-below", 0.95, status=2).says("b lacks training", "the same suite file")


def test_no_need_is_met_with_easier_work(system, real):
    system("a", 12800)
    system("b", 60000, settings=json.loads(real)["parts"][0]["settings"] | {"train.computation_time": "2"})
    need = compare("a", "b", "--need", 256)["need"]
    assert need["met_by"] == [] and "did not do the same work in training" in need["systems"][1]["conclusion"]


def test_a_need_is_met_missed_or_not_shown(system):
    system("proven", 60000, highest_passed=300, certainty="confirmed")
    system("likely", 52000)
    system("small", 12800)
    system("held back", 12800, limited_by="client_network")
    system("unfilled", 12800, may_be_higher=True)
    system("broken", 60000, status="failed")
    system("untried", 56000, maximum=192, highest_passed=192, lowest_failed=288, certainty="confirmed")
    system("enclosed", 50000, highest_passed=192, lowest_failed=288)
    names = ["proven", "likely", "small", "held back", "unfilled", "broken", "untried", "enclosed"]
    need = compare(*names, "--need", 256)["need"]
    assert [each["outcome"] for each in need["systems"]] == ["met", "met", "not_met"] + 5 * ["not_shown"]
    assert need["met_by"] == ["proven", "likely"]
    assert need["conclusion"].startswith(
        "proven and likely meet the need of 256 accelerators. proven does: it feeds 300 in training. "
        "likely does, by an estimate: it feeds about 260 in training. "
        "small does not: it feeds about 64 in training, and would need about 4.0 times its throughput."
    )


def test_a_need_is_also_asked_of_searches_and_of_nothing_else():
    flags = simulated(num_files_train=80, au=0.0001, computation_time=0.001, epochs=1)
    feedbench("find-max", *flags, "-n", 2, "--probe-time", 0.01, "-r", "search")
    assert compare("search", "search", "--need", 2)["need"]["met_by"] == ["search", "search"]
    assert compare("search", "search", "--need", 3)["need"]["systems"][0]["outcome"] == "not_shown"
    run(*flags)
    feedbench("compare", "out", "out", "--need", 2, status=2).says("no folder has a search")


def test_namesakes_get_their_folders_and_a_suite_is_compared_only_with_suites(system):
    system("x", 100, folder="before")
    system("x", 200, folder="after")
    assert compare("before", "after")["fastest"] == "x (after)"
    Path("other").mkdir()
    feedbench("compare", "before", "other", status=2).says("before has a suite, and other has none")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda suite: suite.update(format_version=2), "from a newer feedbench"),
        (lambda suite: suite.update(id="../.."), "not hexadecimal"),
        (lambda suite: suite.pop("parts"), "no sound record"),
        (lambda suite: suite["parts"][0].update(throughput_MB_per_second=900), "not the mean of its runs"),
        (lambda suite: suite["parts"][0].update(maximum=-1), "the number -1"),
        (lambda suite: suite["parts"][0].update(status="fine"), "unknown word"),
    ],
)
def test_a_damaged_record_is_named(system, change, message):
    system("a", 100)
    suite = read_json("a/suite.json")
    change(suite)
    Path("a/suite.json").write_text(json.dumps(suite))
    feedbench("reportgen", "-r", "a", status=1).says("a/suite.json", message)


@needs_chromium
@pytest.mark.parametrize("width", [400, 1280])
def test_each_page_has_its_conclusion_on_the_first_screen_and_names_stay_text(system, width):
    name = '<i>A</i> & "B\'s"'
    system(name, 1000, folder="a")
    system("Vendor B", 2000, folder="b")
    feedbench("compare", "a", "b", "--need", 8)
    feedbench("reportgen", "-r", "a")
    for page, answer in (
        ("comparison.html", f"Vendor B is faster than {name}"),
        ("suite.html", f"{name} feeds about 5"),
    ):
        shown = laid_out(page, width)
        assert answer in shown["answer"] and shown["answer_ends"] < 600
        assert not shown["too_wide"] and shown["italics"] == 0
