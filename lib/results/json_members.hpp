#pragma once

// Stored types as JSON objects. A type lists its members once, in an overload of `members(io, value)`, and
// that list both writes and reads it: `io` is a `MemberWriter` or a `MemberReader`, which have the same
// methods. So `io("max", latency.max)` either stores the field or fills it.
//
// nlohmann's own conversion macros cannot do this job: they throw for a member of the wrong type, and take
// each key from a field's name.

#include <cmath>
#include <map>
#include <vector>

#include "base/json.hpp"
#include "bench/summary.hpp"
#include "os/facts.hpp"
#include "stats/figure.hpp"

namespace feedbench {

/// Writes members into a JSON object, which must outlive the writer.
class MemberWriter {
 public:
  /// A null value becomes an empty object.
  explicit MemberWriter(Json& object) : object_(object) {
    if (object_.is_null()) object_ = Json::object();
  }

  /// Writes one member. An optional that is empty becomes "unknown".
  template <class T>
  void operator()(const std::string& key, T& value) {
    object_[key] = to_json(value);
  }
  /// Writes an optional member, and leaves it out if it is empty.
  template <class T>
  void if_set(const std::string& key, std::optional<T>& value) {
    if (value) (*this)(key, *value);
  }
  /// Writes a text, and leaves it out if it is empty.
  void if_set(const std::string& key, std::string& text) {
    if (!text.empty()) (*this)(key, text);
  }
  /// Writes an optional value's members into this object itself. `key` is one of them, by which a reader
  /// tells that the value is there.
  template <class T>
  void inline_if_set(const std::string& /*key*/, std::optional<T>& value) {
    if (value) members(*this, *value);
  }
  /// Writes an enum as a string. `names` has the spelling of each enumerator, in their order.
  template <class Enum>
  void choice(const std::string& key, Enum& value, const std::vector<std::string>& names) {
    object_[key] = names.at(static_cast<size_t>(value));
  }
  /// A writer for more members of the object under `key`.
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
  void if_set(const std::string& key, T& value) {
    (*this)(key, value);
  }
  template <class T>
  void inline_if_set(const std::string& key, std::optional<T>& value) {
    if (!object_.contains(key)) return;
    value.emplace();
    members(*this, *value);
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

  /// Whether the JSON is a whole number that is not negative. Some tools write every number with a point.
  static bool is_count(const Json& json) {
    constexpr double kTwoToThe63 = 0x1p63;
    if (json.is_number_unsigned()) return true;
    if (!json.is_number()) return false;
    const auto number = json.get<double>();
    return number >= 0 && number < kTwoToThe63 && number == std::floor(number);
  }

  // Each of these fills `value`, and returns whether the JSON had the value's type.
  static bool from_json(const Json& json, bool& value) { return take(json.is_boolean(), json, value); }
  static bool from_json(const Json& json, double& value) { return take(json.is_number(), json, value); }
  static bool from_json(const Json& json, uint64_t& value) { return take(is_count(json), json, value); }
  static bool from_json(const Json& json, std::string& value) { return take(json.is_string(), json, value); }
  static bool from_json(const Json& json, Properties& properties) {
    std::map<std::string, std::string> values;
    const bool is_map = from_json(json, values);
    properties.assign(values.begin(), values.end());
    return is_map;
  }
  template <class T>
  static bool from_json(const Json& json, std::optional<T>& value) {
    value.emplace();
    const bool has_type = from_json(json, *value);
    if (!has_type) value.reset();
    return has_type;
  }
  template <class T>
  static bool from_json(const Json& json, std::vector<T>& values) {
    if (!json.is_array()) return false;
    for (const Json& item : json) {
      T value{};
      const bool has_type = from_json(item, value);
      if (has_type) values.push_back(std::move(value));
    }
    return true;
  }
  template <class T>
  static bool from_json(const Json& json, std::map<std::string, T>& values) {
    if (!json.is_object()) return false;
    for (const auto& item : json.items()) {
      T value{};
      const bool has_type = from_json(item.value(), value);
      if (has_type) values[item.key()] = std::move(value);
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

/// The stored spellings of `Status`, for `choice`.
inline std::vector<std::string> status_names() { return {"complete", "interrupted", "failed"}; }

// These two types are stored in both summary.json and find-max.json.

/// The bottleneck is not among these members. A summary stores it beside the verdict.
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
  io.if_set("load_key", goal.load.key);
}

}  // namespace feedbench
