#include "stats/phase.hpp"

#include <algorithm>

namespace feedbench {

const char* name_of(ClearingMethod method) {
  switch (method) {
    case ClearingMethod::kKernel:
      return "kernel";
    case ClearingMethod::kFileByFile:
      return "file_by_file";
    case ClearingMethod::kNone:
      break;
  }
  return "none";
}

void HostUse::add_sums(const HostUse& other) {
  bytes_read += other.bytes_read;
  shared_bytes += other.shared_bytes;
  cpu_seconds += other.cpu_seconds;
  storage_seconds += other.storage_seconds;
  cpu_wait_seconds += other.cpu_wait_seconds;
  batch_wait_seconds += other.batch_wait_seconds;
}

void HostUse::add_rank(const HostUse& rank, bool is_host_leader) {
  add_sums(rank);
  if (memory_bytes && rank.memory_bytes) {
    *memory_bytes += *rank.memory_bytes;
  } else {
    memory_bytes.reset();
  }
  if (!is_host_leader) return;
  usage = rank.usage;
  cache_clearing = rank.cache_clearing;
}

MountUse MountUse::of(const IoStats& io) {
  const OperationStats& reads = io[Operation::kRead];
  return {.bytes_read = reads.bytes,
          .reads = reads.latency.count(),
          .read_seconds = reads.latency.total(),
          .bytes_written = io[Operation::kWrite].bytes};
}

void MountUse::add(const MountUse& other) {
  bytes_read += other.bytes_read;
  reads += other.reads;
  read_seconds += other.read_seconds;
  bytes_written += other.bytes_written;
}

double Phase::counter(const std::string& key) const {
  const auto found = counters.find(key);
  return found == counters.end() ? 0 : found->second;
}

OperationStats total_of(const Phases& phases, Operation operation) {
  OperationStats total;
  for (const Phase* phase : phases) {
    total.latency.merge(phase->io[operation].latency);
    total.bytes += phase->io[operation].bytes;
  }
  return total;
}

double total_seconds(const Phases& phases) {
  double seconds = 0;
  for (const Phase* phase : phases) seconds += phase->seconds;
  return seconds;
}

double total_counter(const Phases& phases, const std::string& key) {
  double total = 0;
  for (const Phase* phase : phases) total += phase->counter(key);
  return total;
}

HostUse total_use(const Phases& phases, size_t host) {
  if (phases.empty()) return {.memory_bytes = std::nullopt};
  HostUse total = phases.front()->hosts.at(host);
  for (size_t i = 1; i < phases.size(); ++i) {
    const HostUse& part = phases[i]->hosts.at(host);
    total.add_sums(part);
    total.memory_bytes = std::max(total.memory_bytes, part.memory_bytes);
    total.usage = total.usage + part.usage;
  }
  return total;
}

}  // namespace feedbench
