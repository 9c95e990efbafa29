#include "results/json_input.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/input_file.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

constexpr const char* kRestoreFile = "restore it as it was written";
constexpr int kDeepest = 64;

/// Python writes words for numbers that JSON has none for.
std::string standard_json(std::string_view text) {
  std::string out;
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const size_t word = quoted                                    ? 0
                        : text.substr(at).starts_with("NaN")      ? 3
                        : text.substr(at).starts_with("Infinity") ? 8
                                                                  : 0;
    if (word > 0) {
      if (out.ends_with('-')) out.pop_back();
      out += "null";
      at += word - 1;
      continue;
    }
    out += c;
    if (quoted && c == '\\' && at + 1 < text.size()) out += text[++at];
    if (c == '"') quoted = !quoted;
    if (!quoted) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    if (depth > kDeepest)
      throw std::invalid_argument(fmt::format("it nests deeper than {} levels", kDeepest));
  }
  return out;
}

/// A parser keeps the last of two equal keys without a word.
class RepeatedKeys final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(size_t /*size*/) override { return true; }
  bool end_array() override { return true; }
  bool start_object(size_t /*size*/) override {
    seen_.emplace_back();
    return true;
  }
  bool end_object() override {
    seen_.pop_back();
    return true;
  }
  bool key(string_t& name) override {
    if (!seen_.back().insert(name).second) throw std::invalid_argument("the key " + name + " is given twice");
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  std::vector<std::set<std::string>> seen_;
};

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

Json read_json(const std::string& path) {
  const std::string text = read_stored_file(path);
  try {
    const std::string standard = standard_json(text);
    RepeatedKeys check;
    Json::sax_parse(standard, &check);
    return Json::parse(standard);
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    throw failure(fmt::format("{} is not valid JSON: {}", path,
                              cause.substr(cause.find("] ") + (cause.starts_with('[') ? 2 : 1), 200)),
                  "restore it as it was written");
  }
}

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
