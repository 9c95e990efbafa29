// The command that records a real job's calls on storage.

#include "trace/record.hpp"

#include <fmt/format.h>

#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "flags.hpp"
#include "os/command_watch.hpp"

namespace feedbench {
namespace {

struct RecordOptions {
  trace::RecordRequest request;
  Strings misplaced_command;  ///< What was typed without "--" before it.
};

int run_record(RecordOptions& options) {
  trace::RecordRequest& request = options.request;
  if (request.command.empty() || !options.misplaced_command.empty()) {
    throw usage_error("`feedbench record` needs -- and then the job's command",
                      "write it as in `feedbench record -o job.trace -- python train.py`");
  }
  if (const auto launched = launched_by()) {
    request.rank = launched->rank;
    request.ranks = std::max(launched->size, launched->rank + 1);
  }
  request.tell = [](const std::string& line) { std::fputs(("feedbench: " + line + "\n").c_str(), stderr); };
  // From here on the signals are the job's.
  CommandWatch::hand_over();
  end_like(trace::record(request));
}

}  // namespace

Subcommand add_record_command(CLI::App& program, const Registry& /*registry*/) {
  const auto options = std::make_shared<RecordOptions>();
  CLI::App& command = add_command(program, "record", "Run a job of your own, and record its calls on storage",
                                  "-o job.trace -- python train.py");
  add_path_flag(command, "-o,--output", "FILE", "The trace to write", options->request.path)->required();
  add_checked_flag(command, "--duration", "TIME", "Stop the recording, and not the job, after 90s, 10m or 1h",
                   [options](const std::string& typed) { options->request.seconds = parse_duration(typed); });
  command.add_option("command", options->misplaced_command, "After --: the job's program and its arguments")
      ->type_name("WORD");
  command.positionals_at_end();
  return {.parser = &command,
          .run = [options] { return run_record(*options); },
          .wrapped_command = &options->request.command};
}

}  // namespace feedbench
