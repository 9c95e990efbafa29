#pragma once

// Emptying the clients' page caches before an epoch, so that its reads reach the storage.

#include "bench/context.hpp"
#include "dataset/catalog.hpp"
#include "training.hpp"

namespace feedbench {

/// Evicts `count` files from this host's page cache. It uses many threads, since each file costs an open on
/// slow storage, and they all call `path_of`.
void evict_files(Storage& storage, uint64_t count, const std::function<std::string(uint64_t)>& path_of,
                 uint64_t threads);

/// Clears the caches for the epochs of one job. The three objects must outlive it.
class CacheClearer {
 public:
  CacheClearer(RankContext& context, const Training& training, const Catalog& catalog)
      : context_(context), training_(training), catalog_(catalog) {}

  /// Collective. Clears every host's page cache if the job asks for that before this epoch, counted from 1,
  /// or runs flat out, and the dataset lies on a mount. Only on a host's leading rank is the result that
  /// host's method.
  ClearingMethod clear_before(uint64_t epoch);

 private:
  /// Collective. Evicts the dataset's files one by one.
  void evict_dataset();
  /// Collective. Where a host may not drop its caches, it evicts the dataset's files one by one.
  ClearingMethod drop_or_evict();
  /// Collective. A host on which sudo fails is named in a warning. After a refusal it does not try again.
  ClearingMethod drop_through_sudo(uint64_t epoch);
  /// Returns the end of the sentence "the cache is not cleared…", or the empty string if it is cleared.
  std::string run_sudo(uint64_t epoch);

  RankContext& context_;
  const Training& training_;
  const Catalog& catalog_;
  bool is_sudo_refused_ = false;  ///< On this host.
};

}  // namespace feedbench
