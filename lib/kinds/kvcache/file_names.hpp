#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace feedbench::kvcache {

/// The ending of a file that is being written, and will be renamed.
constexpr std::string_view kTemporaryEnding = ".tmp";

/// The names of one cache's files. Each ends in a tag of 16 hexadecimal digits, which follows from the rest
/// of the name and the cache's random id. So no stranger's file has such a name, and the id alone is enough
/// to find them all again.
class FileNames {
 public:
  explicit FileNames(uint64_t id) : id_(id) {}

  [[nodiscard]] uint64_t id() const { return id_; }
  /// `stem` and its tag. That is a name for a folder, and with ".npy", ".pt" or ".bin" one for a file.
  [[nodiscard]] std::string tagged(std::string_view stem) const;
  /// A tagged name of 64 hexadecimal digits, which looks like a SHA-256 and is different for each number.
  [[nodiscard]] std::string hash_of(uint64_t number) const;

  /// Whether `name` is one of the cache's files, with or without `kTemporaryEnding`.
  [[nodiscard]] bool is_file(std::string_view name) const;
  /// Whether `relative_path` is a tagged folder, or one of those for hashes up to two levels below that.
  [[nodiscard]] bool is_folder(std::string_view relative_path) const;

 private:
  [[nodiscard]] bool is_tagged(std::string_view name) const;

  uint64_t id_;
};

/// "HHH/HH_g0": the two levels of folders in which vLLM keeps the block with that hash.
std::string folders_of_hash(std::string_view hash);

}  // namespace feedbench::kvcache
