#include "suite_guide.hpp"

#include <fmt/format.h>

#include "bench/registry.hpp"
#include "checkpoint/resizing.hpp"
#include "summary.hpp"

namespace feedbench::model_load {
namespace {

/// `SuiteGuide` has the contract of each public method.
class LoadSuiteGuide final : public SuiteGuide {
 public:
  LoadSuiteGuide(ModelSettings model, ModelShape shape, uint64_t hosts, bool reads_directly)
      : model_(std::move(model)),
        shape_(std::move(shape)),
        hosts_(hosts),
        reads_directly_(reads_directly),
        real_bytes_(static_cast<double>(GeneratedModel::of(shape_).bytes())) {}

  [[nodiscard]] uint64_t ranks(uint64_t /*boost*/) const override {
    return hosts_ * model_.tensor_parallelism;
  }

  [[nodiscard]] SizedWorkload with_size(double bytes) const override {
    const ModelSettings resized = resized_model(model_, bytes / real_bytes_);
    ModelShape shape = shape_;
    shape.layers = resized.layers;
    shape.hidden_size = resized.hidden_size;
    shape.feed_forward_size = resized.feed_forward_size;
    shape.vocabulary_size = resized.vocabulary_size;
    const GeneratedModel generated = GeneratedModel::of(shape);
    return {.overrides = size_overrides(resized),
            .bytes = static_cast<double>(generated.bytes()),
            .files = generated.weight_files,
            .shortcut = describe_narrowing(resized, model_)};
  }

  [[nodiscard]] FlatOutWork flat_out_work() const override {
    return {.is_timed = false, .reads = static_cast<double>(hosts_)};
  }

  [[nodiscard]] Strings flat_out(double /*seconds*/, uint64_t /*boost*/) const override {
    return reads_directly_ ? Strings{"reader.odirect=true"} : Strings();
  }

  [[nodiscard]] Throughput throughput(const Summary& summary) const override {
    const double rate = value_of(summary.figures, kUnsharedRateFigure).value_or(0);
    return {.rates = {{.key = "load", .label = "loads", .mib_per_second = rate}}};
  }

  [[nodiscard]] std::optional<RealTransfer> transfer() const override {
    constexpr std::string_view kPrefix = "load-";
    const std::string name = model_.name.substr(model_.name.starts_with(kPrefix) ? kPrefix.size() : 0);
    return RealTransfer{.what = hosts_ == 1 ? name : fmt::format("{} on {} hosts at once", name, hosts_),
                        .bytes = real_bytes_ * static_cast<double>(hosts_)};
  }

 private:
  ModelSettings model_;
  ModelShape shape_;
  uint64_t hosts_;
  bool reads_directly_;
  double real_bytes_;
};

}  // namespace

std::unique_ptr<SuiteGuide> make_suite_guide(const Job& job, const Registry& registry,
                                             const SuiteClients& clients) {
  const std::optional<ModelShape> shape = shape_in(job.values);
  if (!shape) {
    throw usage_error("this workload describes no model that could be generated",
                      "take one that does, such as load-llama3-8b");
  }
  // So does the streamer itself where it can. Through the page cache, its threads' read-ahead would overlap
  // in a model that has been made small.
  const BackendTraits& traits = registry.measured_backend(job).traits;
  const bool reads_directly = LoadSettings::of(job.values, traits).reader == Reader::kStreamer &&
                              traits.direct_reads && !job.user_chose({"reader.odirect"});
  return std::make_unique<LoadSuiteGuide>(job.values.get<ModelSettings>(), *shape, clients.hosts,
                                          reads_directly);
}

}  // namespace feedbench::model_load
