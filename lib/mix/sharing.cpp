#include "sharing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "bench/datasets.hpp"

namespace feedbench {

void Sharing::add(const PlacedJob& placed, const Plan& plan) {
  const Job& job = placed.job;
  const size_t index = ranks_.size();
  ranks_.push_back(job.options.ranks);
  for (const std::string& key : plan.written_folders) add_writer(job, key);

  const Location& measured = job.folders.front();
  if (registry_.measured_backend(job).traits.simulated) {
    add_to_link(placed);
  } else if (measured.key == kDataFolderKey && !job.synthetic) {
    readers_[measured.path].push_back(index);
  }
}

void Sharing::add_writer(const Job& job, const std::string& folder_key) {
  if (!registry_.backend(job, folder_key).traits.persistent) return;
  const size_t number = ranks_.size();
  const std::string& folder = job.folder(folder_key).path;
  const auto [writer, is_first] = writers_.emplace(folder, number);
  if (is_first) return;
  throw usage_error(fmt::format("jobs {} and {} would both write in {}", writer->second, number, folder),
                    fmt::format("give one a folder of its own, as with -p {}:{}=FOLDER", number, folder_key));
}

void Sharing::add_to_link(const PlacedJob& placed) {
  constexpr const char* kBandwidthKey = "storage.simulated.bandwidth";
  if (!are_all_local(placed.hosts))
    throw usage_error("jobs can share simulated storage only on this machine",
                      "leave out the hosts, or use real storage");
  const std::string& bandwidth = placed.job.values.text(kBandwidthKey);
  if (!link_bandwidth_) link_bandwidth_ = bandwidth;
  if (bandwidth == *link_bandwidth_) return;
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
