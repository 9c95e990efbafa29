#include "file_names.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include "base/random.hpp"
#include "base/text.hpp"

namespace feedbench::kvcache {
namespace {

constexpr size_t kTagDigits = 16;

}  // namespace

std::string FileNames::tagged(std::string_view stem) const {
  return fmt::format("{}{:016x}", stem, derive_seed(id_, seed_of_text(stem)));
}

std::string FileNames::hash_of(uint64_t number) const {
  const uint64_t first = derive_seed(id_, number);
  return tagged(fmt::format("{:016x}{:016x}{:016x}", first, derive_seed(first, 0), derive_seed(first, 1)));
}

bool FileNames::is_tagged(std::string_view name) const {
  return name.size() > kTagDigits && name == tagged(name.substr(0, name.size() - kTagDigits));
}

bool FileNames::is_file(std::string_view name) const {
  if (name.ends_with(kTemporaryEnding)) name.remove_suffix(kTemporaryEnding.size());
  const size_t dot = name.rfind('.');
  return dot != std::string_view::npos && has({".npy", ".pt", ".bin"}, name.substr(dot)) &&
         is_tagged(name.substr(0, dot));
}

bool FileNames::is_folder(std::string_view relative_path) const {
  const Strings levels = split(relative_path, "/");
  const Strings patterns{"*", "[0-9a-f][0-9a-f][0-9a-f]", "[0-9a-f][0-9a-f]_g0"};
  if (levels.empty() || levels.size() > patterns.size()) return false;
  for (size_t level = 0; level < levels.size(); ++level) {
    if (fnmatch(patterns[level].c_str(), levels[level].c_str(), 0) != 0) return false;
  }
  return is_tagged(levels.front());
}

std::string folders_of_hash(std::string_view hash) {
  return fmt::format("{}/{}_g0", hash.substr(0, 3), hash.substr(3, 2));
}

}  // namespace feedbench::kvcache
