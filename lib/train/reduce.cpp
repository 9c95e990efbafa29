#include "reduce.hpp"

#include "cluster/values.hpp"

namespace feedbench {

void reduce_epoch(const Training& training, const RankEpoch& own) {
  const Workload& workload = training.workload;
  const uint64_t ranks = training.cluster.size();
  const Excluded excluded{workload.output.exclude_start_steps, workload.output.exclude_end_steps};
  EpochResult epoch{own.steps.epoch, own.start, own.seconds, own.reading_seconds, own.periods};
  epoch.hosts.resize(training.placement.hosts);
  Figures evaluation;
  gather_each(training.cluster, own, [&](int, RankEpoch rank) {
    epoch.train.add_rank(figures_of(rank.steps.blocks, workload.reader.batch_size, excluded), ranks);
    if (const auto& block = rank.steps.evaluation) {
      evaluation.add_rank(figures_of({&*block, 1}, workload.reader.eval_batch_size, excluded), ranks);
    }
    for (const Block& block : rank.steps.blocks)
      epoch.samples += block.compute.size() * workload.reader.batch_size;
    epoch.traffic.merge(rank.traffic);
    epoch.hosts.at(rank.host).add_rank(rank.use, rank.speaks_for_host);
    training.events.post(std::move(rank.steps));
  });
  if (own.steps.evaluation) epoch.evaluation = evaluation;
  on_rank_zero(training.cluster, [&] { training.events.post(epoch); });
}

}  // namespace feedbench
