// The verdict and the metrics of training, from measurements that are made up.

#include "base/json.hpp"
#include "bench/ledger.hpp"
#include "checkpoint/history.hpp"
#include "job_support.hpp"
#include "kinds/train.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"

using namespace feedbench;

namespace {

/// `count` calls that each took `seconds`.
Histogram latencies(uint64_t count, double seconds) {
  Histogram all;
  for (uint64_t call = 0; call < count; ++call) all.add(from_seconds(seconds));
  return all;
}

/// `count` calls of 1 MiB that each took `seconds`.
OperationStats calls(uint64_t count, double seconds) {
  return {.latency = latencies(count, seconds), .bytes = count * kMiB};
}

/// Opens or first reads: one on idle storage, and a hundred under load.
AlikeCalls idle_and_loaded(double idle_seconds, double loaded_seconds) {
  return {.earliest = {{.seconds = idle_seconds, .bytes = 4096}}, .later = latencies(100, loaded_seconds)};
}

/// How the storage was loaded during a stretch of time.
struct Pace {
  double in_flight = 0;  ///< The queue depth.
  double mib_per_second = 0;
  double open_share = 0;  ///< The share of the time in calls that is spent in opens.
};

/// Adds calls at that pace to a phase's timeline, from `begin` to `end` in seconds.
void add_stretch(Phase& phase, double begin, double end, const Pace& pace) {
  const double busy = pace.in_flight * (end - begin);
  phase.io.load.timeline.add(begin, end,
                             {.busy_seconds = busy,
                              .reading_seconds = busy * (1 - pace.open_share),
                              .bytes = pace.mib_per_second * kMiB * (end - begin)});
}

/// An epoch of 100 s at 50% AU on two hosts, whose readers spent all of it in 8,000 reads that did not queue.
struct MadeUpRun {
  MadeUpRun() {
    run.world.pids = {1, 2};
    for (const int rank : {0, 1}) {
      const HostFacts facts{
          .hostname = rank == 0 ? "a" : "b", .links = {{.megabits = 1000}}, .data_mount = {.type = "nfs"}};
      run.world.hosts.push_back({.facts = facts, .ranks = {rank}});
      epoch.hosts.push_back(
          {.bytes_read = 4000 * kMiB, .cpu_seconds = 4, .storage_seconds = 400, .batch_wait_seconds = 50});
    }
    epoch.io[Operation::kOpen] = calls(100, 0.001);
    epoch.io[Operation::kRead] = calls(8000, 0.1);
    epoch.io.load.first_reads = idle_and_loaded(0.1, 0.1);
    set_pace({.in_flight = 8, .mib_per_second = 80});
    set_au(50, 50);
    set_step_time(epoch, {.compute = 50, .data_wait = 50});
  }

  /// Sets the pace of the whole epoch. With `end`, the last fifth has that pace instead.
  void set_pace(const Pace& pace, const std::optional<Pace>& end = std::nullopt) {
    epoch.io.load.timeline = {};
    add_stretch(epoch, 0, 80, pace);
    add_stretch(epoch, 80, 100, end.value_or(pace));
  }

  /// Adds the two probes of --explain: with the job's reader threads, and with twice as many.
  void set_probes(const Pace& same, const Pace& deeper) {
    run.phases.clear();
    for (const Pace& pace : {same, deeper}) {
      run.phases.push_back(
          {.name = kProbePhase, .seconds = 2, .counters = {{"probe_seconds", 2}}, .hosts = {{}, {}}});
      add_stretch(run.phases.back(), 0, 2, pace);
    }
  }

  void set_au(double au, double whole_au) { set_step_figures(epoch, {.au = au, .whole_au = whole_au}, 1000); }

  /// Summarizes the run as one of resnet50 with these overrides.
  [[nodiscard]] Summary summarize(const std::string& overrides = "") const {
    Run whole = run;
    whole.phases.push_back(epoch);
    whole.ledger = reconcile(whole);
    Job job = job_of("resnet50", overrides);
    job.options.explain = explain;
    return train_kind().make(job, builtin_registry())->summarize(whole);
  }

  /// "BOTTLENECK CAUSE HOST", without the parts that are empty.
  [[nodiscard]] std::string verdict(const std::string& overrides = "") const {
    const Verdict found = summarize(overrides).verdict;
    return join(split(found.bottleneck + " " + found.cause + " " + found.host), " ");
  }

  [[nodiscard]] std::optional<bool> more_helps() const { return summarize().verdict.more_in_flight_helps; }

  bool explain = false;
  Run run{.traits = {.mounted = true}};
  Phase epoch{.name = kEpochPhase, .seconds = 100};
};

}  // namespace

TEST_CASE("a run that meets its target has no bottleneck, unless it is too short or incomplete") {
  MadeUpRun made;
  made.set_au(90, 86);
  CHECK(made.verdict() == "none");
  CHECK(!made.summarize().steady);
  made.set_au(90, 84);
  CHECK(made.verdict() == "unclear");
  CHECK(contains(made.summarize().warnings.at(0), "too short to trust"));
  CHECK(!made.summarize().goal_earned);
  made.set_au(100, 92);
  CHECK(made.verdict() == "none");
  CHECK(made.summarize().goal_earned);
  made.set_au(89.9, 89.9);
  CHECK(made.verdict() != "none");
  made.set_au(99, 99);
  CHECK(made.summarize().steady);
  made.run.error = failure("late");
  CHECK(made.verdict() == "unclear");
}

TEST_CASE("a file's first read, on idle and on loaded storage, tells bandwidth from latency") {
  MadeUpRun made;
  CHECK(made.verdict() == "storage read_latency");
  CHECK(made.more_helps() == true);
  made.epoch.io.load.first_reads = idle_and_loaded(0.075, 0.1);
  CHECK(made.verdict() == "storage unsettled");
  CHECK(!made.more_helps().has_value());
  CHECK(contains(made.summarize().verdict.advice, "--explain"));
  made.explain = true;
  CHECK(!contains(made.summarize().verdict.advice, "--explain"));
  made.epoch.io.load.first_reads = idle_and_loaded(0.02, 0.1);
  CHECK(made.verdict() == "storage bandwidth");
  CHECK(made.more_helps() == false);
}

TEST_CASE("a first read proves nothing when it was cached, is unlike the other reads, or had no company") {
  MadeUpRun made;
  made.epoch.io.load.first_reads = idle_and_loaded(0.00001, 0.1);
  CHECK(made.verdict() == "storage unsettled");
  made.epoch.io.load.first_reads = idle_and_loaded(0.001, 0.001);
  CHECK(made.verdict() == "storage unsettled");
  made.epoch.io.load.first_reads = idle_and_loaded(0.1, 0.1);
  made.set_pace({.in_flight = 1, .mib_per_second = 10});
  CHECK(made.verdict() == "storage unsettled");
}

TEST_CASE("the rate with fewer in flight tells bandwidth from latency, unless the first reads disagree") {
  MadeUpRun made;
  made.epoch.io.load.first_reads = {};
  const auto verdict_when_two_give = [&](double mib_per_second) {
    made.set_pace({.in_flight = 8, .mib_per_second = 80},
                  Pace{.in_flight = 2, .mib_per_second = mib_per_second});
    return made.verdict();
  };
  CHECK(verdict_when_two_give(78) == "storage bandwidth");
  CHECK(verdict_when_two_give(21) == "storage read_latency");
  CHECK(verdict_when_two_give(40) == "storage unsettled");
  made.epoch.io.load.first_reads = idle_and_loaded(0.1, 0.1);
  CHECK(verdict_when_two_give(78) == "storage unsettled");
}

TEST_CASE("slow opens are the cause only where the reads behind them leave the storage idle") {
  MadeUpRun made;
  made.epoch.io.load.first_reads = {};
  made.epoch.io.load.opens = idle_and_loaded(0.1, 0.1);
  made.set_pace({.in_flight = 8, .mib_per_second = 80, .open_share = 0.95});
  CHECK(made.verdict() == "storage open_latency");
  CHECK(made.more_helps() == true);
  made.epoch.io.load.opens = idle_and_loaded(0.01, 0.1);
  CHECK(made.more_helps() == false);
  made.set_pace({.in_flight = 8, .mib_per_second = 80, .open_share = 0.7});
  CHECK(made.verdict() == "storage unsettled");
}

TEST_CASE("the probes settle the cause, if they repeat the run and double its depth") {
  MadeUpRun made;
  made.epoch.io.load.first_reads = {};
  const Pace same{.in_flight = 8, .mib_per_second = 80};
  made.set_probes(same, {.in_flight = 16, .mib_per_second = 150});
  CHECK(made.verdict() == "storage read_latency");
  CHECK(made.more_helps() == true);
  made.set_probes(same, {.in_flight = 16, .mib_per_second = 82});
  CHECK(made.verdict() == "storage bandwidth");
  CHECK(made.more_helps() == false);
  made.set_probes(same, {.in_flight = 16, .mib_per_second = 95});
  CHECK(made.verdict() == "storage bandwidth");
  CHECK(!made.more_helps().has_value());
  made.set_probes(same, {.in_flight = 9, .mib_per_second = 82});
  CHECK(made.verdict() == "storage unsettled");
  made.set_probes({.in_flight = 8, .mib_per_second = 800}, {.in_flight = 16, .mib_per_second = 800});
  CHECK(made.verdict() == "storage unsettled");
}

TEST_CASE("a flat-out run has not reached the ceiling while twice the threads read 8% more") {
  MadeUpRun made;
  made.explain = true;
  const Pace same{.in_flight = 8, .mib_per_second = 80};
  const auto flat_out_verdict = [&] { return made.summarize("run.flat_out=true").verdict; };
  made.set_probes(same, {.in_flight = 16, .mib_per_second = 86.4});
  CHECK(made.more_helps() == false);
  CHECK(!flat_out_verdict().more_in_flight_helps.has_value());
  made.set_probes(same, {.in_flight = 16, .mib_per_second = 82});
  CHECK(flat_out_verdict().more_in_flight_helps == false);

  made.set_probes(same, {.in_flight = 16, .mib_per_second = 86.4, .open_share = 0.5});
  CHECK(contains(flat_out_verdict().advice, "if the ceiling rises"));
}

TEST_CASE("advice names only the keys that act") {
  const MadeUpRun made;
  const auto advice = [&](const std::string& overrides) { return made.summarize(overrides).verdict.advice; };
  CHECK(contains(advice(""), "reader.read_threads"));
  CHECK(!contains(advice(""), "transfer_size"));
  CHECK(contains(advice("reader.odirect=true"), "transfer_size"));
  CHECK(!contains(advice("reader.odirect=true dataset.format=npz"), "transfer_size"));
  CHECK(!contains(advice("dataset.num_files_train=8"), "threads"));
}

TEST_CASE("an outage or a pause is named, whether or not AU survives it") {
  MadeUpRun made;
  made.epoch.io.load.silences = {{.start = 10, .seconds = 40, .hosts = {0, 1}}};
  CHECK(made.verdict() == "storage outage");
  CHECK(contains(made.summarize().verdict.finding, "for 40.0 s"));
  CHECK(!made.summarize().steady);
  made.epoch.pauses = {{.start = 10, .seconds = 39.9, .hosts = {1}}};
  CHECK(made.verdict() == "pause b");

  made.epoch.pauses = {};
  made.epoch.io.load.silences = {{.start = 10, .seconds = 7, .hosts = {0, 1}}};
  CHECK(made.verdict() == "storage read_latency");
  made.set_au(94, 94);
  set_step_time(made.epoch, {.compute = 94, .data_wait = 6, .longest_later_wait = 6});
  CHECK(made.verdict() == "storage outage");
  set_step_time(made.epoch, {.compute = 94, .first_wait = 17});
  CHECK(made.verdict() == "storage outage");
  set_step_time(made.epoch, {.compute = 94, .data_wait = 6, .first_wait = 3, .longest_later_wait = 0.1});
  CHECK(made.verdict() == "none");
  made.epoch.pauses = {{.start = 50, .seconds = 2, .hosts = {0, 1}}};
  CHECK(made.verdict() == "pause");
  made.epoch.pauses = {};
  set_step_time(made.epoch, {.compute = 50, .data_wait = 50});

  made.set_au(50, 50);
  made.epoch.io[Operation::kRead] = calls(100, 8);
  made.epoch.io.load.silences = {{.start = 10, .seconds = 8}, {.start = 20, .seconds = 8}};
  made.run.phases = {made.epoch};
  CHECK(reconcile(made.run).warnings.empty());
}

TEST_CASE("stalls that are too short for an outage are no latency, unless all opens take that long") {
  MadeUpRun made;
  made.set_au(88, 88);
  for (const double start : {10, 20, 30, 40})
    made.epoch.io.load.silences.push_back({.start = start, .seconds = 1.8});
  CHECK(made.verdict() == "storage unsettled");
  CHECK(contains(made.summarize().verdict.finding, "4 stalls"));
  made.set_probes({.in_flight = 8, .mib_per_second = 80}, {.in_flight = 16, .mib_per_second = 160});
  CHECK(made.verdict() == "storage unsettled");
  made.epoch.pauses = {{.start = 10, .seconds = 1.4}};
  CHECK(made.verdict() == "unclear");
  CHECK(contains(made.summarize().verdict.evidence, "paused took 1.8"));
  made.epoch.io.load.silences.push_back({.start = 50, .seconds = 1.8});
  CHECK(contains(made.summarize().verdict.finding, "the storage, which had 4 stalls"));
  made.epoch.io[Operation::kOpen] = calls(100, 1.8);
  CHECK(!contains(made.summarize().verdict.finding, "stall"));
}

TEST_CASE("a run whose figures do not add up cannot pass") {
  MadeUpRun made;
  made.set_au(99, 99);
  const auto passes = [&](double times_as_much, LedgerEntry::Rule rule) {
    made.epoch.ledger = {bytes_read_entry(made.epoch, times_as_much * 8000 * kMiB, rule)};
    return member_text(summary_to_json(made.summarize()), "metric/train_au_meet_expectation") == "success";
  };
  CHECK(passes(1, LedgerEntry::Rule::kExact));
  CHECK(!passes(0.999, LedgerEntry::Rule::kExact));
  CHECK(passes(0.999, LedgerEntry::Rule::kAtLeast));
  CHECK(!passes(1.001, LedgerEntry::Rule::kAtLeast));
  CHECK(code_of([&] { check_entries(made.epoch); }) == ErrorCode::kDamaged);
  CHECK(passes(2, LedgerEntry::Rule::kMean));
  CHECK(!passes(5, LedgerEntry::Rule::kMean));
  CHECK(passes(5, LedgerEntry::Rule::kRough));
}

TEST_CASE("the verdict names a client's CPUs, its link, or one slow host") {
  MadeUpRun starved;
  for (HostUse& host : starved.epoch.hosts) host.cpu_wait_seconds = 190;
  CHECK(starved.verdict() == "storage read_latency");
  for (HostUse& host : starved.epoch.hosts) host.cpu_wait_seconds = 200;
  CHECK(starved.verdict() == "client_cpu");

  MadeUpRun linked;
  const auto receive = [&](double megabits) {
    linked.epoch.hosts[1].usage.network_bytes = megabits * 100 * 1e6 / 8;
  };
  receive(840);
  CHECK(linked.verdict() == "storage read_latency");
  receive(860);
  CHECK(linked.verdict() == "client_network b");
  linked.run.traits.simulated = true;
  CHECK(linked.verdict() == "storage read_latency");

  MadeUpRun uneven;
  uneven.epoch.hosts[0].batch_wait_seconds = 10;
  CHECK(uneven.verdict() == "storage read_latency");
  uneven.epoch.hosts[0].storage_seconds = 200;
  CHECK(uneven.verdict() == "straggler b");
}

TEST_CASE("the verdict does not blame storage for time that was lost elsewhere") {
  MadeUpRun made;
  CHECK(made.verdict("reader.preprocess_time=0.9") == "unclear");
  CHECK(made.verdict("reader.preprocess_time=0.7") == "storage read_latency");
  CHECK(made.verdict("reader.handover_time=10") == "unclear");
  CHECK(made.verdict("reader.handover_time=0.001") == "storage read_latency");
  set_step_time(made.epoch, {.compute = 50, .data_wait = 24});
  CHECK(made.verdict() == "unclear");
  set_step_time(made.epoch, {.compute = 50, .uneven = 30, .data_wait = 20});
  CHECK(made.verdict() == "uneven_compute");
  // No batch was late, and the barrier took the rest.
  made.set_au(89.8, 89.8);
  set_step_time(made.epoch, {.compute = 89.8, .uneven = 9.7});
  CHECK(made.verdict() == "uneven_compute");
  CHECK(contains(made.summarize().verdict.evidence, "With no late batch AU would be 89.8%"));
  // Storage that is fast enough would give 92%.
  made.set_au(86, 86);
  set_step_time(made.epoch, {.compute = 86, .uneven = 7.5, .data_wait = 6.5});
  CHECK(made.verdict() == "storage read_latency");
  CHECK(made.verdict("train.computation_time=0") == "throughput_test");
}

TEST_CASE("the metrics of a published single-rank resnet50 run come out exactly") {
  // The figures of each epoch, and the summary that DLIO derived from them.
  Run run{.world = {.hosts = {{.facts = {.memory_bytes = uint64_t{64770764} * 1024}, .ranks = {0}}},
                    .pids = {1}}};
  for (const auto& [au, rate] : {std::pair(92.54704772034549, 1652.3173163411957),
                                 {91.2520240442806, 1629.2251374756245},
                                 {89.71968127822399, 1601.8853174657795},
                                 {88.69772347160792, 1583.6518456226847},
                                 {88.8753794687775, 1586.8507999556778}}) {
    run.phases.push_back({.name = kEpochPhase, .hosts = {HostUse()}});
    set_step_figures(run.phases.back(), {.au = au, .whole_au = au, .samples_per_second = rate}, 0);
  }
  const Job job = job_of("resnet50", "dataset.num_files_train=2395");
  const auto benchmark = train_kind().make(job, builtin_registry());
  const Summary summary = benchmark->summarize(run);
  const Json document = summary_to_json(summary);
  for (const auto& [key, value] : {std::pair("metric/train_au_mean_percentage", 90.2183711966471),
                                   {"metric/train_au_stdev_percentage", 1.4734897679301848},
                                   {"metric/train_throughput_mean_samples_per_second", 1610.7860833721925},
                                   {"metric/train_throughput_stdev_samples_per_second", 26.280145784798727},
                                   {"metric/train_io_mean_MB_per_second", 176.1368227715315},
                                   {"metric/train_io_stdev_MB_per_second", 2.873690943999507},
                                   {"feedbench/figures/train_io_mean_MB_per_second/value", 176.1368227715315},
                                   {"data_size_per_host_GB", 319.94487664676274}}) {
    INFO(key);
    CHECK(member_number(document, key) == Approx(value).epsilon(1e-14));
  }
  CHECK(member_text(document, "potential_caching") == "[0]");
  CHECK(contains(summary.closing_lines,
                 "[METRIC] Number of Simulated Accelerators: 1\n"
                 "[METRIC] Training Accelerator Utilization [AU] (%): 90.2184 (1.4735)\n"
                 "[METRIC] Training Throughput (samples/second): 1610.7861 (26.2801)\n"
                 "[METRIC] Training I/O Throughput (MB/second): 176.1368 (2.8737)\n"
                 "[METRIC] train_au_meet_expectation: success\n"));
  run.error = failure("late");
  CHECK(member_text(summary_to_json(benchmark->summarize(run)), "metric/train_au_meet_expectation") ==
        "fail");
}

TEST_CASE("the time of saves includes the untimed records and deletes around them") {
  MadeUpRun made;
  made.set_au(99, 99);
  made.epoch.parts = {{.name = "block1", .start = 0, .seconds = 10},
                      {.name = "ckpt1", .start = 10, .seconds = 2},
                      {.name = "block2", .start = 12, .seconds = 88}};
  made.run.phases = {{.name = kSavePhase, .seconds = 2, .counters = {{kStallCounter, 2}}, .hosts = {{}, {}}}};
  CHECK(made.verdict() == "none");
  made.epoch.parts.back() = {.name = "block2", .start = 30, .seconds = 70};
  made.run.phases.front().counters[kStallCounter] = 20;
  CHECK(contains(made.summarize().verdict.finding, "20% of the time"));
}

TEST_CASE("CPU time that goes into setting up connections is laid to the client") {
  MadeUpRun made;
  made.run.traits = {.request_per_range = true};
  CHECK(made.verdict() != "client_cpu connections");
  for (auto& host : made.epoch.hosts) host.cpu_seconds = 50;
  made.epoch.io.load.setup_cpu_seconds = 90;
  CHECK(made.verdict() == "client_cpu connections");
}
