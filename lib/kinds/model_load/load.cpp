// The kind `model_load`.

#include <fmt/format.h>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "bench/cache_settings.hpp"
#include "bench/hook.hpp"
#include "bench/ledger.hpp"
#include "bench/registry.hpp"
#include "bench/visibility.hpp"
#include "cluster/values.hpp"
#include "kinds/model_load.hpp"
#include "os/limits.hpp"
#include "readers.hpp"
#include "removal.hpp"
#include "replicas.hpp"
#include "suite_guide.hpp"
#include "summary.hpp"

namespace feedbench::model_load {
namespace {

/// For storage that is not persistent: the files that datagen would have written in the folder.
StorageUse with_generated_files(const std::string& folder, const ModelShape& shape) {
  const auto model = std::make_shared<GeneratedModel>(GeneratedModel::of(shape));
  const std::string record = ModelRecord{.complete = true, .shape = shape}.text();
  model->add({.name = kRecordName, .head = record, .size = record.size()});
  const auto file_at = [folder, model](const std::string& path) -> std::optional<FileImage> {
    const GeneratedFile* file = model->find(path.substr(path.rfind('/') + 1));
    if (file == nullptr || path != join_path(folder, file->name)) return std::nullopt;
    return file->image();
  };
  return {.initial_files = file_at};
}

/// Throws a usage error unless the ranks make whole replicas.
void check_whole_replicas(uint64_t ranks, uint64_t replica_ranks) {
  if (ranks % replica_ranks == 0) return;
  throw usage_error(
      fmt::format("a replica of this model takes {} ranks, and the job has {}", replica_ranks, ranks),
      fmt::format("{} {} for each replica, or set {}", by_program("give -n", "have the launcher start"),
                  replica_ranks, as_setting("model.parallelism.tensor=RANKS")));
}

class ModelLoad final : public Benchmark {
 public:
  ModelLoad(const Job& job, const Registry& registry)
      : folder_(job.folder(kDataFolderKey).path),
        traits_(registry.measured_backend(job).traits),
        settings_(LoadSettings::of(job.values, traits_)),
        storage_settings_(job.values.get<StorageSettings>()),
        shape_(shape_in(job.values)) {}

  [[nodiscard]] Plan plan(const Scale& scale) const override {
    check_whole_replicas(scale.ranks, settings_.replica_ranks);
    if (!traits_.persistent && !shape_) {
      throw usage_error("simulated storage has no model of your own",
                        "choose a workload that describes one, such as load-llama3-8b");
    }
    const uint64_t threads = settings_.threads;
    return {.needs = {.threads = threads + 1,
                      .open_files = threads * traits_.descriptors_per_file,
                      .buffer_bytes = threads * storage_settings_.io_depth * settings_.read_bytes,
                      .how_to_lower =
                          "lower model_load.threads or model_load.read_size, or run fewer ranks on each host",
                      .loads = {{kDataFolderKey, {.readers = threads}}}}};
  }

  [[nodiscard]] std::string describe(const Scale& scale) const override {
    std::string weights = "the safetensors files";
    if (shape_) {
      const GeneratedModel model = GeneratedModel::of(*shape_);
      weights = describe_weights(model.tensors, model.tensor_bytes, model.weight_files);
    }
    return fmt::format("Model:     {} in {}\nReplicas:  {} of {} each, on {}\nReader:    {}\n", weights,
                       folder_, scale.ranks / settings_.replica_ranks,
                       counted(settings_.replica_ranks, "rank"), counted(scale.hosts, "host"),
                       settings_.describe());
  }

  void check(RankContext& context) override {
    const bool is_simulated = shape_ && !traits_.persistent;
    Storage& storage =
        context.storage(kDataFolderKey, is_simulated ? with_generated_files(folder_, *shape_) : StorageUse());
    model_ = decided_by_rank_zero(context.cluster(), [&] {
      StoredModel found = find_model(storage, folder_, shape_.has_value());
      compare_with_workload(found, context.events());
      return found;
    });
    check_on_each_host(context, storage);
    context.passed(fmt::format("{} holds {}, with sound headers", folder_, describe_model()));
  }

  void run(RankContext& context) override {
    context.say(fmt::format("Loading {}, into {} with the reader {}", describe_model(),
                            counted(replicas(context), "replica"), name_of(settings_.reader)));
    std::optional<GeneratedModel> expected;
    if (model_.shape && storage_settings_.checksums) expected = GeneratedModel::of(*model_.shape);
    run_hook(context);
    const ClearingMethod cache_clearing = clear_caches(context);

    const Role role = role_of(context.topology(), context.cluster().rank(), settings_.replica_ranks);
    Period own{.name = std::to_string(role.replica)};
    Phase phase = context.measure_collective(
        kModelLoadPhase, context.storage(kDataFolderKey), [&](Measurement& measurement) {
          measurement.use.cache_clearing = cache_clearing;
          own.start = unix_time(measurement.start);
          own.seconds = load(context, expected ? &*expected : nullptr, role.place, measurement);
        });
    set_rank_times(phase, gather_all(context.cluster(), own));
    phase.counters[kTensorsCounter] = static_cast<double>(model_.tensors);
    phase.counters[kTensorBytesCounter] = static_cast<double>(model_.tensor_bytes);
    phase.counters[kWeightFilesCounter] = static_cast<double>(model_.files.size());
    phase.counters[kComparedCounter] = expected ? 1 : 0;
    context.check_ledger(phase, [&] { return std::vector{bytes_entry(phase, replicas(context))}; });
    context.post(phase);
  }

  [[nodiscard]] Summary summarize(const Run& run) const override { return summarize_load(run, settings_); }

 private:
  [[nodiscard]] uint64_t replicas(const RankContext& context) const {
    return context.cluster().size() / settings_.replica_ranks;
  }

  [[nodiscard]] std::string describe_model() const {
    return describe_weights(model_.tensors, model_.tensor_bytes, model_.files.size());
  }

  /// The result bears the workload's name, so it must be clear when the folder has another model.
  void compare_with_workload(const StoredModel& found, EventSink& events) const {
    if (found.shape) {
      if (!shape_ || shape_ == found.shape) return;
      throw usage_error(folder_ + " holds another model than the workload describes",
                        fmt::format("pass {}, or use the workload load-model, which takes any model",
                                    as_overrides(found.shape->settings_unlike(*shape_))));
    }
    if (storage_settings_.checksums)
      events.say(
          "note: safetensors files have no checksums, so only the headers and sizes of your own model are "
          "checked");
    const uint64_t described_bytes = shape_ ? GeneratedModel::of(*shape_).tensor_bytes : found.tensor_bytes;
    if (described_bytes == found.tensor_bytes) return;
    events.say(
        fmt::format("the workload describes a model of {}, but the figures are for the one of {} in {}. The "
                    "workload load-model describes none",
                    format_bytes(static_cast<double>(described_bytes)),
                    format_bytes(static_cast<double>(found.tensor_bytes)), folder_),
        Note::Kind::kWarning);
  }

  /// Collective. Throws unless each host sees the files that rank 0 has found, or a copy of them.
  void check_on_each_host(const RankContext& context, Storage& storage) const {
    const bool looks = context.placement().is_host_leader() && context.cluster().rank() != 0;
    const std::vector<StoredFile> files = looks ? model_.all_files() : std::vector<StoredFile>();
    await_files(context, kDataFolderKey, [&]() -> std::optional<std::string> {
      for (const StoredFile& file : files) {
        std::string path = join_path(folder_, file.name);
        if (storage.size(path) != file.size) return path;
      }
      return std::nullopt;
    });
    collectively(context.cluster(), [&] {
      for (const StoredFile& file : files) {
        const std::string path = join_path(folder_, file.name);
        check_size(path, storage.size(path), file.size,
                   "rank 0 has that file: mount the same folder on every host, or give each host a copy of "
                   "the model");
      }
      // A copy on the host's own disk has its own record.
      if (!looks || !context.facts().mount.is_local()) return;
      if (const auto record = read_model_record(storage, folder_)) check_no_noted_damage(*record, folder_);
    });
  }

  /// Collective. The ranks of each host evict the model's files between them.
  ClearingMethod clear_caches(RankContext& context) const {
    if (!traits_.mounted || context.job().values.get<CacheSettings>().keeps_caches)
      return ClearingMethod::kNone;
    const Placement& placement = context.placement();
    Storage& storage = context.storage(kDataFolderKey);
    collectively(context.cluster(), [&] {
      const std::vector<StoredFile> files = model_.all_files();
      for (uint64_t number = placement.local_rank; number < files.size(); number += placement.local_ranks)
        storage.evict(join_path(folder_, files[number].name));
    });
    // In a mix, the whole cache is also that of the other jobs.
    const JobOptions& options = context.options();
    const bool drops_all = options.clear_caches != CacheClearing::kNever && !options.waits_for_start;
    const bool has_dropped = drops_all && placement.is_host_leader() && drop_kernel_caches();
    return has_dropped ? ClearingMethod::kKernel : ClearingMethod::kFileByFile;
  }

  /// Collective. Returns the seconds from the common start until this rank has read all that it needs.
  double load(RankContext& context, const GeneratedModel* expected, uint64_t place,
              Measurement& measurement) const {
    Storage& storage = context.storage(kDataFolderKey);
    const ReplicaBytes bytes = ReplicaBytes::of(model_, settings_);
    const bool has_page_cache = traits_.mounted && !storage_settings_.direct();
    Instant ready;
    const auto work = [&](Progress& progress) {
      ModelSource source{.storage = storage,
                         .folder = folder_,
                         .expected = expected,
                         .fix = model_.fix(),
                         .progress = progress};
      load_model(source, model_, settings_, place);
      ready = Clock::now();
      measurement.counters[kComparingSecondsCounter] =
          to_seconds(Duration(source.comparing_ticks.load())) / static_cast<double>(settings_.threads);
      if (has_page_cache) {
        measurement.use.shared_bytes = bytes_shared_on_host(context.placement(), settings_.replica_ranks,
                                                            bytes.common, progress.bytes());
      }
    };
    run_with_progress(context, "Loading", bytes.common + (bytes.divided / settings_.replica_ranks), work);
    return to_seconds(ready - measurement.start);
  }

  /// The phase then ends with the last read, and not with the barrier after it.
  static void set_rank_times(Phase& phase, std::vector<Period> by_rank) {
    if (by_rank.empty()) return;
    const auto slowest = std::ranges::max_element(by_rank, {}, &Period::seconds);
    phase.seconds = slowest->seconds;
    phase.slowest_rank = static_cast<int>(slowest - by_rank.begin());
    phase.parts = std::move(by_rank);
  }

  [[nodiscard]] LedgerEntry bytes_entry(const Phase& phase, uint64_t replicas) const {
    const ReplicaBytes bytes = ReplicaBytes::of(model_, settings_);
    const uint64_t of_replica = (settings_.replica_ranks * bytes.common) + bytes.divided;
    // O_DIRECT reads whole blocks.
    const auto rule = storage_settings_.direct() ? LedgerEntry::Rule::kAtLeast : LedgerEntry::Rule::kExact;
    return bytes_read_entry(phase, static_cast<double>(replicas * of_replica), rule);
  }

  std::string folder_;
  BackendTraits traits_;
  LoadSettings settings_;
  StorageSettings storage_settings_;
  std::optional<ModelShape> shape_;  ///< What the workload describes.
  StoredModel model_;                ///< Filled by `check`.
};

/// What `datasize` prints.
Answer size_of_model(const Job& job, const Registry& registry, const SizeQuestion& question) {
  const std::optional<ModelShape> shape = shape_in(job.values);
  if (!shape) {
    throw usage_error("this workload describes no model, so its size is that of your own files",
                      fmt::format("choose one that does, such as load-llama3-8b, or let {} look at the files",
                                  feedbench_command("doctor")));
  }
  const uint64_t replica_ranks =
      LoadSettings::of(job.values, registry.measured_backend(job).traits).replica_ranks;
  check_whole_replicas(question.scale.ranks, replica_ranks);
  const GeneratedModel model = GeneratedModel::of(*shape);
  const std::string space = fmt::format("Space:     {}, for any number of replicas\n",
                                        format_bytes(static_cast<double>(model.bytes())));
  return {.text = ModelLoad(job, registry).describe(question.scale) + space,
          .json = text_of({{"bytes_on_disk", model.bytes()},
                           {"model_bytes", model.tensor_bytes},
                           {"files", model.weight_files},
                           {"tensors", model.tensors},
                           {"replicas", question.scale.ranks / replica_ranks}})};
}

}  // namespace
}  // namespace feedbench::model_load

namespace feedbench {

Kind model_load_kind() {
  return {.name = kModelLoadKind,
          .keys = model_load::model_load_keys(),
          .resolve = model_load::resolve_model_load,
          .make = make_benchmark<model_load::ModelLoad>,
          .rank_noun = "accelerator",
          .generated_by = kModelDatagenKind,
          .verified_by = kModelVerifyKind,
          .size = model_load::size_of_model,
          .listing = [](const Job&, const Registry&) { return Listing{.cells = {"model loading"}}; },
          .suite_guide = model_load::make_suite_guide,
          .audit = model_load::audit_load,
          .own_files = {.folder_key = kDataFolderKey, .find = model_load::removable_model},
          // MLPerf Storage has no such workload, so nothing asks for several runs.
          .rules = {.check_result = [](const Figures&) { return RuleChecks(); }}};
}

}  // namespace feedbench
