#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/encoding.hpp"

namespace feedbench {

enum Split : uint8_t { kTrain, kValid };
inline constexpr std::array<Split, 2> kSplits{kTrain, kValid};

std::string split_folder(const std::string& data_folder, Split split);

/// Names that follow no pattern, packed end to end.
struct NameList {
  std::string text;
  std::vector<uint64_t> ends;
  std::vector<uint64_t> sizes;  ///< Of the files, when they were listed.

  void serialize(auto& archive) { archive(text, ends, sizes); }
};

/// The names of one split's files, FOLDER/[I mod S/]PREFIX_I_of_N.FORMAT, computed rather than kept.
struct FileSet {
  std::string folder;
  std::string prefix;
  std::string format;  ///< As names end: "csv.gz" for gzipped csv.
  uint64_t count = 0;
  uint64_t subfolders = 0;
  uint64_t subfolder_digits = 0;  ///< 0 when the files lie in `folder` itself.

  std::shared_ptr<NameList> names;   ///< For the user's own files, in place of the pattern.
  uint64_t file_size = 0;            ///< Above 0 when every file is known to have this size.
  std::optional<Encoding> encoding;  ///< Known from a manifest.

  /// The folder of file `index`.
  [[nodiscard]] std::string folder_of(uint64_t index) const;
  [[nodiscard]] std::string path(uint64_t index) const;
  bool operator==(const FileSet&) const = default;
  void serialize(auto& archive) {
    archive(folder, prefix, format, count, subfolders, subfolder_digits, names, file_size, encoding);
  }
};

struct FileName {
  std::string_view prefix;
  uint64_t index = 0;
  uint64_t count = 0;
  std::string_view format;
};
/// The parts of a name that follows the pattern.
std::optional<FileName> parse_file_name(std::string_view name);

}  // namespace feedbench
