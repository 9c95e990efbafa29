// The command that measures a KV cache, and takes the flags of MLPerf's kv-cache.py.

#include "kinds/kvcache.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/ownership.hpp"
#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "config/parse.hpp"
#include "measuring_flags.hpp"
#include "results/json_input.hpp"
#include "series.hpp"

namespace feedbench {
namespace {

struct KvCacheOptions {
  WorkloadOptions workload{.accelerator_matters = false};
  LaunchOptions launch;
  RuleOptions rules;
  std::string results_dir;
  std::string output;
  bool starts_over = false;
  bool json = false;
};

/// A flag that stands for a key. One without a `value_name` takes no value, and sets the key to `value`.
struct KvCacheFlag {
  const char* name;
  const char* key;
  const char* value_name;
  const char* help;
  const char* value = nullptr;
};

// clang-format off
constexpr std::array<KvCacheFlag, 17> kKvCacheFlags{{
  {"--cache-dir", "kvcache.cache_dir", "FOLDER", "Where the caches go, on the storage under test. Default: kvcache"},
  {"--keep-cache", "kvcache.keep", nullptr, "Leave the caches' files there at the end", "true"},
  {"--model", "kvcache.model", "NAME", "Such as tiny-1b or llama3.1-70b-instruct. Default: llama3.1-8b"},
  {"--tensor-parallel", "kvcache.tensor_parallel", "N", "Each rank stores this part of a token's bytes"},
  {"--storage-capacity-gb", "kvcache.storage_capacity_gb", "GIB", "The most that each rank stores"},
  {"--max-requests", "kvcache.max_requests", "N", "End after so many requests on each rank"},
  {"--seed", "kvcache.seed", "N", "Of rank 0; each further rank has the next. Default: 42"},
  {"--trace", "kvcache.trace", "FILE", "Replay requests in Mooncake's format on a cache of blocks"},
  {"--preset", "kvcache.preset", "NAME", "A cache of blocks as lmcache, vllm or sglang keeps it, or none"},
  {"--num-users", "kvcache.num_users", "N", "MLPerf's load: users on each rank. Default: 100"},
  {"--cpu-mem-gb", "kvcache.cpu_mem_gb", "GIB", "Its CPU tier, which takes no memory. Default: 32"},
  {"--max-concurrent-allocs", "kvcache.max_concurrent_allocs", "N", "Its writes at once. Default: no limit"},
  {"--generation-mode", "kvcache.generation_mode", "NAME", "none, fast or realistic: 0, 2 or 30 ms a token. Default: realistic"},
  {"--disable-multi-turn", "kvcache.multi_turn", nullptr, "Each request is a conversation of its own", "false"},
  {"--disable-prefix-caching", "kvcache.prefix_caching", nullptr, "Count no misses of MLPerf's prefix cache", "false"},
  {"--prefill-only", "kvcache.stage", nullptr, "Read no new entry back", "prefill"},
  {"--decode-only", "kvcache.stage", nullptr, "Only read entries that are stored beforehand", "decode"},
}};
// clang-format on

void add_flag_for_key(CLI::App& command, const KvCacheFlag& flag, const KeyTable& keys,
                      WorkloadOptions& workload) {
  const auto set = [&workload, &keys, flag](const std::string& typed) {
    // An empty trace would otherwise mean generated conversations, as after an unset shell variable.
    if (typed.empty()) throw usage_error("is empty", "give it a value");
    // The error then names the flag, and not the key.
    keys.find(flag.key)->value.spell(typed);
    workload.flag_params.emplace_back(flag.key, typed);
  };
  if (flag.value_name == nullptr) {
    command.add_flag_callback(flag.name, [set, flag] { set(flag.value); }, flag.help);
  } else {
    add_checked_flag(command, flag.name, flag.value_name, flag.help, set);
  }
}

/// Adds the flags of kv-cache.py that change nothing here, and those of the modes that are left out.
void add_other_flags_of_mlperf(CLI::App& command) {
  add_checked_flag(command, "--gpu-mem-gb", "0", "There is no GPU tier, as in MLPerf's closed division",
                   [](const std::string& typed) {
                     constexpr double kAnySize = 1e9;
                     if (parse_number(typed, Unit::kNone, 0, kAnySize) != 0)
                       throw usage_error("asks for a GPU tier, which feedbench does not have",
                                         "give 0, or leave it out");
                   });
  add_checked_flag(command, "--num-gpus", "N", "Has no effect without a GPU tier",
                   [](const std::string& typed) { parse_count(typed); });
  add_checked_flag(command, "--performance-profile", "NAME",
                   "latency or throughput; has no effect, since there is no pass mark",
                   [](const std::string& typed) { parse_choice(typed, {"latency", "throughput"}); });
}

/// Throws a usage error if the command has a flag of kv-cache.py that it does not follow.
void refuse_left_out_flag(const std::string& flag) {
  struct LeftOut {
    const char* flags;
    const char* mode;
    const char* fix;
  };
  constexpr const char* kAsClosed = "leave it out, as MLPerf's closed division does";
  constexpr std::array<LeftOut, 8> kLeftOut{{
      {"--enable-rag --rag-num-docs", "RAG mode", kAsClosed},
      {"--enable-autoscaling --autoscaler-mode --target-saturation", "autoscaling",
       "`feedbench find-max -w kvcache-blocks` finds the highest load"},
      {"--use-burst-trace --burst-trace-path --validation-trace --dataset-path --max-conversations "
       "--request-rate --trace-speedup --replay-cycles",
       "datasets", "a cache of blocks has --trace, kvcache.request_rate and kvcache.speedup"},
      {"--precondition --precondition-size-gb --precondition-threads", "preconditioning",
       "fill the drive beforehand, as with fio"},
      {"--io-trace-log --enable-latency-tracing", "tracing", "use strace or bpftrace, or --live-json"},
      {"--xlsx-output", "spreadsheets", "`feedbench reportgen` writes a CSV file"},
      {"--config", "configuration file", "give a workload file with -w, or keys with --param"},
      {"--log-level", "logging", "give --verbose or --quiet"},
  }};
  for (const LeftOut& row : kLeftOut) {
    if (has(split(row.flags), flag))
      throw usage_error(fmt::format("{} is for kv-cache.py's {}, which feedbench leaves out", flag, row.mode),
                        row.fix);
  }
}

/// The built-in workload that the flags mean.
std::string implied_workload(const Registry& registry, const KvCacheOptions& options) {
  if (options.rules.category) return "kvcache-options";
  return sets_block_cache_key(load_settings(registry, options.workload)) ? "kvcache-blocks"
                                                                         : "kvcache-mlperf";
}

/// Whether a job makes one file of results, as kv-cache.py does.
bool has_one_result(const Settings& settings, uint64_t ranks) {
  const Values values = settings.values("/");
  return ranks == 1 && !sets_block_cache_key(settings) && values.text("kvcache.load") != "blocks" &&
         !parse_flag(values.text("kvcache.all_options")) && parse_digits(values.text("kvcache.trials")) == 1;
}

/// Throws unless the path of --output is free, or has a plain file.
void check_output_path(const std::string& output) {
  std::error_code ignored;
  if (name_is_taken(output) && !is_regular_file(std::filesystem::symlink_status(output, ignored)))
    throw usage_error(fmt::format("--output {} is no plain file", output),
                      "name a new file, or leave it out");
}

/// For --output. Keeps any earlier file of that name under a numbered one.
void copy_only_result(const KvCacheOptions& options) {
  const std::filesystem::directory_iterator files(join_path(options.results_dir, "option_1/trial_0/rank_0"));
  const std::string text = read_stored_file(files->path());
  check_output_path(options.output);
  const std::string earlier = keep_earlier(options.output);
  if (!earlier.empty())
    terminal_logger(options.launch.verbosity)
        .write_verbatim(LogLevel::kInfo,
                        fmt::format("note: the earlier {} is now {}", options.output, earlier));
  publish_file(options.output, text);
}

int measure_kvcache(const Registry& registry, KvCacheOptions options) {
  if (options.workload.name.empty()) options.workload.name = implied_workload(registry, options);
  const auto request_for = [&](uint64_t ranks) {
    JobRequest request = request_of(registry, registry.kind(kKvCacheKind), options.workload, ranks);
    const Kind* own = registry.kind_of(request.settings);
    if (own != nullptr && own->name != request.kind && request.settings.is_builtin())
      throw usage_error("this workload is of the kind " + own->name,
                        "use `feedbench run`, or leave out --workload");
    apply_rules(registry, options.rules, request);
    return request;
  };
  const bool copies_result = !options.output.empty() && !options.launch.dry_run;
  if (!options.output.empty()) {
    const uint64_t ranks = count_ranks(options.launch, options.launch.hosts.hosts());
    const Settings settings = request_for(ranks).settings;
    if (launched_by() || options.launch.runs > 0 || !has_one_result(settings, ranks))
      throw usage_error("--output is for one trial of MLPerf's load on one rank",
                        "leave it out: the results folder has a file for each rank");
    check_output_path(options.output);
    if (copies_result) options.results_dir = results_folder_for(options.results_dir, settings);
  }
  const SeriesOptions series{.launch = options.launch,
                             .rules = options.rules,
                             .results_dir = options.results_dir,
                             .starts_over = options.starts_over,
                             .json = options.json};
  const int status = start_job_or_series(registry, series, [&](uint64_t ranks) {
    const JobRequest request = request_for(ranks);
    return Submission{.request = request,
                      .results = {.folder = named_results_folder(options.results_dir, request.settings)}};
  });
  if (copies_result && status == 0) copy_only_result(options);
  return status;
}

}  // namespace

Subcommand add_kvcache_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<KvCacheOptions>();
  CLI::App& command = add_command(
      program, "kvcache", "Emulate an inference server's KV cache: MLPerf's load, or a real stack's",
      "--model tiny-1b --num-users 8 --duration 30 --cpu-mem-gb 0 --cache-dir /mnt/kv");
  command
      .add_option("-w,--workload", options->workload.name,
                  "kvcache-mlperf, kvcache-options, kvcache-blocks or a YAML file. Default: by the flags")
      ->type_name("NAME");
  add_param_flag(command, options->workload.params);
  add_json_flag(command, options->json);
  add_count_flag(command, "-n,--num-processes",
                 "Ranks over all hosts, each with its own cache. Default: one for each host",
                 options->launch.ranks);
  add_results_flag(command, options->results_dir);
  add_path_flag(command, "--output", "FILE", "Also write a single rank's results there, as kv-cache.py does",
                options->output);
  add_duration_flag(command, options->workload);
  for (const KvCacheFlag& flag : kKvCacheFlags)
    add_flag_for_key(command, flag, registry.keys(), options->workload);
  add_other_flags_of_mlperf(command);
  add_count_flag(command, "--runs", "Make N runs, and report their mean", options->launch.runs);
  add_start_over_flag(command, options->starts_over);
  add_rule_flags(command, options->rules);
  add_numa_flag(command, options->workload);
  add_low_space_flag(command, options->workload);
  add_measuring_flags(command, options->launch);
  add_job_flags(command, options->launch);
  return {.parser = &command,
          .run =
              [&registry, &command, options] {
                refuse_both(command, "--prefill-only", "--decode-only");
                return measure_kvcache(registry, *options);
              },
          .refuse_known_flag = refuse_left_out_flag};
}

}  // namespace feedbench
