#pragma once

// What the JSON result files share.

#include <nlohmann/json.hpp>

#include "results/run.hpp"

namespace feedbench {

using Json = nlohmann::ordered_json;

/// A path or host name that is not UTF-8 must not cost a run its result.
inline std::string text_of(const Json& json) {
  return json.dump(4, ' ', false, Json::error_handler_t::replace) + "\n";
}

inline Json object_of(const Properties& properties) {
  Json json = Json::object();
  for (const auto& [name, value] : properties) json[name] = value;
  return json;
}

/// The keys with which a rank's file opens, as a JSON object.
std::string rank_header_json(const RunResult& run, const HostRanks& host);

}  // namespace feedbench
