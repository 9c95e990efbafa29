// The kind `model_verify`.

#include <fmt/format.h>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "bench/ledger.hpp"
#include "bench/preparation.hpp"
#include "bench/registry.hpp"
#include "checked_input.hpp"
#include "cluster/values.hpp"
#include "dataset/dataset.hpp"
#include "kinds/model_load.hpp"
#include "settings.hpp"
#include "storage/removable.hpp"

namespace feedbench::model_load {
namespace {

constexpr uint64_t kVerifyingThreads = 4;

/// The files to read, and what they must be.
struct FilesToVerify {
  std::optional<ModelRecord> record;  ///< Nothing for a model of the user's own.
  std::vector<StoredFile> files;

  void serialize(auto& archive) { archive(record, files); }
};

/// A generated model is compared with its record, so that a bad header does not hide the other bad files.
FilesToVerify find_files_to_verify(Storage& storage, const std::string& folder, bool can_generate) {
  FilesToVerify found{.record = read_complete_record(storage, folder)};
  if (!found.record) return {.files = find_model(storage, folder, can_generate).all_files()};
  const GeneratedModel model = GeneratedModel::of(found.record->shape);
  for (const GeneratedFile& file : model.files) found.files.push_back({.name = file.name, .size = file.size});
  return found;
}

/// What is wrong with each bad file, by its name.
using BadFiles = std::map<std::string, std::string>;

/// Reads a whole file from storage, and returns what is wrong with it, or nothing. Throws if it cannot tell.
std::string fault_in_file(ModelSource& source, const StoredFile& file) {
  const std::string path = join_path(source.folder, file.name);
  try {
    check_size(path, source.storage.size(path), file.size, source.fix);
    source.storage.evict(path);
    CheckedInput(source, file, Access::kWhole).read(0, file.size, kMiB);
    return {};
  } catch (const Error& error) {
    if (error.code != ErrorCode::kDamaged && error.code != ErrorCode::kNotFound) throw;
    return error.cause;
  }
}

class ModelVerify final : public Benchmark {
 public:
  ModelVerify(const Job& job, const Registry& registry)
      : folder_(job.folder(kDataFolderKey).path), traits_(registry.measured_backend(job).traits) {}

  [[nodiscard]] Plan plan(const Scale& /*scale*/) const override {
    if (!traits_.persistent)
      throw usage_error("simulated storage keeps no model to verify", "name a folder on real storage");
    return {.needs = {.threads = kVerifyingThreads + 1,
                      .loads = {{kDataFolderKey, {.readers = kVerifyingThreads}}}}};
  }

  [[nodiscard]] std::string describe(const Scale& scale) const override {
    return fmt::format("Verify:    the model in {}, on {}\n", folder_, counted(scale.ranks, "rank"));
  }

  void check(RankContext& context) override {
    require_one_copy(context, "the model");
    Storage& storage = context.storage(kDataFolderKey);
    const bool can_generate = shape_in(context.job().values).has_value();
    found_ = decided_by_rank_zero(context.cluster(),
                                  [&] { return find_files_to_verify(storage, folder_, can_generate); });
  }

  void run(RankContext& context) override {
    BadFiles own_bad;
    Phase phase = context.measure_collective(kVerifyPhase, context.storage(kDataFolderKey),
                                             [&](Measurement&) { own_bad = read_own_files(context); });
    BadFiles bad;  // Of all ranks, on rank 0.
    gather_each(context.cluster(), own_bad, [&](int /*rank*/, BadFiles of_rank) { bad.merge(of_rank); });
    double sound_bytes = 0;
    for (const StoredFile& file : found_.files) {
      if (!bad.contains(file.name)) sound_bytes += static_cast<double>(file.size);
    }
    phase.counters = {{"files", static_cast<double>(found_.files.size())},
                      {"bytes", sound_bytes},
                      {"bad_files", static_cast<double>(bad.size())}};
    context.check_ledger(phase, [&] {
      return std::vector{bytes_read_entry(phase, sound_bytes, LedgerEntry::Rule::kAtLeast)};
    });
    context.post(phase);
    on_rank_zero(context.cluster(), [&] { report(context.events(), bad, phase); });
    if (context.cluster().any(!bad.empty())) fail(context, bad);
    // The files that were noted as bad have been restored since.
    if (found_.record && !found_.record->damaged.empty()) note_in_record(context, {});
  }

  [[nodiscard]] Summary summarize(const Run& run) const override { return summarize_verification(run); }

 private:
  /// Collective. The ranks take the files in turn. Returns the bad ones among this rank's.
  BadFiles read_own_files(RankContext& context) const {
    const Cluster& cluster = context.cluster();
    std::vector<StoredFile> own;
    uint64_t own_bytes = 0;
    for (size_t number = cluster.rank(); number < found_.files.size(); number += cluster.size()) {
      own.push_back(found_.files[number]);
      own_bytes += own.back().size;
    }
    const GeneratedModel expected =
        found_.record ? GeneratedModel::of(found_.record->shape) : GeneratedModel();
    Storage& storage = context.storage(kDataFolderKey);
    Strings faults(own.size());
    run_with_progress(context, "Verifying", own_bytes, [&](Progress& progress) {
      ModelSource source{.storage = storage,
                         .folder = folder_,
                         .expected = found_.record ? &expected : nullptr,
                         .progress = progress};
      run_in_parallel(own.size(), kVerifyingThreads, progress,
                      [&](uint64_t number) { faults[number] = fault_in_file(source, own[number]); });
    });
    BadFiles bad;
    for (size_t number = 0; number < own.size(); ++number) {
      if (!faults[number].empty()) bad[own[number].name] = faults[number];
    }
    return bad;
  }

  void report(EventSink& events, const BadFiles& bad, const Phase& phase) const {
    for (const auto& [name, fault] : bad) events.say(printable(fault), Note::Kind::kResult);
    const std::string all_files = counted(found_.files.size(), "file");
    const std::string files =
        bad.empty() ? all_files : fmt::format("{} of {}", found_.files.size() - bad.size(), all_files);
    events.say(
        fmt::format("Verified {} of {}, {} in {}: {} bad", found_.record ? "every byte" : "the structure",
                    files, format_bytes(phase.counter("bytes")), format_duration(phase.seconds), bad.size()),
        Note::Kind::kResult);
  }

  /// Collective. Tells the next datagen which files to write again. False if the record cannot be changed.
  bool note_in_record(RankContext& context, const BadFiles& bad) const {
    if (!found_.record) return false;
    Storage& storage = context.storage(kDataFolderKey);
    return try_to_note_damage(context, [&] {
      std::optional<ModelRecord> record = read_model_record(storage, folder_);
      if (!record || record->id != found_.record->id) throw failure("the model has changed meanwhile");
      record->damaged.clear();
      for (const auto& [name, fault] : bad) record->damaged.push_back(name);
      publish_model_record(storage, folder_, *record);
    });
  }

  /// The bad files of a generated model that datagen will not replace, since it cannot show them to be its
  /// own.
  [[nodiscard]] Strings unrecognized_files(Storage& storage, const ModelRecord& record,
                                           const BadFiles& bad) const {
    const GeneratedModel model = GeneratedModel::of(record.shape);
    const PathSet non_files = non_files_in(storage, folder_);
    Strings paths;
    for (const auto& [name, fault] : bad) {
      const std::string path = join_path(folder_, name);
      if (non_files.contains(path) ||
          examine_file(storage, folder_, *model.find(name), record) == FileState::kForeign)
        paths.push_back(path);
    }
    return paths;
  }

  /// What to do about the bad files. `is_noted` says whether the record now lists them.
  [[nodiscard]] std::string fix_for(Storage& storage, const BadFiles& bad, bool is_noted) const {
    if (!found_.record) return "download or copy them again";
    const std::string repeat = "repeat " + generating_command() + ", which writes just the bad files again";
    if (!is_noted) return "remove them, then " + repeat;
    return after_removing(unrecognized_files(storage, *found_.record, bad), repeat);
  }

  /// Collective. Throws the error for a model with bad files.
  void fail(RankContext& context, const BadFiles& bad) const {
    const bool is_noted = note_in_record(context, bad);
    Storage& storage = context.storage(kDataFolderKey);
    on_rank_zero(context.cluster(), [&] {
      throw failure(ErrorCode::kDamaged, fmt::format("{} holds {}", folder_, counted(bad.size(), "bad file")),
                    fix_for(storage, bad, is_noted));
    });
  }

  std::string folder_;
  BackendTraits traits_;
  FilesToVerify found_;  ///< Filled by `check`.
};

}  // namespace
}  // namespace feedbench::model_load

namespace feedbench {

Kind model_verify_kind() {
  return {.name = kModelVerifyKind,
          .keys = model_load::model_load_keys(),
          .resolve = model_load::resolve_model_folder,
          .make = make_benchmark<model_load::ModelVerify>,
          .role = Kind::Role::kPrepares,
          .verified_by = kModelVerifyKind};
}

}  // namespace feedbench
