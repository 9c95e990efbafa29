#pragma once

// The result of a mix, and its three forms: mix.json, the terminal's lines and mix.html. All of it is pure.

#include "bench/summary.hpp"

namespace feedbench {

/// One job's run, alone or together with the others.
struct MixRun {
  std::string folder;  ///< Its name in the mix's folder.
  Summary summary;
  double seconds = 0;
  double mib_per_second = 0;  ///< Read and written. Together, that is over the time in which all jobs ran.
  double late_share = 0;      ///< Of its bytes, those that it moved after that time.
  std::vector<double> mib_by_second;
};

/// One figure of a job, in both of its runs.
struct Loss {
  Figure alone;  ///< It has a label.
  double together = 0;

  /// By how much the figure is worse together. A time that has doubled has lost 50%.
  [[nodiscard]] double percent() const;
};

struct MixJobRecord {
  std::string workload;
  std::string kind;
  uint64_t ranks = 0;
  std::string rank_noun;
  MixRun alone;
  MixRun together;

  /// The rate of reads and writes, and then the headline figures that both runs have.
  [[nodiscard]] std::vector<Loss> losses() const;
};

struct MixRecord {
  std::vector<MixJobRecord> jobs;  ///< Their runs are empty unless the mix is complete.
  double shared_seconds = 0;       ///< For how long all jobs ran together.
  Strings warnings;
  std::optional<Error> error;  ///< Why the mix is not complete.

  /// The sum of the jobs' rates together.
  [[nodiscard]] double total_mib_per_second() const;
};

/// The text of mix.json.
std::string mix_json(const MixRecord& record);
/// For a complete mix: the table of losses, and a sentence for each job.
std::string mix_text(const MixRecord& record);
/// For a complete mix: the same as a page, with the jobs' rates on one time axis.
std::string mix_page(const MixRecord& record);

}  // namespace feedbench
