#pragma once

// What the jobs of a mix have in common, and whether they can share it.

#include <map>

#include "bench/registry.hpp"
#include "launch/launch.hpp"

namespace feedbench {

/// Learns of the jobs one by one, in their order. It follows the links in their folders' paths, and otherwise
/// touches no storage.
class Sharing {
 public:
  /// The registry must outlive this object.
  explicit Sharing(const Registry& registry) : registry_(registry) {}

  /// Throws a usage error if the job cannot run beside those before it.
  void add(const PlacedJob& placed, const Plan& plan);

  /// Whether any job is on simulated storage.
  [[nodiscard]] bool has_simulated_link() const { return link_bandwidth_.has_value(); }
  /// Each job's `JobOptions::start_share`.
  [[nodiscard]] std::vector<double> start_shares() const;
  /// One for each dataset that several jobs read.
  [[nodiscard]] Strings warnings() const;

 private:
  /// One job's use of a folder on storage that keeps its files.
  struct FolderUse {
    size_t job_number = 0;
    Location location;
    std::string identity;  ///< The same for all paths to the folder.
    bool writes = false;
  };

  void add_use(const FolderUse& use);
  void add_to_link(const PlacedJob& placed);

  const Registry& registry_;
  std::vector<uint64_t> ranks_;  ///< By job.
  /// The jobs' indexes, by the folder of their dataset.
  std::map<std::string, std::vector<size_t>> readers_;
  std::vector<FolderUse> uses_;
  std::optional<std::string> link_bandwidth_;  ///< As the first job on simulated storage gives it.
};

}  // namespace feedbench
