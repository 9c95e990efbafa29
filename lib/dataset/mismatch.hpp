#pragma once

// Refusing a dataset that is not what the workload says.

#include <string>
#include <vector>

#include "base/error.hpp"

namespace feedbench {

/// A key of the dataset, without "dataset.", whose value on storage is not the workload's.
struct Mismatch {
  std::string key;
  std::string found;
  std::string wanted;
};

/// The usage error for the first of `all`, which must not be empty. Its fix sets every one of them.
Error mismatch_error(const std::string& folder, const std::vector<Mismatch>& all);

}  // namespace feedbench
