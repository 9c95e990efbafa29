#include "results/member_index.hpp"

#include "base/json.hpp"

namespace feedbench {

MemberIndex::MemberIndex(const Json& object) {
  if (!object.is_object()) return;
  for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) members_.emplace(name, &value);
}

const Json& MemberIndex::operator[](std::string_view name) const {
  static const Json missing;
  const auto found = members_.find(name);
  return found == members_.end() ? missing : *found->second;
}

}  // namespace feedbench
