#pragma once

// The lines that find-max prints. All of it is pure, and each result is whole lines with their newlines.

#include "bench/search_guide.hpp"
#include "results/search_record.hpp"

namespace feedbench {

/// The value of `limited_by` for a search that has reached --max-accelerators.
constexpr const char* kLimitedByFlag = "max_accelerators";
/// That for a search whose next higher load had no room on the storage.
constexpr const char* kLimitedBySpace = "free_space";

/// The line for one trial or confirming run of a search. `kind_words` follow the goal's figure.
std::string run_line(const SearchRecord& search, const SearchRun& run, const std::string& kind_words);

/// The line for one flat-out trial. Of `run` it uses only what that says of caches.
std::string flat_out_line(const Ceiling& measured, const SearchRun& run);

/// The ceiling that a search has found. Empty if it has none.
std::string ceiling_line(const SearchRecord& search);

/// The answer of a complete search, and a sentence on what set the limit. `limit` is the kind's, if it has
/// one.
std::string answer_lines(const SearchRecord& search, const Maximum& maximum,
                         const std::optional<LoadLimit>& limit);

/// The verdict on the lowest load that failed, which is `failed_load`. Empty if the search has no verdict.
std::string cause_lines(const SearchRecord& search, uint64_t failed_load);

/// The lines that say that a cache may have served the trials or the confirming run. Empty if nothing shows
/// it.
std::string cache_lines(const SearchRecord& search);

}  // namespace feedbench
