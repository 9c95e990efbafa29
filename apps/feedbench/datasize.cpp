#include "rules/datasize.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "checkpoint/layout.hpp"
#include "commands.hpp"
#include "job/probe.hpp"

namespace feedbench {
namespace {

/// The memory of all clients in GiB, and where that figure comes from.
std::pair<double, std::string> client_memory(const Options& options) {
  const Hosts hosts = find_hosts(options.hosts, options.hostfile);
  const bool named = !options.hosts.empty() || !options.hostfile.empty();
  const uint64_t count = options.client_hosts > 0 ? options.client_hosts : hosts.size();
  if (named && count != hosts.size()) {
    throw usage_error(
        fmt::format("--num-client-hosts says {}, but {} named", count, counted(hosts.size(), "host")),
        "leave out --num-client-hosts");
  }
  if (options.client_memory_gib > 0) {
    return {options.client_memory_gib * static_cast<double>(count),
            fmt::format("as stated for {}", counted(count, "host"))};
  }
  if (count != hosts.size()) {
    throw usage_error("the clients' memory is not known",
                      "give --client-host-memory-in-gb, or --hosts to have it measured");
  }
  double gib = 0;
  for (const HostProbe& host : probe_hosts(launcher_for(options), hosts))
    gib += static_cast<double>(host.usable_memory) / kGiB;
  return {gib, fmt::format("measured on {} as the lower of its memory and its cgroup limit",
                           named       ? "each host"
                           : count > 1 ? "each node"
                                       : "this machine")};
}

}  // namespace

int datasize(const Options& options) {
  const Workload workload = load_settings(options, true).resolve(absolute_path("."));
  if (workload.checkpoints_only()) {
    const uint64_t hosts =
        options.client_hosts > 0 ? options.client_hosts : find_hosts(options.hosts, options.hostfile).size();
    const Workload model = checkpoint_settings(options, options.ranks).resolve(absolute_path("."));
    const CheckpointLayout layout(model, options.ranks);
    const Json json{{"checkpoint_bytes", total_bytes(layout.all_files())},
                    {"bytes_per_rank", layout.most_bytes_of(1)},
                    {"bytes_per_host", layout.most_bytes_of(divide_up(options.ranks, hosts))},
                    {"mode", model.checkpoint.mode}};
    fmt::print("{}", options.json ? text_of(json) : describe_checkpoints(model, options.ranks, hosts));
    return 0;
  }
  const auto [memory, source] = client_memory(options);
  const DatasetSize size = required_dataset(workload, options.ranks, memory);
  if (options.json) {
    fmt::print("{}", text_of({{"num_files_train", size.files},
                              {"size_GB", size.gib},
                              {"minutes", size.minutes},
                              {"client_memory_GB", memory},
                              {"client_memory_source", options.client_memory_gib > 0 ? "stated" : "measured"},
                              {"set_by", size.set_by_memory ? "memory" : "steps"}}));
    return 0;
  }
  fmt::print("Client memory: {:.1f} GiB, {}\n", memory, source);
  fmt::print("Dataset: {}, {} GiB, set by {}\n", counted(size.files, "file"), size.gib,
             size.set_by_memory ? "five times the clients' memory" : "the steps that an epoch must have");
  fmt::print("Run time: {} for {}, if storage keeps up\n", counted(size.minutes, "minute"),
             counted(workload.train.epochs, "epoch"));
  fmt::print("Pass this to datagen and run: --param dataset.num_files_train={}\n", size.files);
  return 0;
}

}  // namespace feedbench
