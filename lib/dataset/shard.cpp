#include "dataset/shard.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace feedbench {

Pass Pass::of(const Workload& workload, Split split, uint64_t ranks) {
  const bool train = split == kTrain;
  Pass pass{split, train ? workload.dataset.train_files : workload.dataset.eval_files,
            workload.dataset.samples_per_file,
            train ? workload.reader.batch_size : workload.reader.eval_batch_size, ranks};
  pass.run = pass.samples() / ranks;
  pass.steps = pass.run / pass.batch_size;
  if (train && workload.train.step_limit > 0 && workload.train.step_limit < pass.steps) {
    pass.steps = workload.train.step_limit;
    pass.run = pass.steps * pass.batch_size;
  }
  return pass;
}

Shuffle Shuffle::of(const Workload& workload, uint64_t epoch, uint64_t random_seed) {
  const auto seed_for = [&](const std::string& mode, uint64_t label) -> std::optional<uint64_t> {
    if (mode == "off") return std::nullopt;
    if (mode == "random") return derive_seed(derive_seed(random_seed, label), epoch);
    return derive_seed(derive_seed(workload.train.seed, label), workload.train.seed_changes ? epoch : 1);
  };
  return {seed_for(workload.reader.file_shuffle, 0), seed_for(workload.reader.sample_shuffle, 1)};
}

Shard::Shard(const Pass& pass, uint64_t rank, const Shuffle& shuffle)
    : pass_(pass), start_(rank * (pass.samples() / pass.ranks)) {
  if (shuffle.files) file_order_.emplace(pass.files, *shuffle.files);
  if (shuffle.samples) sample_order_.emplace(pass.samples(), *shuffle.samples);
}

Extent Shard::sample(uint64_t position) const {
  const uint64_t place = sample_order_ ? (*sample_order_)(start_ + position) : start_ + position;
  return {file_at(place / pass_.samples_per_file), place % pass_.samples_per_file, 1};
}

uint64_t Shard::extents() const {
  return pass_.run == 0
             ? 0
             : divide_up(start_ + pass_.run, pass_.samples_per_file) - (start_ / pass_.samples_per_file);
}

Extent Shard::extent(uint64_t index) const {
  const uint64_t place = (start_ / pass_.samples_per_file) + index;
  const uint64_t file_start = place * pass_.samples_per_file;
  const uint64_t from = std::max(start_, file_start);
  const uint64_t to = std::min(start_ + pass_.run, file_start + pass_.samples_per_file);
  return {file_at(place), from - file_start, to - from};
}

}  // namespace feedbench
