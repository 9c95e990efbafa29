#include "dataset/manifest.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/version.hpp"

namespace feedbench {
namespace {

using Json = nlohmann::ordered_json;
constexpr int kFormatVersion = 1;

std::string record_path(const std::string& data_folder, bool complete) {
  return join_path(data_folder, complete ? "feedbench-manifest.json" : "feedbench-incomplete.json");
}

Json to_json(const DatasetSpec& spec) {
  return {{"format", spec.kind.format},
          {"file_prefix", spec.kind.prefix},
          {"compression", spec.kind.compression},
          {"num_samples_per_file", spec.kind.samples_per_file},
          {"record_length_bytes", spec.kind.record_length},
          {"record_length_bytes_stdev", spec.kind.record_length_stdev},
          {"num_files_train", spec.files[kTrain]},
          {"num_files_eval", spec.files[kValid]},
          {"num_subfolders_train", spec.subfolders[kTrain]},
          {"num_subfolders_eval", spec.subfolders[kValid]}};
}

DatasetSpec spec_from(const Json& json) {
  const auto count = [&](const char* key) {
    if (!json.at(key).is_number_unsigned() || json.at(key) > 1e10)
      throw std::invalid_argument(fmt::format("{} is no count", key));
    return json.at(key).get<uint64_t>();
  };
  DatasetSpec spec{
      {json.at("format"), json.at("file_prefix"), json.at("compression"), count("num_samples_per_file"),
       json.at("record_length_bytes"), json.at("record_length_bytes_stdev")},
      {count("num_files_train"), count("num_files_eval")},
      {count("num_subfolders_train"), count("num_subfolders_eval")}};
  // These names decide what --replace removes.
  if (contains(spec.kind.prefix + spec.kind.format, "/"))
    throw std::invalid_argument("a file name has a slash");
  return spec;
}

Manifest parse(const std::string& text, const std::string& path, bool complete) {
  try {
    const Json json = Json::parse(text);
    if (json.at("format_version") != kFormatVersion) {
      throw failure(fmt::format("{} has format version {}, and this feedbench reads version {}", path,
                                json.at("format_version").dump(), kFormatVersion),
                    "use the newer feedbench that wrote it");
    }
    Manifest manifest{spec_from(json.at("dataset")), json.at("id"), json.at("bytes"), complete};
    for (const Json& earlier : json.value("earlier", Json::array()))
      manifest.earlier.push_back(spec_from(earlier));
    manifest.discard_earlier = json.value("discard_earlier", false);
    return manifest;
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw failure(fmt::format("{} is damaged: {}", path, error.what()),
                  "delete it: run then finds the files by listing the folder");
  }
}

}  // namespace

std::optional<Manifest> read_manifest(Storage& storage, const std::string& data_folder) {
  for (const bool complete : {false, true}) {
    const std::string path = record_path(data_folder, complete);
    if (const auto text = read_small_file(storage, path)) return parse(*text, path, complete);
  }
  return std::nullopt;
}

void write_manifest(Storage& storage, const std::string& data_folder, const Manifest& manifest) {
  Json json{{"format_version", kFormatVersion},
            {"written_by", "feedbench " + version()},
            {"id", manifest.id},
            {"dataset", to_json(manifest.spec)},
            {"bytes", manifest.bytes}};
  for (const DatasetSpec& earlier : manifest.earlier) json["earlier"].push_back(to_json(earlier));
  if (!manifest.earlier.empty()) json["discard_earlier"] = manifest.discard_earlier;
  storage.publish(record_path(data_folder, manifest.complete), json.dump(2) + "\n");
  storage.remove(record_path(data_folder, !manifest.complete));
  storage.sync_names(data_folder);
}

}  // namespace feedbench
