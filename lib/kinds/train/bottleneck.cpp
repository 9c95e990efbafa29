#include "bottleneck.hpp"

#include <utility>

namespace feedbench {
namespace {

// The spellings in summary.json and find-max.json. Scripts rely on them, so they never change. The switches
// have no default, so the compiler names a value that lacks its spelling.

// clang-format off
const char* spelling_of(Bottleneck bottleneck) {
  switch (bottleneck) {
    case Bottleneck::kNone:           return "none";
    case Bottleneck::kThroughputTest: return "throughput_test";
    case Bottleneck::kStorage:        return "storage";
    case Bottleneck::kClientCpu:      return "client_cpu";
    case Bottleneck::kClientNetwork:  return "client_network";
    case Bottleneck::kStraggler:      return "straggler";
    case Bottleneck::kUnevenCompute:  return "uneven_compute";
    case Bottleneck::kEvaluation:     return "evaluation";
    case Bottleneck::kPause:          return "pause";
    case Bottleneck::kUnclear:        break;
  }
  return "unclear";
}

const char* spelling_of(Cause cause) {
  switch (cause) {
    case Cause::kBandwidth:       return "bandwidth";
    case Cause::kReadLatency:     return "read_latency";
    case Cause::kOpenLatency:     return "open_latency";
    case Cause::kUnsettled:       return "unsettled";
    case Cause::kOutage:          return "outage";
    case Cause::kCheckpointSaves: return "checkpoint_saves";
    case Cause::kBackgroundSaves: return "background_saves";
    case Cause::kConnections:     return "connections";
    case Cause::kCpuQuota:        return "cpu_quota";
    case Cause::kNone:            break;
  }
  return "";
}
// clang-format on

}  // namespace

Verdict TrainingVerdict::stored() const {
  return {.bottleneck = spelling_of(bottleneck),
          .cause = spelling_of(cause),
          .host = host,
          .more_in_flight_helps = more_in_flight_helps,
          .finding = finding,
          .evidence = evidence,
          .advice = advice};
}

TrainingVerdict unclear_verdict(const std::string& finding, std::string evidence, std::string advice) {
  return {.bottleneck = Bottleneck::kUnclear,
          .finding = "unclear: " + finding,
          .evidence = std::move(evidence),
          .advice = std::move(advice)};
}

}  // namespace feedbench
