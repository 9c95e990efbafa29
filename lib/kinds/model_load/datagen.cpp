// The kind `model_datagen`.

#include <fmt/format.h>

#include <algorithm>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "base/ownership.hpp"
#include "base/random.hpp"
#include "bench/ledger.hpp"
#include "bench/preparation.hpp"
#include "bench/recorded_files.hpp"
#include "bench/registry.hpp"
#include "bench/space.hpp"
#include "bench/workers.hpp"
#include "cluster/values.hpp"
#include "kinds/model_load.hpp"
#include "safetensors.hpp"
#include "settings.hpp"
#include "storage/removable.hpp"
#include "stored_model.hpp"

namespace feedbench::model_load {
namespace {

/// While one thread of a rank waits for a sync, the others keep the storage busy.
constexpr uint64_t kWritingThreads = 4;

/// What datagen will do in a folder. Files are given by their names.
struct WritingPlan {
  Strings to_remove;  ///< Those that are bad, or all of a model that is replaced.
  Strings to_write;
  Strings to_keep;
  bool resumes = false;      ///< An earlier datagen did not finish, so what is kept may not be durable.
  uint64_t freed_bytes = 0;  ///< In the files that are removed.

  void serialize(auto& archive) { archive(to_remove, to_write, to_keep, resumes, freed_bytes); }
};

Error foreign_file_error(const std::string& path) {
  return usage_error(
      path + " is not a file that feedbench wrote, and datagen would replace it or mix a model with it",
      feedbench_command("run") +
          " can load a model of your own as it is; otherwise choose another "
          "dataset.data_folder, or remove that file yourself, which feedbench never does");
}

/// Looks at a folder, and changes nothing.
class WritingPlanner {
 public:
  /// `storage` must outlive the planner.
  WritingPlanner(Storage& storage, std::string folder)
      : storage_(storage),
        folder_(std::move(folder)),
        non_files_(non_files_in(storage, folder_)),
        old_record_(read_model_record(storage, folder_)) {}

  /// Throws a usage error if the folder has another model, unless that is feedbench's and is to be replaced.
  WritingPlan plan(const ModelShape& shape, const GeneratedModel& model, bool replaces) {
    if (old_record_ && old_record_->shape != shape && !replaces)
      throw holds_another(folder_, "model", old_record_->shape.settings_unlike(shape));
    for (const std::string& path : files_of_record(join_path(folder_, kRecordName))) require_plain_file(path);
    WritingPlan plan;
    const GeneratedModel old_model = old_record_ ? GeneratedModel::of(old_record_->shape) : GeneratedModel();
    if (old_record_) sort_old_files(*old_record_, old_model, replaces, plan);

    Strings names = list_safetensors_files(storage_, folder_);
    names.emplace_back(kIndexName);
    const std::set<std::string> kept(plan.to_keep.begin(), plan.to_keep.end());
    for (const GeneratedFile& file : model.files) {
      names.push_back(file.name);
      if (!kept.contains(file.name)) plan.to_write.push_back(file.name);
    }
    for (const std::string& name : names) {
      if (old_model.find(name) == nullptr) require_free_name(join_path(folder_, name));
    }
    return plan;
  }

 private:
  void require_plain_file(const std::string& path) const {
    if (non_files_.contains(path)) throw not_our_file(path);
  }

  void require_free_name(const std::string& path) const {
    if (storage_.size(path)) throw foreign_file_error(path);
    require_plain_file(path);
  }

  void sort_old_files(const ModelRecord& record, const GeneratedModel& old_model, bool replaces,
                      WritingPlan& plan) const {
    plan.resumes = !record.complete;
    for (const GeneratedFile& file : old_model.files) {
      const std::string path = join_path(folder_, file.name);
      require_plain_file(path);
      const FileState state = examine_file(storage_, folder_, file, record);
      if (state == FileState::kMissing) continue;
      if (state == FileState::kForeign) throw foreign_file_error(path);
      if (state == FileState::kWhole && !replaces && !has(record.damaged, file.name)) {
        plan.to_keep.push_back(file.name);
        continue;
      }
      plan.to_remove.push_back(file.name);
      plan.freed_bytes += storage_.size(path).value_or(0);
    }
  }

  Storage& storage_;
  std::string folder_;
  PathSet non_files_;
  std::optional<ModelRecord> old_record_;
};

ModelShape shape_to_write(const Values& values) {
  if (const std::optional<ModelShape> shape = shape_in(values)) return *shape;
  throw usage_error("this workload describes no model for datagen to write",
                    "go straight to " + feedbench_command("run") +
                        " with a model of your own, or choose a workload such as "
                        "load-llama3-8b");
}

class ModelDatagen final : public Benchmark {
 public:
  ModelDatagen(const Job& job, const Registry& registry)
      : folder_(job.folder(kDataFolderKey).path),
        traits_(registry.measured_backend(job).traits),
        shape_(shape_to_write(job.values)),
        model_(GeneratedModel::of(shape_)) {}

  [[nodiscard]] Plan plan(const Scale& /*scale*/) const override {
    if (!traits_.persistent)
      throw usage_error("simulated storage keeps no files, and needs no datagen",
                        "go straight to " + feedbench_command("run"));
    const uint64_t largest = std::ranges::max(model_.files, {}, &GeneratedFile::size).size;
    return {.needs = {.threads = kWritingThreads + 1,
                      .loads = {{kDataFolderKey, {.writers = kWritingThreads, .file_bytes = largest}}}},
            .written_folders = {kDataFolderKey}};
  }

  [[nodiscard]] std::string describe(const Scale& /*scale*/) const override {
    return fmt::format("Model:     {} in {}\n", describe_model(), folder_);
  }

  void check(RankContext& context) override {
    Storage& storage = context.storage(kDataFolderKey);
    reserve_for_datagen(context);
    plan_ = decided_by_rank_zero(context.cluster(), [&] {
      WritingPlan plan = WritingPlanner(storage, folder_).plan(shape_, model_, context.options().replace);
      const uint64_t bytes = bytes_of(plan.to_write);
      const auto more_bytes = static_cast<double>(bytes - std::min(bytes, plan.freed_bytes));
      const auto warning =
          check_space(context, kDataFolderKey, more_bytes, plan.to_write.size(), "the model");
      if (warning) context.events().say(*warning, Note::Kind::kWarning);
      return plan;
    });
  }

  void run(RankContext& context) override {
    MeteredStorage& storage = context.storage(kDataFolderKey);
    context.say(fmt::format("Generating {} in {}", describe_model(), folder_));
    const bool changes_folder = plan_.resumes || !plan_.to_write.empty();
    const ModelRecord record{.id = fmt::format("{:016x}", context.facts().run_seed), .shape = shape_};
    if (changes_folder) begin(context, storage, record);

    Phase phase = context.measure_collective(kGeneratePhase, storage,
                                             [&](Measurement&) { write_files(context, storage); });
    context.check_ledger(phase, [&] {
      return std::vector{bytes_written_entry(phase, static_cast<double>(bytes_of(plan_.to_write)))};
    });
    if (changes_folder) finish(context, storage, record);
    context.release_lease(kDataFolderKey);

    phase.counters[kFilesWrittenCounter] = static_cast<double>(plan_.to_write.size());
    phase.counters[kFilesKeptCounter] = static_cast<double>(plan_.to_keep.size());
    context.post(phase);
    on_rank_zero(context.cluster(),
                 [&] { context.events().say(result_line(phase.seconds), Note::Kind::kResult); });
  }

  [[nodiscard]] Summary summarize(const Run& run) const override { return summarize_generation(run); }

 private:
  [[nodiscard]] std::string describe_model() const {
    return describe_weights(model_.tensors, model_.tensor_bytes, model_.weight_files);
  }

  [[nodiscard]] uint64_t bytes_of(const Strings& names) const {
    uint64_t bytes = 0;
    for (const std::string& name : names) bytes += model_.find(name)->size;
    return bytes;
  }

  /// Collective. Removes the files that the old record accounts for, and only then puts the new one in its
  /// place. Throws unless every host then sees that.
  void begin(const RankContext& context, Storage& storage, const ModelRecord& record) const {
    on_rank_zero(context.cluster(), [&] {
      for (const std::string& name : plan_.to_remove) remove_and_check(storage, join_path(folder_, name));
      if (!plan_.to_remove.empty()) storage.sync_names(folder_);
      publish_model_record(storage, folder_, record);
    });
    const std::string path = join_path(folder_, kRecordName);
    require_seen_on_each_host(context, [&]() -> std::optional<std::string> {
      if (read_small_file(storage, path) == record.text()) return std::nullopt;
      return path;
    });
  }

  /// Collective. The ranks take the files in turn.
  void write_files(const RankContext& context, Storage& storage) const {
    const Cluster& cluster = context.cluster();
    Strings own;
    for (size_t number = cluster.rank(); number < plan_.to_write.size(); number += cluster.size())
      own.push_back(plan_.to_write[number]);
    run_with_progress(context, "Generating", bytes_of(own), [&](Progress& progress) {
      run_in_parallel(own.size(), kWritingThreads, progress,
                      [&](uint64_t number) { write(storage, *model_.find(own[number]), progress); });
    });
  }

  void write(Storage& storage, const GeneratedFile& file, Progress& progress) const {
    write_with_progress(storage, join_path(folder_, file.name), [file] { return file.image(); }, progress);
  }

  /// Collective. Makes all files durable, and then says so in the record.
  void finish(const RankContext& context, Storage& storage, ModelRecord record) const {
    on_rank_zero(context.cluster(), [&] {
      if (plan_.resumes) {
        for (const std::string& name : plan_.to_keep) storage.sync_file(join_path(folder_, name));
      }
      storage.sync_names(folder_);
      record.complete = true;
      publish_model_record(storage, folder_, record);
    });
  }

  [[nodiscard]] std::string result_line(double seconds) const {
    const auto bytes = static_cast<double>(bytes_of(plan_.to_write));
    const std::string kept =
        plan_.to_keep.empty() ? ""
                              : fmt::format("; kept {} from before", counted(plan_.to_keep.size(), "file"));
    return fmt::format("Generated {}, {} in {} ({}/s, synced){}", counted(plan_.to_write.size(), "file"),
                       format_bytes(bytes), format_duration(seconds), format_bytes(bytes / seconds), kept);
  }

  std::string folder_;
  BackendTraits traits_;
  ModelShape shape_;
  GeneratedModel model_;
  WritingPlan plan_;  ///< Filled by `check`.
};

}  // namespace
}  // namespace feedbench::model_load

namespace feedbench {

Kind model_datagen_kind() {
  return {.name = kModelDatagenKind,
          .keys = model_load::model_load_keys(),
          .resolve = model_load::resolve_model_folder,
          .make = make_benchmark<model_load::ModelDatagen>,
          .role = Kind::Role::kPrepares,
          .generated_by = kModelDatagenKind,
          .verified_by = kModelVerifyKind};
}

}  // namespace feedbench
