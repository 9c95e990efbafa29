#include "report/csv.hpp"

#include "base/text.hpp"

namespace feedbench {

std::string csv_text(const std::string& text) {
  constexpr std::string_view kFormulaStarts = "=+-@\t\r";
  // Text that is all blanks has an empty first character, and gets the apostrophe too.
  const std::string_view first_character = trim(text).substr(0, 1);
  const bool looks_like_formula = !text.empty() && contains(kFormulaStarts, first_character);
  std::string cell = "\"";
  if (looks_like_formula) cell += '\'';
  for (const char c : text) {
    if (c == '"') cell += '"';
    cell += c;
  }
  return cell + "\"";
}

void LabelColumns::add(const Labels& labels) {
  for (const auto& label : labels) names_.insert(label.first);
}

std::string LabelColumns::heading() const {
  std::string out;
  for (const auto& name : names_) out += "," + csv_text("label " + name);
  return out;
}

std::string LabelColumns::cells(const Labels& labels) const {
  std::string out;
  for (const auto& name : names_) out += "," + csv_text(labels.contains(name) ? labels.at(name) : "");
  return out;
}

}  // namespace feedbench
