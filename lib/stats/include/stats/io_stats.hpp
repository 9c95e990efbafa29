#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "stats/histogram.hpp"
#include "stats/read_load.hpp"

namespace feedbench {

/// The calls on storage that are measured. Creating a file is an open.
enum class Operation : uint8_t { kOpen, kRead, kWrite, kSync, kDelete };
/// Every operation, in the order in which results list them.
inline constexpr std::array kOperations{Operation::kOpen, Operation::kRead, Operation::kWrite,
                                        Operation::kSync, Operation::kDelete};
/// "open", "read", "write", "sync" or "delete".
std::string_view name_of(Operation operation);

/// The calls of one operation that succeeded during some period.
struct OperationStats {
  Histogram latency;  ///< Its count is the number of calls.
  uint64_t bytes = 0;
  /// The bytes of the calls that ended in each second of the period, up to the last second that had any.
  /// Empty for an operation that moved no bytes.
  std::vector<uint64_t> bytes_by_second;

  /// Adds another rank's calls of the same period.
  void merge(const OperationStats& other);
  void serialize(auto& archive) { archive(latency, bytes, bytes_by_second); }
};

/// What storage did during some period, by operation.
struct IoStats {
  ReadLoad load;

  /// The statistics of one operation, which are empty if it never happened.
  OperationStats& operator[](Operation operation) { return operations_[static_cast<size_t>(operation)]; }
  const OperationStats& operator[](Operation operation) const {
    return operations_[static_cast<size_t>(operation)];
  }

  /// Adds another rank's calls of the same period, operation by operation.
  void merge(const IoStats& other);
  void serialize(auto& archive) {
    for (OperationStats& operation : operations_) archive(operation);
    archive(load);
  }

 private:
  std::array<OperationStats, kOperations.size()> operations_{};
};

/// What was asked of an object store.
struct Requests {
  uint64_t made = 0;
  uint64_t retries = 0;
  uint64_t errors = 0;
  Histogram first_byte;  ///< Of reads.

  void merge(const Requests& other) {
    made += other.made;
    retries += other.retries;
    errors += other.errors;
    first_byte.merge(other.first_byte);
  }

  void serialize(auto& archive) { archive(made, retries, errors, first_byte); }
};

}  // namespace feedbench
