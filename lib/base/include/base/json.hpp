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

/// Parses the text of the file at `path`, taking a bare NaN or Infinity for null. Throws `kDamaged` with that
/// fix for text that is not JSON, has a key twice, or is past the limits of docs/commands.md.
Json parse_json(std::string text, const std::string& path, const std::string& fix);

template <class T>
Json or_unknown(const std::optional<T>& value) {
  return value ? Json(*value) : Json("unknown");
}

}  // namespace feedbench
