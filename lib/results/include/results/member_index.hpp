#pragma once

#include <map>
#include <string_view>

#include "base/json_fwd.hpp"

namespace feedbench {

/// Finds the members of a large JSON object by name. The object itself goes through all of them for each.
class MemberIndex {
 public:
  /// The object must outlive the index, and stay as it is. Any other value has no members.
  explicit MemberIndex(const Json& object);

  /// Also true for a member that is null.
  [[nodiscard]] bool contains(std::string_view name) const { return members_.contains(name); }
  /// Null for a member that is missing.
  [[nodiscard]] const Json& operator[](std::string_view name) const;

 private:
  std::map<std::string_view, const Json*> members_;
};

}  // namespace feedbench
