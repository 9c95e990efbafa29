// Parses JSON that another program may have written, in time and memory that are linear in its size.
//
// nlohmann/json does the parsing. A scan of the text comes first, for two things that the library cannot do.
// Its lexer has no option for the NaN and Infinity that Python writes. And it has no limits: a parser
// callback could count values, but only while they are built and already take memory.

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

constexpr int kMaxJsonDepth = 64;
/// An empty list takes 3 bytes of a file and 60 of memory, so a limit on the file's size is not enough.
/// Numbers with a decimal point are not counted, since step times rightly fill a file, and each takes only 16
/// bytes.
constexpr int64_t kMaxJsonValues = 10'000'000;

/// The token that `text` begins with: a string with its quotes, a word or number, or any other one character.
std::string_view first_json_token(std::string_view text) {
  const auto is_in_word = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '+' || c == '.';
  };
  if (text[0] != '"') {
    const size_t length = std::ranges::find_if_not(text, is_in_word) - text.begin();
    return text.substr(0, std::max<size_t>(length, 1));
  }
  size_t closing_quote = 1;
  while (closing_quote < text.size() && text[closing_quote] != '"') {
    const bool is_escape = text[closing_quote] == '\\';
    closing_quote += is_escape ? 2 : 1;
  }
  return text.substr(0, closing_quote + 1);
}

/// Whether a token is one of Python's words for the numbers that JSON lacks.
bool is_non_finite_number(std::string_view token) {
  return token == "NaN" || token == "Infinity" || token == "-Infinity" || token == "-NaN";
}

/// What the limits count, over the tokens so far.
struct JsonTally {
  int64_t depth = 0;
  int64_t values = 0;

  void count(std::string_view token) {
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
        // The string before the colon was a key, and no value.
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
  }
};

/// `text` with null for each non-finite number. Throws `kDamaged` if the text is past a limit.
std::string to_standard_json(std::string_view text, const std::string& path, const std::string& fix) {
  std::string standard;
  standard.reserve(text.size());
  JsonTally tally;
  // The library's parser also ends at a zero byte, such as a crash leaves in a file.
  while (!text.empty() && text[0] != '\0') {
    const std::string_view token = first_json_token(text);
    text.remove_prefix(token.size());
    standard += is_non_finite_number(token) ? "null" : token;
    tally.count(token);
    if (tally.depth > kMaxJsonDepth)
      throw failure(ErrorCode::kDamaged,
                    fmt::format("{} nests deeper than the limit of {} levels", path, kMaxJsonDepth), fix);
    if (tally.values > kMaxJsonValues)
      throw failure(ErrorCode::kDamaged,
                    path + " has more than the limit of 10^7 values, decimal numbers aside", fix);
  }
  return standard;
}

/// Builds a document from the parser's events, and throws `std::invalid_argument` for a syntax error or a
/// repeated key. The library's own builder searches an ordered object for each key that it adds, which takes
/// quadratic time, and silently keeps the last of two equal keys. Each handler returns true to let the parser
/// go on.
class JsonBuilder final : public nlohmann::json_sax<Json> {
 public:
  /// Moves the document out. Call it once, after the whole text has been parsed.
  Json take() { return std::move(open_.front().values.front()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(size_t /*size*/) override { return open_container(); }
  bool start_object(size_t /*size*/) override { return open_container(); }
  bool key(string_t& name) override {
    open_.back().keys.push_back(name);
    return true;
  }
  bool end_array() override { return close_container(std::move(open_.back().values)); }
  bool end_object() override {
    auto& [keys, values] = open_.back();
    refuse_repeated_keys(keys);
    Json::object_t members;
    members.reserve(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) members.emplace_back(std::move(keys[i]), std::move(values[i]));
    return close_container(std::move(members));
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    // The message begins with the library's own code, such as "[json.exception.parse_error.101] ".
    const std::string_view cause = error.what();
    throw std::invalid_argument(std::string(cause.substr(cause.find(' ') + 1)));
  }

 private:
  struct Container {
    Strings keys;  ///< Empty in a list.
    Json::array_t values;
  };

  static void refuse_repeated_keys(const Strings& keys) {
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
  bool open_container() {
    open_.emplace_back();
    return true;
  }
  bool close_container(Json container) {
    open_.pop_back();
    return add(std::move(container));
  }

  /// The lists and objects that are not closed yet, outermost first. The first is a list for the document
  /// itself.
  std::vector<Container> open_ = std::vector<Container>(1);
};

}  // namespace

Json parse_json(std::string text, const std::string& path, const std::string& fix) {
  text = to_standard_json(text, path, fix);
  try {
    JsonBuilder builder;
    Json::sax_parse(text, &builder);
    return builder.take();
  } catch (const std::invalid_argument& error) {
    throw failure(ErrorCode::kDamaged, fmt::format("{} is not valid JSON: {:.200}", path, error.what()), fix);
  }
}

}  // namespace feedbench
