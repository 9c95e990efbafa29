#include "wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/limits.hpp"
#include "report/result.hpp"

namespace feedbench {
namespace {

/// A run that is shorter shows what storage gives in a burst.
constexpr double kSecondsThatShowSustainedRate = 30;

/// The names of the complete parts that `fits`.
Strings parts_that(const SuiteRecord& suite, const auto& fits) {
  Strings names;
  for (const PartRecord& part : suite.parts) {
    if (part.is_complete() && fits(part)) names.push_back(part.name);
  }
  return names;
}

/// "every part", or the names.
std::string name_parts(const SuiteRecord& suite, const Strings& names) {
  return names.size() == suite.parts.size() && names.size() > 1 ? "every part" : listed(names, "and");
}

std::string describe_load(const CarriedLoad& load) {
  const uint64_t failed = load.failed.value_or(0);
  if (load.maximum == 0 && failed > 1) return "fewer than " + counted(failed, load.noun);
  if (load.maximum == 0) {
    const bool lacks_throughput = load.capacity < 1;
    return fmt::format("fewer than one {}{}", load.noun,
                       lacks_throughput ? fmt::format(" ({:.2g})", std::min(load.capacity, 0.99)) : "");
  }
  const char* bound = "";
  if (load.certainty == CarriedLoad::Certainty::kEstimated)
    bound = load.may_be_higher ? "at least about " : "about ";
  if (load.certainty != CarriedLoad::Certainty::kEstimated && load.may_be_higher) bound = "at least ";
  if (load.certainty == CarriedLoad::Certainty::kUpperBound) bound = "at most ";
  return bound + counted(load.maximum, load.noun);
}

/// " (6 passed, 8 failed)", or empty if no run with a target has ended.
std::string describe_probes(const CarriedLoad& load) {
  Strings outcomes;
  if (load.passed > 0) outcomes.push_back(fmt::format("{} passed", load.passed));
  if (load.failed) outcomes.push_back(fmt::format("{} failed", *load.failed));
  return outcomes.empty() ? "" : fmt::format(" ({})", join(outcomes, ", "));
}

std::string sentence_on_training(const SuiteRecord& suite) {
  Strings loads;
  for (const PartRecord& part : suite.parts) {
    if (part.is_complete() && part.load && part.load->noun == "accelerator")
      loads.push_back(fmt::format("{} in {}", describe_load(*part.load), part.name));
  }
  return loads.empty() ? "" : fmt::format("{} feeds {}.", suite.name, listed(loads, "and"));
}

/// A part without a maximum counts as the clients' if they have set any of its rates.
LimitOwner owner_of(const PartRecord& part) {
  if (!part.load && std::ranges::any_of(part.rates, &RateSeries::is_set_by_clients))
    return LimitOwner::kClients;
  return owner_of_limit(part.bottleneck);
}

std::string sentence_on_limits(const SuiteRecord& suite) {
  const auto limited_by = [&](LimitOwner owner) {
    return parts_that(suite, [&](const PartRecord& part) { return owner_of(part) == owner; });
  };
  Strings by_storage = limited_by(LimitOwner::kStorage);
  const Strings open =
      parts_that(suite, [](const PartRecord& part) { return part.load && part.load->may_be_higher; });
  std::erase_if(by_storage, [&](const std::string& name) { return has(open, name); });
  const Strings by_clients = limited_by(LimitOwner::kClients);
  Strings sentences;
  if (!by_storage.empty()) {
    sentences.push_back(by_storage.size() == suite.parts.size()
                            ? "The storage set the limit throughout."
                            : fmt::format("The storage set the limit in {} of {}.", by_storage.size(),
                                          counted(suite.parts.size(), "part")));
  }
  if (!by_clients.empty()) {
    sentences.push_back(fmt::format("The clients set the limit in {}, so the storage may carry more there.",
                                    name_parts(suite, by_clients)));
  }
  if (!open.empty())
    sentences.push_back(fmt::format("The maximum may be higher in {}.", name_parts(suite, open)));
  return join(sentences, " ");
}

bool is_unconfirmed(const PartRecord& part) {
  if (!part.load || part.load->certainty == CarriedLoad::Certainty::kConfirmed) return false;
  // No time would let a load pass for which the throughput is too low.
  return part.load->capacity >= 1;
}

void add_doubts_of_time(Strings& doubts, const SuiteRecord& suite) {
  const Strings unconfirmed = parts_that(suite, is_unconfirmed);
  if (!unconfirmed.empty()) {
    doubts.push_back(fmt::format(
        "A full run is missing for the maximum of {}: the budget of {}, or the space, did not allow one.",
        name_parts(suite, unconfirmed), format_duration(suite.budget_seconds)));
  }
  double longest = 0;
  const Strings brief = parts_that(suite, [&](const PartRecord& part) {
    if (part.run_seconds < kSecondsThatShowSustainedRate) longest = std::max(longest, part.run_seconds);
    return part.run_seconds < kSecondsThatShowSustainedRate;
  });
  if (!brief.empty()) {
    doubts.push_back(
        fmt::format("The runs of {} lasted {} or less. Storage may sustain less than it gives for so "
                    "short a time.",
                    name_parts(suite, brief), format_duration(longest)));
  }
  const Strings unfilled = parts_that(suite, [](const PartRecord& part) {
    return part.is_unfilled && !part.rates.front().is_set_by_clients();
  });
  if (!unfilled.empty()) {
    doubts.push_back(
        fmt::format("More requests in flight might have raised the throughput of {}. The time, the data or "
                    "the clients allowed no more.",
                    name_parts(suite, unfilled)));
  }
  const Strings single =
      parts_that(suite, [](const PartRecord& part) { return part.rates.front().values.size() == 1; });
  if (!single.empty())
    doubts.push_back(fmt::format("There was time for only one run of {}, so its spread is unknown.",
                                 name_parts(suite, single)));
}

void add_doubts_of_caches(Strings& doubts, const SuiteRecord& suite) {
  const Strings served = parts_that(suite, [](const PartRecord& part) { return part.is_served_by_clients; });
  if (!served.empty()) {
    doubts.push_back(
        fmt::format("A client's own cache served the reads of {}, so those figures are not the storage's.",
                    name_parts(suite, served)));
  }
  double smallest = HUGE_VAL;
  for (const PartRecord& part : suite.parts) {
    if (part.is_complete()) smallest = std::min(smallest, part.working_set_bytes);
  }
  if (!suite.storage_cache_bytes) {
    doubts.push_back(
        fmt::format("The storage's own cache was not stated (--storage-cache). One of {} would have held a "
                    "whole working set, and the figures would then be those of the cache.",
                    format_bytes(smallest)));
    return;
  }
  const double cache = *suite.storage_cache_bytes;
  const Strings small =
      parts_that(suite, [&](const PartRecord& part) { return part.working_set_bytes < 4 * cache; });
  if (small.empty()) return;
  doubts.push_back(fmt::format(
      "The storage's cache of {} could hold {} of a working set in {}, so its drives may give less.",
      format_bytes(cache), cache >= smallest ? "all" : fmt::format("up to {:.0f}%", 100 * cache / smallest),
      name_parts(suite, small)));

  double budget = 0;
  for (const PartRecord& part : suite.parts) {
    if (!has(small, part.name)) continue;
    // More time would not help.
    if (part.size_limit != SizeLimit::kTime) return;
    budget = std::max(budget, suite.budget_seconds * 5 * cache / part.working_set_bytes);
  }
  doubts.back() += fmt::format(
      " Working sets of five times that cache need a budget of about {:.{}f} hours, {} free, and no max_size "
      "below them.",
      std::ceil(budget / 360) / 10, budget < 36000 ? 1 : 0, format_bytes(10 * cache));
}

}  // namespace

std::string format_throughput(double mib_per_second) { return format_bytes(mib_per_second * kMiB) + "/s"; }

std::string describe_carried(const PartRecord& part) {
  if (part.load) return describe_load(*part.load);
  if (!part.transfer) return describe_rates(part);
  const std::string model = fmt::format("{} ({})", part.transfer->what, format_bytes(part.transfer->bytes));
  Strings times;
  for (const RateSeries& rate : part.rates) {
    times.push_back(fmt::format("{} {} in {}", rate.label, times.empty() ? model : "it",
                                format_duration(part.transfer->bytes / (rate.mean() * kMiB))));
  }
  return join(times, ", ");
}

std::string describe_rates(const PartRecord& part) {
  Strings rates;
  for (const RateSeries& rate : part.rates)
    rates.push_back(fmt::format("{} at {}", rate.label, format_throughput(rate.mean())));
  return join(rates, ", ");
}

std::string describe_limits(const PartRecord& part) {
  if (part.load) return describe_limit(part.bottleneck, part.cause);
  const std::string first = describe_limit(part.rates.front().bottleneck, part.rates.front().cause);
  Strings limits;
  bool are_same = true;
  for (const RateSeries& rate : part.rates) {
    const std::string limit = describe_limit(rate.bottleneck, rate.cause);
    limits.push_back(fmt::format("{} in {}", limit, rate.label));
    are_same = are_same && limit == first;
  }
  return are_same ? first : join(limits, ", ");
}

std::string describe_certainty(const PartRecord& part) {
  if (!part.load) return "time worked out from " + counted(part.rates.front().values.size(), "run");
  const std::string probes = describe_probes(*part.load);
  switch (part.load->certainty) {
    case CarriedLoad::Certainty::kConfirmed:
      return "confirmed by a full run" + probes;
    case CarriedLoad::Certainty::kProbed:
      return "short probes only" + probes;
    case CarriedLoad::Certainty::kEstimated:
      return "estimated from the throughput" + probes;
    case CarriedLoad::Certainty::kUpperBound:
      break;
  }
  return "the most that the throughput allows; no run has met the target" + probes;
}

std::string describe_part(const PartRecord& part) {
  if (!part.is_complete()) return fmt::format("{}: {}: {}", part.name, name_of(part.status), part.reason);
  return fmt::format("{}: {}; limited by {}", part.name, describe_carried(part), describe_limits(part));
}

bool may_be_cached(const SuiteRecord& suite, const PartRecord& part) {
  return part.is_served_by_clients || part.working_set_bytes < 2 * suite.storage_cache_bytes.value_or(0);
}

Strings conclusion_of(const SuiteRecord& suite) {
  const auto first = std::ranges::find_if(suite.parts, &PartRecord::is_complete);
  if (first == suite.parts.end()) return {"Nothing has been measured on " + suite.name + "."};
  Strings sentences{sentence_on_training(suite), sentence_on_limits(suite)};
  if (sentences.front().empty()) {
    sentences.front() = fmt::format("In {}, {} {}{}.", first->name, suite.name, first->load ? "carries " : "",
                                    describe_carried(*first));
  }

  Strings missing;
  for (const PartRecord& part : suite.parts) {
    if (!part.is_complete()) missing.push_back(part.name);
  }
  if (!missing.empty()) sentences.push_back(fmt::format("Not measured: {}.", listed(missing, "and")));
  const Strings served = parts_that(suite, [](const PartRecord& part) { return part.is_served_by_clients; });
  if (!served.empty()) {
    sentences.front() +=
        fmt::format(" But a client's own memory served {}, and not the storage.", name_parts(suite, served));
  }
  const Strings cached = parts_that(suite, [&](const PartRecord& part) {
    return may_be_cached(suite, part) && !part.is_served_by_clients;
  });
  if (!cached.empty())
    sentences.push_back(fmt::format("A cache may have served {}, so the figures may be too high.",
                                    name_parts(suite, cached)));
  if (cached.empty() && !suite.storage_cache_bytes)
    sentences.emplace_back("No cache size was stated, so the figures may be those of a cache.");
  if (!parts_that(suite, is_unconfirmed).empty())
    sentences.emplace_back("This is a first estimate: not every maximum was confirmed.");
  std::erase(sentences, "");
  return sentences;
}

Strings doubts_of(const SuiteRecord& suite) {
  Strings doubts;
  if (std::ranges::none_of(suite.parts, &PartRecord::is_complete)) return doubts;
  add_doubts_of_time(doubts, suite);
  add_doubts_of_caches(doubts, suite);
  Strings shortcuts;
  for (const PartRecord& part : suite.parts) {
    if (!part.shortcut.empty()) shortcuts.push_back(fmt::format("{} had {}", part.name, part.shortcut));
  }
  if (!shortcuts.empty()) doubts.push_back(fmt::format("Scaled down to fit: {}.", join(shortcuts, "; ")));
  return doubts;
}

Strings warnings_of(const SuiteRecord& suite) {
  Strings sorts;
  Strings lines;
  for (const PartRecord& part : suite.parts) {
    for (const std::string& warning : part.warnings) {
      const std::string sort = sort_of_warning(warning);
      if (has(sorts, sort)) continue;
      sorts.push_back(sort);
      const Strings names = parts_that(suite, [&](const PartRecord& other) {
        return std::ranges::count(other.warnings, sort, sort_of_warning) > 0;
      });
      lines.push_back(fmt::format("{} (in {})", warning, name_parts(suite, names)));
    }
  }
  return lines;
}

Strings describe_setting(const SuiteRecord& suite) {
  const std::string free =
      suite.free_bytes ? fmt::format(", with {} free", format_bytes(*suite.free_bytes)) : "";
  const std::optional<double>& cache = suite.storage_cache_bytes;
  // The working folder is always new.
  const char* made = suite.folders_made > 1 ? "is a new folder" : "is";
  return {fmt::format("Storage: {} {} on {}{}", suite.folder, made, suite.storage, free),
          fmt::format("Caches: {} of memory on {}, and {} in the storage",
                      format_bytes(suite.client_memory_bytes), counted(suite.hosts.size(), "client"),
                      cache ? format_bytes(*cache) : "an unstated amount")};
}

std::string describe_speeds(const Speeds& speeds) {
  return fmt::format("Speed: a first trial wrote {} and read {}", format_throughput(speeds.write / kMiB),
                     format_throughput(speeds.read / kMiB));
}

std::string describe_multiple(double bytes, std::optional<double> cache_bytes) {
  if (!cache_bytes) return "not stated";
  if (*cache_bytes == 0) return "no cache";
  const double multiple = bytes / *cache_bytes;
  if (multiple < 0.01) return "under 0.01 ×";
  return fmt::format("{:.{}f} ×", multiple, multiple < 10 ? 2 : 0);
}

std::string describe_size_limit(SizeLimit limit) {
  constexpr std::array kWords{"the caches", "the budget", "the free space", "max_size", "its largest form"};
  return kWords.at(static_cast<size_t>(limit));
}

}  // namespace feedbench
