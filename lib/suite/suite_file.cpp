#include "suite/suite_file.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/input_file.hpp"
#include "bench/labels.hpp"
#include "config/parse.hpp"
#include "config/yaml_input.hpp"

namespace feedbench {
namespace {

constexpr size_t kMostParts = 32;
constexpr std::string_view kParamsPrefix = "params.";
constexpr const char* kShapeOfSuiteFile =
    "a suite file has `parts`, a list in which each entry is a workload, or a map of `workload`, `name` and "
    "`params`; it may also have `max_size`, `run_time` and `format_version`";

/// A built-in workload's name stays as it is.
std::string workload_beside(const std::string& suite_path, const std::string& workload) {
  const std::string path = join_path(parent_path(suite_path), parse_path(workload));
  const bool is_file = contains(workload, "/") || workload.ends_with(".yaml") || workload.ends_with(".yml");
  return is_file ? path : workload;
}

/// Its errors, like those of the next two functions, complete "KEY …".
SuitePart part_of(const Record& entry, const std::string& suite_path) {
  SuitePart part;
  for (const auto& [key, value] : entry) {
    if (key.empty() || key == "workload") {
      part.workload = workload_beside(suite_path, value);
    } else if (key == "name") {
      part.name = trim(value);
    } else if (key.starts_with(kParamsPrefix)) {
      part.params.emplace_back(key.substr(kParamsPrefix.size()), value);
    } else if (key == "params") {
      throw usage_error("has `params` that are no map",
                        "write them as in `params: {reader.read_threads: 16}`");
    } else {
      throw usage_error(fmt::format("has an entry with the unknown key {:.100}", key), kShapeOfSuiteFile);
    }
  }
  if (part.workload.empty()) throw usage_error("has an entry without a workload", kShapeOfSuiteFile);
  if (part.name.empty()) part.name = std::filesystem::path(part.workload).stem();
  try {
    Labels one_line;
    add_label(one_line, "name=" + part.name);
  } catch (const Error& error) {
    throw usage_error("has a name that " + error.cause, error.fix);
  }
  return part;
}

std::vector<SuitePart> parts_of(const Setting& list, const std::string& suite_path) {
  if (list.form != Setting::Form::kList) throw usage_error("is no list", kShapeOfSuiteFile);
  const Records entries = records_in_text(list.list_text);
  if (entries.empty() || entries.size() > kMostParts) {
    throw usage_error(
        fmt::format("has {}, and must have from 1 to {}", counted(entries.size(), "entry"), kMostParts),
        "leave it out for the usual parts, or divide it among several suites");
  }
  std::vector<SuitePart> parts;
  for (const Record& entry : entries) {
    SuitePart part = part_of(entry, suite_path);
    if (std::ranges::count(parts, part.name, &SuitePart::name) > 0)
      throw usage_error("has two entries that are called " + part.name, "give each a `name` of its own");
    parts.push_back(std::move(part));
  }
  return parts;
}

void take_setting(SuiteFile& suite, const Setting& setting, const std::string& path) {
  if (setting.spelling == "parts") {
    suite.parts = parts_of(setting, path);
  } else if (setting.spelling == "max_size") {
    if (parse_digits(setting.value).value_or(kMiB) < kMiB)
      throw usage_error("has no unit", "give a size such as 300GiB");
    suite.most_bytes = parse_number(setting.value, Unit::kBytes, kMiB, 1e18);
  } else if (setting.spelling == "run_time") {
    suite.run_seconds = parse_number(setting.value, Unit::kLongTime, 0.1, 86400);
  } else if (setting.spelling != "format_version") {
    throw usage_error("is no key of a suite file", kShapeOfSuiteFile);
  } else if (setting.value != "1") {
    throw usage_error("is not 1, the only version that this feedbench reads", "use a newer feedbench");
  }
}

}  // namespace

SuiteFile usual_suite() {
  // The default reader of a model differs between mounts and buckets, which could then not be compared.
  return {
      .parts = {{.name = "training on large files", .workload = "resnet50_h100"},
                {.name = "training on small files", .workload = "retinanet_b200"},
                {.name = "checkpoints", .workload = "llama3-8b"},
                {.name = "model loading",
                 .workload = "load-llama3-8b",
                 .params = {{"model_load.reader", "streamer"}}},
                {.name = "KV cache", .workload = "kvcache-blocks", .params = {{"kvcache.preset", "vllm"}}},
                {.name = "vector search", .workload = "diskann-100m"}}};
}

SuiteFile read_suite_file(const std::string& path) {
  const std::string text =
      read_text_input(path, {.what = "suite file", .limit = kLargestYaml, .fix = "check the path of --file"});
  FlatYaml yaml;
  try {
    yaml = flatten_file(text, path);
  } catch (const Error& error) {
    // The parser's own advice is about workloads.
    throw usage_error(error.cause,
                      fmt::format("mend the file, indenting with spaces: {}", kShapeOfSuiteFile));
  }

  SuiteFile suite = usual_suite();
  Strings seen;
  for (const Setting& setting : yaml.leaves) {
    try {
      if (has(seen, setting.spelling)) throw usage_error("is given twice", "keep one of the two");
      seen.push_back(setting.spelling);
      take_setting(suite, setting, path);
    } catch (const Error& error) {
      throw usage_error(fmt::format("{}: {:.100} {}", setting.origin, setting.spelling, error.cause),
                        error.fix);
    }
  }
  return suite;
}

}  // namespace feedbench
