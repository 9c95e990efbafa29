#pragma once

#include "bench/kind.hpp"
#include "formats/format.hpp"
#include "loader/loader.hpp"

namespace feedbench {

/// All that a program can run, read and write. They are plain lists, and nothing adds itself to them.
struct Tables {
  Kinds kinds;
  Backends backends;
  Formats formats;
  LoaderTypes loaders;
};

/// The tables, with the keys that their entries declare. Settings, jobs and benchmarks refer to it, so it is
/// made first and never moves.
class Registry : public Tables {
 public:
  explicit Registry(Tables tables);
  Registry(const Registry&) = delete;
  Registry& operator=(const Registry&) = delete;

  [[nodiscard]] const KeyTable& keys() const { return keys_; }

  /// Null when there is no kind of that name.
  [[nodiscard]] const Kind* find_kind(std::string_view name) const;
  /// Throws a usage error instead.
  [[nodiscard]] const Kind& kind(std::string_view name) const;
  /// The kind that a workload names with its key `kind`, or null.
  [[nodiscard]] const Kind* named_kind(const Settings& settings) const;
  /// That one, or else the first that claims the workload, or null.
  [[nodiscard]] const Kind* kind_of(const Settings& settings) const;

  /// Of the folder that a key of the job names.
  [[nodiscard]] const Backend& backend(const Job& job, const std::string& key) const;
  /// Of the folder that the job measures. For a job with no kind, the first in the table.
  [[nodiscard]] const Backend& measured_backend(const Job& job) const;

 private:
  KeyTable keys_;
};

}  // namespace feedbench
