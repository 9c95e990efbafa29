// JSON from a file, in time and memory that grow as its size.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

constexpr int kDeepest = 64;
/// An empty list takes 3 bytes of a file and 60 of memory. Numbers with a decimal point are not counted,
/// since the times of steps rightly fill a file, and each takes 16.
constexpr int64_t kMostJsonValues = 10'000'000;

/// A string with its quotes, a word or number, or any other single character.
std::string_view first_json_token(std::string_view text) {
  const auto is_in_word = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '+' || c == '.';
  };
  if (text[0] != '"') {
    const size_t length = std::ranges::find_if_not(text, is_in_word) - text.begin();
    return text.substr(0, std::max<size_t>(length, 1));
  }
  size_t at = 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return text.substr(0, at + 1);
}

/// Holds the text to the limits before anything is built from it, and writes null for Python's words for
/// numbers that JSON lacks.
std::string standard_json(std::string_view text, const std::string& path, const std::string& fix) {
  std::string out;
  out.reserve(text.size());
  int64_t depth = 0;
  int64_t values = 0;
  // The parser also ends at a zero byte, such as a crash leaves in a file.
  while (!text.empty() && text[0] != '\0') {
    const std::string_view token = first_json_token(text);
    text.remove_prefix(token.size());
    const bool is_python_word =
        token == "NaN" || token == "Infinity" || token == "-Infinity" || token == "-NaN";
    out += is_python_word ? "null" : token;
    switch (token[0]) {
      case '[':
      case '{':
        ++depth;
        ++values;
        break;
      case ']':
      case '}':
        --depth;
        break;
      case ':':
        // The string before it was a key.
        --values;
        break;
      case ',':
      case ' ':
      case '\t':
      case '\r':
      case '\n':
        break;
      default:
        if (token[0] == '"' || !contains(token, ".")) ++values;
    }
    if (depth > kDeepest)
      throw failure(ErrorCode::kDamaged,
                    fmt::format("{} nests deeper than the limit of {} levels", path, kDeepest), fix);
    if (values > kMostJsonValues)
      throw failure(ErrorCode::kDamaged,
                    path + " has more than the limit of 10^7 values, decimal numbers aside", fix);
  }
  return out;
}

/// Builds a document. The library's own builder searches an object for each key that it adds, which takes
/// quadratic time, and keeps the last of two equal keys without a word.
class JsonBuilder final : public nlohmann::json_sax<Json> {
 public:
  /// After the whole text has been parsed.
  Json take() { return std::move(open_.front().values.front()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(size_t /*size*/) override { return begin(); }
  bool start_object(size_t /*size*/) override { return begin(); }
  bool key(string_t& name) override {
    open_.back().keys.push_back(name);
    return true;
  }
  bool end_array() override { return end(std::move(open_.back().values)); }
  bool end_object() override {
    auto& [keys, values] = open_.back();
    refuse_repeated(keys);
    Json::object_t members;
    members.reserve(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) members.emplace_back(std::move(keys[i]), std::move(values[i]));
    return end(std::move(members));
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    // What comes before is the library's number for the error.
    const std::string_view cause = error.what();
    throw std::invalid_argument(std::string(cause.substr(cause.find(' ') + 1)));
  }

 private:
  struct Container {
    Strings keys;  ///< Empty in a list.
    Json::array_t values;
  };

  static void refuse_repeated(const Strings& keys) {
    std::vector<std::string_view> sorted(keys.begin(), keys.end());
    std::ranges::sort(sorted);
    const auto repeated = std::ranges::adjacent_find(sorted);
    if (repeated != sorted.end())
      throw std::invalid_argument(fmt::format("the key {} is given twice", *repeated));
  }

  bool add(Json value) {
    open_.back().values.push_back(std::move(value));
    return true;
  }
  bool begin() {
    open_.emplace_back();
    return true;
  }
  bool end(Json container) {
    open_.pop_back();
    return add(std::move(container));
  }

  /// From the outermost, which is a list of the one document.
  std::vector<Container> open_ = std::vector<Container>(1);
};

}  // namespace

Json parse_json(std::string text, const std::string& path, const std::string& fix) {
  text = standard_json(text, path, fix);
  try {
    JsonBuilder builder;
    Json::sax_parse(text, &builder);
    return builder.take();
  } catch (const std::invalid_argument& error) {
    throw failure(ErrorCode::kDamaged, fmt::format("{} is not valid JSON: {:.200}", path, error.what()), fix);
  }
}

}  // namespace feedbench
