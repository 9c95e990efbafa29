#include "rate_guide.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "bench/duration.hpp"
#include "summary.hpp"

namespace feedbench::vector_search {
namespace {

class QueryRateGuide final : public SearchGuide {
 public:
  QueryRateGuide(const IndexShape& shape, double run_seconds) : shape_(shape), run_seconds_(run_seconds) {}

  /// It has a rate, and so a goal, even before the search has given it its own.
  [[nodiscard]] Trial trial(uint64_t /*ranks*/, double seconds, int /*doublings*/) const override {
    return at_rate(1, seconds);
  }
  [[nodiscard]] std::optional<Trial> capacity_trial(double seconds) const override {
    return at_rate(kMostQueryRate, seconds);
  }
  [[nodiscard]] bool is_proportional() const override { return false; }
  [[nodiscard]] double resolution() const override { return 0.02; }

  [[nodiscard]] Answer describe_run(const Summary& summary) const override {
    return {.text = summary.goal_earned ? "" : ", with a growing backlog"};
  }

  [[nodiscard]] Answer describe_end(const SearchEnd& end) const override {
    if (!end.load) return {};
    std::string lines;
    if (end.hosts.size() > 1)
      lines = fmt::format("That is on each of {} hosts, and {} in all.\n", end.hosts.size(),
                          *end.load * end.hosts.size());
    return {.text = lines + model_caveat(shape_) + "\n"};
  }

 private:
  [[nodiscard]] Trial at_rate(double rate, double seconds) const {
    return {.overrides = {fmt::format("{}={}", kQueryRateKey, rate),
                          fmt::format("{}={}", kDurationKey, std::min(seconds, run_seconds_))},
            .must_earn_goal = true};
  }

  IndexShape shape_;
  double run_seconds_;
};

}  // namespace

std::unique_ptr<SearchGuide> make_rate_guide(const Job& job, const Registry& /*registry*/) {
  const auto settings = job.values.get<SearchSettings>();
  if (settings.max_queries > 0)
    throw usage_error("find-max gives each run a time, and no count of queries",
                      "leave out vector.max_queries");
  if (settings.target_seconds == 0 && has(job.overridden, kTargetKey))
    throw usage_error("find-max needs a target for the queries' latency",
                      "set " + as_setting("vector.p99_target=SECONDS"));
  return std::make_unique<QueryRateGuide>(shape_in(job.values), job.values.get<DurationSettings>().seconds);
}

}  // namespace feedbench::vector_search
