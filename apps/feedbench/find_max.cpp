#include <fmt/core.h>

#include "base/json.hpp"
#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "rules/datasize.hpp"

namespace feedbench {
namespace {

constexpr int kFormatVersion = 1;

Json probes_json(const std::vector<Probe>& probes) {
  Json json = Json::array();
  for (const Probe& p : probes) {
    json.push_back({{"accelerators", p.accelerators},
                    {"read_threads", p.read_threads},
                    {"steps", p.steps},
                    {"au_percentage", p.au},
                    {"MB_per_second", p.mib_per_second},
                    {"passed", p.passed},
                    {"steady", p.steady},
                    {"bottleneck", p.bottleneck}});
    if (!p.folder.empty()) json.back()["folder"] = p.folder;
  }
  return json;
}

void tell(const Probe& p) {
  fmt::print(stderr, "{} {}, {}: AU {:.1f}% over {}, {:.0f} MiB/s: {}{}\n",
             p.folder.empty() ? "Probe with" : "Full run with", counted(p.accelerators, "accelerator"),
             counted(p.read_threads, "thread"), p.au, counted(p.steps, "step"), p.mib_per_second,
             p.passed ? "passes" : "fails (" + p.bottleneck + ")", p.steady ? "" : ", not steady");
}

std::string limit_in_words(const std::string& limit) {
  if (limit == "storage") return "The storage set the limit.";
  if (limit == "dataset_size")
    return "The dataset's size set the limit, not the storage: more accelerators would have too few steps. "
           "Generate more files.";
  if (limit == "max_accelerators") return "--max-accelerators set the limit, not the storage.";
  if (limit == "unclear") return "The measurements do not settle what set the limit.";
  return "The clients set the limit (" + limit + "), not the storage, which may feed more.";
}

/// In the spelling of the edition's own tool.
std::string mlperf_command(const Options& options, const Job& job, const Hosts& hosts, const Search& found,
                           uint64_t files, double memory_gib) {
  const Edition edition = find_edition(job.edition, job.settings.name());
  if (!job.settings.is_builtin() || !has(edition.workloads, job.settings.name()) ||
      found.max_accelerators == 0)
    return {};
  const Strings name = split(job.settings.name(), "_");
  const std::string folder = job.workload().dataset.folder;
  const bool first = edition.name == "v1.0";
  Strings names;
  for (const Host& host : hosts) names.push_back(host.name);
  Strings words = split(
      fmt::format("{} --hosts {} {} {} --accelerator-type {} --num-accelerators {} --results-dir results",
                  first ? "./benchmark.sh run" : "mlpstorage training run", join(names, ","),
                  first ? "--workload" : "--model", name[0], name[1], found.max_accelerators));
  if (first) words.insert(words.end(), {"--param", "dataset.data_folder=" + folder});
  if (!first) {
    words.insert(
        words.end(),
        {"--num-client-hosts", std::to_string(hosts.size()), "--client-host-memory-in-gb",
         fmt::format("{:.0f}", memory_gib / static_cast<double>(hosts.size())), "--data-dir", folder});
  }
  Strings params{fmt::format("dataset.num_files_train={}", files),
                 fmt::format("reader.read_threads={}", found.read_threads)};
  for (const Setting& changed :
       job.settings.differences_from(Settings::load(options.workload, options.accelerator, true))) {
    const bool given =
        has({"dataset.num_files_train", "dataset.data_folder", "reader.read_threads"}, changed.key);
    if (!given && !changed.value.empty() && has(edition.closed, changed.key))
      params.push_back(changed.key + "=" + changed.value);
  }
  for (const auto& param : params) words.insert(words.end(), {"--param", param});
  return shell_line(words);
}

}  // namespace

int find_max(const Options& options) {
  if (launched_by())
    throw usage_error("find-max launches its own ranks", "type it with no launcher in front");
  Hosts hosts = find_hosts(options.hosts, options.hostfile);
  for (Host& host : hosts) host.slots = 1;
  const Job job = job_for(options, training_settings(options));
  const Workload workload = job.workload();
  const std::string folder = results_folder_for(options, job);
  make_folders(folder);
  const Search found =
      find_max(job, {hosts.size(), options.ranks, options.probe_seconds, options.tune_read_threads, folder},
               launch_on(options, hosts), tell);

  const double memory = options.client_memory_gib > 0
                            ? options.client_memory_gib * static_cast<double>(hosts.size())
                            : found.client_memory_gib;
  const uint64_t needed =
      found.max_accelerators == 0 ? 0 : required_dataset(workload, found.max_accelerators, memory).files;
  const std::string command =
      mlperf_command(options, job, hosts, found, std::max(needed, workload.dataset.train_files), memory);
  Json json{{"format_version", kFormatVersion},
            {"status", found.status == 0            ? "complete"
                       : found.status > kExitSignal ? "interrupted"
                                                    : "failed"},
            {"workload", job.settings.name()},
            {"hosts", hosts.size()},
            {"au_target_percentage", 100 * workload.au_target},
            {"simulated", workload.simulated()}};
  if (found.status == 0) {
    json.update({{"max_accelerators", found.max_accelerators},
                 {"read_threads", found.read_threads},
                 {"limited_by", found.limited_by},
                 {"files_needed_by_rules", needed},
                 {"mlperf_storage_command", command}});
  }
  json.update({{"probes", probes_json(found.probes)}, {"confirmations", probes_json(found.confirmations)}});
  const std::string path = join_path(folder, "find-max.json");
  keep_earlier(path);
  publish_file(path, text_of(json));
  if (options.json) fmt::print("{}", text_of(json));
  if (options.json || found.status != 0) return found.status;

  fmt::print("At most {} meet {:g}% AU, with {} each{}.\n{}\n",
             counted(found.max_accelerators, "accelerator"), 100 * workload.au_target,
             counted(found.read_threads, "read thread"),
             found.max_accelerators > 0 ? "; a full run confirms it" : "", limit_in_words(found.limited_by));
  if (needed > workload.dataset.train_files)
    fmt::print("For that point the rules need {} files, and this dataset has {}.\n", needed,
               workload.dataset.train_files);
  if (!command.empty()) fmt::print("In MLPerf Storage:\n  {}\n", command);
  fmt::print("The probes are in {}\n", path);
  return 0;
}

}  // namespace feedbench
