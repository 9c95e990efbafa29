#pragma once

// JSON as feedbench writes it. Include it in sources only.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

namespace feedbench {

using Json = nlohmann::ordered_json;

/// A path or host name that is not UTF-8 must not cost a run its result.
inline std::string text_of(const Json& json) {
  return json.dump(4, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class T>
Json or_unknown(const std::optional<T>& value) {
  return value ? Json(*value) : Json("unknown");
}

}  // namespace feedbench
