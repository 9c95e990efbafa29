#pragma once

#include "bench/kind.hpp"

namespace feedbench {

constexpr const char* kVectorSearchKind = "vector_search";
constexpr const char* kIndexDatagenKind = "index_datagen";
constexpr const char* kIndexVerifyKind = "index_verify";

/// The table entry for the kind `vector_search`, in which queries read an index as DiskANN's do.
Kind vector_search_kind();
/// The kind that `datagen` runs for its workloads. It writes, resumes or repairs an index.
Kind index_datagen_kind();
/// The kind that `verify` runs for them. It reads all of an index, and names the bad sectors.
Kind index_verify_kind();

}  // namespace feedbench
