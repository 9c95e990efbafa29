#include "kinds/survey.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "bench/datasets.hpp"
#include "cluster/values.hpp"
#include "config/value_types.hpp"
#include "os/limits.hpp"

namespace feedbench {
namespace {

constexpr const char* kSurveyPhase = "survey";

struct SurveySettings {
  uint64_t folders_to_remove = 0;

  Keys keys() { return {{kSurveyRemovalKey, "0", "", whole(folders_to_remove, 0, 4096)}}; }
};

void resolve_survey(Resolver& resolver) {
  if (!resolver.is_set(kSurveyRemovalKey))
    throw usage_error("a survey is a step of a suite, and no kind of workload",
                      "use " + feedbench_command("suite"));
  if (!resolver.use_folder(kDataFolderKey, Rooting::kUnderRoot).persistent)
    throw usage_error("a suite measures real storage, and this is simulated",
                      "leave out storage.storage_type");
}

/// It asks, and writes nothing.
void require_writable(const std::string& folder) {
  // With the slash, anything but a folder is refused too.
  if (access((folder + "/").c_str(), W_OK) == 0) return;
  Error error = system_failure("write in", folder);
  error.fix = "give --folder a folder in which this user may write, on every host";
  throw Error(error);
}

class FolderSurvey final : public Benchmark {
 public:
  FolderSurvey(const Job& job, const Registry& /*registry*/)
      : folder_(job.folder(kDataFolderKey).path), settings_(job.values.get<SurveySettings>()) {}

  [[nodiscard]] Plan plan(const Scale& /*scale*/) const override {
    return {.needs = {.loads = {{kDataFolderKey, {.readers = 1}}}}};
  }

  [[nodiscard]] std::string describe(const Scale& /*scale*/) const override {
    return fmt::format("Survey:    {}\n", folder_);
  }

  void check(RankContext& context) override {
    if (!context.traits(kDataFolderKey).mounted || settings_.folders_to_remove > 0) return;
    collectively(context.cluster(), [&] {
      Activities::Watch watch(context.activities(), folder_);
      watch.during("looking at", [&] { require_writable(nearest_existing(folder_)); });
    });
  }

  void run(RankContext& context) override {
    MeteredStorage& storage = context.storage(kDataFolderKey);
    context.post(context.measure(kSurveyPhase, storage, [&](Measurement& measurement) {
      if (!context.traits(kDataFolderKey).mounted) return;
      // Each host may have a disk of its own there.
      if (context.placement().is_host_leader()) remove_folders(storage);
      if (context.cluster().rank() != 0) return;
      Activities::Watch watch(context.activities(), folder_);
      watch.during("looking at", [&] { look(measurement.counters); });
    }));
  }

  [[nodiscard]] Summary summarize(const Run& run) const override {
    const Phases surveys = run.named(kSurveyPhase);
    Summary summary = summarize_phases(run, surveys);
    for (const Phase* survey : surveys) {
      for (const auto& [key, value] : survey->counters)
        summary.figures.push_back({.key = key, .value = value});
    }
    return summary;
  }

 private:
  void remove_folders(Storage& storage) const {
    std::string folder = folder_;
    for (uint64_t removed = 0; removed < settings_.folders_to_remove; ++removed) {
      storage.remove_folder(folder);
      folder = parent_path(folder);
    }
  }

  void look(std::map<std::string, double>& counters) const {
    const Space space = free_space(folder_);
    if (space.bytes) counters[kFreeBytesFigure] = static_cast<double>(*space.bytes);
    if (space.files) counters[kFreeFilesFigure] = static_cast<double>(*space.files);
    double& missing = counters[kMissingFoldersFigure];
    for (std::string folder = folder_; folder != "/" && !path_exists(folder); folder = parent_path(folder))
      ++missing;
  }

  std::string folder_;
  SurveySettings settings_;
};

}  // namespace

Kind survey_kind() {
  return {.name = kSurveyKind,
          .keys = dataset_keys() + keys_of<SurveySettings>(),
          .resolve = resolve_survey,
          .make = make_benchmark<FolderSurvey>,
          .role = Kind::Role::kPrepares};
}

}  // namespace feedbench
