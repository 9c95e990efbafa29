#pragma once

#include "base/files.hpp"
#include "bench/context.hpp"
#include "bench/kind.hpp"
#include "dataset/generate.hpp"

namespace feedbench {

/// Writes a dataset, or resumes, repairs or extends one.
Kind datagen_kind();

/// The writing of one dataset, for that kind and for a job that generates before it trains.
class Generation {
 public:
  /// The dataset must outlive it.
  explicit Generation(const Dataset& dataset) : dataset_(dataset) {}

  /// Throws a usage error when such a dataset cannot be generated on such storage.
  void plan(const BackendTraits& traits) const;
  /// Collective. Throws when something would be lost, or not fit. Unless the job only checks, it holds the
  /// folder against other jobs until `run` has ended.
  void check(RankContext& context);
  /// Collective, after `check`. Writes the files and then the manifest, and posts its phases.
  void run(RankContext& context);

 private:
  Claim claim_on_rank_zero(RankContext& context);

  const Dataset& dataset_;
  Descriptor lock_;
  Claim claim_;
};

}  // namespace feedbench
