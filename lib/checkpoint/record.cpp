#include "record.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

constexpr int kFormatVersion = 1;

}  // namespace

std::string records_folder(const std::string& checkpoint_folder) {
  return join_path(checkpoint_folder, ".feedbench");
}

std::string record_path(const std::string& checkpoint_folder, const std::string& name) {
  return join_path(records_folder(checkpoint_folder), name + ".json");
}

std::optional<Record> read_record(Storage& storage, const std::string& path) {
  const auto text = read_small_file(storage, path);
  if (!text) return std::nullopt;
  constexpr const char* kFix = "remove it and its checkpoint, or choose another folder";
  const auto damaged = [&](std::string_view why) {
    return failure(ErrorCode::kDamaged, fmt::format("{} is damaged: {}", path, why), kFix);
  };
  try {
    const auto json = parse_json(*text, path, kFix);
    if (json.at("format_version") != kFormatVersion) {
      throw failure(ErrorCode::kUnsupported,
                    fmt::format("{} has format version {}", path, json.at("format_version").dump()),
                    "use the newer feedbench that wrote it");
    }
    Record record{json.at("complete"), json.at("seed"), json.at("files").get<CheckpointFiles>(),
                  json.value("in_users_folder", false)};
    // These names decide what is removed.
    for (const auto& file : record.files) {
      if (contains(file.first, "/") || !file.first.ends_with(".pt")) throw damaged("it names " + file.first);
    }
    return record;
  } catch (const nlohmann::json::exception& error) {
    throw damaged(error.what());
  }
}

void write_record(Storage& storage, const std::string& path, const Record& record) {
  nlohmann::json json{{"format_version", kFormatVersion},
                      {"complete", record.complete},
                      {"seed", record.seed},
                      {"files", record.files}};
  if (record.in_users_folder) json["in_users_folder"] = true;
  publish_and_check(storage, path, json.dump(2) + "\n");
}

}  // namespace feedbench
