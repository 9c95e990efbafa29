#include "bench/preparation.hpp"

#include <fmt/format.h>

#include "base/json.hpp"
#include "bench/write_trial.hpp"

namespace feedbench {

Summary summarize_generation(const Run& run) {
  const Phases writing = run.named(kGeneratePhase);
  Summary summary = summarize_phases(run, writing);
  if (writing.empty()) return summary;
  Json details{{"bytes_written", summary.storage[Operation::kWrite].bytes}};
  for (const auto& [key, files] : writing.front()->counters) {
    summary.figures.push_back({.key = key, .unit = "files", .value = files});
    details[key] = static_cast<uint64_t>(files);
  }
  summary.figures.push_back({.key = "duration_seconds", .unit = "s", .value = total_seconds(writing)});
  if (value_of(summary.figures, kWriteRateFigure)) summary.rate_figure = kWriteRateFigure;
  summary.details = details.dump();
  return summary;
}

Summary summarize_verification(const Run& run) {
  const Phases phases = run.named(kVerifyPhase);
  Summary summary = summarize_phases(run, phases);
  if (phases.empty()) return summary;
  Json details;
  for (const char* key : {"files", "bytes", "bad_files"}) {
    const double count = phases.front()->counter(key);
    summary.figures.push_back(
        {.key = key, .unit = contains(key, "files") ? "files" : "bytes", .value = count});
    details[key] = static_cast<uint64_t>(count);
  }
  summary.details = details.dump();
  return summary;
}

void reserve_for_datagen(RankContext& context) {
  Storage& storage = context.storage(kDataFolderKey);
  on_rank_zero(context.cluster(), [&] {
    if (!context.traits(kDataFolderKey).mounted) return;
    try_writes(context, kDataFolderKey, context.job().folder(kDataFolderKey).path, storage);
  });
  context.acquire_lease(kDataFolderKey, "datagen");
}

void require_seen_on_each_host(const RankContext& context, const FindUnseen& find_unseen) {
  const auto find_as_leader = [&] {
    return context.placement().is_host_leader() ? find_unseen() : std::nullopt;
  };
  await_files(context, kDataFolderKey, find_as_leader);
  collectively(context.cluster(), [&] {
    const std::optional<std::string> unseen = find_as_leader();
    if (!unseen) return;
    throw failure(
        fmt::format("this host does not see the {} that rank 0 has written", *unseen),
        "mount the same folder on every host or, for a copy on each host's own disk, run datagen on "
        "each by itself");
  });
}

void write_with_progress(Storage& storage, const std::string& path, const Recipe& recipe,
                         Progress& progress) {
  const FileImage image = recipe();
  const auto fill_and_count = [&](uint64_t offset, Buffer out) {
    progress.add(out.size());
    image.fill(offset, out);
  };
  write_file(storage, path, {.size = image.size, .fill = fill_and_count}, /*durable=*/true, recipe);
  check_stored(storage, path, image.size);
}

void require_one_copy(const RankContext& context, std::string_view what) {
  const Placement& placement = context.placement();
  if (!context.traits(kDataFolderKey).mounted || placement.hosts == 1) return;
  collectively(context.cluster(), [&] {
    const Mount& mount = context.facts().mount;
    if (!placement.is_host_leader() || !mount.is_local()) return;
    throw usage_error(
        fmt::format("{} is on a local file system ({}), so each host may have its own copy of {}",
                    context.job().folder(kDataFolderKey).path, mount.type, what),
        "verify each host by itself");
  });
}

bool try_to_note_damage(RankContext& context, const std::function<void()>& change) {
  try {
    context.acquire_lease(kDataFolderKey, "verify");
    on_rank_zero(context.cluster(), change);
    return true;
  } catch (const AgreedError& error) {
    context.say("note: the record's list of bad files is not brought up to date: " + error.cause);
    return false;
  }
}

std::string after_removing(const Strings& unrecognized_paths, const std::string& repair) {
  if (unrecognized_paths.empty()) return repair;
  const char* pronoun = unrecognized_paths.size() == 1 ? "it" : "them";
  return fmt::format("datagen cannot tell that it wrote {0}, and will not replace {1}: remove {1}, then {2}",
                     listed(unrecognized_paths, "and"), pronoun, repair);
}

}  // namespace feedbench
