#pragma once

#include "bench/kind.hpp"
#include "search_model.hpp"

namespace feedbench::vector_search {

/// The key of the figure by which systems are compared.
constexpr const char* kQueryRateFigure = "queries_per_second";

/// Where the reads of a query come from, as a sentence for the output and the result.
std::string model_caveat(const IndexShape& shape);

/// `Benchmark::summarize` for a search.
Summary summarize_search(const Run& run, const IndexShape& shape, const SearchSettings& settings);

/// `Kind::audit` for a search.
Audit audit_search(const Job& job, const Registry& registry, const std::string& folder);

}  // namespace feedbench::vector_search
