#include "rules/assess.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "rules/datasize.hpp"

namespace feedbench {
namespace {

/// Accepted results have fallen up to 0.4% short of the figure for their measured memory.
constexpr double kMemoryAllowance = 0.99;

/// Why the settings are not within a category. Empty when they are.
std::string objection(const Edition& edition, const Settings& settings, std::string_view category) {
  const std::string name = builtin_spelling(settings.name());
  if (!has(edition.workloads, name))
    return fmt::format("{} is no workload of the {} rules", settings.name(), edition.name);
  const Workload workload = settings.resolve("/");
  Strings allowed = edition.closed;
  const auto allow = [&](const Strings& keys) { allowed.insert(allowed.end(), keys.begin(), keys.end()); };
  for (const auto& [model, keys] : edition.closed_for) {
    if (model == "all" || name.starts_with(model)) allow(keys);
  }
  if (category == "open") allow(edition.open);
  if (workload.checkpoints_only()) allow({"checkpoint.mode", "model.parallelism.data"});
  Strings beyond;
  for (const Setting& changed : settings.differences_from(Settings::load(name, "", false))) {
    const bool reaches_store = changed.key.starts_with("storage.storage_options.") &&
                               !changed.key.ends_with("prefetch_window") &&
                               !changed.key.ends_with("storage_library");
    const bool free =
        changed.key == "train.seed" ? edition.seed_changes : is_incidental(changed.key) || reaches_store;
    if (!free && !has(allowed, changed.key)) beyond.push_back(changed.key);
  }
  if (!beyond.empty() && category == "open")
    return "even the open category does not allow overriding " + join(beyond, ", ");
  if (!beyond.empty())
    return fmt::format("the {} category does not allow overriding {}", category, join(beyond, ", "));
  if (category == "closed" && workload.reader.prefetch_size > edition.most_closed_prefetch) {
    return fmt::format("the closed category allows a reader.prefetch_size of at most {}",
                       edition.most_closed_prefetch);
  }
  return workload.simulated() || workload.synthetic() ? "a run that reads no real storage has no category"
                                                      : "";
}

RuleCheck size_check(const Workload& workload, const Clients& clients) {
  const double allowance = clients.memory_source == "stated" ? 1 : kMemoryAllowance;
  try {
    const auto files_for = [&](double gib) {
      return required_dataset(workload, clients.accelerators, gib).files;
    };
    return {"dataset size", workload.dataset.train_files >= files_for(clients.memory_gib * allowance),
            fmt::format("{}, where {} and {:.1f} GiB of {} client memory need {}",
                        counted(workload.dataset.train_files, "file"),
                        counted(clients.accelerators, "accelerator"), clients.memory_gib,
                        clients.memory_source, files_for(clients.memory_gib))};
  } catch (const Error& error) {
    return {"dataset size", false, error.cause};
  }
}

RuleCheck balance_check(const std::vector<uint64_t>& counts) {
  RuleCheck check{"equal hosts", std::nullopt, "the result does not say how many accelerators each host ran"};
  if (counts.empty()) return check;
  const auto [fewest, most] = std::ranges::minmax(counts);
  check.passed = fewest == most;
  check.detail =
      fewest == most
          ? counted(most, "accelerator") + " on each host"
          : fmt::format("the hosts run different numbers of accelerators, from {} to {}", fewest, most);
  return check;
}

}  // namespace

bool is_incidental(std::string_view key) {
  static const Strings keys = split(
      "workflow.generate_data workflow.train model.name model.type output.folder output.log_file train.seed "
      "checkpoint.num_checkpoints_write checkpoint.num_checkpoints_read");
  return has(keys, key);
}

std::string Assessment::objections() const {
  Strings details;
  for (const RuleCheck& check : checks) {
    // Outside the divisions, the other rules are beside the point.
    if (check.passed == false && (division != "none" || details.empty())) details.push_back(check.detail);
  }
  return details.empty()
             ? ""
             : fmt::format("this run would not count under the {} rules: {}", edition, join(details, "; "));
}

Assessment assess(const Edition& edition, const Settings& settings, const Clients& clients) {
  const std::string not_closed = objection(edition, settings, "closed");
  const std::string not_open = objection(edition, settings, "open");
  Assessment result{edition.name,
                    not_closed.empty() ? "closed"
                    : not_open.empty() ? "open"
                                       : "none",
                    {},
                    clients.memory_gib,
                    clients.memory_source};
  result.checks.push_back({"division", not_open.empty(),
                           not_closed.empty() ? "closed"
                           : not_open.empty() ? "open, since " + not_closed
                                              : not_open});
  if (const Workload workload = settings.resolve("/"); !workload.checkpoints_only())
    result.checks.push_back(size_check(workload, clients));
  result.checks.push_back(balance_check(clients.accelerators_by_host));
  return result;
}

void check_category(const Edition& edition, const Settings& settings, std::string_view category) {
  if (const std::string cause = objection(edition, settings, category); !cause.empty()) {
    throw usage_error(cause, "leave out --category, or keep to a workload of the rules and to: " +
                                 join(edition.closed, ", "));
  }
}

}  // namespace feedbench
