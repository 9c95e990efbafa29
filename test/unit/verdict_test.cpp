// The verdict and the metrics of training, from measurements that are made up.

#include "base/json.hpp"
#include "job_support.hpp"
#include "kinds/train.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"

using namespace feedbench;

namespace {

OperationStats calls(uint64_t count, double seconds) {
  LiveHistogram latency;
  for (uint64_t call = 0; call < count; ++call) latency.add(from_seconds(seconds));
  return {.latency = latency.take(), .bytes = count * kMiB, .first_seconds = seconds};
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
    set_au(50, 50);
  }

  void set_au(double au, double whole_au) { set_step_figures(epoch, {.au = au, .whole_au = whole_au}, 1000); }

  [[nodiscard]] Summary summarize(const std::string& overrides = "") const {
    Run whole = run;
    whole.phases = {epoch};
    const Job job = job_of("resnet50", overrides);
    return train_kind().make(job, builtin_registry())->summarize(whole);
  }

  /// "BOTTLENECK CAUSE HOST", without the parts that are empty.
  [[nodiscard]] std::string verdict(const std::string& overrides = "") const {
    const Verdict found = summarize(overrides).verdict;
    return join(split(found.bottleneck + " " + found.cause + " " + found.host), " ");
  }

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
  made.set_au(89.9, 89.9);
  CHECK(made.verdict() != "none");
  made.set_au(99, 99);
  CHECK(made.summarize().steady);
  made.run.error = failure("late");
  CHECK(made.verdict() == "unclear");
}

TEST_CASE("the verdict tells the storage's bandwidth, its two latencies, and what it cannot settle") {
  MadeUpRun made;
  CHECK(made.verdict() == "storage read_latency");
  made.epoch.io[Operation::kRead].first_seconds = 0.035;
  CHECK(made.verdict() == "storage read_latency");
  made.epoch.io[Operation::kRead].first_seconds = 0.03;
  CHECK(made.verdict() == "storage bandwidth");
  made.epoch.io[Operation::kRead] = calls(1000, 0.1);
  CHECK(made.verdict() == "storage unsettled");
  made.epoch.io[Operation::kOpen] = calls(1000, 0.11);
  CHECK(made.verdict() == "storage open_latency");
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
  for (HostUse& host : made.epoch.hosts) host.batch_wait_seconds = 12;
  CHECK(made.verdict() == "unclear");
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
