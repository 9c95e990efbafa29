#pragma once

// Stored types as JSON objects. A type lists its members once, in an overload of `members(io, value)`, and
// that list both writes and reads it.

#include <cmath>
#include <map>
#include <vector>

#include "base/json.hpp"
#include "bench/summary.hpp"
#include "os/facts.hpp"
#include "stats/figure.hpp"

namespace feedbench {

/// Writes members into an object.
class MemberWriter {
 public:
  explicit MemberWriter(Json& object) : object_(object) {
    if (object_.is_null()) object_ = Json::object();
  }

  /// An optional that is empty becomes "unknown".
  template <class T>
  void operator()(const std::string& key, T& value) {
    object_[key] = to_json(value);
  }
  /// Leaves the member out instead.
  template <class T>
  void if_set(const std::string& key, std::optional<T>& value) {
    if (value) (*this)(key, *value);
  }
  /// Members that stand in this object itself, of which `key` is the first.
  template <class T>
  void inline_if_set(const std::string& /*key*/, std::optional<T>& value) {
    if (value) members(*this, *value);
  }
  /// An enum, as the one of `names` at its value.
  template <class Enum>
  void choice(const std::string& key, Enum& value, const std::vector<std::string>& names) {
    object_[key] = names.at(static_cast<size_t>(value));
  }
  /// For more members of the object under `key`.
  MemberWriter within(const std::string& key) { return MemberWriter(object_[key]); }

 private:
  static Json to_json(Properties& properties) {
    Json json = Json::object();
    for (const auto& [name, value] : properties) json[name] = value;
    return json;
  }
  template <class T>
  static Json to_json(std::optional<T>& value) {
    return value ? to_json(*value) : Json("unknown");
  }
  template <class T>
  static Json to_json(std::vector<T>& values) {
    Json json = Json::array();
    for (T& value : values) json.push_back(to_json(value));
    return json;
  }
  template <class T>
  static Json to_json(std::map<std::string, T>& values) {
    Json json = Json::object();
    for (auto& [name, value] : values) json[name] = to_json(value);
    return json;
  }
  template <class T>
  static Json to_json(T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return value;
    } else {
      Json json;
      MemberWriter writer(json);
      members(writer, value);
      return json;
    }
  }

  Json& object_;
};

/// Reads what `MemberWriter` writes. Older releases and other programs store less, so a member that is
/// missing or of another type keeps its value, and such an item of a list is left out.
class MemberReader {
 public:
  explicit MemberReader(const Json& object) : object_(object) {}

  template <class T>
  void operator()(const std::string& key, T& value) {
    from_json(member(key), value);
  }
  template <class T>
  void if_set(const std::string& key, std::optional<T>& value) {
    (*this)(key, value);
  }
  template <class T>
  void inline_if_set(const std::string& key, std::optional<T>& value) {
    if (object_.contains(key)) members(*this, value.emplace());
  }
  template <class Enum>
  void choice(const std::string& key, Enum& value, const std::vector<std::string>& names) {
    for (size_t index = 0; index < names.size(); ++index) {
      if (member(key) == names[index]) value = static_cast<Enum>(index);
    }
  }
  MemberReader within(const std::string& key) { return MemberReader(member(key)); }

 private:
  [[nodiscard]] const Json& member(const std::string& key) const {
    static const Json missing;
    return object_.contains(key) ? object_.at(key) : missing;
  }

  // Each returns whether the JSON had the value's type.
  static bool from_json(const Json& json, bool& value) { return take(json.is_boolean(), json, value); }
  static bool from_json(const Json& json, double& value) { return take(json.is_number(), json, value); }
  static bool from_json(const Json& json, uint64_t& value) {
    // Some tools write every number with a point.
    const double number = json.is_number() ? json.get<double>() : -1;
    const bool is_count =
        json.is_number_unsigned() || (number >= 0 && number < 0x1p63 && number == std::floor(number));
    return take(is_count, json, value);
  }
  static bool from_json(const Json& json, std::string& value) { return take(json.is_string(), json, value); }
  static bool from_json(const Json& json, Properties& properties) {
    std::map<std::string, std::string> values;
    const bool is_map = from_json(json, values);
    properties.assign(values.begin(), values.end());
    return is_map;
  }
  template <class T>
  static bool from_json(const Json& json, std::optional<T>& value) {
    if (!from_json(json, value.emplace())) value.reset();
    return value.has_value();
  }
  template <class T>
  static bool from_json(const Json& json, std::vector<T>& values) {
    if (!json.is_array()) return false;
    for (const Json& item : json) {
      if (!from_json(item, values.emplace_back())) values.pop_back();
    }
    return true;
  }
  template <class T>
  static bool from_json(const Json& json, std::map<std::string, T>& values) {
    if (!json.is_object()) return false;
    for (const auto& item : json.items()) {
      if (!from_json(item.value(), values[item.key()])) values.erase(item.key());
    }
    return true;
  }
  template <class T>
  static bool from_json(const Json& json, T& value) {
    MemberReader reader(json);
    members(reader, value);
    return json.is_object();
  }
  template <class T>
  static bool take(bool has_type, const Json& json, T& value) {
    if (has_type) json.get_to(value);
    return has_type;
  }

  const Json& object_;
};

/// Without the bottleneck, which stands beside it.
void members(auto& io, Verdict& verdict) {
  io("cause", verdict.cause);
  io("host", verdict.host);
  io("more_in_flight_helps", verdict.more_in_flight_helps);
  io("finding", verdict.finding);
  io("evidence", verdict.evidence);
  io("advice", verdict.advice);
}

void members(auto& io, Goal& goal) {
  io("figure", goal.figure);
  io("label", goal.label);
  io("unit", goal.unit);
  io("threshold", goal.threshold);
  io.choice("direction", goal.direction, {"at_least", "at_most"});
  io("load", goal.load.noun);
}

}  // namespace feedbench
