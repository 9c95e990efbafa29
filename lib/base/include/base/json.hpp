#pragma once

// JSON as feedbench writes it. Include it in sources only.

#include <nlohmann/json.hpp>
#include <optional>

#include "base/json_fwd.hpp"

namespace feedbench {

/// A path or host name that is not UTF-8 must not cost a run its result.
inline std::string text_of(const Json& json) {
  return json.dump(4, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class T>
Json or_unknown(const std::optional<T>& value) {
  return value ? Json(*value) : Json("unknown");
}

}  // namespace feedbench
