#include "walk.hpp"

#include <algorithm>
#include <bit>

namespace feedbench::vector_search {

Walk::Walk(const Segment& segment, const SearchModel& model) : segment_(segment), model_(model) {
  constexpr double kBitsPerRead = 32;
  is_visited_.resize(std::bit_ceil(static_cast<uint64_t>(kBitsPerRead * (1 + model.mean_reads()))));
}

uint32_t Walk::choose(const auto& neighbour_at) {
  const uint32_t degree = segment_.degree();
  const uint32_t drawn = draw_position();
  for (uint32_t position = drawn; position < drawn + degree; ++position) {
    const uint32_t node = neighbour_at(position < degree ? position : position - degree);
    if (!is_cached(node) && visit(node)) return node;
  }
  return neighbour_at(drawn);
}

void Walk::begin(uint64_t seed) {
  random_ = Random(seed);
  left_ = model_.draw(random_);
  round_ = 0;
  round_visits_ = 0;
  nodes_.clear();
  std::fill(is_visited_.begin(), is_visited_.end(), false);

  const uint32_t reads = next_reads();
  uint32_t node = segment_.entry_node();
  visit(node);
  if (round_ == 1 && reads > 0) {
    nodes_.push_back(node);
    return;
  }
  // The rounds so far were cached, so their neighbours come from memory.
  for (uint32_t round = 2; round < round_; ++round) node = segment_.neighbour(node, draw_position());
  while (nodes_.size() < reads)
    nodes_.push_back(choose([&](uint32_t position) { return segment_.neighbour(node, position); }));
}

void Walk::advance(std::span<const Bytes> blocks) {
  std::swap(nodes_, parents_);
  nodes_.clear();
  const uint32_t reads = next_reads();
  while (nodes_.size() < reads) {
    const size_t parent = nodes_.size() % parents_.size();
    nodes_.push_back(choose([&](uint32_t position) {
      return segment_.stored_neighbour(blocks[parent], parents_[parent], position);
    }));
  }
}

uint32_t Walk::next_reads() {
  visits_to_compute_ = round_visits_;
  while (left_.rounds > 0) {
    ++round_;
    --left_.rounds;
    // Each later round keeps one visit.
    round_visits_ = round_ == 1 ? 1 : std::min(model_.beam_width(), left_.visits - left_.rounds);
    left_.visits -= round_visits_;
    if (model_.cached_share() == 0) return round_visits_;

    const double miss_chance = left_.miss_share * model_.exposure(round_);
    uint32_t reads = 0;
    for (uint32_t each = 0; each < round_visits_; ++each) {
      if (unit_fraction(random_()) < miss_chance) ++reads;
    }
    if (reads > 0) return reads;
    visits_to_compute_ += round_visits_;
  }
  return 0;
}

// In a real graph some neighbours lie on the way of more queries than others. The lower of two draws favours
// the first positions about as much.
uint32_t Walk::draw_position() {
  const uint64_t bits = random_();
  return std::min(number_below(segment_.degree(), bits), number_below(segment_.degree(), bits << 32U));
}

bool Walk::is_cached(uint32_t node) const {
  return model_.cached_share() > 0 && unit_fraction(mix(node)) < model_.cached_share();
}

bool Walk::visit(uint32_t node) {
  const size_t index = node & (is_visited_.size() - 1);
  const bool is_new = !is_visited_[index];
  is_visited_[index] = true;
  return is_new;
}

}  // namespace feedbench::vector_search
