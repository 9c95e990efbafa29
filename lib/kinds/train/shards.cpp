#include "shards.hpp"

#include <algorithm>

#include "bench/datasets.hpp"

namespace feedbench {
namespace {

uint64_t files_of_one_rank(const Pass& pass) {
  return divide_up(pass.samples_per_rank, pass.samples_per_file());
}

}  // namespace

Shard shard_of_epoch(const RankContext& context, const Training& training, const Pass& pass, uint64_t epoch) {
  if (context.options().files_passed) return shard_of_trial(context, training, pass, 0);
  const Shard shard(pass, context.cluster().rank(), training.shuffle(epoch, context.facts().run_seed));
  const auto first_file =
      static_cast<uint64_t>(context.options().start_share * static_cast<double>(pass.files()));
  return first_file == 0 ? shard : shard.moved_on(first_file);
}

LoaderSetup setup_for(RankContext& context, const Training& training, const FileSet& files,
                      const Shard& shard) {
  LoaderSetup setup{.storage = dataset_storage(context, training.dataset),
                    .format = training.dataset.format(),
                    .files = files,
                    .shard = shard,
                    .reader = training.reader,
                    .checksums = training.storage.checksums};
  if (training.loader->streams_files())
    collectively(context.cluster(), [&] { setup.shard = with_start_located(setup); });
  return setup;
}

uint64_t files_of_trial(const Pass& pass) {
  return std::min(pass.files(), pass.ranks * files_of_one_rank(pass));
}

Shard shard_of_trial(const RankContext& context, const Training& training, const Pass& pass,
                     uint64_t files_skipped) {
  const uint64_t rank = context.cluster().rank();
  const uint64_t first_file = context.options().files_passed.value_or(0) + files_skipped;
  // The run's own seed would give each trial another order, where a shuffle is set to "random".
  const Shuffle shuffle = training.shuffle(1, training.train.seed);
  const bool ranks_share_files = pass.ranks * files_of_one_rank(pass) > pass.files();
  if (ranks_share_files) return Shard(pass, rank, shuffle).moved_on(first_file);
  return Shard(pass, 0, shuffle).moved_on(first_file + (rank * files_of_one_rank(pass)));
}

}  // namespace feedbench
