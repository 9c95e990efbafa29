#include "record.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "content.hpp"
#include "storage/records.hpp"

namespace feedbench {
namespace {

constexpr int kFormatVersion = 1;
/// Of a record with a reduction, whose files the first release would take for damaged.
constexpr int kReducedFormatVersion = 2;
/// Of a record with PyTorch's layout, which may have a reduction too.
constexpr int kPyTorchFormatVersion = 3;
/// A load computes each rank's files, so a damaged count must not be taken as it is.
constexpr uint64_t kMostRecordedRanks = 1'000'000;
constexpr const char* kRecordEnding = ".json";

/// The numbers in a record's name: {2, 10} for "global_epoch2_step10.json".
std::vector<uint64_t> epoch_and_step_in(std::string_view file) {
  constexpr const char* kBetweenNumbers = "abcdefghijklmnopqrstuvwxyz_.";
  std::vector<uint64_t> numbers;
  for (const auto& digits : split(file, kBetweenNumbers)) numbers.push_back(parse_digits(digits).value_or(0));
  return numbers;
}

/// The recorded checkpoints among those that the command `checkpoint` saves, whose steps count from 1. The
/// first may be gone, since checkpoint.keep_last removes them.
Strings probe_recorded_checkpoints(Storage& storage, const std::string& checkpoint_folder) {
  Strings names;
  uint64_t last_found = 0;
  for (uint64_t step = 1; step <= last_found + kLongestProbedGap; ++step) {
    const std::string name = checkpoint_name(/*epoch=*/1, step);
    if (!storage.size(record_path(checkpoint_folder, name))) continue;
    names.push_back(name);
    last_found = step;
  }
  return names;
}

}  // namespace

bool is_checkpoint_file(std::string_view name, CheckpointSettings::Layout layout) {
  if (layout == CheckpointSettings::Layout::kDeepSpeed) return name.ends_with(".pt");
  return name.ends_with(".distcp") || name == kMetadataFile || name == kMetadataDraft;
}

std::string records_folder(const std::string& checkpoint_folder) {
  return join_path(checkpoint_folder, ".feedbench");
}

std::string record_path(const std::string& checkpoint_folder, const std::string& name) {
  return join_path(records_folder(checkpoint_folder), name + kRecordEnding);
}

Strings list_recorded_checkpoints(Storage& storage, const std::string& checkpoint_folder) {
  if (!storage.can_list(checkpoint_folder)) return probe_recorded_checkpoints(storage, checkpoint_folder);
  // Sorted as text, step 10 would come before step 2.
  std::map<std::vector<uint64_t>, std::string> by_epoch_and_step;
  storage.list(records_folder(checkpoint_folder), [&](std::string_view file, bool) {
    if (!file.starts_with("global_epoch") || !file.ends_with(kRecordEnding)) return;
    const std::string_view name = file.substr(0, file.rfind(kRecordEnding));
    by_epoch_and_step[epoch_and_step_in(file)] = name;
  });
  Strings names;
  for (const auto& [numbers, name] : by_epoch_and_step) names.push_back(name);
  return names;
}

std::optional<CheckpointRecord> read_record(Storage& storage, const std::string& path) {
  const auto text = read_published(storage, path);
  if (!text) return std::nullopt;
  constexpr const char* kFix = "remove it and its checkpoint, or choose another folder";
  const auto damaged = [&](std::string_view why) {
    return failure(ErrorCode::kDamaged, fmt::format("{} is damaged: {}", path, why), kFix);
  };
  try {
    const auto json = parse_json(*text, path, kFix);
    const bool is_reduced = json.at("format_version") == kReducedFormatVersion;
    const bool is_of_pytorch = json.at("format_version") == kPyTorchFormatVersion;
    if (json.at("format_version") != kFormatVersion && !is_reduced && !is_of_pytorch) {
      throw failure(ErrorCode::kUnsupported,
                    fmt::format("{} has format version {}", path, json.at("format_version").dump()),
                    "use the newer feedbench that wrote it");
    }
    CheckpointRecord record{.complete = json.at("complete"),
                            .seed = json.at("seed"),
                            .files = json.at("files").get<CheckpointFiles>(),
                            .in_users_folder = json.value("in_users_folder", false),
                            .saved_by_time = json.value("saved_by_time", false)};
    if (is_reduced || (is_of_pytorch && json.contains("payload")))
      record.reduction = Reduction::from_json(json.at("payload"));
    if (is_of_pytorch) {
      record.layout = CheckpointSettings::Layout::kPyTorch;
      record.ranks = json.at("ranks");
      if (record.ranks == 0 || record.ranks > kMostRecordedRanks)
        throw damaged("its number of ranks cannot be right");
    }
    // These names decide what is removed, so each must be a checkpoint's file inside the checkpoint's folder.
    for (const auto& [file, size] : record.files) {
      if (contains(file, "/") || !is_checkpoint_file(file, record.layout)) throw damaged("it names " + file);
    }
    return record;
  } catch (const nlohmann::json::exception& error) {
    throw damaged(error.what());
  } catch (const std::invalid_argument& error) {
    throw damaged(error.what());
  }
}

bool is_saved_file(Storage& storage, const std::string& checkpoint_folder, const std::string& name,
                   const CheckpointRecord& record, const std::string& file) {
  const std::string final_name = file == kMetadataDraft ? kMetadataFile : file;
  const auto recorded = record.files.find(final_name);
  if (recorded == record.files.end()) return false;
  const CheckpointFileContent content{.seed = record.seed,
                                      .checkpoint = name,
                                      .file = final_name,
                                      .size = recorded->second,
                                      .reduction = record.reduction};
  const std::string path = join_path(checkpoint_folder, name + "/" + file);
  // The save may have failed at an object that it could not see. Unlike a crash on a file system, it cannot
  // have left an empty file, or zeros.
  if (!record.complete && storage.commits_atomically()) return content.has_written(storage, path);
  return !content.is_replaced(storage, path);
}

void write_record(Storage& storage, const std::string& path, const CheckpointRecord& record) {
  nlohmann::json json{{"format_version", kFormatVersion},
                      {"complete", record.complete},
                      {"seed", record.seed},
                      {"files", record.files}};
  if (record.in_users_folder) json["in_users_folder"] = true;
  if (record.saved_by_time) json["saved_by_time"] = true;
  if (!record.reduction.is_none()) {
    json["format_version"] = kReducedFormatVersion;
    json["payload"] = record.reduction.to_json();
  }
  if (record.layout == CheckpointSettings::Layout::kPyTorch)
    json.update({{"format_version", kPyTorchFormatVersion}, {"layout", "dcp"}, {"ranks", record.ranks}});
  publish_and_check(storage, path, json.dump(2) + "\n");
}

}  // namespace feedbench
