#pragma once

// The types of value that keys are made of. Each ties a parser and a range to one field, which must outlive
// any call of `store`.

#include "config/keys.hpp"
#include "config/parse.hpp"

namespace feedbench {

/// With `lowest` -1, that value means "off" and is stored as 0.
ValueType whole(uint64_t& field, double lowest, double highest, Unit unit = Unit::kNone);
ValueType number(double& field, double lowest, double highest, Unit unit = Unit::kNone);
/// A list of byte counts, such as [1024, 4MiB].
ValueType sizes(std::vector<uint64_t>& field);
/// The lengths of an array's axes. Where `open_ended`, null stands for no limit and is stored as 0.
ValueType shape(std::vector<uint64_t>& field, bool open_ended = false);
ValueType flag(bool& field);
/// "true", "false" or "auto".
ValueType flag_or_auto(std::string& field);
/// One of `choices`, stored in lower case.
ValueType choice(std::string& field, Strings choices);
/// The same, where the choices are the names in a table: see `KeyTable::set_choices`.
ValueType table_entry(std::string& field);
ValueType text(std::string& field);
/// A name without folders.
ValueType file_name(std::string& field);
/// A file on the client. It is resolved to an absolute path.
ValueType local_file(std::string& field);
/// A folder on the machine where the command is typed. It stays relative.
ValueType local_folder(std::string& field);
/// A folder or URL on the storage under test. It stays relative until a job uses it.
ValueType location(std::string& field);

}  // namespace feedbench
