#include "yaml_document.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <bit>
#include <sstream>

#include "base/text.hpp"

namespace feedbench {
namespace {

/// Counts the events of yaml-cpp's parser, and throws once they exceed the limits. YAML::LoadAll cannot do
/// this: it takes no limits, it needs over 200 MB for a list that fills 1 MiB, and after a stray comma it
/// finds empty documents or values until memory runs out.
class EventCounter final : public YAML::EventHandler {
 public:
  EventCounter(std::string name, size_t text_bytes)
      : name_(std::move(name)), most_nulls_(kMostNullsPerByte * (text_bytes + 1)) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    ++documents_;
    if (documents_ > kMostYamlValues) throw parser_is_stuck(mark);
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    ++nulls_;
    if (nulls_ >= most_nulls_) throw parser_is_stuck(mark);
    count_node();
  }
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override { count_node(); }
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {
    count_node();
  }
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {
    enter_level();
  }
  void OnSequenceEnd() override { --depth_; }
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    enter_level();
  }
  void OnMapEnd() override { --depth_; }

 private:
  /// Valid YAML has fewer: the densest is a lone ":", which is an empty key and an empty value.
  static constexpr size_t kMostNullsPerByte = 4;
  /// Keys are nodes too, so a map has two nodes for each value.
  static constexpr size_t kMostNodes = 2 * kMostYamlValues;

  /// The error for a parser that gives events without reading on.
  static YAML::ParserException parser_is_stuck(const YAML::Mark& mark) {
    return {mark, "a character is out of place"};
  }

  void count_node() {
    ++nodes_;
    if (nodes_ > kMostNodes) throw too_many_values(name_);
  }

  void enter_level() {
    count_node();
    ++depth_;
    if (depth_ > kMostYamlLevels) throw too_many_levels(name_);
  }

  std::string name_;
  size_t most_nulls_;
  size_t nulls_ = 0;
  size_t documents_ = 0;
  size_t nodes_ = 0;
  size_t depth_ = 0;
};

/// Runs yaml-cpp's parser over the text without building any node. Throws a usage error past the limits, and
/// a YAML::Exception for invalid YAML.
void check_yaml_limits(const std::string& text, const std::string& name) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  EventCounter counter(name, text.size());
  bool found_document = true;
  while (found_document) found_document = parser.HandleNextDocument(counter);
}

/// yaml-cpp accepts a quote that is still open after a file's last line, and so reads all later keys as part
/// of one value. It does refuse the end-of-document marker "..." inside quotes, so one is appended here.
void refuse_open_quote(const std::string& text, const std::string& name) {
  try {
    check_yaml_limits(text + "\n...\n", name);
  } catch (const YAML::ParserException& error) {
    if (error.msg != YAML::ErrorMsg::DOC_IN_SCALAR) return;
    throw usage_error(name + ": not valid YAML: a quote is not closed", "add the closing quote");
  }
}

std::vector<YAML::Node> load_documents(std::string_view yaml, const std::string& name) {
  std::string text(yaml);
  // yaml-cpp does not take a lone carriage return for the end of a line.
  if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
  try {
    check_yaml_limits(text, name);
    refuse_open_quote(text, name);
    return YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    throw usage_error(fmt::format("{}:{}: not valid YAML: {}", name, error.mark.line + 1, error.msg),
                      "check the indentation (spaces, not tabs), colons and brackets near that line");
  }
}

}  // namespace

Error past_yaml_limit(const std::string& name, const std::string& limit) {
  return usage_error(fmt::format("{} expands to more than {}, which is the limit", name, limit),
                     "a workload needs only a few dozen keys");
}

Error too_many_values(const std::string& name) {
  return past_yaml_limit(name, counted(kMostYamlValues, "value"));
}

Error too_many_levels(const std::string& name) {
  return past_yaml_limit(name, counted(kMostYamlLevels, "level"));
}

YAML::Node parse_yaml_document(std::string_view yaml, const std::string& name, YAML::NodeType::value type) {
  std::vector<YAML::Node> documents = load_documents(yaml, name);
  // A "---" before or after the content makes an empty document, which does not count.
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.size() > 1)
    throw usage_error(name + " holds more than one YAML document", "keep one workload a file");
  if (documents.empty() || documents.front().Type() != type) {
    const char* expected = type == YAML::NodeType::Map ? "map of keys" : "list";
    throw usage_error(fmt::format("{} holds no {}", name, expected), "workloads/ and configs/ have examples");
  }
  return documents.front();
}

std::string scalar_text(const YAML::Node& scalar) {
  const std::string& parsed = scalar.Scalar();
  const bool may_have_escapes = scalar.Tag() != "?";
  if (!may_have_escapes) return parsed;

  // In UTF-8, a character's first byte begins with as many 1 bits as the character has bytes, or with none
  // for ASCII. Each further byte begins with a single 1 bit, as 0xA0 and 0x85 do.
  std::string text;
  int bytes_to_come = 0;
  for (const char byte : parsed) {
    const int leading_ones = std::countl_one(static_cast<unsigned char>(byte));
    if (leading_ones != 1) {
      bytes_to_come = std::max(leading_ones - 1, 0);
    } else if (bytes_to_come > 0) {
      --bytes_to_come;
    } else if (byte == '\xA0' || byte == '\x85') {
      text += '\xC2';  // The first byte of both U+00A0 and U+0085.
    } else {
      return parsed;  // The file is not UTF-8, and a file name in it must keep its bytes.
    }
    text += byte;
  }
  return text;
}

}  // namespace feedbench
