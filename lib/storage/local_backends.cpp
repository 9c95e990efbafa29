#include "storage/local_backends.hpp"

#include "base/advice.hpp"
#include "base/error.hpp"
#include "config/value_types.hpp"
#include "storage/posix.hpp"

namespace feedbench {
namespace {

constexpr double kMostBytesPerSecond = 1e15;
constexpr double kMostLatencySeconds = 86400;

struct SimulatedSettings {
  double bandwidth = 0;     ///< In bytes a second, for all ranks together.
  double read_latency = 0;  ///< In seconds.
  double open_latency = 0;  ///< In seconds.
  double tail_share = 0;
  double tail_latency = 0;  ///< In seconds.

  bool operator==(const SimulatedSettings&) const = default;

  // clang-format off
  Keys keys() {
    return {
      {"storage.simulated.bandwidth", "0", "Bytes a second, for the whole job; 0 is no limit", number(bandwidth, 0, kMostBytesPerSecond, Unit::kBytes)},
      {"storage.simulated.read_latency", "0", "Seconds added to each read", number(read_latency, 0, kMostLatencySeconds, Unit::kSeconds)},
      {"storage.simulated.open_latency", "0", "Seconds added to each open", number(open_latency, 0, kMostLatencySeconds, Unit::kSeconds)},
      {"storage.simulated.tail_share", "0", "The share of the reads that are delayed by tail_latency: 0.001 is one in a thousand, by chance", number(tail_share, 0, 1)},
      {"storage.simulated.tail_latency", "0", "Seconds added to each of those reads", number(tail_latency, 0, kMostLatencySeconds, Unit::kSeconds)},
    };
  }
  // clang-format on
};

std::unique_ptr<Storage> open_posix(const Values& values, const StorageClient& client) {
  const auto settings = values.get<StorageSettings>();
  const bool uses_io_uring = settings.io_depth > 1 && io_uring_allowed();
  return posix_storage({.direct = settings.direct(),
                        .io_depth = uses_io_uring ? settings.io_depth : 1,
                        .direct_writes = client.use.direct_writes,
                        .mapped = settings.mapped});
}

void refuse_simulated_keys(const Values& values) {
  const auto settings = values.get<SimulatedSettings>();
  if (settings == SimulatedSettings()) return;
  throw usage_error("the storage.simulated keys are set, but the storage is real",
                    "add " + as_overrides({"storage.storage_type=simulated"}) + ", or remove them");
}

}  // namespace

Backend posix_backend() {
  return {.name = "POSIX",
          .types = {"local_fs", "parallel_fs", "direct_fs"},
          .traits = {.mounted = true, .direct_reads = true, .writes_in_place = true},
          .open = open_posix};
}

Backend simulated_backend(const std::shared_ptr<SimulatedFiles>& files) {
  const auto open = [files](const Values& values, const StorageClient& client) {
    const auto settings = values.get<SimulatedSettings>();
    SimulatedOptions options;
    options.bytes_per_second = settings.bandwidth;
    options.link = client.link;
    options.read_latency = settings.read_latency;
    options.open_latency = settings.open_latency;
    options.tail_share = settings.tail_share;
    options.tail_latency = settings.tail_latency;
    options.written = files;
    if (!files) options.files = client.use.initial_files;
    return simulated_storage(std::move(options));
  };
  return {.name = "simulated",
          .types = {"simulated"},
          .keys = keys_of<SimulatedSettings>(),
          .traits = {.simulated = true, .persistent = files != nullptr, .direct_reads = true},
          .open = open,
          .check_unused = refuse_simulated_keys};
}

}  // namespace feedbench
