// Walks a tree of folders, and sorts the runs in it into those to report, warm-ups and failures.

#include "report/stored.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "mlperf/edition.hpp"
#include "report/result.hpp"
#include "results/search_record.hpp"
#include "run_times.hpp"
#include "stored_run.hpp"

namespace feedbench {
namespace {

namespace fs = std::filesystem;

/// The number of levels below the root in which runs are read.
constexpr int kDeepestFolder = 16;

/// A text that is equal for a run and a copy of it: the run's start, workload and headline figures.
std::string fingerprint(const StoredRun& run) {
  std::string text = run.summary.start + " " + run.workload;
  for (const Figure& figure : run.summary.figures) {
    if (!figure.label.empty()) text += fmt::format(" {}", figure.value);
  }
  return text;
}

/// The first release recorded no id for a series, and a second series in the same folder replaced only as
/// many runs as it had itself. So a `runN` is left over from an earlier series if it is older than a `run1`
/// that has replaced another run.
void mark_leftovers_of_series(std::vector<StoredRun>& runs) {
  std::map<std::string, std::optional<double>> restarts;  // The start of such a `run1`, by its parent folder.
  for (const StoredRun& run : runs) {
    const std::string parent = parent_path(run.folder);
    if (!run.is_by_feedbench() || run.folder != join_path(parent, "run1")) continue;
    const bool has_replaced_a_run = path_exists(join_path(run.folder, kEarlierFolder));
    const bool is_in_a_series = path_exists(join_path(parent, kReportStem) + ".json");
    if (has_replaced_a_run && is_in_a_series) restarts[parent] = run.start;
  }
  for (StoredRun& run : runs) {
    const auto restart = restarts.find(parent_path(run.folder));
    const bool is_older = restart != restarts.end() && run.start && run.start < restart->second;
    const bool is_of_first_release = run.is_by_feedbench() && run.summary.zoned_start.empty();
    if (is_older && is_of_first_release && fs::path(run.folder).filename().string().starts_with("run"))
      run.summary.campaign = Campaign{.type = Campaign::Type::kSeries, .id = kLeftoverSeries};
  }
}

/// mlpstorage keeps a system's runs in SYSTEM/training/MODEL/run/TIME and SYSTEM/checkpointing/MODEL/TIME.
/// Returns SYSTEM, or nothing for a run in another layout.
std::optional<fs::path> system_folder_of(const StoredRun& run) {
  const fs::path above = fs::absolute(run.folder).parent_path();
  const fs::path model = above.filename() == "run" ? above.parent_path() : above;
  const fs::path benchmark = model.parent_path();
  if (!has({"training", "checkpointing"}, benchmark.filename().string())) return std::nullopt;
  return benchmark.parent_path();
}

/// A checkpoint run of v3.0 may look exactly like one of v2.0. So another program's run gets the newest
/// edition that any run of its system shows, if that edition has its workload.
void share_editions_within_systems(std::vector<StoredRun>& runs) {
  std::map<fs::path, std::string> newest_by_system;
  for (const StoredRun& run : runs) {
    const auto system = system_folder_of(run);
    if (!system) continue;
    const bool has_own_record = run.summary.rules && run.edition_source() == EditionSource::kRecognized;
    const std::string& shown = has_own_record ? run.summary.rules->edition : run.recognized_edition.name;
    // The names of editions sort from the oldest to the newest.
    newest_by_system[*system] = std::max(newest_by_system[*system], shown);
  }
  for (StoredRun& run : runs) {
    const auto system = system_folder_of(run);
    if (!system || run.is_by_feedbench()) continue;
    const auto newest = std::ranges::find(all_editions(), newest_by_system.at(*system), &Edition::name);
    if (newest == all_editions().end() || newest->name == run.recognized_edition.name) continue;
    if (has(newest->workloads, builtin_spelling(run.workload)))
      run.recognized_edition = {.name = newest->name,
                                .reason = "another run of its system is of that edition"};
  }
}

void sort_by_start(std::vector<StoredRun>& runs) {
  std::ranges::sort(runs, {},
                    [](const StoredRun& run) { return std::tie(run.start, run.summary.start, run.folder); });
}

class TreeWalker {
 public:
  TreeWalker(const Registry& registry, std::string root) : registry_(registry), root_(std::move(root)) {}

  StoredTree walk() && {
    visit(root_, 0, Area::kCurrent);
    // These come last, so that a link from earlier/ cannot claim a folder that is also found in its own
    // place.
    for (const auto& folder : earlier_folders_) visit(folder, 0, Area::kReplaced);
    resolve_run_times(tree_);
    mark_leftovers_of_series(tree_.runs);
    share_editions_within_systems(tree_.runs);
    sort_by_start(tree_.runs);
    sort_by_start(tree_.warm_ups);
    return std::move(tree_);
  }

 private:
  /// The part of the tree that a folder is in.
  enum class Area : uint8_t {
    kCurrent,
    kReplaced,  ///< Below earlier/. Only failures matter there, and nothing there gets a remark.
  };

  /// The path below the root, without a leading "runs/". The root itself goes by its own name.
  [[nodiscard]] std::string name_of_folder(const std::string& folder) const {
    std::string name =
        folder == root_ ? fs::canonical(folder).filename() : fs::path(folder).lexically_relative(root_);
    if (name.starts_with("runs/")) name.erase(0, name.find('/') + 1);
    return name;
  }

  void leave_out(const std::string& folder, std::string reason) {
    tree_.left_out.push_back({.name = name_of_folder(folder), .reason = std::move(reason)});
  }

  void visit(const std::string& folder, int depth, Area area) {
    const bool is_current = area == Area::kCurrent;
    if (depth > kDeepestFolder) {
      if (is_current) leave_out_runs_too_deep(folder);
      return;
    }
    std::error_code error;
    const fs::directory_iterator entries(folder, error);
    if (error) {
      if (is_current && !folder.ends_with("lost+found"))
        leave_out(folder, "it cannot be read: " + error.message());
      return;
    }
    // Links may lead to one folder by several paths, or in a circle.
    const bool is_first_visit = visited_.insert(fs::canonical(folder)).second;
    if (!is_first_visit) return;

    const Listing listing = list(entries);
    if (listing.has_search && is_current) {
      const fs::path record = fs::path(folder) / kSearchFile;
      tree_.searches.push_back({.name = name_of_folder(record), .path = record});
    }
    if (listing.has_summary || !config_folder_of(folder).empty()) add_job(folder, area);
    for (const auto& name : listing.subfolders) {
      if (name == kEarlierFolder && is_current) {
        earlier_folders_.push_back(join_path(folder, name));
      } else {
        visit(join_path(folder, name), depth + 1, area);
      }
    }
  }

  /// What the walk needs to know of a folder's entries.
  struct Listing {
    bool has_summary = false;
    bool has_search = false;
    std::set<std::string> subfolders;  ///< The names of those that are not hidden.
  };

  static Listing list(const fs::directory_iterator& entries) {
    Listing listing;
    for (const auto& entry : entries) {
      const std::string name = entry.path().filename();
      if (name == "summary.json") listing.has_summary = true;
      if (name == kSearchFile) listing.has_search = true;
      std::error_code ignored;
      if (entry.is_directory(ignored) && !name.starts_with('.')) listing.subfolders.insert(name);
    }
    return listing;
  }

  void leave_out_runs_too_deep(const std::string& folder) {
    std::error_code error;
    fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
    for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
      if (entry->path().filename() != "summary.json") continue;
      leave_out(entry->path().parent_path(),
                fmt::format("it lies more than {} folders deep; give a folder nearer to it", kDeepestFolder));
    }
  }

  /// The first release did not record that a run was part of a search, but put such runs beside
  /// find-max.json.
  void mark_if_of_search(StoredRun& run) const {
    const std::string parent = parent_path(run.folder);
    if (!run.summary.campaign && fs::path(run.folder).filename().string().starts_with("confirm-") &&
        path_exists(join_path(parent, kSearchFile)))
      run.summary.campaign = Campaign{.type = Campaign::Type::kSearch, .id = name_of_folder(parent)};
  }

  /// Reads a job's folder, and enters the job in the list of the tree where it belongs.
  void add_job(const std::string& folder, Area area) {
    const bool is_current = area == Area::kCurrent;
    StoredRun run{.folder = folder, .name = name_of_folder(folder)};
    std::string fault;
    try {
      const FolderContents contents = read_run(registry_, run);
      if (contents == FolderContents::kGenerationLog) {
        if (is_current) tree_.generation_logs.push_back(folder);
        return;
      }
    } catch (const std::exception& error) {
      fault = error.what();
    }
    mark_if_of_search(run);
    if (!fault.empty()) {
      if (is_current) tree_.left_out.push_back({.name = run.name, .reason = fault});
      tree_.failures.push_back(std::move(run));
    } else if (is_current) {
      add_complete_run(std::move(run));
    } else if (!run.summary.met_goal && !run.summary.warm_up) {
      tree_.failures.push_back(std::move(run));
    }
  }

  void add_complete_run(StoredRun run) {
    if (run.summary.warm_up) {
      tree_.left_out.push_back({.name = run.name, .reason = kWarmUpReason});
      tree_.warm_ups.push_back(std::move(run));
      return;
    }
    const bool is_new = fingerprints_.insert(fingerprint(run)).second;
    if (is_new) {
      tree_.runs.push_back(std::move(run));
    } else {
      tree_.left_out.push_back({.name = run.name, .reason = "it is a copy of another run"});
    }
  }

  const Registry& registry_;
  std::string root_;
  std::set<std::string> visited_;  ///< Canonical paths.
  std::set<std::string> fingerprints_;
  Strings earlier_folders_;  ///< Folders named earlier/, which are visited last.
  StoredTree tree_;
};

}  // namespace

StoredTree read_tree(const Registry& registry, const std::string& root) {
  std::error_code ignored;
  if (!fs::is_directory(root, ignored))
    throw usage_error(root + " is no folder", "give the folder that --results-dir named, or one above it");
  return TreeWalker(registry, join_path(root, ".")).walk();
}

}  // namespace feedbench
