#include "storage/records.hpp"

#include "base/json.hpp"
#include "base/ownership.hpp"

namespace feedbench {
namespace {

bool is_whole_record(const std::optional<std::string>& text) { return text && Json::accept(*text); }

}  // namespace

std::optional<std::string> read_published(Storage& storage, const std::string& path) {
  std::optional<std::string> text = read_small_file(storage, path);
  if (storage.commits_atomically() || is_whole_record(text)) return text;
  std::optional<std::string> copy = read_small_file(storage, spare_copy_path(path));
  if (is_whole_record(copy)) return copy;
  return text;
}

void remove_published(Storage& storage, const std::string& path) {
  // The copy goes last, since it may be the only one that is whole.
  remove_and_check(storage, path);
  const std::string copy = spare_copy_path(path);
  if (!storage.commits_atomically() && storage.size(copy)) remove_and_check(storage, copy);
}

}  // namespace feedbench
