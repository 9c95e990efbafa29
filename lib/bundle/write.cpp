#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/version.hpp"
#include "bundle/bundle.hpp"
#include "config/yaml_input.hpp"
#include "os/process.hpp"
#include "report/result.hpp"
#include "results/json_input.hpp"
#include "tree.hpp"

namespace feedbench {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExample = "configs/system.yaml is an example";

/// Where a word that introduces a secret ends, if the text has one.
size_t secret_mark(std::string_view text) {
  const std::string plain = lower(text);
  size_t first = std::string::npos;
  for (const char* word :
       {"access_key", "secret", "password", "passwd", "session_token", "api_key", "api_token"}) {
    if (const size_t at = plain.find(word); at != std::string::npos) first = std::min(first, at);
  }
  return first;
}

std::string without_secrets(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    const size_t mark = secret_mark(line);
    const size_t after =
        mark == std::string::npos
            ? mark
            : line.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_'\"", mark);
    if (after == std::string::npos || !contains("=:", line.substr(after, 1))) {
      out += line;
      continue;
    }
    // An item that YAML has quoted must still end with its quote.
    const std::string_view quote = trim(line).starts_with("- '")    ? "'"
                                   : trim(line).starts_with("- \"") ? "\""
                                                                    : "";
    out += fmt::format("{}{}REDACTED{}\n", line.substr(0, after + 1), line[after] == ':' ? " " : "", quote);
  }
  return out;
}

struct System {
  std::string organization;
  std::string name;
  Json description;
};

System read_system(const std::string& path) {
  const auto text = read_file(path, kMiB);
  if (!text) throw usage_error(system_failure("read the system file", path).cause, kExample);
  System system;
  std::map<std::string, std::string> origins;
  for (const Setting& leaf : flatten_file(*text, path)) {
    const std::string key = lower(leaf.spelling);
    if (!origins.emplace(key, leaf.origin).second)
      throw usage_error(fmt::format("{}: {} is given twice, first at {}", leaf.origin, key, origins[key]),
                        "keep one of the two");
    if (secret_mark(key) != std::string::npos)
      throw usage_error(fmt::format("{}: {} looks like a secret", leaf.origin, key),
                        "remove it: a bundle is for others to read");
    if (key == "organization" || key == "name") {
      if (leaf.value.empty() || leaf.value.starts_with('.') || leaf.value.size() > 100 ||
          leaf.value.find_first_of("/\\\n") != std::string::npos) {
        throw usage_error(fmt::format("{}: {} cannot be a folder's name", leaf.origin, key),
                          "use up to 100 characters, with no slash and no dot in front");
      }
      (key == "name" ? system.name : system.organization) = leaf.value;
    } else {
      system.description[key.starts_with("storage.") ? "storage" : "other"]
                        [key.substr(key.starts_with("storage.") ? key.find('.') + 1 : 0)] = leaf.value;
    }
  }
  if (system.name.empty() || system.organization.empty() || !system.description.contains("storage")) {
    throw usage_error(path + " lacks an organization, a name or a map `storage`", kExample);
  }
  return system;
}

Json clients_of(const StoredRun& run) {
  const Json summary = read_json(join_path(run.folder, "summary.json"));
  Json json{{"hosts", run.summary.host_count},
            {"memory_GB", run.clients.memory_gib},
            {"cpus", member_list(summary, "host_cpu_count")},
            {"processor", member_text(summary, "host_cpuinfo/model name")},
            {"details", Json::array()}};
  for (const Json& host : member_list(summary, "feedbench/hosts")) {
    Json& entry = json["details"].emplace_back(Json::object());
    for (const char* key : {"hostname", "kernel", "usable_memory_GB", "file_system", "links"}) {
      if (host.is_object() && host.contains(key)) entry[key] = host[key];
    }
  }
  return json;
}

void put(const std::string& path, const std::string& text) {
  make_folders(parent_path(path));
  Descriptor file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  write_all(file.get(), text, path);
  close_file(std::move(file), path);
}

/// Only the files of a result are taken, whatever else lies beside them.
void copy_run(const std::string& from, const std::string& to) {
  make_folders(to);
  for (const auto& entry : fs::directory_iterator(from)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || !entry.is_regular_file()) continue;
    if (name == "summary.json" || name.ends_with("_output.json") || name.ends_with("per_epoch_stats.json"))
      fs::copy_file(entry.path(), join_path(to, name));
    if (name.ends_with(".log"))
      put(join_path(to, name), without_secrets(read_file(entry.path(), kGiB).value_or("")));
  }
  const std::string configs = config_folder_of(from);
  for (const std::string name : {"config.yaml", "overrides.yaml"}) {
    if (const auto text = configs.empty() ? std::nullopt : read_file(join_path(configs, name)))
      put(join_path(to, "configs/" + name), without_secrets(*text));
  }
}

std::string unused(const std::string& path) {
  std::string candidate = path;
  for (int number = 2; path_exists(candidate); ++number) candidate = fmt::format("{}-{}", path, number);
  return candidate;
}

std::string add_result(const Registry& registry, const std::string& root, const System& system,
                       const Result& result, const StoredTree& tree) {
  const StoredRun& first = result.first();
  const std::string home =
      fmt::format("{}/{}/{}", root, result.rules.division == "none" ? "other" : result.rules.division,
                  system.organization);
  std::string name = first.model() + (first.accelerator().empty() ? "" : "-" + first.accelerator());
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  const std::string folder = unused(fmt::format("{}/results/{}/{}", home, system.name, name));
  for (size_t i = 0; i < result.runs.size(); ++i)
    copy_run(result.runs[i].folder, fmt::format("{}/run{}", folder, i + 1));
  write_report(registry, folder, result.rules.edition, folder);
  if (!path_exists(home + "/code")) {
    put(home + "/code/README.md",
        fmt::format(
            "Packed by feedbench {}. Each summary names the version that measured it, where feedbench did.\n"
            "`feedbench bundle --check` recomputes the figures. This is not an official MLPerf result.\n",
            version()));
    make_folders(home + "/generation_logs");
    for (size_t i = 0; i < tree.generation_logs.size(); ++i)
      copy_run(tree.generation_logs[i], fmt::format("{}/generation_logs/datagen{}", home, i + 1));
  }
  const std::string path = fmt::format("{}/systems/{}.json", home, system.name);
  Json json = path_exists(path) ? read_json(path)
                                : Json{{"organization", system.organization}, {"name", system.name}};
  json.update(system.description);
  json["clients"][fs::path(folder).filename().string()] = clients_of(first);
  put(path, text_of(json));
  return fs::path(folder).lexically_relative(root);
}

}  // namespace

std::map<std::string, std::string> checksums_below(const std::string& root) {
  std::map<std::string, std::string> sums;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    const std::string name = entry.path().lexically_relative(root);
    if ((entry.is_directory() && !entry.is_symlink()) || name == kChecksums) continue;
    if (entry.is_symlink() || !entry.is_regular_file())
      throw failure(entry.path().string() + " is no plain file", "a bundle holds only files and folders");
    const auto text = read_file(entry.path(), SIZE_MAX);
    if (!text) throw system_failure("read", entry.path().string());
    sums[name] = sha256_hex(*text);
  }
  return sums;
}

void run_tar(Strings arguments) {
  arguments.insert(arguments.begin(), {"tar", "--force-local"});
  const Completed done = run_command({arguments, {}}, std::nullopt);
  if (done.status != 0)
    throw failure(fmt::format("tar failed: {}", trim(done.errors)),
                  "check the archive, the free space, and that GNU tar and gzip are installed");
}

Printed write_bundle(const Registry& registry, const std::string& results, const std::string& system_file,
                     const std::string& edition, const std::string& output_folder) {
  const System system = read_system(system_file);
  StoredTree tree = read_tree(registry, results);
  const std::vector<Result> found = results_of(registry, tree, results, {.edition = edition});
  if (const auto& goal = found.front().first().summary.goal; goal && !found.front().met_goal()) {
    throw failure(fmt::format("{} holds no run that met its {} target", results, goal->label),
                  fmt::format("`feedbench find-max` finds a number of {}s that does", goal->load.noun));
  }
  const std::string name = system.organization + "-" + system.name;
  const std::string root = join_path(output_folder, name);
  const std::string archive = root + ".tar.gz";
  if (path_exists(root) || path_exists(archive))
    throw usage_error(fmt::format("{} or its archive exists", root),
                      "remove it, or choose another --output-dir");

  Printed printed;
  Json record{{"format_version", kBundleVersion},
              {"written_by", "feedbench " + version()},
              {"results", Json::array()}};
  for (const auto& [run, reason] : tree.left_out)
    printed.warnings.push_back(fmt::format("{} is left out: {}", run, reason));
  try {
    for (const Result& result : found) {
      if (!result.counts())
        printed.warnings.push_back(
            fmt::format("{}: {}. {}", result.title(), result.progress(), result.standing()));
      if (!result.met_goal()) continue;
      const std::string folder = add_result(registry, root, system, result, tree);
      record["results"].push_back({{"folder", folder},
                                   {"edition", result.rules.edition},
                                   {"division", result.rules.division},
                                   {"counts", result.counts()}});
      printed.text += fmt::format("{}: {}\n", folder, result.progress());
    }
    put(join_path(root, kBundleRecord), text_of(record));
    std::string lines;
    for (const auto& [file, sum] : checksums_below(root)) lines += fmt::format("{}  {}\n", sum, file);
    put(join_path(root, kChecksums), lines);
    run_tar({"--owner=0", "--group=0", "-czf", archive, "-C", output_folder, "./" + name});
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(root, ignored);
    fs::remove(archive, ignored);
    throw;
  }
  record.update({{"folder", root}, {"archive", archive}});
  printed.text += fmt::format("Wrote {} and {}\n", root, archive);
  printed.json = text_of(record);
  return printed;
}

}  // namespace feedbench
