#include "mlperf/division.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "config/parse.hpp"

namespace feedbench {
namespace {

/// Why the settings are not within a category. Empty when they are.
std::string objection(const Edition& edition, const Registry& registry, const Settings& settings,
                      const Job& job, std::string_view category) {
  const std::string name = builtin_spelling(settings.name());
  if (!has(edition.workloads, name))
    return fmt::format("{} is no workload of the {} rules", settings.name(), edition.name);
  const Settings stock = Settings::load(registry.keys(), name, "", false);
  const Kind* meant = registry.kind_of(stock);
  if (registry.kind(job.kind).role == Kind::Role::kMeasures && meant != nullptr && meant->name != job.kind)
    return fmt::format("the {} rules have {} as a workload of the kind {}, not {}", edition.name, name,
                       meant->name, job.kind);

  Strings allowed = edition.closed;
  const auto allow = [&](const Strings& keys) { allowed.insert(allowed.end(), keys.begin(), keys.end()); };
  for (const auto& [model, keys] : edition.closed_for) {
    if (model == "all" || name.starts_with(model)) allow(keys);
  }
  if (category == "open") allow(edition.open);
  allow(registry.kind(job.kind).rules.free_keys);
  Strings beyond;
  for (const Setting& changed : settings.differences_from(stock)) {
    const bool reaches_store = std::ranges::any_of(
        registry.backends, [&](const Backend& backend) { return has(names_of(backend.keys), changed.key); });
    const bool free =
        changed.key == "train.seed" ? edition.seed_changes : is_incidental(changed.key) || reaches_store;
    if (!free && !has(allowed, changed.key)) beyond.push_back(changed.key);
  }
  if (!beyond.empty() && category == "open")
    return "even the open category does not allow overriding " + join(beyond, ", ");
  if (!beyond.empty())
    return fmt::format("the {} category does not allow overriding {}", category, join(beyond, ", "));
  const auto prefetch =
      static_cast<uint64_t>(parse_whole(job.values.text("reader.prefetch_size"), Unit::kNone, 0, 1e18));
  if (category == "closed" && prefetch > edition.most_closed_prefetch) {
    return fmt::format("the closed category allows a reader.prefetch_size of at most {}",
                       edition.most_closed_prefetch);
  }
  const bool real = !job.imaginary && !registry.measured_backend(job).traits.simulated;
  return real ? "" : "a run that reads no real storage has no category";
}

std::string objection_at_scale(const Registry& registry, const Job& job, const std::string& workload,
                               uint64_t ranks, std::string_view category) {
  const auto objection = registry.kind(job.kind).rules.objection;
  return objection == nullptr ? "" : objection(job, workload, ranks, category);
}

/// The division that is left once the number of ranks is known.
Division at_scale(Division division, const Registry& registry, const Job& job, uint64_t ranks) {
  if (division.name == "none") return division;
  const std::string not_closed = objection_at_scale(registry, job, division.workload, ranks, "closed");
  const std::string not_open = objection_at_scale(registry, job, division.workload, ranks, "open");
  if (!not_open.empty()) {
    division.name = "none";
    division.detail = not_open;
    division.claimed = division.asked_for;
  } else if (!not_closed.empty() && division.name == "closed") {
    division.name = "open";
    division.detail = "open, since " + not_closed;
  }
  return division;
}

RuleCheck balance_check(const std::vector<uint64_t>& counts, const std::string& noun) {
  RuleCheck check{.name = "equal hosts",
                  .detail = fmt::format("the result does not say how many {}s each host ran", noun)};
  if (counts.empty()) return check;
  const auto [fewest, most] = std::ranges::minmax(counts);
  check.passed = fewest == most;
  check.detail = fewest == most ? counted(most, noun) + " on each host"
                                : fmt::format("the hosts run different numbers of {}s, from {} to {}", noun,
                                              fewest, most);
  return check;
}

}  // namespace

bool is_incidental(std::string_view key) {
  static const Strings keys = split(
      "kind workflow.generate_data workflow.train model.name model.type output.folder output.log_file "
      "train.seed timeouts.stall timeouts.start "
      "checkpoint.num_checkpoints_write checkpoint.num_checkpoints_read");
  return has(keys, key);
}

std::string objections(const Assessment& assessment) {
  Strings details;
  for (const RuleCheck& check : assessment.checks) {
    // Outside the divisions, the other rules are beside the point.
    if (check.passed == false && (assessment.division != "none" || details.empty()))
      details.push_back(check.detail);
  }
  if (details.empty()) return {};
  return fmt::format("this run would not count under the {} rules: {}", assessment.edition,
                     join(details, "; "));
}

Division judge_division(const Edition& edition, const Registry& registry, const Settings& settings,
                        const Job& job) {
  const std::string not_closed = objection(edition, registry, settings, job, "closed");
  const std::string not_open = objection(edition, registry, settings, job, "open");
  const bool asked_for = !job.options.edition.empty() || !job.options.category.empty();
  Division division{.edition = edition.name,
                    .name = "none",
                    .detail = not_open,
                    .workload = builtin_spelling(settings.name()),
                    .asked_for = asked_for,
                    .claimed = asked_for || not_open.empty()};
  if (not_closed.empty()) {
    division.name = "closed";
    division.detail = "closed";
  } else if (not_open.empty()) {
    division.name = "open";
    division.detail = "open, since " + not_closed;
  }
  return division;
}

Assessment assess(const Division& by_settings, const Registry& registry, const Job& job,
                  const Clients& clients) {
  const Division division = at_scale(by_settings, registry, job, clients.accelerators);
  Assessment assessment{
      .edition = division.edition,
      .division = division.name,
      .checks = {{.name = "division", .passed = division.name != "none", .detail = division.detail}},
      .memory_gib = clients.memory_gib,
      .memory_source = clients.memory_source,
      .claimed = division.claimed};
  if (const auto check_run = registry.kind(job.kind).rules.check_run) {
    for (RuleCheck& check : check_run(job, registry, clients)) assessment.checks.push_back(std::move(check));
  }
  assessment.checks.push_back(balance_check(clients.accelerators_by_host, registry.kind(job.kind).rank_noun));
  return assessment;
}

void check_category(const Edition& edition, const Registry& registry, const Settings& settings,
                    const Job& job, std::string_view category) {
  const std::string cause = objection(edition, registry, settings, job, category);
  if (cause.empty()) return;
  throw usage_error(cause, "leave out --category, or keep to a workload of the rules and to: " +
                               join(edition.closed, ", "));
}

void check_ranks_of_category(const Division& division, const Registry& registry, const Job& job,
                             uint64_t ranks) {
  if (job.options.category.empty()) return;
  const std::string cause = objection_at_scale(registry, job, division.workload, ranks, job.options.category);
  if (!cause.empty()) throw usage_error(cause, "use those ranks, or leave out --category");
}

}  // namespace feedbench
