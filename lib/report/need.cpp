#include "report/need.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/json.hpp"

namespace feedbench {
namespace {

using NeedOutcome = NeedFinding::Outcome;

NeedOutcome outcome_of(const Feeding& feeding, uint64_t need) {
  if (!feeding.maximum) return NeedOutcome::kNotShown;
  if (*feeding.maximum >= need) return NeedOutcome::kMet;
  return feeding.is_storage_limit && need >= feeding.too_many ? NeedOutcome::kNotMet : NeedOutcome::kNotShown;
}

/// "8 in resnet50", or "about 8 in resnet50" where no run has passed with so many.
std::string describe_feeding(const Feeding& feeding) {
  const uint64_t maximum = feeding.maximum.value_or(0);
  if (maximum == 0)
    return fmt::format("fewer than {} in {}", feeding.too_many > 1 ? std::to_string(feeding.too_many) : "one",
                       feeding.workload);
  return fmt::format("{}{} in {}", feeding.passed < maximum ? "about " : "", maximum, feeding.workload);
}

/// Of the workloads with that outcome, the one with the lowest maximum. Null if there is none.
const Feeding* weakest_with(NeedOutcome outcome, const std::vector<Feeding>& workloads, uint64_t need) {
  const Feeding* weakest = nullptr;
  for (const Feeding& feeding : workloads) {
    if (outcome_of(feeding, need) != outcome) continue;
    if (weakest == nullptr ||
        std::pair(feeding.maximum, feeding.capacity) < std::pair(weakest->maximum, weakest->capacity))
      weakest = &feeding;
  }
  return weakest;
}

std::string explain_shortfall(const Feeding& feeding, uint64_t need) {
  std::string clause = fmt::format("it feeds {}", describe_feeding(feeding));
  const double factor = feeding.capacity > 0 ? static_cast<double>(need) / feeding.capacity : 0;
  const bool lacks_other_than_throughput = feeding.maximum == 0 && feeding.capacity >= 1;
  if (factor < 1.1 || lacks_other_than_throughput) return clause;
  return fmt::format("{}, and would need about {:.{}f} times its throughput", clause, factor,
                     factor < 10 ? 1 : 0);
}

std::string explain_doubt(const Feeding& feeding) {
  if (feeding.is_unequal_work) return "the systems did not do the same work in " + feeding.workload;
  if (!feeding.maximum) return feeding.workload + " was not measured";
  if (feeding.is_storage_limit) {
    return fmt::format("it feeds {} and not {}, and no number between was tried", describe_feeding(feeding),
                       feeding.too_many);
  }
  return fmt::format(
      "it feeds {}, but nothing shows that the storage set that limit; use more clients or time",
      describe_feeding(feeding));
}

}  // namespace

void Need::judge(const std::string& system, const std::vector<Feeding>& workloads) {
  NeedFinding finding{.system = system};
  if (const Feeding* short_of = weakest_with(NeedOutcome::kNotMet, workloads, accelerators)) {
    finding.outcome = NeedOutcome::kNotMet;
    finding.sentence = fmt::format("{} does not: {}.", system, explain_shortfall(*short_of, accelerators));
  } else if (const Feeding* open = weakest_with(NeedOutcome::kNotShown, workloads, accelerators)) {
    finding.sentence = fmt::format("{} has not shown it: {}.", system, explain_doubt(*open));
  } else if (const Feeding* met = weakest_with(NeedOutcome::kMet, workloads, accelerators)) {
    const bool is_estimate =
        std::ranges::any_of(workloads, [&](const Feeding& each) { return each.passed < accelerators; });
    const bool may_be_cached = std::ranges::any_of(workloads, &Feeding::may_be_cached);
    finding.outcome = NeedOutcome::kMet;
    finding.sentence =
        fmt::format("{} does{}: it feeds {}{}{}.", system, is_estimate ? ", by an estimate" : "",
                    describe_feeding(*met), workloads.size() > 1 ? ", its weakest" : "",
                    may_be_cached ? ", though a cache may have served that" : "");
  } else {
    finding.sentence = system + " has not shown it: no training was searched on it.";
  }
  findings.push_back(std::move(finding));
}

Strings Need::sentences() const {
  Strings meeting;
  Strings lines;
  for (const NeedFinding& finding : findings) {
    if (finding.outcome == NeedOutcome::kMet) meeting.push_back(finding.system);
    lines.push_back(finding.sentence);
  }
  const std::string need = "the need of " + counted(accelerators, "accelerator");
  const bool is_open = std::ranges::count(findings, NeedOutcome::kNotShown, &NeedFinding::outcome) > 0;
  std::string lead = fmt::format("No system {} {}.", is_open ? "is shown to meet" : "meets", need);
  if (!meeting.empty())
    lead = fmt::format("{} {} {}.", listed(meeting, "and"), meeting.size() == 1 ? "meets" : "meet", need);
  lines.insert(lines.begin(), lead);
  return lines;
}

Json Need::to_json() const {
  constexpr std::array kOutcomeNames{"met", "not_met", "not_shown"};
  Json json{{"accelerators", accelerators},
            {"conclusion", join(sentences(), " ")},
            {"met_by", Json::array()},
            {"systems", Json::array()}};
  for (const NeedFinding& finding : findings) {
    if (finding.outcome == NeedOutcome::kMet) json["met_by"].push_back(finding.system);
    json["systems"].push_back({{"name", finding.system},
                               {"outcome", kOutcomeNames.at(static_cast<size_t>(finding.outcome))},
                               {"conclusion", finding.sentence}});
  }
  return json;
}

}  // namespace feedbench
