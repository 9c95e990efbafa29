#include "config/yaml_input.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <sstream>

#include <algorithm>

#include "base/error.hpp"

namespace feedbench {
namespace {

// Aliases can make a small file expand without end, so the walk itself is bounded.
constexpr size_t kMostNodes = 10000;
constexpr size_t kDeepest = 16;

class Flattener {
 public:
  explicit Flattener(std::string name) : name_(std::move(name)) {}

  std::vector<Setting> walk(const YAML::Node& node, const std::string& spelling, const std::string& origin,
                            size_t depth) {
    if (++nodes_ > kMostNodes || depth > kDeepest) {
      throw usage_error(
          fmt::format("{} expands to more than {} values or {} levels", name_, kMostNodes, kDeepest),
          "a workload needs only a few dozen keys");
    }
    if (node.IsMap()) return walk_map(node, spelling, depth);
    if (node.IsNull()) return {{"", spelling, "", origin}};
    if (node.IsScalar()) return {{"", spelling, node.Scalar(), origin}};
    Strings items;
    for (const auto& item : node) {
      for (const auto& leaf : walk(item, spelling, origin, depth + 1))
        items.push_back(leaf.value.empty() ? "null" : leaf.value.substr(0, 256));
    }
    return {{"", spelling, "[" + join(items, ", ") + "]", origin}};
  }

 private:
  std::vector<Setting> walk_map(const YAML::Node& map, const std::string& prefix, size_t depth) {
    std::vector<Setting> own;
    std::vector<Setting> merged;
    for (const auto& entry : map) {
      const std::string& word = entry.first.Scalar();
      const std::string origin = fmt::format("{}:{}", name_, entry.first.Mark().line + 1);
      const bool merge = word == "<<";
      const std::string spelling = merge            ? prefix
                                   : prefix.empty() ? word
                                                    : fmt::format("{}.{}", prefix, word);
      for (auto& leaf : walk(entry.second, spelling, origin, depth + 1))
        (merge ? merged : own).push_back(std::move(leaf));
    }
    for (auto& leaf : merged) {
      if (std::ranges::find(own, leaf.spelling, &Setting::spelling) == own.end())
        own.push_back(std::move(leaf));
    }
    return own;
  }

  std::string name_;
  size_t nodes_ = 0;
};

/// At a stray comma yaml-cpp finds empty values without end. This pass builds nothing, and throws once there
/// are more of them than a text of that length could hold.
class Progress final : public YAML::EventHandler {
 public:
  explicit Progress(const std::string& text) : left_(4 * (text.size() + 1)) {
    std::istringstream stream(text);
    for (YAML::Parser parser(stream); parser.HandleNextDocument(*this);) {
    }
  }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    if (--left_ == 0) throw YAML::ParserException(mark, "a character is out of place");
  }
  void OnDocumentStart(const YAML::Mark& mark) override { OnNull(mark, {}); }
  void OnDocumentEnd() override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
  }
  void OnMapEnd() override {}

 private:
  size_t left_;
};

YAML::Node parse(std::string_view yaml, const std::string& name,
                 YAML::NodeType::value type = YAML::NodeType::Map) {
  try {
    std::string text(yaml);
    // yaml-cpp does not take a lone carriage return for the end of a line.
    if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
    const Progress ends(text);
    auto documents = YAML::LoadAll(text);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() > 1)
      throw usage_error(name + " holds more than one YAML document", "keep one workload a file");
    if (documents.empty() || documents[0].Type() != type) {
      throw usage_error(name + (type == YAML::NodeType::Map ? " holds no map of keys" : " holds no list"),
                        "workloads/ and configs/ have examples");
    }
    return documents[0];
  } catch (const YAML::Exception& error) {
    throw usage_error(fmt::format("{}:{}: not valid YAML: {}", name, error.mark.line + 1, error.msg),
                      "check the indentation (spaces, not tabs), colons and brackets near that line");
  }
}

}  // namespace

std::vector<Setting> flatten_file(std::string_view yaml, const std::string& name) {
  return Flattener(name).walk(parse(yaml, name), "", name, 0);
}

Strings list_file(std::string_view yaml, const std::string& name) {
  Strings items;
  for (const auto& item : parse(yaml, name, YAML::NodeType::Sequence)) {
    if (!item.Scalar().empty()) items.push_back(item.Scalar());
  }
  return items;
}

std::vector<Setting> flatten_value(const std::string& spelling, std::string_view value) {
  const std::string origin = "--param";
  if (!value.starts_with('{')) {
    const bool quoted =
        value.size() > 1 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'');
    return {{"", spelling, std::string(quoted ? value.substr(1, value.size() - 2) : value), origin}};
  }
  // Hydra writes {mean:1}, where YAML needs a blank after the colon.
  std::string spaced;
  for (const char c : value) spaced += c == ':' ? std::string(": ") : std::string(1, c);
  YAML::Node map;
  try {
    map = parse(spaced, origin + " " + spelling);
  } catch (Error& error) {
    error.fix = "write a map as {mean:0.1,stdev:0.01}, in quotes so that the shell leaves it whole";
    throw;
  }
  auto leaves = Flattener(origin).walk(map, spelling, origin, 0);
  for (auto& leaf : leaves) leaf.origin = origin;
  return leaves;
}

}  // namespace feedbench
