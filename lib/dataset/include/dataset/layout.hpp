#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace feedbench {

enum Split : uint8_t { kTrain, kValid };
inline constexpr std::array<Split, 2> kSplits{kTrain, kValid};

std::string split_folder(const std::string& data_folder, Split split);

/// The names of one split's files, FOLDER/[I mod S/]PREFIX_I_of_N.FORMAT, computed rather than kept.
struct FileSet {
  std::string folder;
  std::string prefix;
  std::string format;
  uint64_t count = 0;
  uint64_t subfolders = 0;
  uint64_t subfolder_digits = 0;  ///< 0 when the files lie in `folder` itself.

  /// The folder of file `index`.
  [[nodiscard]] std::string folder_of(uint64_t index) const;
  [[nodiscard]] std::string path(uint64_t index) const;
  bool operator==(const FileSet&) const = default;
  void serialize(auto& archive) { archive(folder, prefix, format, count, subfolders, subfolder_digits); }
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
