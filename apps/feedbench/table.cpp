#include "table.hpp"

#include <fmt/core.h>

#include "commands.hpp"
#include "config/values.hpp"

namespace feedbench {
namespace {

using Flags = std::vector<Flag>;
using Takes = Flag::Takes;

Flag text(const char* names, const char* value, const char* help, std::string& target) {
  return {names, value, help, [&target](const std::string& typed) { target = typed; }};
}

Flag path(const char* names, const char* value, const char* help, std::string& target) {
  return {names, value, help, [&target](const std::string& typed) { target = parse_path(typed); }};
}

Flag list(const char* names, const char* value, const char* help, Strings& target,
          Takes takes = Takes::kMany) {
  return {names, value, help, [&target](const std::string& typed) { target.push_back(typed); }, takes};
}

Flag on(const char* names, const char* help, bool& target) {
  return {names, "", help, [&target](const std::string&) { target = true; }, Takes::kNothing};
}

Flag count(const char* names, const char* help, uint64_t& target) {
  return {names, "N", help, [&target](const std::string& typed) {
            target = parse_digits(typed).value_or(0);
            if (target == 0 || target > kMostRanks)
              throw usage_error(fmt::format("is not a whole number from 1 to {}", kMostRanks), "give one");
          }};
}

Flag seconds(const char* names, const char* help, auto& target) {
  return {names, "SECONDS", help,
          [&target](const std::string& typed) { target = parse_number(typed, Unit::kSeconds, 0, 1e6); }};
}

Flag required(Flag flag) {
  flag.required = true;
  return flag;
}

Flags operator+(Flags first, const Flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

// clang-format off
std::vector<Subcommand> command_table(Options& o) {
  const auto key = [&o](const char* names, const char* value, const char* help, const std::string& name) {
    return Flag{names, value, help, [&o, name](const std::string& typed) { o.flag_params.push_back(name + "=" + typed); }};
  };
  const Flag json = on("--json", "Print the result as JSON", o.json);
  const Flag name = text("-w,--workload", "NAME", "One that `feedbench workloads` lists, or a YAML file", o.workload);
  const Flag params = list("-p,--param", "KEY=VALUE", "Override a workload key; see configview --keys", o.params);
  const Flags overrides{text("-g,--accelerator-type", "NAME", "Such as a100, h100 or b200", o.accelerator), params, json};
  const Flags workload = Flags{required(name)} + overrides;
  const Flags hosts{
    list("-s,--hosts", "HOSTS", "a,b or a:2,b:1. Default: Slurm's nodes, or this machine", o.hosts),
    path("--hostfile", "FILE", "One host a line: a, a:2 or a slots=2", o.hostfile),
    path("--mpi-bin", "PATH", "The launcher. Default: that of the MPI built in", o.mpi_bin),
    list("--mpi-params", "WORDS", "More launcher arguments, such as \"-x A=1\"", o.mpi_params, Takes::kOneEachTime)};
  const Flags launch = hosts + Flags{
    seconds("--stall-timeout", "End the job when one I/O call takes this long; 0 never. Default: 120", o.stall_timeout),
    seconds("--start-timeout", "End it when ranks take this long to meet; 0 never. Default: 30 + ranks / 4", o.start_timeout)};
  const Flags job = launch + Flags{on("--dry-run", "Print the launcher's command and the plan, and start nothing", o.dry_run)};
  const Flag edition = text("--rules", "EDITION", "v1.0, v2.0 or v3.0. Default: the oldest that has the workload", o.edition);
  const Flags rules{edition, {"-c,--category", "NAME", "closed or open: refuse overrides that it forbids",
                              [&o](const std::string& typed) { o.category = parse_choice(typed, {"closed", "open"}); }}};
  const Flag memory{"-m,--client-host-memory-in-gb", "GIB", "GiB of memory a host. Default: measured",
                    [&o](const std::string& typed) { o.client_memory_gib = parse_number(typed, Unit::kNone, 0.001, 1e6); }};
  const Flag accelerators = count("-n,--num-accelerators", "Accelerators over all hosts. Default: one a host", o.ranks);
  const Flag processes = count("-n,--num-parallel", "Processes over all hosts. Default: 1", o.ranks);
  const Flag results = path("-r,--results-dir", "FOLDER", "Default: results/WORKLOAD/DATE-TIME", o.results_dir);
  const Flag output = path("-o,--output-dir", "FOLDER", "Where the files go. Default: the current folder", o.output_dir);
  const Flag before_epoch = text("--before-epoch", "COMMAND", "Run this on every host before each epoch, untimed", o.site_command);
  const std::string data = "-p dataset.num_files_train=5115 -p dataset.data_folder=/mnt/data";

  return {
    {"workloads", workloads, "List the built-in workloads, with the bandwidth that one accelerator needs", "", {json}},
    {"datasize", datasize, "Work out how many files a valid run needs, or the size of a checkpoint",
     "-w resnet50 -g h100 -n 32 -c 1 -m 64",
     workload + Flags{required(count("-n,--num-accelerators", "Accelerators over all hosts", o.ranks)),
                      count("-c,--num-client-hosts", "Client hosts", o.client_hosts), memory} + hosts},
    {"datagen", datagen, "Generate a dataset, or resume, repair or extend one", "-w resnet50 -n 8 " + data,
     workload + Flags{processes, path("-r,--results-dir", "FOLDER", "Keep the log and the configuration here", o.results_dir),
                      on("--replace", "First delete the dataset that feedbench has written in that folder", o.replace)} + rules + job},
    {"run", run, "Emulate training, and measure accelerator utilization", "--hosts a,b -w resnet50 -g h100 -n 32 -r run1 " + data,
     workload + Flags{accelerators, results,
                      count("--runs", "Make a whole result of N runs, as the rules ask, and report it", o.runs),
                      on("--require-au", "Exit with 3 when AU misses its target", o.require_au),
                      on("--drop-caches", "Clear every host's page cache before each epoch, untimed", o.drop_caches),
                      before_epoch, memory} + rules + job},
    {"find-max", find_max, "Search for the most accelerators that meet the AU target", "--hosts a,b -w resnet50 -g h100 " + data,
     workload + Flags{results, count("-n,--max-accelerators", "Try no more than this", o.ranks),
                      seconds("--probe-time", "The least compute time of a probe. Default: 20", o.probe_seconds),
                      on("--tune-read-threads", "Also raise reader.read_threads while that helps", o.tune_read_threads),
                      before_epoch, memory, edition} + launch},
    {"checkpoint", checkpoint, "Save and load the checkpoints of a large model",
     "-w llama3-8b -n 8 --checkpoint-folder /mnt/checkpoints --num-checkpoints-write 3 --num-checkpoints-read 3",
     workload + Flags{count("-n,--num-accelerators,--num-processes", "Ranks over all hosts. 8 of a larger llama play a subset", o.ranks), results,
                      key("--checkpoint-folder", "FOLDER", "On the storage under test", "checkpoint.checkpoint_folder"),
                      key("--num-checkpoints-write", "N", "Saves; 0 only loads", "checkpoint.num_checkpoints_write"),
                      key("--num-checkpoints-read", "N", "Loads; 0 only saves", "checkpoint.num_checkpoints_read"),
                      key("--keep-last", "N", "Remove all but the last N as the run goes", "checkpoint.keep_last"),
                      on("--drop-caches", "Before each load, clear the whole page cache and not only its files", o.drop_caches),
                      text("--between-phases", "COMMAND", "Run this on every host before the loads, and time it", o.site_command)} + rules + job},
    {"verify", verify, "Check every file of a dataset, and name the bad ones", "/mnt/data -n 8",
     Flags{path("folder", "FOLDER", "The data folder. Default: the workload's", o.folder), name} + overrides + Flags{processes} + job},
    {"describe", describe, "Draft the workload file for a folder of your own", "/mnt/images > mine.yaml",
     {required(path("folder", "FOLDER", "A folder, or s3://BUCKET/PREFIX", o.folder)), params, json}},
    {"configview", configview, "Print the merged workload as YAML", "-w unet3d -g h100 -p reader.read_threads=16",
     Flags{name} + overrides + Flags{on("--keys", "List every key, with its default", o.keys)}},
    {"doctor", doctor, "Check the hosts and, given a workload, all that run checks", "--hosts a,b -w resnet50 -g h100 " + data,
     Flags{name} + overrides + Flags{accelerators} + rules + job},
    {"reportgen", reportgen, "Turn a tree of results into a report: JSON, CSV and HTML", "-r results/resnet50",
     {required(path("-r,--results-dir", "FOLDER", "Results of feedbench, DLIO or MLPerf Storage", o.results_dir)), output, edition, json}},
    {"compare", compare, "Set the results of several systems side by side", "results/nvme results/nfs",
     {required(list("folders", "FOLDER", "Two or more trees of results, one a system", o.folders)), output, json}},
    {"bundle", bundle, "Pack results for a reviewer, or check such a bundle", "-r results --system system.yaml",
     {path("-r,--results-dir", "FOLDER", "The results, and any logs of datagen", o.results_dir),
      path("--system", "FILE", "The description of the storage; see configs/system.yaml", o.system_file), output, edition,
      path("--check", "BUNDLE", "Recompute every figure of a bundle's folder or archive", o.bundle_to_check), json}},
  };
}
// clang-format on

}  // namespace feedbench
