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

std::string scalar_of(const Setting& setting) {
  Workload scratch;
  const auto& assign = find_key(setting.key)->assign;
  return assign ? assign(scratch, setting.value) : YAML::Dump(YAML::Node(setting.value));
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
    if (find_key(setting.key)->secret) continue;
    std::string path = setting.spelling;
    // `model` and the times are scalars by themselves, and maps once they have other parts.
    if (std::ranges::any_of(values_,
                            [&](const Setting& other) { return other.spelling.starts_with(path + "."); })) {
      path += path == "model" ? ".name" : ".mean";
    }
    leaves.push_back({path, scalar_of(setting)});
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
                       find_key(setting.key)->secret ? "<redacted>" : setting.value);
  out << YAML::EndSeq;
  return fmt::format("{}\n", out.c_str());
}

}  // namespace feedbench
