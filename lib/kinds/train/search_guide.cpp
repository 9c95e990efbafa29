#include "search_guide.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "mlperf/edition.hpp"
#include "training.hpp"

namespace feedbench {
namespace {

constexpr const char* kThreadsKey = "reader.read_threads";

class TrainingGuide final : public SearchGuide {
 public:
  explicit TrainingGuide(Training training) : training_(std::move(training)) {
    if (training_.is_throughput_test())
      throw usage_error("with no compute time there is no AU to meet", "set train.computation_time");
  }

  [[nodiscard]] std::optional<Ceiling> ceiling() const override {
    const uint64_t batches = training_.pass(kTrain, 1).samples() / training_.reader.batch_size;
    return Ceiling{
        .load = batches / fewest_steps(),
        .name = "dataset_size",
        .explanation =
            "The dataset's size set the limit, not the storage: more accelerators would have "
            "too few steps. Generate more files.",
        .too_low = usage_error(fmt::format("the dataset is too small to search on: each accelerator needs "
                                           "{} steps",
                                           fewest_steps()),
                               "generate the size that `feedbench datasize` gives")};
  }

  [[nodiscard]] std::optional<Tuning> tuning() const override {
    return Tuning{.key = kThreadsKey,
                  .noun = "read thread",
                  .value = training_.reader.read_threads,
                  .most = 128,
                  .least_gain = 1};
  }

  [[nodiscard]] Trial trial(uint64_t ranks, double seconds, int doublings) const override {
    const uint64_t epoch = training_.pass(kTrain, ranks).steps;
    const double timed = std::min(seconds / training_.train.computation_time.expected(), 1e9);
    const uint64_t first = in_whole_rounds(std::max(fewest_steps(), static_cast<uint64_t>(timed)));
    const uint64_t steps = std::min(in_whole_rounds(first << doublings), epoch);
    return {.overrides = {"train.epochs=1", "workflow.checkpoint=false", "workflow.evaluation=false",
                          fmt::format("train.total_training_steps={}", steps),
                          fmt::format("output.metric.exclude_start_steps={}", steps / 4)},
            .can_be_longer = steps < epoch};
  }

  /// Above this AU the storage had room, and the figure does not say how much.
  [[nodiscard]] bool shows_limit(double au) const override { return au < 98.5; }

  [[nodiscard]] std::string rate_figure(const Summary& /*summary*/) const override { return kReadRateFigure; }

  [[nodiscard]] Answer about_probe(const Summary& summary) const override {
    const uint64_t steps = training_.pass(kTrain, summary.ranks).steps;
    return {.text = " over " + counted(steps, "step"),
            .json = text_of({{"read_threads", training_.reader.read_threads},
                             {"steps", steps},
                             {"au_percentage", value_of(summary.figures, kAuFigure).value_or(0)},
                             {"MB_per_second", summary.storage[Operation::kRead].mib_per_second}})};
  }

  [[nodiscard]] Answer about_end(const SearchEnd& end) const override {
    Json json{{"au_target_percentage", 100 * training_.train.au_target}};
    if (!end.load) return {.json = text_of(json)};
    const TrainingShape shape = training_.shape();
    const uint64_t needed =
        *end.load == 0 ? 0 : required_dataset(shape, *end.load, end.client_memory_gib).files;
    const std::string command =
        *end.load == 0 ? "" : mlperf_command(end, *end.load, std::max(needed, shape.files));
    json.update({{"read_threads", training_.reader.read_threads},
                 {"files_needed_by_rules", needed},
                 {"mlperf_storage_command", command}});
    std::string text;
    if (needed > shape.files && (!command.empty() || !end.request.options.edition.empty()))
      text = fmt::format("For that point the rules need {} files, and this dataset has {}.\n", needed,
                         shape.files);
    if (!command.empty()) text += fmt::format("In MLPerf Storage:\n  {}\n", command);
    return {.text = text, .json = text_of(json)};
  }

 private:
  /// Enough for the batches that are read ahead at the start to fall into the quarter that a probe leaves
  /// out.
  [[nodiscard]] uint64_t fewest_steps() const {
    return std::max<uint64_t>(4 * training_.loader->batches_ahead(), 20);
  }

  /// A last round of fewer files than the loader streams side by side would be slower than an epoch is.
  [[nodiscard]] uint64_t in_whole_rounds(uint64_t steps) const {
    const uint64_t files = training_.loader->files_a_round();
    if (files < 2) return steps;
    const uint64_t round = files * training_.dataset.spec.kind.samples_per_file;
    const uint64_t batch = training_.reader.batch_size;
    return divide_up(steps * batch, round) * round / batch;
  }

  /// In the spelling of the edition's own tool. Empty for a workload that is not in the rules.
  [[nodiscard]] std::string mlperf_command(const SearchEnd& end, uint64_t accelerators,
                                           uint64_t files) const {
    const Settings& settings = end.request.settings;
    const Edition edition = find_edition(end.request.options.edition, settings.name());
    if (!settings.is_builtin() || !has(edition.workloads, settings.name())) return {};
    const Strings name = split(settings.name(), "_");
    const std::string& folder = training_.dataset.folder;
    const bool first = edition.name == "v1.0";
    Strings words = split(
        fmt::format("{} --hosts {} {} {} --accelerator-type {} --num-accelerators {} --results-dir results",
                    first ? "./benchmark.sh run" : "mlpstorage training run", join(end.hosts, ","),
                    first ? "--workload" : "--model", name.front(), name.back(), accelerators));
    if (first) {
      words.insert(words.end(), {"--param", "dataset.data_folder=" + folder});
    } else {
      const double host_gib = end.client_memory_gib / static_cast<double>(end.hosts.size());
      words.insert(words.end(),
                   {"--num-client-hosts", std::to_string(end.hosts.size()), "--client-host-memory-in-gb",
                    fmt::format("{:.0f}", host_gib), "--data-dir", folder});
    }
    Strings params{fmt::format("dataset.num_files_train={}", files),
                   fmt::format("{}={}", kThreadsKey, training_.reader.read_threads)};
    for (const Setting& changed :
         settings.differences_from(Settings::load(settings.table(), settings.name(), "", true))) {
      const bool given =
          has({"dataset.num_files_train", kDataFolderKey, kThreadsKey, "kind", "workflow.generate_data",
               "workflow.train", "output.folder", "timeouts.stall", "timeouts.start"},
              changed.key);
      // Secrets have no value here.
      if (!given && !changed.value.empty()) params.push_back(changed.key + "=" + changed.value);
    }
    for (const auto& param : params) words.insert(words.end(), {"--param", param});
    return shell_line(words);
  }

  Training training_;
};

}  // namespace

std::unique_ptr<SearchGuide> training_search_guide(const Job& job, const Registry& registry) {
  return std::make_unique<TrainingGuide>(Training::of(job, registry));
}

}  // namespace feedbench
