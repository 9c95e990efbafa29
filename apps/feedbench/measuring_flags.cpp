#include "measuring_flags.hpp"

#include "base/redactor.hpp"
#include "cluster/mpi.hpp"
#include "config/parse.hpp"
#include "results/live_file.hpp"

namespace feedbench {
namespace {

// Under a user's own launcher, there is no process beside the ranks to do the work of these two flags.

void add_live_flag(CLI::App& command, std::shared_ptr<LiveFile>& live) {
  const auto set = [&live](const std::string& typed) {
    if (launched_by())
      throw usage_error("needs feedbench to launch the ranks", "type the command with no launcher in front");
    live = std::make_shared<LiveFile>(parse_path(typed));
  };
  add_checked_flag(command, "--live-json", "FILE", "Append a line of JSON a second to a file or a named pipe",
                   set);
}

void add_after_run_flag(CLI::App& command, std::string& script) {
  const auto set = [&script](const std::string& typed) {
    if (launched_by()) {
      throw usage_error("--after-run needs feedbench to launch the ranks",
                        "type the command with no launcher in front, or run your script after the launcher");
    }
    script = typed;
  };
  command
      .add_option_function<std::string>("--after-run", set,
                                        "A hook script to run on this host after each run, untimed")
      ->type_name("COMMAND");
}

}  // namespace

void add_label_flag(CLI::App& command, Labels& labels) {
  const auto add = [&labels](const std::string& typed) {
    if (redacted(typed) != typed)
      throw usage_error("a --label looks like a secret", "leave it out: results are for others to read");
    try {
      add_label(labels, typed);
    } catch (Error& error) {
      error.cause = "--label " + typed + " " + error.cause;
      throw;
    }
  };
  // A list as the flag's type would have CLI11 split a value that is in brackets.
  command
      .add_option_function<std::string>("--label", add, "Record a fact of the system, such as firmware=4.2")
      ->type_name("NAME=VALUE")
      ->trigger_on_parse();
}

void add_measuring_flags(CLI::App& command, LaunchOptions& launch) {
  add_label_flag(command, launch.labels);
  add_live_flag(command, launch.live);
  add_after_run_flag(command, launch.after_run);
}

}  // namespace feedbench
