#include "suite_guide.hpp"

#include <fmt/format.h>

#include "bench/duration.hpp"
#include "bench/registry.hpp"
#include "segment.hpp"
#include "summary.hpp"
#include "verdict.hpp"

namespace feedbench::vector_search {
namespace {

constexpr const char* kThreadsKey = "vector.threads";
/// For each place in a search's list, so that two queries read mostly different nodes.
constexpr uint64_t kLeastPointsForEachCandidate = 20;
constexpr uint64_t kBoostThatFills = 16;
constexpr uint64_t kMostPointsInASegment = 4'000'000'000;

/// `SuiteGuide` has the contract of each public method.
class SearchSuiteGuide final : public SuiteGuide {
 public:
  SearchSuiteGuide(const Job& job, const BackendTraits& traits, const SuiteClients& clients)
      : shape_(shape_in(job.values)),
        settings_(job.values.get<SearchSettings>()),
        traits_(traits),
        is_direct_(job.values.get<StorageSettings>().direct()),
        hosts_(clients.hosts) {
    constexpr double kUsualTargetSeconds = 0.1;
    constexpr uint64_t kMostThreads = 16;
    if (settings_.target_seconds == 0) settings_.target_seconds = kUsualTargetSeconds;
    // One thread would be the limit of fast storage. On an object store each read has a thread anyway.
    const bool has_chosen_load = has(job.overridden, kThreadsKey) || has(job.overridden, kConcurrencyKey);
    if (!has_chosen_load && settings_.threads == 1 && !traits.request_per_range)
      settings_.threads = std::clamp<uint64_t>(clients.cpus / 2, 1, kMostThreads);
  }

  [[nodiscard]] uint64_t ranks(uint64_t /*boost*/) const override { return hosts_; }

  [[nodiscard]] SizedWorkload with_size(double bytes) const override {
    const double factor = bytes / static_cast<double>(bytes_of(segments_of(shape_)));
    const uint64_t fewest = kLeastPointsForEachCandidate * std::max(settings_.search_list, shape_.degree);
    IndexShape shape = shape_;
    shape.points = std::clamp(static_cast<uint64_t>(factor * static_cast<double>(shape_.points)),
                              fewest * shape.segments, kMostPointsInASegment * shape.segments);
    const double cached_share =
        static_cast<double>(settings_.cached_nodes) / static_cast<double>(shape_.points);
    SizedWorkload sized{
        .overrides = {fmt::format("vector.points={}", shape.points),
                      fmt::format("vector.cached_nodes={}",
                                  static_cast<uint64_t>(cached_share * static_cast<double>(shape.points))),
                      fmt::format("{}={}", kThreadsKey, settings_.threads)},
        .bytes = static_cast<double>(bytes_of(segments_of(shape))),
        .files = shape.segments,
        .most_boost = kBoostThatFills};
    if (shape.points < shape_.points / 2) {
      sized.shortcut = fmt::format("an index of {} points, not {}, and so somewhat fewer reads a query",
                                   shape.points, shape_.points);
    }
    return sized;
  }

  [[nodiscard]] FlatOutWork flat_out_work() const override {
    return {.needs_cleared_caches = traits_.mounted && !is_direct_};
  }

  [[nodiscard]] Strings flat_out(double seconds, uint64_t boost) const override {
    const uint64_t filling = queries_that_fill_a_thread(settings_, shape_, traits_);
    const uint64_t queries = settings_.threads * divide_up(filling * boost, kBoostThatFills);
    return {fmt::format("{}=0", kQueryRateKey), fmt::format("{}=0", kTargetKey),
            fmt::format("{}={}", kConcurrencyKey, queries), fmt::format("{}={}", kDurationKey, seconds)};
  }

  [[nodiscard]] Throughput throughput(const Summary& summary) const override {
    const double rate = summary.storage[Operation::kRead].mib_per_second;
    return {.rates = {{.key = "read", .label = "reads", .mib_per_second = rate}},
            .load = value_of(summary.figures, kQueryRateFigure).value_or(0)};
  }

  [[nodiscard]] std::optional<Goal> goal() const override { return goal_of(settings_); }

 private:
  IndexShape shape_;
  SearchSettings settings_;
  BackendTraits traits_;
  bool is_direct_;
  uint64_t hosts_;
};

}  // namespace

std::unique_ptr<SuiteGuide> make_suite_guide(const Job& job, const Registry& registry,
                                             const SuiteClients& clients) {
  return std::make_unique<SearchSuiteGuide>(job, registry.measured_backend(job).traits, clients);
}

}  // namespace feedbench::vector_search
