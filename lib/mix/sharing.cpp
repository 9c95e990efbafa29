#include "sharing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "bench/datasets.hpp"
#include "config/parse.hpp"

namespace feedbench {
namespace {

/// One spelling for all paths to a folder. A path that this machine cannot follow stands for itself.
std::string identity_of(const Location& folder, const BackendTraits& traits) {
  if (!traits.mounted) return folder.path;
  std::error_code error;
  const std::filesystem::path real = std::filesystem::weakly_canonical(folder.path, error);
  return error ? folder.path : (real / "").string();
}

}  // namespace

void Sharing::add(const PlacedJob& placed, const Plan& plan) {
  const Job& job = placed.job;
  const size_t index = ranks_.size();
  ranks_.push_back(job.options.ranks);
  for (const Location& folder : job.folders) {
    const BackendTraits& traits = registry_.backend(job, folder.key).traits;
    if (!traits.persistent) continue;
    add_use({.job_number = index + 1,
             .location = folder,
             .identity = identity_of(folder, traits),
             .writes = has(plan.written_folders, folder.key)});
  }

  const Location& measured = job.folders.front();
  const BackendTraits& measured_traits = registry_.measured_backend(job).traits;
  if (measured_traits.simulated) {
    add_to_link(placed);
  } else if (measured.key == kDataFolderKey && !job.synthetic) {
    readers_[identity_of(measured, measured_traits)].push_back(index);
  }
}

void Sharing::add_use(const FolderUse& use) {
  const std::string& folder = use.location.path;
  const std::string fix =
      fmt::format("give one a folder of its own, as with -p {}:{}=FOLDER", use.job_number, use.location.key);
  for (const FolderUse& other : uses_) {
    if (other.job_number == use.job_number || other.identity != use.identity) continue;
    if (other.writes && use.writes) {
      throw usage_error(
          fmt::format("jobs {} and {} would both write in {}", other.job_number, use.job_number, folder),
          fix);
    }
    if (other.writes == use.writes || other.location.key != use.location.key) continue;
    const FolderUse& writer = use.writes ? use : other;
    const FolderUse& reader = use.writes ? other : use;
    throw usage_error(fmt::format("job {} would replace what job {} reads in {}", writer.job_number,
                                  reader.job_number, folder),
                      fix);
  }
  uses_.push_back(use);
}

void Sharing::add_to_link(const PlacedJob& placed) {
  constexpr const char* kBandwidthKey = "storage.simulated.bandwidth";
  if (!are_all_local(placed.hosts))
    throw usage_error("jobs can share simulated storage only on this machine",
                      "leave out the hosts, or use real storage");
  const std::string& bandwidth = placed.job.values.text(kBandwidthKey);
  if (!link_bandwidth_) link_bandwidth_ = bandwidth;
  const auto value_of = [](const std::string& text) { return parse_number(text, Unit::kBytes, 0, INFINITY); };
  if (value_of(bandwidth) == value_of(*link_bandwidth_)) return;
  throw usage_error(fmt::format("the jobs share one simulated link, and give it a bandwidth of {} and of {}",
                                *link_bandwidth_, bandwidth),
                    fmt::format("set {} once, for all jobs", kBandwidthKey));
}

// Jobs on one dataset would read the same files at the same time, and so share every read through the page
// cache. Each job's ranks start evenly spaced, and this puts them halfway between those of the others.
std::vector<double> Sharing::start_shares() const {
  constexpr uint64_t kFinestSpacing = 1'000'000'000'000;
  std::vector<double> shares(ranks_.size());
  for (const auto& [folder, jobs] : readers_) {
    uint64_t spacing = 1;
    for (const size_t index : jobs) spacing = std::min(std::lcm(spacing, ranks_[index]), kFinestSpacing);
    for (size_t place = 0; place < jobs.size(); ++place)
      shares[jobs[place]] = static_cast<double>(place) / static_cast<double>(jobs.size() * spacing);
  }
  return shares;
}

Strings Sharing::warnings() const {
  Strings warnings;
  for (const auto& [folder, jobs] : readers_) {
    if (jobs.size() < 2) continue;
    Strings numbers;
    for (const size_t index : jobs) numbers.push_back(std::to_string(index + 1));
    warnings.push_back(
        fmt::format("jobs {} read one dataset, so a cache may give one of them what another has read; to "
                    "rule that out, give each its own",
                    listed(numbers, "and")));
  }
  return warnings;
}

}  // namespace feedbench
