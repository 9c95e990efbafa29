#pragma once

#include "config/values.hpp"
#include "dataset/spec.hpp"

namespace feedbench {

constexpr const char* kDataFolderKey = "dataset.data_folder";

/// A dataset as a workload describes it, whatever its folder holds.
struct Dataset {
  const Formats* formats = nullptr;  ///< The table, which outlives this.
  std::string folder;
  DatasetSpec spec;
  std::string file_list;  ///< Names the user's own files, or is empty.
  bool keep_files = true;
  Strings idle_keys;  ///< The keys of datasets and formats that have no effect on this one.

  /// The keys that all formats share.
  static Keys keys();
  /// Throws a usage error when the keys contradict each other or the format.
  static Dataset of(const Values& values, const Formats& formats);

  [[nodiscard]] const Format& format() const { return find_format(*formats, spec.kind.format); }
  [[nodiscard]] bool has_files() const { return format().source != Format::Source::kNone; }
  [[nodiscard]] bool is_own_files() const { return format().source == Format::Source::kOwnFiles; }
  /// The names that datagen gives the files of a split.
  [[nodiscard]] FileSet file_set(Split split) const { return spec.file_set(*formats, folder, split); }
  /// Its files, folder and size, as the lines of a plan.
  [[nodiscard]] std::string describe() const;
};

/// The values of `dataset.compression` that some format takes, with "none" first.
Strings compressions_of(const Formats& formats);

}  // namespace feedbench
