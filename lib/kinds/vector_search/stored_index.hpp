#pragma once

// What a search needs to know of the index on storage.

#include "bench/context.hpp"
#include "index_record.hpp"
#include "storage/removable.hpp"

namespace feedbench::vector_search {

/// Collective. Throws unless the job's data folder holds a complete index of that shape, with no known damage
/// and files of the right sizes and headers, and each host sees it. Its time does not grow with the points.
void check_stored_index(RankContext& context, const IndexShape& shape);

/// The record of the folder's index. Throws if there is none, or datagen has not finished.
IndexRecord read_complete_index_record(Storage& storage, const std::string& folder);

/// What is wrong with the `size` of a segment's file, which is nothing for a missing one. Empty if it is
/// right.
std::string fault_in_size(const std::string& path, std::optional<uint64_t> size, const Segment& segment);

/// Collective. Reads the index's record in the folder that `key` names, for `clean`. As `KindFiles::find`.
std::unique_ptr<Removable> removable_index(RankContext& context, const std::string& key);

}  // namespace feedbench::vector_search
