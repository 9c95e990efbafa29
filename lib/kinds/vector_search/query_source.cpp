#include "query_source.hpp"

#include <algorithm>

namespace feedbench::vector_search {

QuerySource::QuerySource(const QueryLoad& load, Instant start)
    : load_(load),
      start_(start),
      end_(load.seconds > 0 ? start + from_seconds(load.seconds) : Instant::max()),
      next_(start) {
  if (!load.has_rate || load.queries == 0) return;
  // The process has an arrival at its very start, which would come on all threads and ranks at once. So it
  // gets one more, and that first one is left out.
  const double rate = static_cast<double>(load.queries + 1) / load.seconds;
  arrivals_.emplace(Arrivals::Process::kPoisson, rate, load.seconds, mix(load.seed));
  arrivals_->next();
  next_ = start + from_seconds(arrivals_->next());
}

std::optional<Instant> QuerySource::next_arrival(Instant free_since) const {
  if (taken_ == load_.queries) return std::nullopt;
  if (free_since - from_seconds(load_.grace_seconds) >= end_) return std::nullopt;
  return load_.has_rate ? next_ : free_since;
}

uint64_t QuerySource::waiting_at(Instant time) const {
  if (!arrivals_ || time < next_) return 0;
  const double due = to_seconds(time - next_) / load_.seconds * static_cast<double>(load_.queries);
  return std::min(static_cast<uint64_t>(due), waiting());
}

uint64_t QuerySource::take() {
  if (arrivals_) next_ = start_ + from_seconds(arrivals_->next());
  ++taken_;
  return derive_seed(load_.seed, taken_);
}

}  // namespace feedbench::vector_search
