// Settings as the YAML of a result's configs/ folder.

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/json.hpp"
#include "config/keys.hpp"
#include "config/settings.hpp"

namespace feedbench {
namespace {

struct Leaf {
  std::string path;
  std::string scalar;
};

std::string scalar_of(const Key& key, const Setting& setting) {
  return key.value.spell ? key.value.spell(setting.value) : YAML::Dump(YAML::Node(setting.value));
}

/// Some keys are scalars by themselves, and a member of a map once it has other members: `model` is then
/// `model.name`, and a time is its `mean`.
std::string spelling_in_map(const Key& key, const std::string& spelling) {
  return key.name.starts_with(spelling + ".") ? key.name : spelling + ".mean";
}

void write_map(std::string& out, const std::vector<Leaf>& leaves, const std::string& prefix, size_t indent) {
  Strings written;
  for (const Leaf& leaf : leaves) {
    if (!leaf.path.starts_with(prefix)) continue;
    const size_t dot = leaf.path.find('.', prefix.size());
    const std::string word = leaf.path.substr(prefix.size(), dot - prefix.size());
    if (has(written, word)) continue;
    written.push_back(word);
    out += fmt::format("{:{}}{}:{}\n", "", indent, word, dot == std::string::npos ? " " + leaf.scalar : "");
    if (dot != std::string::npos) write_map(out, leaves, prefix + word + ".", indent + 2);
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

std::string Settings::to_json() const { return text_of(json_of(YAML::Load(to_yaml()))); }

std::string Settings::to_yaml() const {
  std::vector<Leaf> leaves;
  for (const Setting& setting : values_) {
    const Key& key = *table_->find(setting.key);
    if (key.secret) continue;
    std::string path = setting.spelling;
    if (std::ranges::any_of(values_,
                            [&](const Setting& other) { return other.spelling.starts_with(path + "."); })) {
      path = spelling_in_map(key, path);
    }
    leaves.push_back({path, scalar_of(key, setting)});
  }
  std::string out = "workload:\n";
  write_map(out, leaves, "", 2);
  return out;
}

std::string Settings::overrides_to_yaml() const {
  YAML::Emitter out;
  out << YAML::BeginSeq << "workload=" + name_;
  for (const Setting& setting : overrides_)
    out << fmt::format("++workload.{}={}", setting.spelling,
                       table_->find(setting.key)->secret ? "<redacted>" : setting.value);
  out << YAML::EndSeq;
  return fmt::format("{}\n", out.c_str());
}

}  // namespace feedbench
