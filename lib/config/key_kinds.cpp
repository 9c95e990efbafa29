#include "key_kinds.hpp"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include "base/error.hpp"

namespace feedbench {
namespace {

constexpr double kLongestTime = 86400;

std::string as_yaml(const std::string& value) {
  // A name that looks like a number, a flag or nothing must stay a name for other YAML readers.
  const bool quote = value.empty() || std::isdigit(static_cast<unsigned char>(value[0])) != 0 ||
                     has({"true", "false", "yes", "no", "on", "off"}, lower(value));
  YAML::Emitter out;
  if (quote) out << YAML::DoubleQuoted;
  out << value;
  return out.c_str();
}

Assign list(Field<std::vector<uint64_t>> field, size_t most,
            std::function<uint64_t(std::string_view)> parse) {
  return
      [field = std::move(field), most, parse = std::move(parse)](Workload& workload, std::string_view typed) {
        if (!typed.starts_with('[') || !typed.ends_with(']'))
          throw usage_error("is not a list", "write it as [1024,2048]");
        Strings items = split(trim(typed.substr(1, typed.size() - 2)), ",");
        if (items.size() > most)
          throw usage_error(fmt::format("has more than {} items", most), "combine some of them");
        field(workload).clear();
        for (auto& item : items)
          item = field(workload).emplace_back(parse(trim(item))) == 0 && !parse_digits(trim(item))
                     ? "null"
                     : std::to_string(field(workload).back());
        return "[" + join(items, ", ") + "]";
      };
}

}  // namespace

Assign whole(Field<uint64_t> field, double lowest, double highest, Unit unit) {
  return [field = std::move(field), lowest, highest, unit](Workload& workload, std::string_view typed) {
    const int64_t value = parse_whole(typed, unit, lowest, highest);
    field(workload) = std::max<int64_t>(value, 0);
    return std::to_string(value);
  };
}

Assign number(Field<double> field, double lowest, double highest, Unit unit) {
  return [field = std::move(field), lowest, highest, unit](Workload& workload, std::string_view typed) {
    std::string plain = fmt::format("{}", field(workload) = parse_number(typed, unit, lowest, highest));
    // YAML 1.1 takes 1e-05 for a word.
    if (contains(plain, "e") && !contains(plain, ".")) plain.insert(plain.find('e'), ".0");
    return plain;
  };
}

Assign sizes(Field<std::vector<uint64_t>> field) {
  return list(std::move(field), 100, [](std::string_view item) {
    return item == "null" ? 0 : parse_whole(item, Unit::kBytes, 0, 1e12);
  });
}

Assign shape(Field<std::vector<uint64_t>> field, bool open_ended) {
  return list(std::move(field), 8, [open_ended](std::string_view item) {
    return open_ended && has({"null", "none"}, lower(item)) ? 0 : parse_whole(item, Unit::kNone, 1, 1e10);
  });
}

Assign flag_or_auto(Field<std::string> field) {
  return [field = std::move(field)](Workload& workload, std::string_view typed) {
    return field(workload) = lower(typed) == "auto" ? "auto" : parse_flag(typed) ? "true" : "false";
  };
}

Assign flag(Field<bool> field) {
  return [field = std::move(field)](Workload& workload, std::string_view typed) {
    field(workload) = parse_flag(typed);
    return std::string(field(workload) ? "true" : "false");
  };
}

Assign choice(Field<std::string> field, Strings choices) {
  return
      [field = std::move(field), choices = std::move(choices)](Workload& workload, std::string_view typed) {
        return as_yaml(field(workload) = parse_choice(typed, choices));
      };
}

Assign text(Field<std::string> field) {
  return [field = std::move(field)](Workload& workload, std::string_view typed) {
    return as_yaml(field(workload) = typed);
  };
}

Assign path(Field<std::string> field) {
  return [field = std::move(field)](Workload& workload, std::string_view typed) {
    return as_yaml(field(workload) = parse_path(typed));
  };
}

Assign file_name(Field<std::string> field) {
  return [field = std::move(field)](Workload& workload, std::string_view typed) {
    if (contains(typed, "/")) throw usage_error("has a slash", "give a name without folders");
    return as_yaml(field(workload) = typed);
  };
}

void add_time_keys(std::vector<Key>& table, const std::string& name, const Field<TimeModel>& field,
                   const std::string& help) {
  const auto part = [&](double TimeModel::* member) {
    return number([field, member](Workload& w) -> double& { return field(w).*member; }, 0, kLongestTime,
                  Unit::kSeconds);
  };
  const auto type = [field](Workload& w) -> std::string& { return field(w).type; };
  table.push_back(
      {name, "0", help + "; seconds or a distribution", part(&TimeModel::mean), {name + ".mean"}});
  table.push_back({name + ".stdev", "0", "", part(&TimeModel::stdev), {name + "_stdev"}});
  table.push_back(
      {name + ".type", "normal", "", choice(type, {"normal", "uniform", "gamma", "exponential", "poisson"})});
  table.push_back({name + ".min", "0", "", part(&TimeModel::min)});
  table.push_back({name + ".max", "0", "", part(&TimeModel::max)});
  table.push_back({name + ".shape", "0", "", part(&TimeModel::shape)});
  table.push_back({name + ".scale", "0", "", part(&TimeModel::scale)});
  table.push_back({name + ".lam", "0", "", part(&TimeModel::lam)});
}

}  // namespace feedbench
