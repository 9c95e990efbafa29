// Traces, and all that is fitted to them. Whatever a trace says, its workload must load.

#include <fmt/format.h>

#include "builtin/tables.hpp"
#include "fit/fit.hpp"
#include "fuzz.hpp"
#include "trace/file.hpp"

using namespace feedbench;

namespace {

/// A trace with the sound events of a block's payload, since no mutation gets past a checksum.
std::string trace_with_events_of(Bytes payload) {
  std::string file = trace::trace_header();
  trace::BlockEncoder encoder;
  trace::decode_block(payload, [&](const trace::Event& event) {
    if (encoder.is_full()) file += encoder.take_block();
    encoder.add(event);
  });
  return file + encoder.take_block();
}

}  // namespace

void fuzz(unsigned choice, Bytes bytes) {
  static const Registry registry(builtin_tables());
  const std::string path =
      saved("job.trace", choice % 8 == 0 ? std::string(bytes) : trace_with_events_of(bytes));
  const std::string workload = fit::fit_trace(path).workload;
  try {
    const Values values = Settings::from_yaml(registry.keys(), workload, "job.yaml").values("/");
    tolerate([&] { Dataset::of(values, registry.formats); });
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n{}\n", workload, error.text());
    std::abort();
  }
}
