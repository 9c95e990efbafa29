#include "dataset/layout.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace feedbench {

std::string split_folder(const std::string& data_folder, Split split) {
  return join_path(data_folder, split == kTrain ? "train" : "valid");
}

std::string FileSet::folder_of(uint64_t index) const {
  return subfolder_digits == 0 ? folder
                               : fmt::format("{}/{:0{}}", folder, index % subfolders, subfolder_digits);
}

std::string FileSet::path(uint64_t index) const {
  if (names) {
    const uint64_t start = index == 0 ? 0 : names->ends[index - 1];
    return join_path(folder, std::string_view(names->text).substr(start, names->ends[index] - start));
  }
  return fmt::format("{}/{}_{:0{}}_of_{}.{}", folder_of(index), prefix, index, fmt::format_int(count).size(),
                     count, format);
}

std::optional<FileName> parse_file_name(std::string_view name) {
  constexpr std::string_view kOf = "_of_";
  constexpr size_t kNone = std::string_view::npos;
  const size_t of = name.rfind(kOf);
  const size_t dot = name.find('.', of);
  const size_t start = name.substr(0, of).rfind('_');
  // "._NAME" is what macOS leaves beside NAME.
  if (of == kNone || dot == kNone || start == kNone || name.starts_with("._")) return std::nullopt;
  const auto index = parse_digits(name.substr(start + 1, of - start - 1));
  const auto count = parse_digits(name.substr(of + kOf.size(), dot - of - kOf.size()));
  if (!index || !count || *index >= *count) return std::nullopt;
  return FileName{name.substr(0, start), *index, *count, name.substr(dot + 1)};
}

}  // namespace feedbench
