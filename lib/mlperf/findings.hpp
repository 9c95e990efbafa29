#pragma once

#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "bench/kind.hpp"

namespace feedbench {

using Numbers = std::vector<double>;

/// Collects where a stored summary is not what its records give. A `path` is one into the summary.
class Findings {
 public:
  /// The summary must outlive it.
  explicit Findings(const Json& summary) : summary_(summary) {}

  [[nodiscard]] const Strings& faults() const { return faults_; }
  [[nodiscard]] bool has_member(const std::string& path) const;

  void add(std::string fault) { faults_.push_back(std::move(fault)); }
  /// Without a `slack`, it allows only for the rounding of the arithmetic.
  void expect(const std::string& what, double found, double computed, double slack = 0);
  void expect(const std::string& path, double computed);
  void expect_text(const std::string& path, const std::string& computed);
  /// The items of a list, which are counted from 1 in messages.
  void expect_list(const std::string& what, const Json& found, const Numbers& computed);

 private:
  const Json& summary_;
  Strings faults_;
};

}  // namespace feedbench
