#include "config/value_types.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "interpolation.hpp"
#include "yaml_output.hpp"

namespace feedbench {
namespace {

using Numbers = std::vector<uint64_t>;
using WordParser = std::function<std::string(std::string_view)>;

ValueType word(std::string& field, const WordParser& parse) {
  return {
      .spell =
          [parse](std::string_view typed) { return yaml_string(with_interpolation_escapes(parse(typed))); },
      .store = [parse, &field](std::string_view typed) { field = parse(typed); }};
}

/// The field gets the resolved text as it is, so that a rank's own home folder never enters into it.
ValueType path(std::string& field, const WordParser& parse) {
  return {.spell = word(field, parse).spell,
          .store = text(field).store,
          .resolve = [parse](std::string_view typed, const std::string&) { return parse(typed); },
          .is_name = true};
}

Strings items_of(std::string_view typed, size_t most) {
  if (!typed.starts_with('[') || !typed.ends_with(']'))
    throw usage_error("is not a list", "write it as [1024,2048]");
  Strings items = split(trim(typed.substr(1, typed.size() - 2)), ",");
  if (items.size() > most)
    throw usage_error(fmt::format("has more than {} items", most), "combine some of them");
  for (auto& item : items) item = std::string(trim(item));
  return items;
}

ValueType list(Numbers& field, size_t most, const std::function<uint64_t(std::string_view)>& parse) {
  const auto spell = [most, parse](std::string_view typed) {
    Strings items = items_of(typed, most);
    for (auto& item : items) {
      const uint64_t value = parse(item);
      const bool is_null = value == 0 && !parse_digits(item);
      item = is_null ? "null" : std::to_string(value);
    }
    return "[" + join(items, ", ") + "]";
  };
  const auto store = [&field, most, parse](std::string_view typed) {
    field.clear();
    for (const auto& item : items_of(typed, most)) field.push_back(parse(item));
  };
  return {.spell = spell, .store = store};
}

std::string spell_flag(std::string_view typed) { return parse_flag(typed) ? "true" : "false"; }

}  // namespace

ValueType whole(uint64_t& field, double lowest, double highest, Unit unit) {
  const auto parse = [=](std::string_view typed) { return parse_whole(typed, unit, lowest, highest); };
  return {.spell = [parse](std::string_view typed) { return std::to_string(parse(typed)); },
          .store = [parse, &field](std::string_view typed) { field = std::max<int64_t>(parse(typed), 0); }};
}

ValueType number(double& field, double lowest, double highest, Unit unit) {
  const auto parse = [=](std::string_view typed) { return parse_number(typed, unit, lowest, highest); };
  const auto spell = [parse](std::string_view typed) {
    std::string plain = fmt::format("{}", parse(typed));
    // YAML 1.1 takes 1e-05 for a word.
    if (contains(plain, "e") && !contains(plain, ".")) plain.insert(plain.find('e'), ".0");
    return plain;
  };
  return {.spell = spell, .store = [parse, &field](std::string_view typed) { field = parse(typed); }};
}

ValueType sizes(Numbers& field) {
  return list(field, 100, [](std::string_view item) {
    return item == "null" ? 0 : parse_whole(item, Unit::kBytes, 0, 1e12);
  });
}

ValueType shape(Numbers& field, bool open_ended) {
  return list(field, 8, [open_ended](std::string_view item) {
    return open_ended && has({"null", "none"}, lower(item)) ? 0 : parse_whole(item, Unit::kNone, 1, 1e10);
  });
}

ValueType flag(bool& field) {
  return {.spell = spell_flag, .store = [&field](std::string_view typed) { field = parse_flag(typed); }};
}

ValueType flag_or_auto(std::string& field) {
  const WordParser parse = [](std::string_view typed) {
    return lower(typed) == "auto" ? "auto" : spell_flag(typed);
  };
  return {.spell = parse, .store = word(field, parse).store};
}

ValueType choice(std::string& field, Strings choices) {
  return word(
      field, [choices = std::move(choices)](std::string_view typed) { return parse_choice(typed, choices); });
}

ValueType table_entry(std::string& field) { return word(field, lower); }

ValueType text(std::string& field) {
  return word(field, [](std::string_view typed) { return std::string(typed); });
}

ValueType file_name(std::string& field) {
  ValueType type = word(field, [](std::string_view typed) {
    if (contains(typed, "/")) throw usage_error("has a slash", "give a name without folders");
    return std::string(typed);
  });
  type.is_name = true;
  return type;
}

ValueType local_file(std::string& field) {
  ValueType type = path(field, parse_path);
  type.resolve = [](std::string_view typed, const std::string& base_folder) {
    return typed.empty() ? "" : join_path(base_folder, parse_path(typed));
  };
  return type;
}

ValueType local_folder(std::string& field) { return path(field, parse_path); }

ValueType location(std::string& field) {
  ValueType type = path(field, parse_location);
  type.takes_urls = true;
  return type;
}

}  // namespace feedbench
