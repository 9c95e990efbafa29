#include "resumption.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/files.hpp"
#include "mlperf/division.hpp"
#include "report/identity.hpp"

namespace feedbench {
namespace {

using RunsByFolder = std::map<std::string, StoredRun>;

/// The runs that lie in the folder itself and no deeper, however they have ended.
RunsByFolder runs_directly_in(const Registry& registry, const std::string& folder) {
  StoredTree tree = read_tree(registry, folder);
  RunsByFolder runs;
  for (std::vector<StoredRun>* list : {&tree.runs, &tree.warm_ups, &tree.failures}) {
    for (StoredRun& run : *list) {
      const std::string path = join_path(run.folder, ".");
      if (parent_path(path) == join_path(folder, ".")) runs[path] = std::move(run);
    }
  }
  return runs;
}

/// A run that could not be read has no kind of benchmark, or no ranks.
bool is_finished(const StoredRun& run) {
  return run.summary.status == Status::kComplete && run.clients.accelerators > 0;
}

bool is_of_campaign(const StoredRun& run, const std::string& id) {
  return run.summary.campaign && run.summary.campaign->id == id;
}

/// A run that found a mount gone has ended its campaign, although it is complete itself.
bool is_on_known_mounts(const StoredRun& run, KnownMounts& mounts) {
  try {
    mounts.check_and_add(run.summary.folders);
  } catch (const Error&) {
    return false;
  }
  return true;
}

/// Why the rules, or the way in which it has ended, keep a campaign from going on. `unfinished` is the run
/// that was under way, or null if the stop came between two.
std::string objection_to_resuming(const Resumption& found, const StoredRun* unfinished) {
  const bool has_failed =
      unfinished != nullptr && unfinished->is_by_feedbench() && unfinished->summary.status == Status::kFailed;
  if (has_failed)
    return fmt::format("{} failed, so the system may have been changed since", unfinished->name);

  const StoredRun& last = found.kept.back();
  const std::optional<Assessment>& rules = last.summary.rules;
  const bool is_series = last.summary.campaign && last.summary.campaign->type == Campaign::Type::kSeries;
  const bool needs_runs_in_a_row = is_series && last.kind->rules.check_result == nullptr;
  if (!rules || !rules->claimed || !needs_runs_in_a_row) return {};
  const bool could_count = objections(*rules).empty();
  if (could_count && unfinished != nullptr) {
    return fmt::format("the {} rules count only runs in a row, and {} did not finish", rules->edition,
                       unfinished->name);
  }
  const double run_seconds = last.end.value_or(0) - last.start.value_or(0);
  const bool is_pause_too_long = unfinished != nullptr || found.seconds_since_last_run() >= run_seconds;
  if (find_edition(rules->edition, "").gaps_shorter_than_runs && is_pause_too_long)
    return fmt::format("the {} rules allow no such pause between two runs", rules->edition);
  return {};
}

/// Whether two runs would have been on one system, had nothing changed. A sweep may vary these two.
bool have_same_folder_and_hosts(const Summary& one, const Summary& other) {
  return one.host_count == other.host_count && !one.folders.empty() && !other.folders.empty() &&
         one.folders.front().path == other.folders.front().path;
}

}  // namespace

bool Resumption::has_missed_goal() const {
  return std::ranges::any_of(kept, [](const StoredRun& run) {
    return !run.summary.warm_up && !(run.summary.goal && run.summary.met_goal);
  });
}

double Resumption::seconds_since_last_run() const {
  return std::max(0.0, unix_time() - kept.back().end.value_or(0));
}

std::string Resumption::change_of_system(const Registry& registry, const std::string& run_folder) const {
  if (kept.empty()) return {};
  const StoredTree tree = read_tree(registry, run_folder);
  if (tree.runs.empty()) return {};
  const StoredRun& run = tree.runs.front();
  const Identity now = identity_of(run);
  for (const StoredRun& earlier : std::views::reverse(kept)) {
    if (!have_same_folder_and_hosts(earlier.summary, run.summary)) continue;
    const Identity then = identity_of(earlier);
    const bool is_repeat = now.settings == then.settings && run.summary.ranks == earlier.summary.ranks;
    if (now.system != then.system || (is_repeat && now.work != then.work))
      return fmt::format("against {}, {}", earlier.name, explain_difference(run, earlier));
  }
  return {};
}

Resumption find_resumption(const Registry& registry, const std::string& folder, const RunPlan& plan,
                           const std::string& digest) {
  const auto path_of = [&](uint64_t index) { return join_path(folder, plan.run(index).name); };
  if (!path_exists(path_of(0))) return {};
  RunsByFolder runs = runs_directly_in(registry, folder);
  const auto first = runs.find(path_of(0));
  if (first == runs.end() || !is_finished(first->second)) return {};
  const Campaign campaign = first->second.summary.campaign.value_or(Campaign());
  if (campaign.plan != digest) {
    const bool was_stopped = std::ranges::any_of(runs, [&](const auto& entry) {
      return is_of_campaign(entry.second, campaign.id) && entry.second.summary.status == Status::kInterrupted;
    });
    return {.refusal =
                was_stopped ? "it had other settings, labels or hosts, or another version made it" : ""};
  }

  Resumption found{.id = campaign.id};
  const StoredRun* unfinished = nullptr;
  while (found.kept.size() < plan.count && unfinished == nullptr) {
    const auto next = runs.find(path_of(found.kept.size()));
    if (next == runs.end()) break;
    if (is_finished(next->second) && is_of_campaign(next->second, campaign.id) &&
        is_on_known_mounts(next->second, found.mounts)) {
      found.kept.push_back(std::move(next->second));
      runs.erase(next);
    } else {
      unfinished = &next->second;
    }
  }
  if (found.kept.size() == plan.count) return {};
  // Making only the missing run again would let a user choose among runs.
  const bool has_gap = std::ranges::any_of(runs, [&](const auto& entry) {
    // In the place of the next run, one of another campaign is the gap. Anywhere else, one of this shows it.
    const bool is_next = &entry.second == unfinished;
    return is_finished(entry.second) && is_next != is_of_campaign(entry.second, campaign.id);
  });
  if (has_gap) return {.refusal = "one of its runs is missing, damaged or replaced"};
  std::string objection = objection_to_resuming(found, unfinished);
  if (!objection.empty()) return {.refusal = std::move(objection)};
  return found;
}

}  // namespace feedbench
