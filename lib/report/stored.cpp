#include "stored.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "config/yaml_input.hpp"

namespace feedbench {
namespace {

namespace fs = std::filesystem;

double figure(const Json& object, const std::string& key) {
  const double value = member_number(object, key.c_str(), -1);
  if (value < 0 || value > 1e18) throw failure(fmt::format("its summary has no valid number for {}", key));
  return value;
}

uint64_t count(const Json& object, const std::string& key) {
  const double value = figure(object, key);
  if (value < 1 || value != std::floor(value))
    throw failure(fmt::format("its summary has no valid count for {}", key));
  return static_cast<uint64_t>(value);
}

std::vector<double> figures(const Json& object, const char* key) {
  std::vector<double> values;
  for (const Json& value : member_list(object, key)) values.push_back(figure({{key, value}}, key));
  return values;
}

void read_configuration(StoredRun& run) {
  const std::string folder = config_folder_of(run.folder);
  const std::string path = join_path(folder, "overrides.yaml");
  const auto overrides = folder.empty() ? std::nullopt : read_file(path);
  for (const auto& item : overrides ? list_file(*overrides, path) : Strings()) {
    const size_t equals = std::min(item.find('='), item.size() - 1);
    const std::string key = item.substr(0, equals);
    if (key == "workload") run.workload = item.substr(equals + 1);
    if (const size_t dot = key.find("workload."); dot != std::string::npos && !contains(key, "access_key"))
      run.keys[key.substr(key.find('.', dot) + 1)] = item.substr(equals + 1);
  }
  try {
    const auto config = folder.empty() ? std::nullopt : read_file(join_path(folder, "config.yaml"));
    if (!config) return;
    Settings settings = Settings::from_yaml(*config, run.workload + ".yaml");
    const Workload workload = settings.resolve("/");
    if (run.workload.empty()) run.workload = workload.model.name;
    run.keys.clear();
    for (const Setting& setting : settings.differences_from({})) run.keys[setting.key] = setting.value;
    run.settings = std::move(settings);
  } catch (const Error&) {
    run.settings
        .reset();  // Another program's workload may have keys that feedbench refuses. Its overrides stand in.
  }
}

std::optional<Transfers> read_transfers(const StoredRun& run, const Json& metric, const std::string& phase) {
  if (!metric.contains(phase + "_checkpoint_duration_mean_seconds")) return std::nullopt;
  // DLIO writes NaN for a phase that it has left out.
  if (metric.at(phase + "_checkpoint_duration_mean_seconds").is_null()) return std::nullopt;
  uint64_t number = run.list(phase == "save" ? "/checkpoints/saves" : "/checkpoints/loads").size();
  const auto configured =
      run.keys.find(phase == "save" ? "checkpoint.num_checkpoints_write" : "checkpoint.num_checkpoints_read");
  if (number == 0 && configured != run.keys.end()) number = parse_digits(configured->second).value_or(0);
  return Transfers{figure(metric, phase + "_checkpoint_io_mean_GB_per_second"),
                   figure(metric, phase + "_checkpoint_duration_mean_seconds"),
                   std::max<uint64_t>(number, 1)};
}

void read_clients(StoredRun& run, const Json& summary) {
  run.clients = {.accelerators = count(summary, "num_accelerators"), .memory_source = "measured"};
  run.hosts = count(summary, "num_hosts");
  // In old summaries of several hosts only the sum is right.
  for (const double gib : figures(summary, "host_memory_GB")) run.clients.memory_gib += gib;
  if (run.number("/rules/client_memory_GB") > 0)
    run.clients = {run.clients.accelerators,
                   {},
                   run.number("/rules/client_memory_GB"),
                   run.text("/rules/client_memory_source")};
  for (const Json& host : run.list("/hosts"))
    run.clients.accelerators_by_host.push_back(count(host, "ranks"));
  if (run.hosts == 1) run.clients.accelerators_by_host = {run.clients.accelerators};
}

/// False for the summary that DLIO writes after only generating data. Throws the reason why a run cannot
/// count.
bool read_run(StoredRun& run) {
  const Json summary = read_json(join_path(run.folder, "summary.json"));
  if (!summary.is_object() || !summary.contains("metric") || !summary["metric"].is_object())
    throw failure("its summary has no `metric` object");
  const Json& metric = summary["metric"];
  run.own = summary.value("feedbench", Json::object());
  run.start = member_text(summary, "start");
  if (const std::string host = "/" + member_text(summary, "hostname"); run.name.ends_with(host))
    run.name.resize(run.name.size() - host.size());
  if (summary.contains("feedbench") && run.number("/schema_version") != 1)
    throw failure("a newer feedbench wrote it");
  if (summary.contains("feedbench") && run.text("/status") != "complete")
    throw failure("it is " + run.text("/status"));
  if (run.text("/warm_up") == "true") throw failure("it is a warm-up");
  read_configuration(run);
  read_clients(run, summary);
  run.saves = read_transfers(run, metric, "save");
  run.loads = read_transfers(run, metric, "load");
  if (run.saves || run.loads) run.checkpoint_gib = member_number(metric, "checkpoint_size_GB");
  run.au = figures(metric, "train_au_percentage");
  if (!run.trains() && member_number(summary, "epochs") > 0 && metric.contains("train_au_mean_percentage"))
    throw failure("its summary has no list train_au_percentage");
  if (!run.trains()) return run.saves || run.loads;
  run.files = count(summary, "num_files_train");
  run.samples_per_file = count(summary, "num_samples_per_file");
  run.au_mean = figure(metric, "train_au_mean_percentage");
  run.samples_per_second = figure(metric, "train_throughput_mean_samples_per_second");
  run.mib_per_second = figure(metric, "train_io_mean_MB_per_second");
  const std::string verdict = lower(trim(member_text(metric, "train_au_meet_expectation")));
  if (verdict != "success" && verdict != "fail")
    throw failure("its train_au_meet_expectation is neither success nor fail");
  run.met_target = verdict == "success";
  return true;
}

class Walker {
 public:
  explicit Walker(std::string root) : root_(std::move(root)) {}

  StoredTree walk() && {
    visit(root_, 0);
    std::ranges::sort(tree_.runs, {}, [](const StoredRun& run) { return std::tie(run.start, run.folder); });
    return std::move(tree_);
  }

 private:
  void visit(const std::string& folder, int depth) {
    if (!visited_.insert(fs::canonical(folder)).second || depth > 16) return;
    if (path_exists(join_path(folder, "find-max.json")))
      tree_.searches.push_back(join_path(folder, "find-max.json"));
    const bool has_summary = path_exists(join_path(folder, "summary.json"));
    if (has_summary || !config_folder_of(folder).empty()) add(folder, has_summary);
    std::set<std::string> below;
    for (const auto& entry : fs::directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
      const std::string name = entry.path().filename();
      // earlier/ holds results that a later run in the same folder has replaced.
      if (std::error_code ignored; entry.is_directory(ignored) && !name.starts_with('.') && name != "earlier")
        below.insert(name);
    }
    for (const auto& name : below) visit(join_path(folder, name), depth + 1);
  }

  void add(const std::string& folder, bool has_summary) {
    StoredRun run{.folder = folder,
                  .name = folder == root_ ? fs::canonical(folder).filename()
                                          : fs::path(folder).lexically_relative(root_)};
    if (run.name.starts_with("runs/")) run.name.erase(0, run.name.find('/') + 1);
    try {
      if (!has_summary) {
        read_configuration(run);
        if (!run.keys.contains("workflow.generate_data") ||
            lower(run.keys["workflow.generate_data"]) != "true")
          throw failure("it has no summary: it failed, or is still running");
      }
      if (!has_summary || !read_run(run)) return tree_.generation_logs.push_back(folder);
      if (!starts_.insert(fmt::format("{} {} {}", run.start, run.workload, run.samples_per_second)).second)
        throw failure("it is a copy of another run");
      tree_.runs.push_back(std::move(run));
    } catch (const Error& error) {
      tree_.left_out.emplace_back(run.name, error.cause);
    }
  }

  std::string root_;
  std::set<std::string> visited_;
  std::set<std::string> starts_;
  StoredTree tree_;
};

}  // namespace

std::string config_folder_of(const std::string& run_folder) {
  for (const char* name : {"configs", "dlio_config", ".hydra"}) {
    if (std::string folder = join_path(run_folder, name);
        path_exists(join_path(folder, "overrides.yaml")) || path_exists(join_path(folder, "config.yaml")))
      return folder;
  }
  return {};
}

std::string StoredRun::accelerator() const {
  const std::string last = workload.substr(workload.rfind('_') + 1);
  return trains() && last != workload && last.find_first_of("0123456789") != std::string::npos &&
                 std::isalpha(static_cast<unsigned char>(last[0])) != 0
             ? last
             : "";
}

std::string StoredRun::model() const {
  if (workload.empty()) return "unknown";
  return accelerator().empty() ? workload : workload.substr(0, workload.rfind('_'));
}

double StoredRun::number(const char* path, double fallback) const {
  return member_number(own, path, fallback);
}
std::string StoredRun::text(const char* path) const { return member_text(own, path); }
const Json& StoredRun::list(const char* path) const { return member_list(own, path); }

StoredTree read_tree(const std::string& root) {
  if (std::error_code ignored; !fs::is_directory(root, ignored))
    throw usage_error(root + " is no folder", "give the folder that --results-dir named, or one above it");
  return Walker(join_path(root, ".")).walk();
}

}  // namespace feedbench
