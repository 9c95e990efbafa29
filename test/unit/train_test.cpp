// Whole runs inside one process: threads for ranks, and storage whose speed is arithmetic.

#include "train/train.hpp"
#include "dataset/shard.hpp"
#include "dataset/spec.hpp"
#include "results/run.hpp"
#include "storage/simulated.hpp"
#include "support.hpp"

using namespace feedbench;

namespace {

struct Outcome final : EventSink {
  void post(const Event& event) override {
    if (const auto* epoch = std::get_if<EpochResult>(&event)) epochs.push_back(*epoch);
    if (const auto* rank = std::get_if<RankSteps>(&event)) steps.push_back(*rank);
  }
  std::vector<EpochResult> epochs;
  std::vector<RankSteps> steps;
};

Outcome run(const std::string& overrides, int ranks, const std::function<SimulatedOptions(int rank)>& speed) {
  const Workload workload =
      workload_of("unet3d",
                  "dataset.format=tfrecord dataset.record_length=4096 dataset.record_length_stdev=0 "
                  "train.epochs=1 reader.batch_size=1 workflow.checkpoint=false " +
                      overrides);
  const DatasetSpec spec = DatasetSpec::of(workload);
  Outcome outcome;
  run_on_threads(ranks, [&](Cluster& cluster) {
    SimulatedOptions options = speed(cluster.rank());
    if (!options.files)
      options.files = [&](const std::string& path) {
        return simulated_file(spec, workload.dataset.folder, path);
      };
    Activities activities;
    MeteredStorage storage(simulated_storage(options), activities);
    const Catalog catalog{spec.file_set(workload.dataset.folder, kTrain)};

    train({workload,
           cluster,
           storage,
           catalog,
           nullptr,
           outcome,
           {0, 1, static_cast<uint64_t>(cluster.rank()), static_cast<uint64_t>(ranks)}});
  });
  return outcome;
}

}  // namespace

TEST_CASE("AU leaves out the first step, and throughput does not") {
  const Block block{"block1", 0, 10, {3, 1, 0, 1}, {1, 1, 1, 1}};
  const Figures figures = figures_of({&block, 1}, 5, {});
  CHECK(figures.au == Approx(100.0 * 3 / 6));
  CHECK(figures.whole_au == Approx(40));
  CHECK(figures.samples_per_second == Approx(2));
  CHECK(figures.steady_samples_per_second == Approx(15.0 / 6));
  CHECK(figures_of({&block, 1}, 5, {2, 1}).au == Approx(50));
}

TEST_CASE("the metrics of a published single-rank resnet50 run come out exactly") {
  // The figures of each epoch, and the summary that DLIO derived from them.
  RunResult run{.workload = workload_of("resnet50", "dataset.num_files_train=2395")};
  run.world = {{{{.memory_bytes = uint64_t{64770764} * 1024}, {0}}}, {1}};
  for (const auto& [au, rate] : {std::pair(92.54704772034549, 1652.3173163411957),
                                 {91.2520240442806, 1629.2251374756245},
                                 {89.71968127822399, 1601.8853174657795},
                                 {88.69772347160792, 1583.6518456226847},
                                 {88.8753794687775, 1586.8507999556778}}) {
    run.epochs.push_back({.train = {au, au, rate, rate}, .hosts = {HostEpoch()}});
  }
  const auto exactly = [](double value) { return Approx(value).epsilon(1e-14); };
  const Metrics metrics = run.training();
  CHECK(metrics.au_spread.mean == exactly(90.2183711966471));
  CHECK(metrics.au_spread.stdev == exactly(1.4734897679301848));
  CHECK(metrics.rate.mean == exactly(1610.7860833721925));
  CHECK(metrics.rate.stdev == exactly(26.280145784798727));
  CHECK(metrics.derived_mib_per_second.mean == exactly(176.1368227715315));
  CHECK(metrics.derived_mib_per_second.stdev == exactly(2.873690943999507));
  CHECK(run.data_gib_on(run.world.hosts[0]) == exactly(319.94487664676274));
  CHECK(!run.fits_in_memory(run.world.hosts[0]));
  CHECK(contains(closing_lines(run),
                 "[METRIC] Number of Simulated Accelerators: 1\n"
                 "[METRIC] Training Accelerator Utilization [AU] (%): 90.2184 (1.4735)\n"
                 "[METRIC] Training Throughput (samples/second): 1610.7861 (26.2801)\n"
                 "[METRIC] Training I/O Throughput (MB/second): 176.1368 (2.8737)\n"
                 "[METRIC] train_au_meet_expectation: success\n"));
  run.error = failure("late");
  CHECK(!run.training().meets_target);
}

TEST_CASE("one slow rank sets every rank's AU, as arithmetic says") {
  const Outcome outcome =
      run("dataset.num_files_train=60 reader.read_threads=0 train.computation_time=0.02", 3,
          [](int rank) { return SimulatedOptions{.read_latency = rank == 1 ? 0.06 : 0}; });
  // Nothing is read ahead, so a step takes 60 + 20 ms. The fast ranks also wait out the slow one's first
  // step.
  const double slow = 100 * 0.02 / 0.08;
  const double fast = 100 * 19 * 0.02 / ((20 * 0.08) - 0.02);
  const double au = outcome.epochs.at(0).train.au;
  CHECK(au <= ((slow + fast + fast) / 3) + 0.1);
  CHECK(au > 20);
  CHECK(outcome.epochs[0].samples == 60);
  CHECK(outcome.steps.size() == 3);
}

TEST_CASE("steps never take less than their compute time") {
  const Outcome outcome = run("dataset.num_files_train=400 train.computation_time=0.001", 2,
                              [](int) { return SimulatedOptions(); });
  for (const RankSteps& rank : outcome.steps) {
    const Block& block = rank.blocks.at(0);
    CHECK(block.seconds >= block.load[0] + 0.2);
    CHECK(block.compute == std::vector(200, 0.001));
  }
}

TEST_CASE("a failure on one rank ends all ranks with its error") {
  check_error(
      [] {
        run("dataset.num_files_train=60", 3, [](int rank) {
          return rank == 2
                     ? SimulatedOptions{.files =
                                            [](const std::string&) { return std::optional<FileImage>(); }}
                     : SimulatedOptions();
        });
      },
      "is missing");
}

TEST_CASE("events pass through a stream that is cut anywhere and mixed with other lines") {
  const RankSteps sent{3, 1, {{"block1", 1, 2, std::vector(5000, 0.25), std::vector(5000, 0.5)}}};
  const std::string text =
      "warning from ssh\r\n" + encode_event(sent) + "[1,0]<stdout>:" + encode_event(Alive{7});
  EventDecoder decoder;
  std::string stream;
  std::string other;
  std::vector<Event> events;
  for (size_t at = 0; at < text.size(); at += 777) {
    stream += text.substr(at, 777);
    for (auto& event : decoder.take(stream, other)) events.push_back(std::move(event));
  }
  REQUIRE(events.size() == 2);
  CHECK(std::get<RankSteps>(events[0]).blocks.at(0).compute == sent.blocks[0].compute);
  CHECK(std::get<Alive>(events[1]).rank == 7);
  CHECK(other == "warning from ssh\n");
}
