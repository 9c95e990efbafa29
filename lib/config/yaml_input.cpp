#include "config/yaml_input.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/redactor.hpp"

namespace feedbench {
namespace {

// Aliases can make a small file expand without end, so the walk itself is bounded.
constexpr size_t kMostNodes = 10000;
constexpr size_t kDeepest = 16;
constexpr size_t kMostExpandedBytes = 4 * kMiB;
constexpr std::string_view kStandardTag = "tag:yaml.org,2002:";

Error past_yaml_limit(const std::string& name, const std::string& limit) {
  return usage_error(fmt::format("{} expands to more than {}, which is the limit", name, limit),
                     "a workload needs only a few dozen keys");
}

Error too_many_values(const std::string& name) { return past_yaml_limit(name, counted(kMostNodes, "value")); }
Error too_many_levels(const std::string& name) { return past_yaml_limit(name, counted(kDeepest, "level")); }

/// As it is written in a file. A plain scalar has "?", and a quoted one "!".
std::string tag_of(const YAML::Node& node) {
  const std::string& tag = node.Tag();
  return tag.starts_with(kStandardTag) ? "!!" + tag.substr(kStandardTag.size()) : tag;
}

void check_tag(const YAML::Node& node, const std::string& spelling, const std::string& origin) {
  static const Strings kPlainData =
      split("? ! !!str !!int !!float !!bool !!null !!timestamp !!map !!seq !!python/tuple");
  const std::string tag = tag_of(node);
  if (tag.empty() || has(kPlainData, tag)) return;
  throw usage_error(fmt::format("{}: the YAML tag {:.100} is not supported", origin,
                                is_secret_name(spelling) ? kRedacted : std::string_view(tag)),
                    "write the value itself, in quotes if it begins with !");
}

bool is_merge_key(const YAML::Node& key) {
  return key.Scalar() == "<<" && has({"?", "!!merge"}, tag_of(key));
}

class Flattener {
 public:
  explicit Flattener(std::string name) : name_(std::move(name)) {}

  std::vector<Setting> walk(const YAML::Node& node, const std::string& spelling, const std::string& origin,
                            size_t depth) {
    admit(node, spelling, origin, depth);
    if (node.IsMap()) {
      std::vector<Setting> leaves;
      for (Member& member : members_of(node, spelling, depth))
        std::ranges::move(member.leaves, std::back_inserter(leaves));
      return leaves;
    }
    if (node.IsNull() || tag_of(node) == "!!null")
      return {{.spelling = spelling, .origin = origin, .form = Setting::Form::kNull}};
    if (node.IsScalar()) return {{.spelling = spelling, .value = node.Scalar(), .origin = origin}};
    Strings items;
    for (const auto& item : node) {
      for (const auto& leaf : walk(item, spelling, origin, depth + 1))
        items.push_back(leaf.value.empty() ? "null" : leaf.value);
    }
    const std::string list = "[" + join(items, ", ") + "]";
    return {{.spelling = spelling, .value = list, .origin = origin, .form = Setting::Form::kList}};
  }

  [[nodiscard]] Strings notes() const {
    Strings notes;
    for (const auto& section : repeated_)
      notes.push_back(fmt::format("{}: the section {} is given twice, which DLIO refuses; both are read",
                                  name_, section));
    if (replaced_.empty()) return notes;
    notes.push_back(fmt::format(
        "{}: a merge with << replaces a key's whole value, as in PyYAML, and so leaves out the merged {}; "
        "to keep a nested map's keys, give it a << of its own",
        name_, listed({replaced_.begin(), replaced_.end()}, "and")));
    return notes;
  }

 private:
  /// One key of a map, with all that lies below it.
  struct Member {
    std::string word;
    std::vector<Setting> leaves;
    size_t merge = 0;  ///< Which of the map's merge keys has brought it, from 1.
  };
  using Members = std::vector<Member>;

  void admit(const YAML::Node& node, const std::string& spelling, const std::string& origin, size_t depth) {
    ++nodes_;
    bytes_ += spelling.size() + node.Scalar().size();
    if (depth > kDeepest) throw too_many_levels(name_);
    if (nodes_ > kMostNodes) throw too_many_values(name_);
    if (bytes_ > kMostExpandedBytes) throw past_yaml_limit(name_, "4 MiB of keys and values");
    check_tag(node, spelling, origin);
  }

  Members members_of(const YAML::Node& map, const std::string& prefix, size_t depth) {
    Members own;
    Members merged;
    std::set<std::string> words;
    size_t merges = 0;
    for (const auto& entry : map) {
      const std::string origin = fmt::format("{}:{}", name_, entry.first.Mark().line + 1);
      if (is_merge_key(entry.first)) {
        Members brought = brought_by_merge(entry.second, prefix, origin, depth + 1);
        ++merges;
        for (Member& member : brought) member.merge = merges;
        // A later merge key wins over an earlier one.
        merged.insert(merged.begin(), brought.begin(), brought.end());
        continue;
      }
      const std::string& word = entry.first.Scalar();
      if (word.empty()) throw usage_error(origin + ": a key is not a word", "write KEY: VALUE");
      const std::string spelling = prefix.empty() ? word : fmt::format("{}.{}", prefix, word);
      const bool is_new = words.insert(word).second;
      if (!is_new) repeated_.insert(spelling);
      own.push_back({.word = word, .leaves = walk(entry.second, spelling, origin, depth + 1)});
    }
    if (!merged.empty()) add_merged(own, std::move(merged));
    return own;
  }

  /// In the order in which they win.
  Members brought_by_merge(const YAML::Node& node, const std::string& prefix, const std::string& origin,
                           size_t depth) {
    admit(node, prefix, origin, depth);
    if (node.IsMap()) return members_of(node, prefix, depth);
    if (!node.IsSequence())
      throw usage_error(origin + ": << merges something that is no map", "write <<: *NAME or <<: [*A, *B]");
    Members members;
    for (const auto& item : node)
      std::ranges::move(brought_by_merge(item, prefix, origin, depth + 1), std::back_inserter(members));
    return members;
  }

  /// Adds the members whose key the map does not have yet.
  void add_merged(Members& members, Members merged) {
    std::set<std::string> words;
    std::map<std::string, size_t> merge_by_spelling;
    const auto record = [&](const Member& member) {
      words.insert(member.word);
      for (const Setting& leaf : member.leaves) merge_by_spelling.emplace(leaf.spelling, member.merge);
    };
    std::ranges::for_each(members, record);
    for (Member& member : merged) {
      if (!words.contains(member.word)) {
        // A dotted key may have set a part of it.
        std::erase_if(member.leaves,
                      [&](const Setting& leaf) { return merge_by_spelling.contains(leaf.spelling); });
        record(member);
        members.push_back(std::move(member));
        continue;
      }
      for (const Setting& leaf : member.leaves) {
        const auto winner = merge_by_spelling.find(leaf.spelling);
        if (winner == merge_by_spelling.end() || winner->second > member.merge)
          replaced_.insert(leaf.spelling);
      }
    }
  }

  std::string name_;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
  std::set<std::string> repeated_;
  std::set<std::string> replaced_;  ///< Leaves that a reader of the file might expect to have been kept.
};

/// A pass that builds nothing, and throws where building would take too long: past the limits, and at a stray
/// comma, where yaml-cpp finds empty values without end.
class SizeCheck final : public YAML::EventHandler {
 public:
  SizeCheck(const std::string& text, std::string name)
      : name_(std::move(name)), nulls_left_(4 * (text.size() + 1)) {
    std::istringstream stream(text);
    for (YAML::Parser parser(stream); parser.HandleNextDocument(*this);) {
    }
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (++documents_ > kMostNodes) throw YAML::ParserException(mark, "a character is out of place");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    if (--nulls_left_ == 0) throw YAML::ParserException(mark, "a character is out of place");
    count_node();
  }
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override { count_node(); }
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {
    count_node();
  }
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {
    descend();
  }
  void OnSequenceEnd() override { --depth_; }
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    descend();
  }
  void OnMapEnd() override { --depth_; }

 private:
  void count_node() {
    // Keys come here too, so a map has two for each value.
    if (++nodes_ > 2 * kMostNodes) throw too_many_values(name_);
  }
  void descend() {
    count_node();
    if (++depth_ > kDeepest) throw too_many_levels(name_);
  }

  std::string name_;
  size_t nulls_left_;
  size_t documents_ = 0;
  size_t nodes_ = 0;
  size_t depth_ = 0;
};

/// yaml-cpp ends a quoted value at the end of the file, but not at the mark of a document's end.
void refuse_open_quote(const std::string& text, const std::string& name) {
  try {
    const SizeCheck check(text + "\n...\n", name);
  } catch (const YAML::ParserException& error) {
    if (error.msg != YAML::ErrorMsg::DOC_IN_SCALAR) return;
    throw usage_error(name + ": not valid YAML: a quote is not closed", "add the closing quote");
  }
}

YAML::Node parse(std::string_view yaml, const std::string& name,
                 YAML::NodeType::value type = YAML::NodeType::Map) {
  try {
    std::string text(yaml);
    // yaml-cpp does not take a lone carriage return for the end of a line.
    if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
    const SizeCheck check(text, name);
    refuse_open_quote(text, name);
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

FlatYaml flatten_file(std::string_view yaml, const std::string& name) {
  Flattener flattener(name);
  std::vector<Setting> leaves = flattener.walk(parse(yaml, name), "", name, 0);
  return {.leaves = std::move(leaves), .notes = flattener.notes()};
}

Strings list_file(std::string_view yaml, const std::string& name) {
  Flattener flattener(name);
  Strings items;
  for (const auto& item : parse(yaml, name, YAML::NodeType::Sequence)) {
    if (!item.Scalar().empty()) items.push_back(flattener.walk(item, "", name, 1).front().value);
  }
  std::erase(items, "");
  return items;
}

}  // namespace feedbench
