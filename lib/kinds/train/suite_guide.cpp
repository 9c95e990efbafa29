#include "suite_guide.hpp"

#include <fmt/format.h>

#include <cmath>

#include "bench/ceiling.hpp"
#include "bench/duration.hpp"
#include "goodput.hpp"
#include "sizing_sample_cost.hpp"

namespace feedbench {
namespace {

/// A small dataset gets shorter files, so that each reader of four accelerators on each host has one.
constexpr uint64_t kFilesForEachReader = 4;
/// Past this, a listing alone takes minutes.
constexpr double kMostSuiteFiles = 50'000'000;

/// `SuiteGuide` has the contract of each public method.
class TrainingSuiteGuide final : public SuiteGuide {
 public:
  TrainingSuiteGuide(Training training, uint64_t hosts) : training_(std::move(training)), hosts_(hosts) {
    if (!training_.dataset.has_files())
      throw usage_error("synthetic data is read from no storage", "take a workload that has a dataset");
    if (training_.is_throughput_test())
      throw usage_error("with no compute time there is no AU to meet", "set train.computation_time");
  }

  [[nodiscard]] uint64_t ranks(uint64_t boost) const override { return boost * hosts_; }

  [[nodiscard]] SizedWorkload with_size(double bytes) const override {
    Dataset dataset = training_.dataset;
    uint64_t& samples_per_file = dataset.spec.kind.samples_per_file;
    const double real_file_bytes = typical_file_bytes(dataset);
    const double sample_bytes = real_file_bytes / static_cast<double>(samples_per_file);
    const double samples = std::max(bytes / sample_bytes, static_cast<double>(hosts_ * least_samples()));
    SizedWorkload sized{.overrides = {"workflow.checkpoint=false", "workflow.evaluation=false",
                                      "checkpoint.restart=false", "metric.goodput=0",
                                      "dataset.keep_files=true", "dataset.num_files_eval=0",
                                      "train.total_training_steps=-1"}};
    // A run may read only a part of the data. In a fixed order each would read the same part, from a cache.
    sized.overrides.emplace_back("reader.file_shuffle=random");

    const auto shorter = std::max<uint64_t>(static_cast<uint64_t>(samples) / wanted_files(), 1);
    if (shorter < samples_per_file && !dataset.spec.kind.file_samples.is_set()) {
      samples_per_file = shorter;
      sized.overrides.push_back(fmt::format("dataset.num_samples_per_file={}", shorter));
      sized.shortcut = fmt::format("files of {}, not {}", format_bytes(typical_file_bytes(dataset)),
                                   format_bytes(real_file_bytes));
    }

    const auto fewest_files = static_cast<double>(divide_up(hosts_ * least_samples(), samples_per_file));
    const double files =
        std::max(std::min(std::floor(bytes / typical_file_bytes(dataset)), kMostSuiteFiles), fewest_files);
    sized.files = static_cast<uint64_t>(files);
    sized.overrides.push_back(fmt::format("dataset.num_files_train={}", sized.files));
    sized.bytes = files * typical_file_bytes(dataset);
    sized.most_boost = sized.files * samples_per_file / least_samples() / hosts_;
    return sized;
  }

  [[nodiscard]] Strings flat_out(double seconds, uint64_t /*boost*/) const override {
    return {fmt::format("{}=true", kFlatOutKey), fmt::format("{}={}", kDurationKey, seconds)};
  }

  [[nodiscard]] Throughput throughput(const Summary& summary) const override {
    const double accelerators = value_of(summary.figures, kCeilingAcceleratorsFigure).value_or(0);
    const double rate = value_of(summary.figures, kCeilingRateFigure).value_or(0);
    const double au_target = training_.train.au_target;
    return {.rates = {{.key = "read", .label = "reads", .mib_per_second = rate}},
            .load = au_target > 0 ? accelerators / au_target : accelerators};
  }

  [[nodiscard]] std::optional<Goal> goal() const override {
    return au_goal(training_.train.au_target_percent());
  }

 private:
  /// For one rank: the steps that AU needs and one more or, where each worker fills batches of its own, a
  /// batch for each if that is more.
  [[nodiscard]] uint64_t least_samples() const {
    const uint64_t steps = training_.train.fewest_steps_for_au() + 1;
    return std::max(steps, 2 * training_.pass(kTrain, 1).workers) * training_.reader.batch_size;
  }

  [[nodiscard]] uint64_t wanted_files() const {
    return kFilesForEachReader * hosts_ * std::max<uint64_t>(training_.reader.read_threads, 1);
  }

  Training training_;
  uint64_t hosts_;
};

}  // namespace

std::unique_ptr<SuiteGuide> training_suite_guide(const Job& job, const Registry& registry,
                                                 const SuiteClients& clients) {
  return std::make_unique<TrainingSuiteGuide>(Training::of(job, registry), clients.hosts);
}

}  // namespace feedbench
