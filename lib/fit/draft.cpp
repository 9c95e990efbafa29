// yaml-cpp's emitter cannot put a comment above a key. The values are only numbers and feedbench's own words,
// so none needs quoting.

#include "draft.hpp"

#include <algorithm>

namespace feedbench::fit {
namespace {

std::string as_comment(const std::string& paragraph, const std::string& indent) {
  constexpr size_t kWidth = 110;
  std::string lines;
  std::string line;
  for (const std::string& word : split(paragraph)) {
    if (!line.empty() && indent.size() + line.size() + word.size() >= kWidth) {
      lines += fmt::format("{}#{}\n", indent, line);
      line.clear();
    }
    line += " " + word;
  }
  return line.empty() ? lines : fmt::format("{}{}#{}\n", lines, indent, line);
}

Strings sections_of(const Draft::Entry& entry) {
  Strings parts = split(entry.key, ".");
  parts.pop_back();
  return parts;
}

/// Sections come in this order, and a section's own keys before those below it.
std::tuple<std::ptrdiff_t, Strings, bool> place_of(const Draft::Entry& entry) {
  static const Strings kOrder = split("model workflow dataset reader storage train checkpoint");
  const Strings sections = sections_of(entry);
  const bool is_first = entry.key == "dataset.format" || entry.key == "reader.data_loader";
  return {std::ranges::find(kOrder, sections.front()) - kOrder.begin(), sections, !is_first};
}

}  // namespace

std::string_view mark_of(Basis basis) {
  if (basis == Basis::kMeasured) return "";
  return basis == Basis::kUncertain ? "UNCERTAIN: " : "SET THIS: ";
}

void Draft::add(Entry entry) {
  std::erase_if(entries_, [&](const Entry& other) { return other.key == entry.key; });
  entries_.push_back(std::move(entry));
}

void Draft::set_records(const std::string& key, const Records& records, const std::string& comment) {
  Strings lines;
  for (const Record& record : records) {
    Strings members;
    for (const auto& [name, value] : record) members.push_back(fmt::format("{}: {}", name, value));
    lines.push_back("- {" + join(members, ", ") + "}");
  }
  add({.key = key, .value = lines, .comment = comment});
}

std::string Draft::yaml(const Strings& heading) const {
  std::string text;
  for (const std::string& paragraph : heading) text += as_comment(paragraph, "");
  std::vector<Entry> sorted = entries_;
  std::ranges::stable_sort(sorted, {}, place_of);
  Strings open_sections;
  for (const Entry& entry : sorted) {
    const Strings sections = sections_of(entry);
    const size_t shared = std::ranges::mismatch(sections, open_sections).in1 - sections.begin();
    if (shared == 0) text += "\n";
    for (size_t depth = shared; depth < sections.size(); ++depth)
      text += fmt::format("{:{}}{}:\n", "", 2 * depth, sections[depth]);
    open_sections = sections;

    const std::string indent(2 * sections.size(), ' ');
    text += as_comment(std::string(mark_of(entry.basis)) + entry.comment, indent);
    const std::string before_line = entry.value.front().starts_with("- ") ? "\n  " + indent : " ";
    text += fmt::format("{}{}:{}{}\n", indent, split(entry.key, ".").back(), before_line,
                        join(entry.value, before_line));
  }
  return text;
}

}  // namespace feedbench::fit
