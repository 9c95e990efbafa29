#include "mlperf/division.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "bench/numa.hpp"
#include "config/parse.hpp"
#include "mlperf/recognition.hpp"

namespace feedbench {
namespace {

/// The keys that the edition lets a run of that built-in workload change within a division.
Strings keys_allowed_in(DivisionName division, const Edition& edition, const std::string& workload) {
  Strings allowed = edition.closed;
  const auto allow = [&](const Strings& keys) { allowed.insert(allowed.end(), keys.begin(), keys.end()); };
  const auto allow_for_model = [&](const std::map<std::string, Strings>& keys_by_model) {
    for (const auto& [model, keys] : keys_by_model) {
      if (model == "all" || workload.starts_with(model)) allow(keys);
    }
  };
  allow_for_model(edition.closed_for);
  if (division == DivisionName::kOpen) {
    allow(edition.open);
    allow_for_model(edition.open_for);
  }
  return allowed;
}

bool is_closed_value(const Edition& edition, const std::string& workload, const Setting& setting) {
  const auto values = edition.closed_values.find(workload);
  return values != edition.closed_values.end() && has(values->second, setting.key + "=" + setting.value);
}

/// Whether a run may change the key in any division, although the edition does not list it.
bool is_always_allowed(const std::string& key, const Edition& edition, const Registry& registry,
                       const Kind& kind) {
  // The kind judges the values of these keys itself, once the number of ranks is known.
  if (has(kind.rules.free_keys, key)) return true;
  if (key == "train.seed") return edition.seed_changes;
  // It does what a launcher's own options for binding do, on which the rules are silent.
  if (key == kNumaKey) return true;
  // A back end's own keys say how to reach the storage.
  const bool is_backend_key = std::ranges::any_of(
      registry.backends, [&](const Backend& backend) { return has(names_of(backend.keys), key); });
  return is_backend_key || is_incidental(key);
}

/// Why the settings are not within a division. Empty when they are.
std::string objection_to_settings(const Edition& edition, const Registry& registry, const Settings& settings,
                                  const Job& job, DivisionName division) {
  const std::string workload = builtin_spelling(settings.name());
  if (!has(edition.workloads, workload))
    return fmt::format("{} is no workload of the {} rules", settings.name(), edition.name);

  const Settings builtin = Settings::load(registry.keys(), workload, "", false);
  const Kind* builtin_kind = registry.kind_of(builtin);
  const Kind& kind = registry.kind(job.kind);
  // A kind that only prepares, such as datagen, serves the workloads of other kinds.
  if (kind.role == Kind::Role::kMeasures && builtin_kind != nullptr && builtin_kind->name != job.kind) {
    return fmt::format("the {} rules have {} as a workload of the kind {}, not {}", edition.name, workload,
                       builtin_kind->name, job.kind);
  }

  const Strings allowed = keys_allowed_in(division, edition, workload);
  Strings forbidden;
  for (const Setting& changed : settings.differences_from(builtin)) {
    const bool is_allowed = has(allowed, changed.key) || is_closed_value(edition, workload, changed) ||
                            is_always_allowed(changed.key, edition, registry, kind) ||
                            follows_engine(edition, changed.key, settings);
    if (!is_allowed) forbidden.push_back(changed.key);
  }
  if (!forbidden.empty()) {
    const char* article = division == DivisionName::kOpen ? "even the" : "the";
    return fmt::format("{} {} category does not allow overriding {}", article, name_of(division),
                       join(forbidden, ", "));
  }

  constexpr double kAnyCount = 1e18;
  const auto prefetch =
      static_cast<uint64_t>(parse_whole(job.values.text("reader.prefetch_size"), Unit::kNone, 0, kAnyCount));
  if (division == DivisionName::kClosed && prefetch > edition.most_closed_prefetch) {
    return fmt::format("the closed category allows a reader.prefetch_size of at most {}",
                       edition.most_closed_prefetch);
  }
  const bool reads_real_storage = !job.synthetic && !registry.measured_backend(job).traits.simulated;
  if (!reads_real_storage) return "a run that reads no real storage has no category";
  return {};
}

/// Why a division does not allow the job on that number of ranks. Empty when it does, which is always for a
/// kind without such a rule.
std::string objection_to_rank_count(const Registry& registry, const Job& job, const std::string& workload,
                                    uint64_t ranks, DivisionName division) {
  const auto objection = registry.kind(job.kind).rules.objection;
  if (objection == nullptr) return {};
  return objection(job, workload, ranks, division);
}

/// The division that is left once the number of ranks is known. It is never stricter than the one given.
Division apply_rank_count(Division division, const Registry& registry, const Job& job, uint64_t ranks) {
  if (division.name == DivisionName::kNone) return division;
  const std::string why_not_closed =
      objection_to_rank_count(registry, job, division.workload, ranks, DivisionName::kClosed);
  const std::string why_not_open =
      objection_to_rank_count(registry, job, division.workload, ranks, DivisionName::kOpen);
  if (!why_not_open.empty()) {
    division.name = DivisionName::kNone;
    division.detail = why_not_open;
    division.claimed = division.asked_for;
  } else if (!why_not_closed.empty() && division.name == DivisionName::kClosed) {
    division.name = DivisionName::kOpen;
    division.detail = "open, since " + why_not_closed;
  }
  return division;
}

/// Checks that all hosts run the same number of ranks. `noun` is what a rank stands for in the job's kind.
RuleCheck check_equal_hosts(const std::vector<uint64_t>& ranks_by_host, const std::string& noun) {
  constexpr const char* kCheckName = "equal hosts";
  if (ranks_by_host.empty()) {
    return {.name = kCheckName,
            .detail = fmt::format("the result does not say how many {}s each host ran", noun)};
  }
  const auto [fewest, most] = std::ranges::minmax(ranks_by_host);
  if (fewest == most)
    return {.name = kCheckName, .passed = true, .detail = counted(most, noun) + " on each host"};
  return {.name = kCheckName,
          .passed = false,
          .detail = fmt::format("the hosts run different numbers of {}s, from {} to {}", noun, fewest, most)};
}

EditionChoice describe_choice(const JobOptions& options, bool edition_has_workload) {
  if (!options.edition_sign.empty())
    return {.source = EditionSource::kRecognized, .reason = options.edition_sign};
  if (!options.edition.empty()) return {.source = EditionSource::kNamed, .reason = kEditionIsNamed};
  return {.source = EditionSource::kDefault,
          .reason = edition_has_workload ? "it is the oldest edition that has the workload"
                                         : "it is the oldest edition, and none has the workload"};
}

}  // namespace

bool is_incidental(std::string_view key) {
  static const Strings keys = split(
      "kind workflow.generate_data workflow.train model.name model.type output.folder output.log_file "
      "train.seed timeouts.stall timeouts.start dataset.skip_listing dataset.num_files_generated "
      "checkpoint.num_checkpoints_write checkpoint.num_checkpoints_read storage.allow_low_space "
      "run.keep_caches kvcache.keep");
  return has(keys, key);
}

std::string objections(const Assessment& assessment) {
  Strings details;
  for (const RuleCheck& check : assessment.checks) {
    // A check that could not be made has not failed.
    const bool failed = !check.passed.value_or(true);
    if (!failed) continue;
    details.push_back(check.detail);
    // The division is checked first. For a run that is in none, the other rules are beside the point.
    if (assessment.division == DivisionName::kNone) break;
  }
  if (details.empty()) return {};
  return fmt::format("this run would not count under the {} rules: {}", assessment.edition,
                     join(details, "; "));
}

Division judge_division(const Edition& edition, const Registry& registry, const Settings& settings,
                        const Job& job) {
  const std::string why_not_closed =
      objection_to_settings(edition, registry, settings, job, DivisionName::kClosed);
  const std::string why_not_open =
      objection_to_settings(edition, registry, settings, job, DivisionName::kOpen);
  const std::string workload = builtin_spelling(settings.name());
  const EditionChoice choice = describe_choice(job.options, has(edition.workloads, workload));
  const bool asked_for = choice.source == EditionSource::kNamed || job.options.category.has_value();
  Division division{.edition = edition.name,
                    .edition_choice = choice,
                    .run_rules = edition.run_rules,
                    .name = DivisionName::kNone,
                    .detail = why_not_open,
                    .workload = workload,
                    .asked_for = asked_for,
                    .claimed = asked_for || why_not_open.empty()};
  if (why_not_closed.empty()) {
    division.name = DivisionName::kClosed;
    division.detail = name_of(DivisionName::kClosed);
  } else if (why_not_open.empty()) {
    division.name = DivisionName::kOpen;
    division.detail = "open, since " + why_not_closed;
  }
  return division;
}

Assessment assess(const Division& by_settings, const Registry& registry, const Job& job,
                  const Clients& clients) {
  const Division division = apply_rank_count(by_settings, registry, job, clients.accelerators);
  Assessment assessment{.edition = division.edition,
                        .edition_choice = division.edition_choice,
                        .division = division.name,
                        .checks = {{.name = "division",
                                    .passed = division.name != DivisionName::kNone,
                                    .detail = division.detail}},
                        .memory_gib = clients.memory_gib,
                        .memory_source = clients.memory_source,
                        .claimed = division.claimed};
  const Kind& kind = registry.kind(job.kind);
  if (kind.rules.check_run != nullptr) {
    for (RuleCheck& check : kind.rules.check_run(job, registry, clients, division))
      assessment.checks.push_back(std::move(check));
  }
  assessment.checks.push_back(check_equal_hosts(clients.accelerators_by_host, kind.rank_noun));
  return assessment;
}

void check_category(const Edition& edition, const Registry& registry, const Settings& settings,
                    const Job& job, DivisionName category) {
  const std::string cause = objection_to_settings(edition, registry, settings, job, category);
  if (cause.empty()) return;
  const std::string workload = builtin_spelling(settings.name());
  if (!has(edition.workloads, workload))
    throw usage_error(cause, "leave out --category, or take one of " + join(edition.workloads, ", "));
  throw usage_error(
      cause, "leave out --category, or keep to: " + join(keys_allowed_in(category, edition, workload), ", "));
}

void check_ranks_of_category(const Division& division, const Registry& registry, const Job& job,
                             uint64_t ranks) {
  if (!job.options.category) return;
  const std::string cause =
      objection_to_rank_count(registry, job, division.workload, ranks, *job.options.category);
  if (!cause.empty()) throw usage_error(cause, "use those ranks, or leave out --category");
}

}  // namespace feedbench
