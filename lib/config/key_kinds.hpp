#pragma once

// The kinds of value that the key table is made of. Each binds a parser and a range to one field of a
// Workload.

#include "config/keys.hpp"
#include "config/values.hpp"

namespace feedbench {

using Assign = decltype(Key::assign);
template <class T>
using Field = std::function<T&(Workload&)>;

/// With `lowest` -1, that value means "off" and is stored as 0.
Assign whole(Field<uint64_t> field, double lowest, double highest, Unit unit = Unit::kNone);
Assign number(Field<double> field, double lowest, double highest, Unit unit = Unit::kNone);
/// A list of byte counts, such as [1024, 4MiB].
Assign sizes(Field<std::vector<uint64_t>> field);
/// The lengths of an array's axes. Where `open_ended`, null stands for no limit and is stored as 0.
Assign shape(Field<std::vector<uint64_t>> field, bool open_ended = false);
/// "true", "false" or "auto".
Assign flag_or_auto(Field<std::string> field);
Assign flag(Field<bool> field);
Assign choice(Field<std::string> field, Strings choices);
Assign text(Field<std::string> field);
Assign path(Field<std::string> field);
Assign file_name(Field<std::string> field);

/// The keys of a time: `name` for a fixed one, and `name.type`, `name.stdev` and so on for a distribution.
void add_time_keys(std::vector<Key>& table, const std::string& name, const Field<TimeModel>& field,
                   const std::string& help);

}  // namespace feedbench
