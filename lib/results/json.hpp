#pragma once

// What the JSON result files share.

#include "base/json.hpp"

#include "results/run.hpp"

namespace feedbench {

inline Json object_of(const Properties& properties) {
  Json json = Json::object();
  for (const auto& [name, value] : properties) json[name] = value;
  return json;
}

/// The keys with which a rank's file opens, as a JSON object.
std::string rank_header_json(const RunResult& run, const HostRanks& host);

}  // namespace feedbench
