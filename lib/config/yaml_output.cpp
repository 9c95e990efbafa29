// Settings as the YAML of a result's configs/ folder.

#include "yaml_output.hpp"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/redactor.hpp"
#include "config/keys.hpp"
#include "config/overrides.hpp"
#include "config/settings.hpp"
#include "interpolation.hpp"

namespace feedbench {
namespace {

struct Leaf {
  std::string path;
  std::string scalar;
};

/// A pattern such as logging.* lets a user name keys too.
bool is_secret(const Key& key, const Setting& setting) {
  return key.secret || is_secret_name(setting.spelling);
}

/// The name of a file stays whole, since it must lead to that file again.
std::string shown_value(const Key& key, const Setting& setting) {
  return key.value.is_name && !is_url(setting.value) ? setting.value : redacted(setting.value);
}

std::string scalar_of(const Key& key, const Setting& setting) {
  const std::string value = shown_value(key, setting);
  return key.value.spell ? key.value.spell(value) : YAML::Dump(YAML::Node(value));
}

/// Some keys are scalars by themselves, and a member of a map once it has other members: `model` is then
/// `model.name`, and a time is its `mean`.
std::string spelling_in_map(const Key& key, const std::string& spelling) {
  return key.name.starts_with(spelling + ".") ? key.name : spelling + ".mean";
}

/// `start` is where the keys of this map begin in each path.
void write_map(std::string& out, const std::vector<Leaf>& leaves, size_t start, size_t indent) {
  Strings words;
  std::map<std::string, std::vector<Leaf>> below;
  for (const Leaf& leaf : leaves) {
    const std::string word = leaf.path.substr(start, leaf.path.find('.', start) - start);
    if (!below.contains(word)) words.push_back(word);
    below[word].push_back(leaf);
  }
  for (const auto& word : words) {
    const std::vector<Leaf>& members = below[word];
    const size_t end = start + word.size();
    const bool is_scalar = members.front().path.size() == end;
    out += fmt::format("{:{}}{}:{}\n", "", indent, word, is_scalar ? " " + members.front().scalar : "");
    if (!is_scalar) write_map(out, members, end + 1, indent + 2);
  }
}

/// What `to_yaml` quotes is text; the rest is spelled as JSON spells it, or is a word.
Json json_of(const YAML::Node& node) {
  if (node.IsNull()) return nullptr;
  if (node.IsScalar())
    return node.Tag() != "!" && Json::accept(node.Scalar()) ? Json::parse(node.Scalar())
                                                            : Json(node.Scalar());
  Json json = node.IsMap() ? Json::object() : Json::array();
  for (const auto& entry : node) {
    if (node.IsMap()) json[entry.first.Scalar()] = json_of(entry.second);
    if (!node.IsMap()) json.push_back(json_of(entry));
  }
  return json;
}

}  // namespace

std::string yaml_string(const std::string& value) {
  const std::string folded = lower(value);
  const size_t first = std::min(folded.find_first_not_of("+-."), folded.size());
  const bool may_be_number = std::isdigit(static_cast<unsigned char>(folded[first])) != 0 ||
                             (first > 0 && has({"inf", "nan"}, folded.substr(first)));
  const bool is_reserved = has({"", "true", "false", "yes", "no", "on", "off", "=", "<<"}, folded);
  YAML::Emitter out;
  if (may_be_number || is_reserved) out << YAML::DoubleQuoted;
  out << value;
  return out.c_str();
}

std::string Settings::to_json() const { return text_of(json_of(YAML::Load(to_yaml()))); }

std::string Settings::to_yaml() const {
  require_evaluated();
  std::set<std::string> spellings;
  for (const Setting& setting : values_) spellings.insert(setting.spelling);
  std::vector<Leaf> leaves;
  for (const Setting& setting : values_) {
    const Key& key = *table_->find(setting.key);
    if (is_secret(key, setting)) continue;
    const auto member = spellings.lower_bound(setting.spelling + ".");
    const bool has_members = member != spellings.end() && member->starts_with(setting.spelling + ".");
    leaves.push_back(
        {has_members ? spelling_in_map(key, setting.spelling) : setting.spelling, scalar_of(key, setting)});
  }
  std::string out = "workload:\n";
  write_map(out, leaves, 0, 2);
  return out;
}

std::string Settings::overrides_to_yaml() const {
  YAML::Emitter out;
  out << YAML::BeginSeq << "workload=" + name_;
  for (const Setting& setting : overrides_) {
    const Key& key = *table_->find(setting.key);
    // The value of a key without effect was never evaluated.
    const std::string value = shown_value(key, setting);
    const std::string text = key.value.spell ? with_interpolation_escapes(value) : value;
    out << fmt::format("++workload.{}={}", setting.spelling,
                       is_secret(key, setting) ? "<redacted>" : override_spelling(text, setting.form));
  }
  out << YAML::EndSeq;
  return fmt::format("{}\n", out.c_str());
}

}  // namespace feedbench
