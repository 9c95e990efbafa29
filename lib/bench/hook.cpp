#include "bench/hook.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "base/ownership.hpp"
#include "bench/script_run.hpp"
#include "cluster/values.hpp"

namespace feedbench {
namespace {

/// How many bytes from the end of a failed script's output its error shows.
constexpr size_t kMostOutputShown = 1000;

/// The folder in which the script runs: where the command was typed or, on a host that lacks it, a new one.
class HookFolder {
 public:
  explicit HookFolder(const std::string& base_folder) {
    if (path_exists(base_folder + "/.")) {
      path_ = base_folder;
      return;
    }
    path_ = std::filesystem::temp_directory_path() / "feedbench-hook-XXXXXX";
    const char* created = mkdtemp(path_.data());
    if (created == nullptr) throw system_failure("create the folder", path_);
    is_new_ = true;
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_new() const { return is_new_; }
  /// Removes a new folder if it is empty. Whatever the script has left in it belongs to the user.
  void remove_if_unused() const {
    if (is_new_) remove_own_folder(path_);
  }

 private:
  std::string path_;
  bool is_new_ = false;
};

/// The script, running on this host. It starts at construction.
class HookRun {
 public:
  HookRun(const JobOptions& options, std::map<std::string, std::string> variables)
      : folder_(options.base_folder),
        script_({.script = options.hook,
                 .folder = folder_.path(),
                 .variables = std::move(variables),
                 .most_output = kMostOutputShown,
                 .redactor = Redactor::of_environment()}) {}

  [[nodiscard]] const HookFolder& folder() const { return folder_; }

  /// Returns whether the script has ended by the deadline. Throws if it has failed.
  bool wait_until(Instant deadline) {
    const std::optional<int> status = script_.wait_until(deadline);
    if (!status) return false;
    folder_.remove_if_unused();
    if (status == 0) return true;
    throw failure(fmt::format("{}: {}", script_.describe_exit(), trim(script_.output())),
                  "make it work on every host, or leave it out");
  }

 private:
  HookFolder folder_;
  ScriptRun script_;
};

/// Collective. Gives rank 0 the host name of each rank whose `condition` is true.
Strings hosts_where(const RankContext& context, bool condition) {
  const Topology& topology = context.topology();
  Strings hosts;
  gather_each(context.cluster(), condition, [&](int rank, bool is_true) {
    if (is_true) hosts.push_back(topology.hostnames[topology.host_of[rank]]);
  });
  return hosts;
}

/// Collective. Names the hosts on which the script has had to run in a new folder.
void note_new_folders(const RankContext& context, bool is_new_here) {
  const bool is_new_anywhere = context.cluster().any(is_new_here);
  if (!is_new_anywhere) return;
  const Strings hosts = hosts_where(context, is_new_here);
  context.say(fmt::format("note: {} is missing on {}, so the hook script runs in an empty folder there",
                          context.options().base_folder, listed(hosts, "and")));
}

/// Collective. Waits until the script has ended on every host, and now and then names the busy hosts. Only
/// each host's leader has a `run`.
void wait_for_all_hosts(const RankContext& context, std::optional<HookRun>& run) {
  const Duration note_interval = script_note_interval(context.options().timeouts.stall);
  const Instant began = Clock::now();
  for (;;) {
    bool has_ended_here = true;
    collectively(context.cluster(), [&] {
      if (run) has_ended_here = run->wait_until(Clock::now() + note_interval);
    });
    const bool runs_anywhere = context.cluster().any(!has_ended_here);
    if (!runs_anywhere) return;
    const Strings busy_hosts = hosts_where(context, !has_ended_here);
    context.say(fmt::format("note: the hook script is still running on {} after {}; Ctrl-C ends the job",
                            listed(busy_hosts, "and"), format_duration(to_seconds(Clock::now() - began))));
  }
}

}  // namespace

void run_hook(const RankContext& context, const std::map<std::string, std::string>& variables) {
  if (context.options().hook.empty()) return;
  std::optional<HookRun> run;
  collectively(context.cluster(), [&] {
    if (!context.placement().is_host_leader()) return;
    run.emplace(context.options(), variables);
    context.log().write(LogLevel::kDebug, "started the hook script in {}", run->folder().path());
  });
  note_new_folders(context, run && run->folder().is_new());
  wait_for_all_hosts(context, run);
  // The script may have emptied a folder, and so removed this job's lease.
  context.renew_leases();
}

}  // namespace feedbench
