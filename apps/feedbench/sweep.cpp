// The command that runs a workload at each combination of some settings.

#include "campaign/sweep.hpp"

#include <fmt/format.h>

#include <set>

#include "base/redactor.hpp"
#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "measuring_flags.hpp"
#include "series.hpp"

namespace feedbench {
namespace {

constexpr const char* kSweepExample = "-p reader.read_threads=1,2,4,8,16";

struct SweepOptions {
  WorkloadOptions workload;
  LaunchOptions launch{.runs = 3};
  RuleOptions rules;
  Strings ranks;  ///< The values of -n.
  std::string results_dir;
  std::string before_epoch;
  bool is_paced = false;
  bool starts_over = false;
  bool json = false;
};

/// One thing that a sweep varies.
struct Axis {
  std::string name;  ///< A key as it was typed, or `kRanksAxis`.
  Strings values;
};

/// Splits at each comma that stands outside quotes and brackets, as Hydra does for a sweep.
Strings split_values(std::string_view text) {
  Strings values(1);
  int depth = 0;
  char quote = '\0';
  bool is_escaped = false;
  for (const char c : text) {
    const bool is_plain = !is_escaped && quote == '\0';
    if (is_plain && c == ',' && depth == 0) {
      values.emplace_back();
      continue;
    }
    values.back() += c;
    if (is_plain && contains("[{(", {&c, 1})) ++depth;
    if (is_plain && contains("]})", {&c, 1})) --depth;
    if (is_plain && (c == '"' || c == '\'')) {
      quote = c;
    } else if (!is_escaped && c == quote) {
      quote = '\0';
    }
    is_escaped = !is_escaped && c == '\\';
  }
  for (std::string& value : values) value = trim(value);
  return values;
}

void check_axis(const Axis& axis) {
  if (is_secret_name(axis.name) || redacted(join(axis.values, " ")) != join(axis.values, " "))
    throw usage_error(axis.name + " has a list with a secret", "give one value, in quotes if it has a comma");
  if (has(axis.values, ""))
    throw usage_error(axis.name + " has an empty value in its list",
                      "write the list with no blanks, as 1,2,4");
  if (std::set<std::string>(axis.values.begin(), axis.values.end()).size() < axis.values.size())
    throw usage_error(axis.name + " has a value twice in its list", "give each once; --runs repeats them");
}

/// Takes the overrides that have a list of values out of `params`.
std::vector<Axis> take_axes(const KeyTable& keys, Strings& params) {
  std::vector<Axis> axes;
  Strings fixed;
  std::map<const Key*, int> mentions;
  for (const std::string& param : params) {
    const size_t equals = param.find('=');
    const std::string name(trim(param.substr(0, equals)));
    ++mentions[keys.find(name)];
    const Strings values = equals == std::string::npos ? Strings() : split_values(param.substr(equals + 1));
    if (values.size() > 1) {
      axes.push_back({.name = name, .values = values});
    } else {
      fixed.push_back(param);
    }
  }
  for (const Axis& axis : axes) {
    check_axis(axis);
    const Key* key = keys.find(axis.name);
    if (key != nullptr && mentions[key] > 1)
      throw usage_error(axis.name + " is given more than once", "put all its values in one list");
  }
  params = std::move(fixed);
  return axes;
}

/// Every combination of the axes' values. The last axis changes fastest.
std::vector<Strings> combinations_of(const std::vector<Axis>& axes) {
  std::vector<Strings> combinations(1);
  for (const Axis& axis : axes) {
    if (combinations.size() * axis.values.size() > kMostSweepPoints) {
      throw usage_error(
          fmt::format("the lists make more than the limit of {} combinations", kMostSweepPoints),
          "shorten them, or sweep one key after another");
    }
    std::vector<Strings> longer;
    for (const Strings& start : combinations) {
      for (const std::string& value : axis.values) {
        longer.push_back(start);
        longer.back().push_back(value);
      }
    }
    combinations = std::move(longer);
  }
  return combinations;
}

SweepPoint make_point(const Registry& registry, const SweepOptions& options, const Hosts& hosts,
                      const Strings& axes, const Strings& values) {
  WorkloadOptions workload = options.workload;
  uint64_t ranks = options.ranks.empty() ? count_ranks(options.launch, hosts) : parse_count(options.ranks[0]);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axis == 0 && options.ranks.size() > 1) {
      ranks = parse_count(values[axis]);
    } else {
      workload.params.push_back(fmt::format("{}={}", axes[axis], values[axis]));
    }
  }
  JobRequest request = request_of(registry, kind_to_measure(registry, workload), workload, ranks);
  request.options.ranks = ranks;
  request.options.hook = options.before_epoch;
  request.options.verbosity = options.launch.verbosity;
  apply_rules(registry, options.rules, request);
  return {.values = values, .request = std::move(request), .hosts = place_ranks(hosts, ranks).size()};
}

SweepRequest request_of_sweep(const Registry& registry, SweepOptions options, const Hosts& hosts) {
  std::vector<Axis> axes = take_axes(registry.keys(), options.workload.params);
  if (options.ranks.size() > 1) {
    axes.insert(axes.begin(), {.name = kRanksAxis, .values = options.ranks});
    check_axis(axes.front());
  }
  if (axes.empty())
    throw usage_error("sweep has nothing to vary",
                      fmt::format("give a list, as in -n 1,2,4 or {}", kSweepExample));
  SweepRequest sweep{.is_paced = options.is_paced,
                     .repetition = repetition_of(options.launch, hosts, options.starts_over),
                     .labels = options.launch.labels};
  for (const Axis& axis : axes) sweep.axes.push_back(axis.name);
  for (const Strings& values : combinations_of(axes)) {
    sweep.points.push_back(make_point(registry, options, hosts, sweep.axes, values));
    if (sweep.points.back().request.kind != sweep.points.front().request.kind)
      throw usage_error("the lists change the kind of benchmark", "make a sweep for each kind");
  }
  return sweep;
}

int sweep(const Registry& registry, const SweepOptions& options) {
  if (launched_by()) throw usage_error("sweep launches its own ranks", "type it with no launcher in front");
  const Hosts hosts = options.launch.hosts.hosts();
  const SweepRequest request = request_of_sweep(registry, options, hosts);
  const Printed plan = plan_sweep(registry, request);
  if (options.launch.dry_run) return print(plan, options.json, options.launch.verbosity);

  const Settings& settings = request.points.front().request.settings;
  apply_timeouts(options.launch, settings, 0);
  const auto end = run_sweep(registry, request, results_folder_for(options.results_dir, settings),
                             launch_on(registry, options.launch, hosts));
  if (const auto* printed = std::get_if<Printed>(&end))
    return print(*printed, options.json, options.launch.verbosity);
  return report_unfinished(std::get<SeriesEnd>(end), options.json);
}

}  // namespace

Subcommand add_sweep_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<SweepOptions>();
  CLI::App& command = add_command(
      program, "sweep", "Try lists of settings, and recommend the cheapest that is as good as the best",
      example_with_dataset(fmt::format("-w resnet50 -g h100 -n 4,8 {}", kSweepExample)));
  add_workload_flags(command, options->workload, Presence::kRequired);
  command.get_option("--param")->description("Override a workload key, or sweep it as KEY=A,B,C");
  add_json_flag(command, options->json);
  const auto set_ranks = [options](const std::string& typed) {
    options->ranks = split_values(typed);
    for (const std::string& value : options->ranks) parse_count(value);
  };
  add_checked_flag(command, "-n,--num-accelerators", "N,N",
                   "Accelerators over all hosts, or a list. Default: one for each host", set_ranks);
  add_results_flag(command, options->results_dir);
  add_duration_flag(command, options->workload);
  command.get_option("--duration")
      ->description("Of each run. Default: 10s flat out, or else as the workload says");
  add_count_flag(command, "--runs", "The runs of each setting, which give its spread. Default: 3",
                 options->launch.runs);
  add_start_over_flag(command, options->starts_over);
  command.add_flag("--paced", options->is_paced, "Keep the workload's compute time, and do not run flat out");
  add_keep_caches_flag(command,
                       "of the files before each epoch or load, and wholly with over 20,000 files or --paced",
                       options->workload);
  add_before_epoch_flag(command, options->before_epoch);
  add_edition_flag(command, options->rules.edition);
  add_numa_flag(command, options->workload);
  add_low_space_flag(command, options->workload);
  add_measuring_flags(command, options->launch);
  add_job_flags(command, options->launch);
  return {.parser = &command, .run = [&registry, options] { return sweep(registry, *options); }};
}

}  // namespace feedbench
