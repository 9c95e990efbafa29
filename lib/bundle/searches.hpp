#pragma once

// The searches of `find-max` in a bundle. Each lies in searches/NAME, with its record, its log and the full
// runs that the record lists.

#include "check.hpp"
#include "results/search_record.hpp"

namespace feedbench {

/// The folder at the top of a bundle that holds its searches.
constexpr const char* kSearchesFolder = "searches";
/// The log of a search, beside its record. Earlier releases kept none.
constexpr const char* kLogOfSearch = "find-max.log";

/// A complete search, as it lies in a results folder or in a bundle.
struct SearchFiles {
  std::string folder;
  SearchRecord record;
  Maximum maximum;              ///< The record's answer.
  std::vector<StoredRun> runs;  ///< One for each of the record's confirmations, in their order.
};

/// Reads the search in `folder`. Throws an Error whose cause says why it cannot be handed in: its record is
/// damaged, it is not complete, or one of its full runs is missing or cannot be read.
SearchFiles read_search_files(const Registry& registry, const std::string& folder);

/// The name of a search's folder in a bundle, such as "resnet50_h100", before any number that makes it
/// unique.
std::string search_folder_name(const SearchFiles& search);

/// Checks the full runs as any others, the record against them, and the probes against the answer and the
/// log. Adds faults and warnings that begin with `name` to `check`. A damaged file is a fault, and no error.
void check_search(const Registry& registry, const SearchFiles& search, const std::string& name,
                  BundleCheck& check);

}  // namespace feedbench
