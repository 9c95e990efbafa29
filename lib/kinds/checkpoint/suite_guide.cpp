#include "suite_guide.hpp"

#include <fmt/format.h>

#include "checkpoint/layout.hpp"
#include "checkpoint/resizing.hpp"
#include "mlperf/dlio_summary.hpp"

namespace feedbench {
namespace {

/// The accelerators of a usual server.
constexpr uint64_t kSaversOnAHost = 8;

/// The ranks of the job that the workload states, or else whole copies of the model that fill the hosts.
uint64_t ranks_that_save(const CheckpointSettings& settings, uint64_t hosts) {
  const ModelSettings& model = settings.model;
  if (settings.mode == CheckpointSettings::Mode::kSubset) return kSaversOnAHost * hosts;
  if (model.data_parallelism > 0) return model.data_parallelism * model.ranks_per_copy();
  return divide_up(kSaversOnAHost * hosts, model.ranks_per_copy()) * model.ranks_per_copy();
}

/// `SuiteGuide` has the contract of each public method.
class CheckpointSuiteGuide final : public SuiteGuide {
 public:
  CheckpointSuiteGuide(CheckpointSettings settings, uint64_t hosts)
      : settings_(std::move(settings)), ranks_(ranks_that_save(settings_, hosts)) {
    const CheckpointLayout layout(settings_, ranks_);
    layout.check_not_empty();
    real_bytes_ = static_cast<double>(layout.bytes());
  }

  [[nodiscard]] uint64_t ranks(uint64_t /*boost*/) const override { return ranks_; }

  [[nodiscard]] SizedWorkload with_size(double bytes) const override {
    CheckpointSettings resized = settings_;
    resized.model = resized_model(settings_.model, bytes / real_bytes_);
    return {.overrides = size_overrides(resized.model),
            .bytes = static_cast<double>(CheckpointLayout(resized, ranks_).bytes()),
            .files = ranks_,
            .shortcut = describe_narrowing(resized.model, settings_.model)};
  }

  [[nodiscard]] FlatOutWork flat_out_work() const override {
    return {.is_timed = false, .writes = 1, .reads = 1};
  }

  [[nodiscard]] Strings flat_out(double /*seconds*/, uint64_t /*boost*/) const override {
    return {"checkpoint.num_checkpoints_write=1", "checkpoint.num_checkpoints_read=1", "run.duration=0"};
  }

  [[nodiscard]] Throughput throughput(const Summary& summary) const override {
    const auto mib_per_second = [&](const char* key) {
      return value_of(summary.figures, key).value_or(0) * kGiB / kMiB;
    };
    return {.rates = {{.key = "save",
                       .label = "saves",
                       .mib_per_second = mib_per_second(kSaveRateFigure),
                       .traffic = Rate::Traffic::kSaves},
                      {.key = "load", .label = "loads", .mib_per_second = mib_per_second(kLoadRateFigure)}}};
  }

  [[nodiscard]] std::optional<RealTransfer> transfer() const override {
    return RealTransfer{.what = settings_.model.name, .bytes = real_bytes_};
  }

 private:
  CheckpointSettings settings_;
  uint64_t ranks_;
  double real_bytes_ = 0;
};

}  // namespace

std::unique_ptr<SuiteGuide> checkpoint_suite_guide(const Job& job, const Registry& /*registry*/,
                                                   const SuiteClients& clients) {
  return std::make_unique<CheckpointSuiteGuide>(CheckpointSettings::of(job.values), clients.hosts);
}

}  // namespace feedbench
