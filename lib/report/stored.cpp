// Finding the runs in a tree of folders, and their order in time.

#include "report/stored.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "results/search_record.hpp"
#include "stored_run.hpp"

namespace feedbench {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestFolder = 16;

/// Equal for a run and a copy of it.
std::string fingerprint(const StoredRun& run) {
  std::string text = run.summary.start + " " + run.workload;
  for (const Figure& figure : run.summary.figures) {
    if (!figure.label.empty()) text += fmt::format(" {}", figure.value);
  }
  return text;
}

/// The seconds by which a time such as 2024-08-18T10:45:21.410265+09:00 is ahead of UTC.
std::optional<double> offset_of(const std::string& zoned) {
  const auto instant = parse_timestamp(zoned);
  const auto local = parse_timestamp(zoned.substr(0, zoned.find_last_of("+-Z")));
  if (!instant || !local) return std::nullopt;
  return std::round(*local - *instant);
}

/// Sets each run's `start` and `end`. A run that names no zone was most likely made in that of the nearest
/// run that does.
void place_in_time(const std::vector<StoredRun*>& runs) {
  std::map<double, double> offsets_by_local_time;
  for (const StoredRun* run : runs) {
    const auto local = parse_timestamp(run->summary.start);
    const auto offset = offset_of(run->summary.zoned_start);
    if (local && offset) offsets_by_local_time[*local] = *offset;
  }
  const auto offset_near = [&](double local) {
    if (offsets_by_local_time.empty()) return 0.0;
    const auto next = offsets_by_local_time.lower_bound(local);
    if (next == offsets_by_local_time.begin()) return next->second;
    const auto previous = std::prev(next);
    const bool next_is_nearer =
        next != offsets_by_local_time.end() && next->first - local < local - previous->first;
    return next_is_nearer ? next->second : previous->second;
  };
  for (StoredRun* run : runs) {
    const auto local_start = parse_timestamp(run->summary.start);
    if (!local_start) continue;
    const double offset = offset_of(run->summary.zoned_start).value_or(offset_near(*local_start));
    const double start = *local_start - offset;
    run->start = start;
    const auto local_end = parse_timestamp(run->summary.end);
    if (!local_end) continue;
    const double end = *local_end - offset_of(run->summary.zoned_end).value_or(offset);
    if (end >= start) run->end = end;
  }
}

/// The first release recorded no series, and a second one in the same folder replaced only as many runs as it
/// had itself. So `runN` is left over from an earlier series when it is older than a `run1` that replaced
/// one.
void mark_leftovers_of_series(std::vector<StoredRun>& runs) {
  std::map<std::string, std::optional<double>> restarts;
  for (const StoredRun& run : runs) {
    const std::string parent = parent_path(run.folder);
    if (run.is_ours() && run.folder == join_path(parent, "run1") &&
        path_exists(join_path(run.folder, kEarlierFolder)) &&
        path_exists(join_path(parent, "mlperf_storage_report.json")))
      restarts[parent] = run.start;
  }
  for (StoredRun& run : runs) {
    const auto restart = restarts.find(parent_path(run.folder));
    const bool is_older = restart != restarts.end() && run.start && run.start < restart->second;
    const bool is_of_first_release = run.is_ours() && run.summary.zoned_start.empty();
    if (is_older && is_of_first_release && fs::path(run.folder).filename().string().starts_with("run"))
      run.summary.campaign = Campaign{.type = Campaign::Type::kSeries, .id = kLeftoverSeries};
  }
}

class Walker {
 public:
  Walker(const Registry& registry, std::string root) : registry_(registry), root_(std::move(root)) {}

  StoredTree walk() && {
    visit(root_, 0, false);
    // A link from earlier/ must not claim a folder that is also found in its own place.
    for (const auto& folder : earlier_) visit(folder, 0, true);
    std::vector<StoredRun*> all;
    for (auto* list : {&tree_.runs, &tree_.warm_ups, &tree_.failures}) {
      for (StoredRun& run : *list) all.push_back(&run);
    }
    place_in_time(all);
    mark_leftovers_of_series(tree_.runs);
    for (auto* list : {&tree_.runs, &tree_.warm_ups}) {
      std::ranges::sort(
          *list, {}, [](const StoredRun& run) { return std::tie(run.start, run.summary.start, run.folder); });
    }
    return std::move(tree_);
  }

 private:
  [[nodiscard]] std::string name_of_folder(const std::string& folder) const {
    std::string name =
        folder == root_ ? fs::canonical(folder).filename() : fs::path(folder).lexically_relative(root_);
    if (name.starts_with("runs/")) name.erase(0, name.find('/') + 1);
    return name;
  }

  void leave_out(const std::string& folder, std::string reason) {
    tree_.left_out.push_back({.name = name_of_folder(folder), .reason = std::move(reason)});
  }

  /// `replaced` holds below earlier/, whose runs matter only where they have failed.
  void visit(const std::string& folder, int depth, bool replaced) {
    if (depth > kDeepestFolder) {
      if (!replaced) name_runs_too_deep(folder);
      return;
    }
    std::error_code error;
    const fs::directory_iterator entries(folder, error);
    if (error) {
      if (!replaced && !folder.ends_with("lost+found"))
        leave_out(folder, "it cannot be read: " + error.message());
      return;
    }
    if (!visited_.insert(fs::canonical(folder)).second) return;
    std::set<std::string> below;
    bool has_summary = false;
    for (const auto& entry : entries) {
      const std::string name = entry.path().filename();
      if (name == "summary.json") has_summary = true;
      if (name == kSearchFile && !replaced)
        tree_.searches.push_back({.name = name_of_folder(entry.path()), .path = entry.path()});
      if (entry.is_directory(error) && !name.starts_with('.')) below.insert(name);
    }
    if (has_summary || !config_folder_of(folder).empty()) add(folder, replaced);
    for (const auto& name : below) {
      if (name == kEarlierFolder && !replaced) {
        earlier_.push_back(join_path(folder, name));
      } else {
        visit(join_path(folder, name), depth + 1, replaced);
      }
    }
  }

  void name_runs_too_deep(const std::string& folder) {
    std::error_code error;
    fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
    for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
      if (entry->path().filename() != "summary.json") continue;
      leave_out(entry->path().parent_path(),
                fmt::format("it lies more than {} folders deep; give a folder nearer to it", kDeepestFolder));
    }
  }

  /// A search's runs from the first release say nothing of it, but lie beside its record.
  void mark_if_of_search(StoredRun& run) const {
    const std::string parent = parent_path(run.folder);
    if (!run.summary.campaign && fs::path(run.folder).filename().string().starts_with("confirm-") &&
        path_exists(join_path(parent, kSearchFile)))
      run.summary.campaign = Campaign{.type = Campaign::Type::kSearch, .id = name_of_folder(parent)};
  }

  void add(const std::string& folder, bool replaced) {
    StoredRun run{.folder = folder, .name = name_of_folder(folder)};
    std::string fault;
    try {
      if (!read_run(registry_, run)) {
        if (!replaced) tree_.generation_logs.push_back(folder);
        return;
      }
    } catch (const std::exception& error) {
      fault = error.what();
    }
    mark_if_of_search(run);
    const auto remark = [&](const std::string& reason) {
      if (!replaced) tree_.left_out.push_back({.name = run.name, .reason = reason});
    };
    if (!fault.empty()) {
      remark(fault);
      tree_.failures.push_back(std::move(run));
    } else if (replaced) {
      if (!run.summary.met_goal && !run.summary.warm_up) tree_.failures.push_back(std::move(run));
    } else if (run.summary.warm_up) {
      remark("it is a warm-up");
      tree_.warm_ups.push_back(std::move(run));
    } else if (!fingerprints_.insert(fingerprint(run)).second) {
      remark("it is a copy of another run");
    } else {
      tree_.runs.push_back(std::move(run));
    }
  }

  const Registry& registry_;
  std::string root_;
  std::set<std::string> visited_;
  std::set<std::string> fingerprints_;
  Strings earlier_;
  StoredTree tree_;
};

}  // namespace

StoredTree read_tree(const Registry& registry, const std::string& root) {
  if (std::error_code ignored; !fs::is_directory(root, ignored))
    throw usage_error(root + " is no folder", "give the folder that --results-dir named, or one above it");
  return Walker(registry, join_path(root, ".")).walk();
}

}  // namespace feedbench
