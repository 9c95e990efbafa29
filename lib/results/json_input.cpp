#include "results/json_input.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/input_file.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

constexpr const char* kRestoreFile = "restore it as it was written";

const Json& member(const Json& object, const std::string& path) {
  static const Json missing;
  const Json* found = &object;
  for (const auto& name : split(path, "/"))
    found = found->is_object() && found->contains(name) ? &found->at(name) : &missing;
  return *found;
}

}  // namespace

std::string read_stored_file(const std::string& path, uint64_t limit) {
  // Nobody will write to a pipe here, so it is not waited for.
  if (std::error_code ignored; std::filesystem::is_other(path, ignored))
    throw failure(path + " is no plain file", kRestoreFile);
  try {
    return read_input(path, {.what = "file", .limit = limit, .fix = kRestoreFile});
  } catch (const Error& error) {
    // The fault is the stored result's, and not the command's.
    if (error.code == ErrorCode::kUsage) throw failure(error.cause, error.fix);
    throw failure(error.code, error.cause, "check that it is there, and that you may read it");
  }
}

bool stored_file_contains(const std::string& path, std::string_view part) {
  try {
    return contains(read_stored_file(path), part);
  } catch (const Error&) {
    return false;
  }
}

Json read_json(const std::string& path) { return parse_json(read_stored_file(path), path, kRestoreFile); }

std::string member_text(const Json& object, const std::string& path) {
  const Json& value = member(object, path);
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
}

double member_number(const Json& object, const std::string& path, double fallback) {
  const Json& value = member(object, path);
  return value.is_number() ? value.get<double>() : fallback;
}

const Json& member_list(const Json& object, const std::string& path) {
  static const Json empty = Json::array();
  const Json& value = member(object, path);
  return value.is_array() ? value : empty;
}

}  // namespace feedbench
