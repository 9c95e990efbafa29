// The command `bundle`. A bundle is made in a draft folder and checked there, and only then gets its name.

#include <fcntl.h>
#include <fmt/format.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "base/version.hpp"
#include "bundle/bundle.hpp"
#include "check.hpp"
#include "contents.hpp"
#include "packer.hpp"
#include "system_file.hpp"
#include "tar_archive.hpp"

namespace feedbench {
namespace {

constexpr const char* kArchiveEnding = ".tar.gz";

/// A hidden, locked folder beside the bundle's final place, which is removed with this object. A draft that a
/// killed command has left is used again, without its contents.
class DraftFolder {
 public:
  DraftFolder(const std::string& output_folder, const std::string& name)
      : folder_(join_path(output_folder, "." + name + ".feedbench-draft")) {
    make_folders(folder_);
    lock_ = open_file(folder_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    const bool is_locked = try_lock(lock_);
    if (!is_locked) {
      throw usage_error(fmt::format("another command is writing {}", join_path(output_folder, name)),
                        "wait for it, or choose another --output-dir");
    }
    remove_own_tree(join_path(folder_, name));
  }
  DraftFolder(const DraftFolder&) = delete;
  DraftFolder& operator=(const DraftFolder&) = delete;
  ~DraftFolder() { remove_own_tree(folder_); }

  [[nodiscard]] const std::string& path() const { return folder_; }

 private:
  std::string folder_;
  Descriptor lock_;
};

/// The error for a tree whose `results` all cannot be packed.
Error nothing_to_pack(const std::vector<Result>& results, const std::string& results_folder) {
  if (std::ranges::all_of(results, is_flat_out_result))
    return failure(results_folder + " holds only flat-out runs, which have no target to meet",
                   "hand in runs without --flat-out, or a search of `feedbench find-max`");
  for (const Result& result : results) {
    const auto& goal = result.first().summary.goal;
    if (!goal) continue;
    return failure(
        fmt::format("{} holds no run that met its {} target", results_folder, goal->label),
        fmt::format("`feedbench find-max` finds a number of {} that does", plural(goal->load.noun)));
  }
  return failure(results_folder + " holds only runs that had no target",
                 "give the workload a train.computation_time");
}

/// Packs what is selected, and tells of each part in `printed`. Returns bundle.json's document.
Json pack_contents(const BundleContents& contents, const Strings& generation_logs, BundlePacker& packer,
                   Printed& printed) {
  Json record{{"format_version", contents.searches().empty() ? kBundleVersion : kBundleVersionWithSearches},
              {"written_by", std::string(kWriterPrefix) + version()},
              {"results", Json::array()}};
  for (const Result* result : contents.results()) {
    const std::string folder = packer.add(*result, generation_logs);
    record["results"].push_back({{"folder", folder},
                                 {"edition", result->rules.edition},
                                 {"division", result->rules.division.spelling},
                                 {"counts", result->meets_rules()}});
    printed.text += fmt::format("{}: {}\n", folder, result->describe_runs());
  }
  for (const SearchFiles* search : contents.searches()) {
    const std::string folder = packer.add(*search);
    record["searches"].push_back({{"folder", folder}});
    printed.text += fmt::format("{}: a search, with {}\n", folder, counted(search->runs.size(), "full run"));
  }
  return record;
}

void require_no_faults(const BundleCheck& check, const BundlePacker& packer) {
  constexpr size_t kMostFaults = 10;
  if (check.faults.empty()) return;
  std::string cause = fmt::format("no bundle was written, since it would fail its check with {}:",
                                  counted(check.faults.size(), "fault"));
  for (size_t i = 0; i < std::min(check.faults.size(), kMostFaults); ++i)
    cause += "\n  " + packer.with_source_folders(check.faults[i]);
  throw failure(ErrorCode::kDamaged, cause,
                "restore those runs as they were written, or move them out of the results folder");
}

void require_free_names(const std::string& root, const std::string& archive) {
  if (name_is_taken(root) || name_is_taken(archive))
    throw usage_error(fmt::format("{} or its archive exists", root),
                      "remove it, or choose another --output-dir");
}

void require_rename(const DraftFolder& draft, const std::string& output_folder) {
  if (can_rename_in(draft.path())) return;
  throw failure(ErrorCode::kUnsupported,
                fmt::format("{} is on a file system without rename, which a bundle needs", output_folder),
                "choose an --output-dir on a local disk, and copy the archive from there");
}

/// Moves the draft and its archive to their final names. If the folder cannot be moved, the archive is
/// removed.
void publish_bundle(const std::string& draft, const std::string& root) {
  const std::string archive = root + kArchiveEnding;
  require_free_names(root, archive);
  move_to_free_name(draft + kArchiveEnding, archive);
  try {
    move_to_free_name(draft, root);
  } catch (const Error&) {
    remove_own_file(archive);
    throw;
  }
}

/// Writes the bundle, and adds to `printed`. Returns bundle.json's document, with the bundle's two paths.
Json write_contents(const Registry& registry, const BundleContents& contents, const Strings& generation_logs,
                    const SystemDescription& system, const std::string& output_folder, Printed& printed) {
  const std::string name = system.organization + "-" + system.name;
  const std::string root = join_path(output_folder, name);
  const std::string archive = root + kArchiveEnding;
  require_free_names(root, archive);

  const DeferredStop stop;
  const DraftFolder draft(output_folder, name);
  require_rename(draft, output_folder);
  const std::string draft_root = join_path(draft.path(), name);
  BundlePacker packer(registry, draft_root, system, stop);
  Json record = pack_contents(contents, generation_logs, packer, printed);
  packer.finish(record);
  require_no_faults(check_bundle_folder(registry, draft_root, stop), packer);
  write_archive(draft.path(), name, draft_root + kArchiveEnding, stop);
  stop.throw_if_asked();
  publish_bundle(draft_root, root);

  record.update({{"folder", root}, {"archive", archive}});
  printed.text += fmt::format("Wrote {} and {}\n", root, archive);
  return record;
}

}  // namespace

Printed write_bundle(const Registry& registry, const BundleRequest& request,
                     const std::function<void(const std::string& lines)>& show) {
  const bool has_system = !request.dry_run || !request.system_file.empty();
  const SystemDescription system = has_system ? read_system_file(request.system_file) : SystemDescription();
  StoredTree tree = read_tree(registry, request.results_folder);
  const std::vector<Result> results = group_into_results(registry, tree, request.results_folder,
                                                         {.edition = request.edition, .claims_rules = true});
  const Strings generation_logs = tree.generation_logs;
  BundleContents contents(registry, results, std::move(tree));
  const bool has_result = !contents.results().empty();
  if (has_result) contents.select(request.selection);
  show(contents.text(request.dry_run || !has_result ? "Would pack" : "Packing"));
  if (!has_result) throw nothing_to_pack(results, request.results_folder);

  Printed printed{.warnings = contents.warnings()};
  for (const Result* result : contents.results())
    std::ranges::move(caveats_of(*result, result->title()), std::back_inserter(printed.warnings));
  std::ranges::move(warnings_of_example(system, request.system_file), std::back_inserter(printed.warnings));

  Json json = Json::object();
  if (!request.dry_run)
    json = write_contents(registry, contents, generation_logs, system, request.output_folder, printed);
  json.update({{"warnings", printed.warnings}, {"dry_run", request.dry_run}});
  json.update(contents.json());
  printed.json = text_of(json);
  return printed;
}

}  // namespace feedbench
