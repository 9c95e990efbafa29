#include "set_apart.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "identity_index.hpp"

namespace feedbench {
namespace {

/// Finds the first result whose title a reader could take for that of a given run. The two must be of the
/// same kind and scale. They must also have the same workload, or the same model with an accelerator named by
/// only one of them, or one of them must have no known workload.
class TitleIndex {
 public:
  /// Adds the result with that number, by one of its runs. Numbers must rise from call to call.
  void add(const StoredRun& run, size_t number) {
    const Name model = run.accelerator().empty() ? Name::kModelAlone : Name::kModelWithAccelerator;
    first_numbers_.emplace(key_of(run, Name::kAny, ""), number);
    first_numbers_.emplace(key_of(run, Name::kWorkload, run.workload), number);
    first_numbers_.emplace(key_of(run, model, run.model()), number);
  }

  /// The lowest number of a result whose title is like that of `run`.
  [[nodiscard]] std::optional<size_t> find(const StoredRun& run) const {
    std::optional<size_t> lowest;
    for (const TitleKey& key : keys_like(run)) {
      const auto found = first_numbers_.find(key);
      if (found == first_numbers_.end()) continue;
      if (!lowest || found->second < *lowest) lowest = found->second;
    }
    return lowest;
  }

 private:
  /// The ways in which a result is entered in the index.
  enum class Name : uint8_t { kAny, kWorkload, kModelAlone, kModelWithAccelerator };

  struct TitleKey {
    bool is_from_search;
    bool is_flat_out;
    std::string kind;
    uint64_t ranks;
    uint64_t hosts;
    Name named_by;
    std::string name;

    auto operator<=>(const TitleKey&) const = default;
  };

  static TitleKey key_of(const StoredRun& run, Name named_by, const std::string& name) {
    return {.is_from_search = run.is_from_search(),
            .is_flat_out = run.is_flat_out(),
            .kind = run.summary.kind,
            .ranks = run.summary.ranks,
            .hosts = run.summary.host_count,
            .named_by = named_by,
            .name = name};
  }

  static std::vector<TitleKey> keys_like(const StoredRun& run) {
    if (run.workload.empty()) return {key_of(run, Name::kAny, "")};
    const Name other_form = run.accelerator().empty() ? Name::kModelWithAccelerator : Name::kModelAlone;
    return {key_of(run, Name::kWorkload, run.workload), key_of(run, Name::kWorkload, ""),
            key_of(run, other_form, run.model())};
  }

  std::map<TitleKey, size_t> first_numbers_;
};

}  // namespace

std::vector<Remark> explain_similar_results(const std::vector<Result>& results) {
  std::vector<Remark> remarks;
  IdentityIndex jobs;
  TitleIndex titles;
  for (size_t number = 0; number < results.size(); ++number) {
    const Result& result = results[number];
    const MatchKey job = MatchKey::of_job(result.identity);
    std::optional<size_t> similar = jobs.find(job);
    if (!similar) similar = titles.find(result.first());
    jobs.add(job);
    titles.add(result.first(), number);
    if (!similar) continue;
    const StoredRun& other = results[*similar].first();
    const std::string reason =
        fmt::format("from the result of {}: {}", other.name, explain_difference(result.first(), other));
    for (const StoredRun& run : result.runs) remarks.push_back({.name = run.name, .reason = reason});
  }
  return remarks;
}

}  // namespace feedbench
