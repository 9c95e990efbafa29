#include "identity_index.hpp"

namespace feedbench {
namespace {

Strings names_in(const Facts& facts) {
  Strings names;
  for (const auto& entry : facts) names.push_back(entry.first);
  return names;
}

Strings values_for(const Strings& names, const Facts& facts) {
  Strings values;
  for (const std::string& name : names) values.push_back(facts.at(name));
  return values;
}

}  // namespace

MatchKey MatchKey::of_work(const Identity& identity) {
  return {.exact = identity.settings, .if_known = identity.work};
}

MatchKey MatchKey::of_job(const Identity& identity) {
  MatchKey key = of_work(identity);
  for (const auto& [name, value] : identity.system) key.if_known["system: " + name] = value;
  key.add_labels(identity);
  return key;
}

void MatchKey::add_labels(const Identity& identity) {
  // A job that was killed has left no summary, which would say its kind and its labels.
  if (!identity.work.contains("kind")) return;
  std::string& lines = if_known["labels"];
  for (const auto& [name, value] : identity.labels) lines.append(name).append("=").append(value).append("\n");
}

std::set<size_t>& IdentityIndex::Group::look_up(const Strings& names, const Strings& values) {
  Table& table = tables[names];
  for (; table.indexed < entries.size(); ++table.indexed) {
    const auto& [number, facts] = entries[table.indexed];
    table.numbers[values_for(names, facts)].insert(number);
  }
  return table.numbers[values];
}

void IdentityIndex::add(const MatchKey& key) {
  groups_[key.exact][names_in(key.if_known)].entries.emplace_back(next_number_, key.if_known);
  ++next_number_;
}

std::optional<size_t> IdentityIndex::find(const MatchKey& key, size_t from) {
  const auto groups = groups_.find(key.exact);
  if (groups == groups_.end()) return std::nullopt;
  std::optional<size_t> lowest;
  for (auto& [names, group] : groups->second) {
    // Only the facts that both the key and this group's entries have are compared.
    Strings shared_names = names;
    std::erase_if(shared_names, [&](const std::string& name) { return !key.if_known.contains(name); });
    std::set<size_t>& numbers = group.look_up(shared_names, values_for(shared_names, key.if_known));
    auto found = numbers.lower_bound(from);
    // Removed entries are dropped from a table when a search comes across them.
    while (found != numbers.end() && removed_.contains(*found)) found = numbers.erase(found);
    if (found == numbers.end()) continue;
    if (!lowest || *found < *lowest) lowest = *found;
  }
  return lowest;
}

}  // namespace feedbench
