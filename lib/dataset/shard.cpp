#include "dataset/shard.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace feedbench {

Pass Pass::with_steps(uint64_t step_limit) const {
  Pass pass = *this;
  pass.run = samples() / ranks;
  pass.steps = pass.run / batch_size;
  if (step_limit > 0 && step_limit < pass.steps) {
    pass.steps = step_limit;
    pass.run = pass.steps * batch_size;
  }
  return pass;
}

Shard::Shard(const Pass& pass, uint64_t rank, const Shuffle& shuffle)
    : pass_(pass), start_(rank * (pass.samples() / pass.ranks)) {
  if (shuffle.files) file_order_.emplace(pass.files, *shuffle.files);
  if (shuffle.samples) sample_order_.emplace(pass.samples(), *shuffle.samples);
}

Shard Shard::moved_on(uint64_t files) const {
  Shard moved = *this;
  moved.moved_files_ = (moved_files_ + files) % pass_.files;
  return moved;
}

Extent Shard::sample(uint64_t position) const {
  const uint64_t in_order = (start_ + position + (moved_files_ * pass_.samples_per_file)) % pass_.samples();
  const uint64_t place = sample_order_ ? (*sample_order_)(in_order) : in_order;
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
  return {file_at((place + moved_files_) % pass_.files), from - file_start, to - from};
}

}  // namespace feedbench
