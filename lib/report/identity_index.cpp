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

Likeness Likeness::of_work(const Identity& identity) {
  return {.equal = identity.settings, .agreeing = identity.work};
}

Likeness Likeness::of_job(const Identity& identity) {
  Likeness likeness = of_work(identity);
  for (const auto& [name, value] : identity.system) likeness.agreeing["system: " + name] = value;
  return likeness;
}

std::set<size_t>& IdentityIndex::Group::having(const Strings& names, const Strings& values) {
  Table& table = tables[names];
  for (; table.entered < entries.size(); ++table.entered) {
    const auto& [number, facts] = entries[table.entered];
    table.numbers[values_for(names, facts)].insert(number);
  }
  return table.numbers[values];
}

void IdentityIndex::add(const Likeness& likeness) {
  groups_[likeness.equal][names_in(likeness.agreeing)].entries.emplace_back(count_, likeness.agreeing);
  ++count_;
}

std::optional<size_t> IdentityIndex::find(const Likeness& likeness, size_t from) {
  const auto groups = groups_.find(likeness.equal);
  if (groups == groups_.end()) return std::nullopt;
  std::optional<size_t> lowest;
  for (auto& [names, group] : groups->second) {
    Strings shared = names;
    std::erase_if(shared, [&](const std::string& name) { return !likeness.agreeing.contains(name); });
    std::set<size_t>& numbers = group.having(shared, values_for(shared, likeness.agreeing));
    auto found = numbers.lower_bound(from);
    while (found != numbers.end() && removed_.contains(*found)) found = numbers.erase(found);
    if (found != numbers.end()) lowest = std::min(*found, lowest.value_or(*found));
  }
  return lowest;
}

}  // namespace feedbench
