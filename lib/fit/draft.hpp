#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "config/list_text.hpp"

namespace feedbench::fit {

/// How far a key's value can be trusted.
enum class Basis : uint8_t {
  kMeasured,
  kUncertain,  ///< It is inferred, or only a bound.
  kToSet,      ///< The trace does not tell, and the value only lets the workload run.
};

/// The workload that is being fitted, as keys with comments. No value or comment may come from a trace's
/// texts.
class Draft {
 public:
  struct Entry {
    std::string key;
    Strings value;  ///< In YAML: one line, or the lines of a list.
    std::string comment;
    Basis basis{};
  };

  /// Replaces any earlier value of the key.
  void set(const std::string& key, const auto& value, const std::string& comment = {},
           Basis basis = Basis::kMeasured) {
    add({.key = key, .value = {fmt::to_string(value)}, .comment = comment, .basis = basis});
  }
  void set_records(const std::string& key, const Records& records, const std::string& comment);

  [[nodiscard]] bool has(std::string_view key) const {
    return std::ranges::count(entries_, key, &Entry::key) > 0;
  }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// The workload file, which begins with these paragraphs as comments.
  [[nodiscard]] std::string yaml(const Strings& heading) const;

 private:
  void add(Entry entry);

  std::vector<Entry> entries_;
};

/// "UNCERTAIN: ", "SET THIS: ", or nothing for what was measured.
std::string_view mark_of(Basis basis);

}  // namespace feedbench::fit
