// The command that says how large a dataset or a checkpoint has to be, or what storage a whole job needs.

#include <fmt/format.h>

#include "base/json.hpp"
#include "commands.hpp"
#include "flags.hpp"
#include "launch/host_query.hpp"
#include "mlperf/edition.hpp"
#include "os/facts.hpp"
#include "sizing/sizing.hpp"

namespace feedbench {
namespace {

struct DatasizeOptions {
  WorkloadOptions workload;
  HostOptions hosts;
  uint64_t ranks = 0;
  uint64_t client_hosts = 0;
  double client_memory_gib = 0;
  std::string edition;
  bool json = false;
  double dataset_bytes = 0;
  std::string checkpoint_model;
  double checkpoint_interval = 0;
  Strings measured;

  /// Whether the question is what storage a job needs, and not what data a valid run does.
  [[nodiscard]] bool sizes_storage() const {
    return dataset_bytes > 0 || !checkpoint_model.empty() || checkpoint_interval > 0 || !measured.empty();
  }
};

/// Throws a usage error if `count` clients are not the `hosts` that the user has named.
void check_host_count(const DatasizeOptions& options, const Hosts& hosts, uint64_t count) {
  if (!options.hosts.any_named() || count == hosts.size()) return;
  throw usage_error(
      fmt::format("--num-client-hosts says {}, but {} named", count, counted(hosts.size(), "host")),
      "leave out --num-client-hosts");
}

/// `count` is the number of clients, and `hosts` are those that can be asked.
ClientMemory client_memory(const DatasizeOptions& options, const Hosts& hosts, uint64_t count) {
  check_host_count(options, hosts, count);
  if (options.client_memory_gib > 0) {
    return {.gib = options.client_memory_gib * static_cast<double>(count),
            .source = MemorySource::kStated,
            .explanation = "as stated for " + counted(count, "host")};
  }
  if (count != hosts.size()) {
    throw usage_error("the clients' memory is not known",
                      "give --client-host-memory-in-gb, or --hosts to have it measured");
  }
  MemoryTotal total;
  for (const HostReply& host : query_hosts(options.hosts.launcher(), hosts))
    total.add_host(host.boot_id, static_cast<double>(host.memory_bytes) / kGiB);
  const bool is_this_machine = count == 1 && !options.hosts.any_named();
  return {.gib = total.gib(),
          .explanation = fmt::format("measured on {}, whatever a container's limit is",
                                     is_this_machine ? "this machine" : "each host's machine")};
}

/// For a kind whose size does not depend on the clients.
Answer plan_as_size(const Benchmark& benchmark, const Scale& scale) {
  // Called for its usage errors alone.
  static_cast<void>(benchmark.plan(scale));
  const std::string plan = benchmark.describe(scale);
  return {.text = plan, .json = text_of({{"plan", split(plan, "\n")}})};
}

/// The number of hosts that the user has stated or named, or else 0. No host is asked.
uint64_t stated_hosts(const DatasizeOptions& options) {
  if (!options.hosts.any_named()) return options.client_hosts;
  const Hosts hosts = options.hosts.hosts();
  if (options.client_hosts > 0) check_host_count(options, hosts, options.client_hosts);
  return hosts.size();
}

int print_sizing(const Registry& registry, const Kind& kind, const DatasizeOptions& options) {
  if (kind.name != kTrainKind && kind.name != kCheckpointKind) {
    throw usage_error(fmt::format("storage cannot be sized for a workload of the kind {}", kind.name),
                      "name a workload that trains or saves checkpoints");
  }
  if (!options.edition.empty())
    throw usage_error("--rules has no say in the storage that a job needs", "leave it out");
  SizingRequest request{.settings = load_settings(registry, options.workload),
                        .has_steps = kind.name == kTrainKind,
                        .accelerators = options.ranks,
                        .hosts = stated_hosts(options),
                        .host_memory_gib = options.client_memory_gib,
                        .dataset_bytes = options.dataset_bytes,
                        .interval_seconds = options.checkpoint_interval,
                        .measured = options.measured};
  if (!options.checkpoint_model.empty())
    request.model = load_settings(registry, {.name = options.checkpoint_model, .accelerator_matters = false});
  return print(size_storage(registry, request), options.json);
}

void add_sizing_flags(CLI::App& command, DatasizeOptions& options) {
  add_checked_flag(command, "--dataset-size", "SIZE", "Size the storage for a dataset such as 40TB or 36TiB",
                   [&options](const std::string& typed) { options.dataset_bytes = parse_capacity(typed); });
  add_checked_flag(command, "--checkpoint-model", "NAME",
                   "Size it for saves of this workload's model, such as llama3-70b",
                   [&options](const std::string& typed) {
                     if (typed.empty()) throw usage_error("is empty", "name a workload, such as llama3-70b");
                     options.checkpoint_model = typed;
                   });
  add_checked_flag(
      command, "--checkpoint-interval", "TIME", "Size it for a save after this much training, such as 30m",
      [&options](const std::string& typed) { options.checkpoint_interval = parse_duration(typed); });
  command
      .add_option("--measured", options.measured,
                  "Size it in multiples of the system that gave these results; may be repeated")
      ->type_name("RESULT");
}

int datasize(const Registry& registry, const DatasizeOptions& options) {
  const Kind& kind = kind_to_measure(registry, options.workload);
  if (options.sizes_storage()) return print_sizing(registry, kind, options);
  // One set of overrides serves datasize, datagen and run, so its workflow keys say nothing here.
  const JobRequest request = request_of_exactly(registry, kind, options.workload, options.ranks);
  const Job job = resolve_job(registry, request);
  const Hosts hosts = options.hosts.hosts();
  const Scale scale{.ranks = options.ranks,
                    .hosts = options.client_hosts > 0 ? options.client_hosts : hosts.size()};
  const SizeQuestion question{.scale = scale,
                              .rules = find_edition(options.edition, request.settings.name()).run_rules,
                              .memory = [&] { return client_memory(options, hosts, scale.hosts); }};
  const Answer answer = kind.size == nullptr ? plan_as_size(*kind.make(job, registry), scale)
                                             : kind.size(job, registry, question);
  fmt::print("{}", options.json ? answer.json : answer.text);
  return 0;
}

}  // namespace

Subcommand add_datasize_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<DatasizeOptions>();
  CLI::App& command = add_command(program, "datasize",
                                  "Work out the files that a valid run needs, or the storage that a job does",
                                  "-w resnet50 -g h100 -n 32 -c 1 -m 64");
  add_workload_flags(command, options->workload, Presence::kRequired);
  add_json_flag(command, options->json);
  add_count_flag(command, "-n,--num-accelerators", "Accelerators over all hosts", options->ranks)->required();
  add_count_flag(command, "-c,--num-client-hosts", "The number of client hosts", options->client_hosts);
  add_memory_flag(command, options->client_memory_gib);
  add_sizing_flags(command, *options);
  add_edition_flag(command, options->edition);
  add_host_flags(command, options->hosts);
  return {.parser = &command, .run = [&registry, options] { return datasize(registry, *options); }};
}

}  // namespace feedbench
