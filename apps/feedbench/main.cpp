// The command line. It alone includes CLI11, which is slow to compile.

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "base/version.hpp"
#include "cluster/mpi.hpp"
#include "commands.hpp"

namespace feedbench {
namespace {

/// CLI11's own range check lets NaN through.
CLI::Validator between(double lowest, double highest) {
  return {[=](const std::string& text) {
            char* end = nullptr;
            const double value = std::strtod(text.c_str(), &end);
            const bool good = !text.empty() && *end == '\0' && value >= lowest && value <= highest;
            return good ? std::string()
                        : fmt::format("{} is not a number from {:.15g} to {:.15g}", text, lowest, highest);
          },
          ""};
}

CLI::Option* add_count(CLI::App& app, const std::string& names, uint64_t& count, const std::string& help) {
  // CLI11 would read 010 as octal.
  const auto read = [&count, names](const std::string& text) {
    count = parse_digits(text).value_or(0);
    if (count == 0 || count > kMostRanks)
      throw CLI::ValidationError(names,
                                 fmt::format("{} is not a whole number from 1 to {}", text, kMostRanks));
  };
  return app.add_option_function<std::string>(names, read, help)->type_name("N");
}

void add_workload(CLI::App& app, Options& o, bool required) {
  app.add_option("-w,--workload", o.workload,
                 "unet3d, resnet50, cosmoflow, llama3-8b, -70b, -405b, -1t, or a YAML file")
      ->required(required)
      ->type_name("NAME");
  app.add_option("-g,--accelerator-type", o.accelerator, "a100 or h100")->type_name("NAME");
  app.add_option("-p,--param", o.params, "Override a workload key; see configview --keys")
      ->type_name("KEY=VALUE");
}

void add_hosts(CLI::App& app, Options& o) {
  const std::string group = "Hosts";
  auto* hosts =
      app.add_option("-s,--hosts", o.hosts, "a,b or a:2,b:1. Default: Slurm's nodes, or this machine")
          ->type_name("HOSTS")
          ->group(group);
  app.add_option("--hostfile", o.hostfile, "One host a line: a, a:2 or a slots=2")
      ->excludes(hosts)
      ->type_name("FILE")
      ->group(group);
  app.add_option("--mpi-bin", o.mpi_bin, "The launcher. Default: that of the MPI built in")
      ->type_name("PATH")
      ->group(group);
  app.add_option("--mpi-params", o.mpi_params, "More launcher arguments, such as \"-x A=1\"")
      ->allow_extra_args(false)
      ->type_name("WORDS")
      ->group(group);
}

void add_job(CLI::App& app, Options& o, bool needs_workload) {
  add_workload(app, o, needs_workload);
  add_hosts(app, o);
  app.add_option("-c,--category", o.category,
                 "Refuse overrides that this MLPerf Storage v1.0 category forbids")
      ->check(CLI::IsMember({"closed", "open"}, CLI::ignore_case));
  app.add_flag("--dry-run", o.dry_run, "Print the launcher's command and the plan, and start nothing");
  app.add_option("--stall-timeout", o.stall_timeout,
                 "End the job when one I/O call takes this long; 0 never. Default: 120")
      ->check(between(0, 1e6))
      ->type_name("SECONDS");
  app.add_option("--start-timeout", o.start_timeout,
                 "End the job when ranks take this long to meet; 0 never. Default: 30 + ranks / 4")
      ->check(between(0, 1e6))
      ->type_name("SECONDS");
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version",
                          [] { return fmt::format("feedbench {} with {}", version(), mpi_build().name); });
    app_.get_formatter()->column_width(44);
    app_.footer(
        "Example:\n"
        "  feedbench datasize -w resnet50 -g h100 -n 8 -c 1 -m 64\n"
        "  feedbench datagen -w resnet50 -n 8 -p dataset.num_files_train=2395 -p "
        "dataset.data_folder=/mnt/data\n"
        "  feedbench run -w resnet50 -g h100 -n 8 -p dataset.num_files_train=2395 -p "
        "dataset.data_folder=/mnt/data\n\n"
        "Exit status: 0 complete, 1 failed, 2 bad usage, 3 AU missed under --require-au, 128+N signal N.");
    add_datasize();
    add_datagen();
    add_run();
    add_checkpoint();
    auto& view = add("configview", configview, "Print the merged workload as YAML",
                     "configview -w unet3d -g h100 -p reader.read_threads=16");
    add_workload(view, o_, false);
    view.add_flag("--keys", o_.keys, "List every key, with its default");
    auto& check = add("doctor", doctor, "Check the hosts and, given a workload, all that run checks",
                      "doctor --hosts a,b -w resnet50 -g h100 -p dataset.data_folder=/mnt/data");
    add_job(check, o_, false);
    add_count(check, "-n,--num-accelerators", o_.ranks, "Ranks over all hosts. Default: one a host");
  }

  int execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      const auto given = app_.get_subcommands();
      throw usage_error(error.what(), fmt::format("see `feedbench {}--help`",
                                                  given.empty() ? "" : given[0]->get_name() + " "));
    }
    if (command_ != nullptr) return command_(o_);
    fmt::print(stderr, "{}", app_.help());
    return kExitUsage;
  }

 private:
  using Function = int (*)(const Options&);

  CLI::App& add(const std::string& name, Function function, const std::string& help,
                const std::string& example) {
    return *app_.require_subcommand(0, 1)
                ->add_subcommand(name, help)
                ->footer("Example:\n  feedbench " + example)
                ->callback([this, function] { command_ = function; });
  }

  void add_datasize() {
    auto& app = add("datasize", datasize, "Work out how many files a valid run needs",
                    "datasize -w resnet50 -g h100 -n 32 -c 1 -m 64");
    add_workload(app, o_, true);
    add_count(app, "-n,--num-accelerators", o_.ranks, "Accelerators over all hosts")->required();
    add_count(app, "-c,--num-client-hosts", o_.client_hosts, "Client hosts");
    app.add_option("-m,--client-host-memory-in-gb", o_.client_memory_gib,
                   "GiB of memory a host. Default: measured")
        ->check(between(0.001, 1e6))
        ->type_name("GIB");
    add_hosts(app, o_);
  }

  void add_datagen() {
    auto& app =
        add("datagen", datagen, "Generate a dataset, or resume, repair or extend one",
            "datagen -w resnet50 -n 8 -p dataset.num_files_train=64 -p dataset.data_folder=/mnt/data");
    add_job(app, o_, true);
    add_count(app, "-n,--num-parallel", o_.ranks, "Processes over all hosts. Default: 1");
    app.add_option("-r,--results-dir", o_.results_dir, "Keep the log and the configuration here")
        ->type_name("FOLDER");
    app.add_flag("--replace", o_.replace,
                 "Delete the dataset that feedbench has written in that folder first");
  }

  void add_run() {
    auto& app = add("run", run, "Emulate training, and measure accelerator utilization",
                    "run --hosts a,b -w resnet50 -g h100 -n 32 -r run1 -p dataset.num_files_train=5115 -p "
                    "dataset.data_folder=/mnt/data");
    add_job(app, o_, true);
    add_count(app, "-n,--num-accelerators", o_.ranks, "Accelerators over all hosts. Default: one a host");
    app.add_option("-r,--results-dir", o_.results_dir, "Default: results/WORKLOAD/DATE-TIME")
        ->type_name("FOLDER");
    app.add_flag("--require-au", o_.require_au, "Exit with 3 when AU misses its target");
    app.add_flag("--drop-caches", o_.drop_caches, "Clear every host's page cache before each epoch, untimed");
    app.add_option("--before-epoch", o_.site_command, "Run this on every host before each epoch, untimed")
        ->type_name("COMMAND");
  }

  void add_checkpoint() {
    auto& app = add("checkpoint", checkpoint, "Save and load the checkpoints of a large model",
                    "checkpoint -w llama3-8b -n 8 --checkpoint-folder /mnt/checkpoints "
                    "--num-checkpoints-write 3 --num-checkpoints-read 3");
    add_job(app, o_, true);
    add_count(app, "-n,--num-accelerators,--num-processes", o_.ranks,
              "Ranks over all hosts. 8 ranks of a larger llama play a subset");
    app.add_option("-r,--results-dir", o_.results_dir, "Default: results/WORKLOAD/DATE-TIME")
        ->type_name("FOLDER");
    const auto add_key = [&](const std::string& flag, const std::string& key, const std::string& type,
                             const std::string& help) {
      const auto set = [this, key](const std::string& value) {
        o_.flag_params.push_back("checkpoint." + key + "=" + value);
      };
      app.add_option_function<std::string>(flag, set, help)->type_name(type);
    };
    add_key("--checkpoint-folder", "checkpoint_folder", "FOLDER", "On the storage under test");
    add_key("--num-checkpoints-write", "num_checkpoints_write", "N", "Saves; 0 only loads");
    add_key("--num-checkpoints-read", "num_checkpoints_read", "N", "Loads; 0 only saves");
    add_key("--keep-last", "keep_last", "N", "Remove all but the last N as the run goes");
    app.add_flag("--drop-caches", o_.drop_caches,
                 "Before each load, clear the whole page cache and not only its files");
    app.add_option("--between-phases", o_.site_command,
                   "Run this on every host before the loads, and time it")
        ->type_name("COMMAND");
  }

  Options o_;
  Function command_ = nullptr;
  CLI::App app_{"How many accelerators can this storage keep fed? feedbench emulates training to find out.",
                "feedbench"};
};

int feedbench(int argc, char** argv) { return CommandLine().execute(argc, argv); }

}  // namespace
}  // namespace feedbench

int main(int argc, char** argv) { return feedbench::run_program(argc, argv, feedbench::feedbench); }
