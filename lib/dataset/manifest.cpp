#include "dataset/manifest.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "base/clock.hpp"
#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "storage/records.hpp"

namespace feedbench {
namespace {

/// Of the record of damaged files, and of the manifest of a dataset that the first release could write.
constexpr int kFormatVersion = 1;
/// Of any other manifest. The first release would take such a dataset's files for damaged.
constexpr int kLaterFormatVersion = 2;
/// A stored count above this is taken for damage. No key takes a larger one.
constexpr double kLargestStoredCount = 1e10;
/// In bytes. A stored record length above this is taken for damage.
constexpr double kLargestStoredRecord = 1e12;

/// The formats' own options that format version 1 stores in every manifest, with their defaults. Any other
/// option is stored only where it is set.
FormatOptions options_always_stored() {
  return {{"chunk_side", uint64_t{0}},
          {"chunk_dims", Dims()},
          {"max_shape", Dims()},
          {"num_dset_per_record", uint64_t{1}},
          {"raw_images", false}};
}

/// The members of a stored dataset that all formats share. The formats' own options stand beside them.
Json common_members(const DatasetSpec& spec) {
  const Encoding& encoding = spec.kind.encoding;
  return {{"format", spec.kind.format},
          {"file_prefix", spec.kind.prefix},
          {"compression", encoding.compression},
          {"compression_level", encoding.level},
          {"record_dims", encoding.dims},
          {"record_element_type", encoding.element_type},
          {"num_samples_per_file", spec.kind.samples_per_file},
          {"record_length_bytes", spec.kind.record_length},
          {"record_length_bytes_stdev", spec.kind.record_length_stdev},
          {"num_files_train", spec.files[kTrain]},
          {"num_files_eval", spec.files[kValid]},
          {"num_subfolders_train", spec.subfolders[kTrain]},
          {"num_subfolders_eval", spec.subfolders[kValid]}};
}

Json distribution_to_json(const SizeDistribution& distribution) {
  if (distribution.table.empty()) return {{"mean", distribution.mean}, {"stdev", distribution.stdev}};
  Json json{{"quantiles", text_of_quantiles(distribution.table)}};
  if (distribution.is_even) json["even"] = true;
  return json;
}

/// The members that format version 2 adds. Each is an object, and is stored only where it is set.
Json later_members(const DatasetKind& kind) {
  Json json = Json::object();
  if (!kind.encoding.reduction.is_none()) json["payload"] = kind.encoding.reduction.to_json();
  if (kind.sample_sizes.is_set()) json["sample_sizes"] = distribution_to_json(kind.sample_sizes);
  if (kind.file_samples.is_set()) json["file_samples"] = distribution_to_json(kind.file_samples);
  return json;
}

bool needs_later_version(const DatasetSpec& spec) {
  const DatasetKind& kind = spec.kind;
  const bool is_later_format = has({"webdataset", "parquet", "tokens", "pattern"}, kind.format) ||
                               (kind.format == "tfrecord" && kind.encoding.compressed());
  return is_later_format || !later_members(kind).empty();
}

Json spec_to_json(const DatasetSpec& spec) {
  Json json = common_members(spec);
  json.update(later_members(spec.kind));
  FormatOptions options = spec.kind.encoding.options;
  options.merge(options_always_stored());
  for (const auto& [name, option] : options)
    json[name] = std::visit([](const auto& value) { return Json(value); }, option);
  return json;
}

// The functions from here to `manifest_from_json` throw a plain exception for a member that is missing or
// wrong. `parse_manifest` turns that into an Error which names the file.

uint64_t count_in(const Json& json, const std::string& key) {
  const Json& value = json.at(key);
  if (!value.is_number_unsigned() || value > kLargestStoredCount)
    throw std::invalid_argument(fmt::format("{} is no count", key));
  return value.get<uint64_t>();
}

FormatOption option_in(const Json& json, const std::string& key) {
  const Json& value = json.at(key);
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_string()) return value.get<std::string>();
  if (value.is_array()) return value.get<Dims>();
  return count_in(json, key);
}

/// The format's own options: every member that is not common to all formats, unless it is at its default.
FormatOptions options_from_json(const Json& json) {
  const Json common = common_members({});
  FormatOptions options;
  for (const auto& member : json.items()) {
    const bool is_later_member = member.value().is_object();
    if (!common.contains(member.key()) && !is_later_member)
      options[member.key()] = option_in(json, member.key());
  }
  for (const auto& [name, fallback] : options_always_stored()) {
    const FormatOption stored = option_in(json, name);
    if (stored.index() != fallback.index()) throw std::invalid_argument(name + " has the wrong type");
    if (stored == fallback) options.erase(name);
  }
  if (count_in(json, "num_dset_per_record") == 0) throw std::invalid_argument("a size is out of range");
  return options;
}

/// The distribution under that key, if there is one.
SizeDistribution distribution_in(const Json& json, const char* key) {
  SizeDistribution distribution;
  if (!json.contains(key)) return distribution;
  const Json& stored = json.at(key);
  if (stored.contains("quantiles")) {
    quantiles(distribution.table, kLargestStoredRecord, Unit::kNone)
        .store(stored.at("quantiles").get<std::string>());
    distribution.is_even = stored.value("even", false);
  } else {
    distribution = {.mean = stored.at("mean"), .stdev = stored.at("stdev")};
  }
  const bool is_in_range =
      distribution.expected() >= 1 && std::max(distribution.mean, distribution.stdev) <= kLargestStoredRecord;
  if (!distribution.is_set() || !is_in_range) throw std::invalid_argument("a size is out of range");
  return distribution;
}

/// Refuses values that no workload can have.
void check_stored_kind(const DatasetKind& kind) {
  const Encoding& encoding = kind.encoding;
  const bool is_length_wrong =
      kind.record_length < 1 || kind.record_length > kLargestStoredRecord || kind.record_length_stdev < 0;
  const bool is_array_wrong =
      std::ranges::count(encoding.dims, 0) > 0 || !has(element_type_names(), encoding.element_type);
  const bool has_too_many_draws = kind.sample_sizes.is_set() && kind.samples_per_file > kMostDrawnSamples;
  if (kind.samples_per_file == 0 || has_too_many_draws || is_length_wrong || is_array_wrong)
    throw std::invalid_argument("a size is out of range");
  // These names decide what --replace removes, so they must not lead out of the data folder.
  if (contains(kind.prefix, "/") || contains(kind.format, "/"))
    throw std::invalid_argument("a file name has a slash");
}

DatasetSpec spec_from_json(const Json& json) {
  const auto count = [&](const char* key) { return count_in(json, key); };
  const Encoding encoding{.compression = json.at("compression"),
                          .level = count("compression_level"),
                          .dims = json.at("record_dims"),
                          .element_type = json.at("record_element_type"),
                          .options = options_from_json(json)};
  DatasetSpec spec{.kind = {.format = json.at("format"),
                            .prefix = json.at("file_prefix"),
                            .encoding = encoding,
                            .samples_per_file = count("num_samples_per_file"),
                            .record_length = json.at("record_length_bytes"),
                            .record_length_stdev = json.at("record_length_bytes_stdev"),
                            .sample_sizes = distribution_in(json, "sample_sizes"),
                            .file_samples = distribution_in(json, "file_samples")},
                   .files = {count("num_files_train"), count("num_files_eval")},
                   .subfolders = {count("num_subfolders_train"), count("num_subfolders_eval")}};
  if (json.contains("payload")) spec.kind.encoding.reduction = Reduction::from_json(json.at("payload"));
  check_stored_kind(spec.kind);
  return spec;
}

Manifest manifest_from_json(const Json& json, bool complete) {
  Manifest manifest{.spec = spec_from_json(json.at("dataset")),
                    .id = json.at("id"),
                    .bytes = json.at("bytes"),
                    .complete = complete};
  for (const Json& earlier : json.value("earlier", Json::array()))
    manifest.earlier.push_back(spec_from_json(earlier));
  manifest.discard_earlier = json.value("discard_earlier", false);
  manifest.names_unproven = json.value("names_unproven", false);
  manifest.encoder = json.value("encoder", "");
  manifest.users_folders = json.value("users_folders", std::set<std::string>());
  return manifest;
}

Manifest parse_manifest(const std::string& text, const std::string& path, bool complete) {
  constexpr const char* kFix = "delete it: run then finds the files by listing the folder";
  try {
    const Json json = parse_json(text, path, kFix);
    const Json& stored_version = json.at("format_version");
    if (stored_version != kFormatVersion && stored_version != kLaterFormatVersion) {
      throw failure(ErrorCode::kUnsupported,
                    fmt::format("{} has format version {}, and this feedbench reads up to version {}", path,
                                stored_version.dump(), kLaterFormatVersion),
                    "use the newer feedbench that wrote it");
    }
    return manifest_from_json(json, complete);
  } catch (const std::exception& error) {
    if (current_error().code == ErrorCode::kUnsupported) throw;
    throw failure(ErrorCode::kDamaged, fmt::format("{} is damaged: {}", path, error.what()), kFix);
  }
}

}  // namespace

std::string manifest_path(const std::string& data_folder, bool complete) {
  return join_path(data_folder, complete ? "feedbench-manifest.json" : "feedbench-incomplete.json");
}

std::string damage_path(const std::string& data_folder) {
  return join_path(data_folder, "feedbench-damaged.json");
}

std::optional<Manifest> read_manifest(Storage& storage, const std::string& data_folder) {
  // Both files exist when a job was cut short while it changed the state. The dataset is then incomplete.
  for (const bool complete : {false, true}) {
    const std::string path = manifest_path(data_folder, complete);
    const std::optional<std::string> text = read_published(storage, path);
    if (text) return parse_manifest(*text, path, complete);
  }
  return std::nullopt;
}

bool sees_incomplete_manifest(Storage& storage, const std::string& data_folder, const std::string& id) {
  constexpr int kAttempts = 20;
  constexpr std::chrono::milliseconds kRetryDelay{150};
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const auto seen = read_manifest(storage, data_folder);
    if (seen && !seen->complete && seen->id == id) return true;
    sleep_until(Clock::now() + kRetryDelay);
  }
  return false;
}

void require_complete(const Manifest& manifest, const std::string& data_folder) {
  if (manifest.complete) return;
  throw failure(
      fmt::format("the dataset in {} is incomplete: its datagen failed, was stopped or is still running",
                  data_folder),
      "repeat " + by_program("the same datagen command", generating_command()) + ", which resumes");
}

void write_manifest(Storage& storage, const std::string& data_folder, const Manifest& manifest) {
  const bool is_later =
      needs_later_version(manifest.spec) || std::ranges::any_of(manifest.earlier, needs_later_version);
  Json json{{"format_version", is_later ? kLaterFormatVersion : kFormatVersion},
            {"written_by", "feedbench " + version()},
            {"id", manifest.id},
            {"dataset", spec_to_json(manifest.spec)},
            {"bytes", manifest.bytes}};
  for (const DatasetSpec& earlier : manifest.earlier) json["earlier"].push_back(spec_to_json(earlier));
  if (!manifest.encoder.empty()) json["encoder"] = manifest.encoder;
  if (!manifest.users_folders.empty()) json["users_folders"] = manifest.users_folders;
  if (!manifest.earlier.empty()) json["discard_earlier"] = manifest.discard_earlier;
  if (manifest.names_unproven) json["names_unproven"] = true;
  publish_and_check(storage, manifest_path(data_folder, manifest.complete), json.dump(2) + "\n");
  remove_published(storage, manifest_path(data_folder, !manifest.complete));
  storage.sync_names(data_folder);
}

FileIndices read_damage(Storage& storage, const std::string& data_folder, const std::string& id) {
  const std::string path = damage_path(data_folder);
  const auto text = read_published(storage, path);
  if (!text) return {};
  try {
    const Json json = parse_json(*text, path, "");
    if (json.at("format_version") != kFormatVersion)
      throw std::invalid_argument("its format version is unknown");
    FileIndices files;
    for (const Split split : kSplits) {
      for (const Json& index : json.at(split_name(split))) files.emplace(split, index.get<uint64_t>());
    }
    return json.at("id") == id ? files : FileIndices();
  } catch (const std::exception& error) {
    throw failure(ErrorCode::kDamaged, fmt::format("{} is damaged: {}", path, error.what()),
                  "run " + feedbench_command("verify") + ", which writes it anew");
  }
}

void write_damage(Storage& storage, const std::string& data_folder, const std::string& id,
                  const FileIndices& files) {
  const std::string path = damage_path(data_folder);
  if (files.empty()) {
    const bool has_copy = !storage.commits_atomically() && storage.size(spare_copy_path(path));
    if (has_copy || storage.size(path)) remove_published(storage, path);
    return;
  }
  Json json{
      {"format_version", kFormatVersion}, {"id", id}, {"train", Json::array()}, {"valid", Json::array()}};
  for (const auto& [split, index] : files) json[split_name(split)].push_back(index);
  publish_and_check(storage, path, json.dump() + "\n");
}

void remove_records(Storage& storage, const std::string& data_folder) {
  remove_published(storage, damage_path(data_folder));
  remove_published(storage, manifest_path(data_folder, /*complete=*/true));
  remove_published(storage, manifest_path(data_folder, /*complete=*/false));
}

}  // namespace feedbench
