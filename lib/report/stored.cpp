#include "report/stored.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "config/yaml_input.hpp"
#include "results/json_input.hpp"
#include "results/search_record.hpp"
#include "results/summary_json.hpp"

namespace feedbench {
namespace {

namespace fs = std::filesystem;

void read_overrides(StoredRun& run, const std::string& folder) {
  const std::string path = join_path(folder, "overrides.yaml");
  const auto overrides = read_file(path);
  for (const auto& item : overrides ? list_file(*overrides, path) : Strings()) {
    const size_t equals = std::min(item.find('='), item.size() - 1);
    const std::string key = item.substr(0, equals);
    if (key == "workload") run.workload = item.substr(equals + 1);
    if (const size_t dot = key.find("workload."); dot != std::string::npos && !contains(key, "access_key"))
      run.keys[key.substr(key.find('.', dot) + 1)] = item.substr(equals + 1);
  }
}

void read_configuration(const Registry& registry, StoredRun& run) {
  const std::string folder = config_folder_of(run.folder);
  if (folder.empty()) return;
  read_overrides(run, folder);
  const auto config = read_file(join_path(folder, "config.yaml"));
  if (!config) return;
  try {
    const Settings settings = Settings::from_yaml(registry.keys(), *config, run.workload + ".yaml");
    const Values values = settings.values("/");
    if (run.workload.empty()) run.workload = values.text("model.name");
    run.keys.clear();
    for (const Setting& setting : settings.differences_from(Settings(registry.keys())))
      run.keys[setting.key] = setting.value;
    run.settings = settings;
  } catch (const Error&) {
    run.settings
        .reset();  // Another program's workload may have keys that feedbench refuses. Its overrides stand in.
  }
}

void resolve_configuration(const Registry& registry, StoredRun& run) {
  try {
    if (run.settings) run.job = resolve_job(registry, {.kind = run.summary.kind, .settings = *run.settings});
  } catch (const Error&) {
    run.settings.reset();  // It is reported all the same, without a division.
  }
}

StoredConfiguration stated_by_configuration(const StoredRun& run) {
  const auto count = [&](const char* key) {
    return run.keys.contains(key) ? parse_digits(run.keys.at(key)).value_or(0) : 0;
  };
  StoredConfiguration stated{.saves = count("checkpoint.num_checkpoints_write"),
                             .loads = count("checkpoint.num_checkpoints_read")};
  if (run.settings) stated.au_target = 100 * run.settings->values("/").get<StatedWorkload>().au_target;
  return stated;
}

Clients clients_of(const Summary& summary) {
  Clients clients{.accelerators = summary.ranks, .memory_source = "measured"};
  // In old summaries of several hosts only the sum is right.
  for (const double gib : summary.machines.memory_gib) clients.memory_gib += gib;
  if (summary.rules && summary.rules->memory_gib > 0) {
    clients.memory_gib = summary.rules->memory_gib;
    clients.memory_source = summary.rules->memory_source;
  }
  for (const HostSummary& host : summary.hosts) {
    if (host.ranks == 0) throw failure("its summary has no valid count for ranks");
    clients.accelerators_by_host.push_back(host.ranks);
  }
  if (summary.host_count == 1) clients.accelerators_by_host = {summary.ranks};
  return clients;
}

const Kind& kind_or_default(const Registry& registry, const std::string& name) {
  static const Kind unknown;
  const Kind* kind = registry.find_kind(name);
  return kind == nullptr ? unknown : *kind;
}

/// False for a job that only prepares. Throws the reason why a run cannot count.
bool read_run(const Registry& registry, StoredRun& run) {
  const auto prepares = [&] {
    return kind_or_default(registry, run.summary.kind).role == Kind::Role::kPrepares;
  };
  const Json document = read_json(join_path(run.folder, "summary.json"));
  if (!document.is_object() || !document.contains("metric") || !document["metric"].is_object())
    throw failure("its summary has no `metric` object");
  if (const std::string host = "/" + member_text(document, "hostname"); run.name.ends_with(host))
    run.name.resize(run.name.size() - host.size());
  Summary& summary = run.summary;
  summary = summary_from_json(document);
  if (prepares()) return false;
  if (summary.status != Status::kComplete) throw failure(fmt::format("it is {}", name_of(summary.status)));
  if (summary.warm_up) throw failure("it is a warm-up");
  read_configuration(registry, run);
  run.dataset = read_dlio_summary(document, stated_by_configuration(run), summary);
  if (prepares()) return false;
  run.kind = &kind_or_default(registry, summary.kind);
  run.clients = clients_of(summary);
  resolve_configuration(registry, run);
  return true;
}

/// Equal for a run and a copy of it.
std::string fingerprint(const StoredRun& run) {
  std::string text = run.summary.start + " " + run.workload;
  for (const Figure& figure : run.summary.figures) {
    if (!figure.label.empty()) text += fmt::format(" {}", figure.value);
  }
  return text;
}

class Walker {
 public:
  Walker(const Registry& registry, std::string root) : registry_(registry), root_(std::move(root)) {}

  StoredTree walk() && {
    visit(root_, 0);
    std::ranges::sort(tree_.runs, {},
                      [](const StoredRun& run) { return std::tie(run.summary.start, run.folder); });
    return std::move(tree_);
  }

 private:
  void visit(const std::string& folder, int depth) {
    if (!visited_.insert(fs::canonical(folder)).second || depth > 16) return;
    if (path_exists(join_path(folder, kSearchFile))) tree_.searches.push_back(join_path(folder, kSearchFile));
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
        read_configuration(registry_, run);
        if (!run.keys.contains("workflow.generate_data") ||
            lower(run.keys["workflow.generate_data"]) != "true")
          throw failure("it has no summary: it failed, or is still running");
      }
      if (!has_summary || !read_run(registry_, run)) return tree_.generation_logs.push_back(folder);
      if (!fingerprints_.insert(fingerprint(run)).second) throw failure("it is a copy of another run");
      tree_.runs.push_back(std::move(run));
    } catch (const Error& error) {
      tree_.left_out.emplace_back(run.name, error.cause);
    }
  }

  const Registry& registry_;
  std::string root_;
  std::set<std::string> visited_;
  std::set<std::string> fingerprints_;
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
  return kind->rank_noun == "accelerator" && last != workload &&
                 last.find_first_of("0123456789") != std::string::npos &&
                 std::isalpha(static_cast<unsigned char>(last[0])) != 0
             ? last
             : "";
}

std::string StoredRun::model() const {
  if (workload.empty()) return "unknown";
  return accelerator().empty() ? workload : workload.substr(0, workload.rfind('_'));
}

StoredTree read_tree(const Registry& registry, const std::string& root) {
  if (std::error_code ignored; !fs::is_directory(root, ignored))
    throw usage_error(root + " is no folder", "give the folder that --results-dir named, or one above it");
  return Walker(registry, join_path(root, ".")).walk();
}

}  // namespace feedbench
