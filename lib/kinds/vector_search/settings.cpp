#include "settings.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "bench/ceiling.hpp"
#include "bench/datasets.hpp"
#include "bench/duration.hpp"
#include "config/name_list.hpp"
#include "config/value_types.hpp"

namespace feedbench::vector_search {
namespace {

constexpr const char* kComputeScaleKey = "vector.compute_scale";
/// The size of the largest io_uring.
constexpr uint64_t kMostReadsInFlight = 32768;
/// DiskANN's own limit.
constexpr uint64_t kMostBeamWidth = 128;

/// Declares the index's folder, and returns the traits of its back end.
const BackendTraits& use_index_folder(Resolver& resolver) {
  Values& values = resolver.values();
  const Strings folders = names_in_text(values.text(kDataFolderKey));
  if (folders.size() > 1) {
    throw usage_error(fmt::format("{} lists {}, but an index lies in one", kDataFolderKey,
                                  counted(folders.size(), "folder")),
                      "give one folder or URL");
  }
  values.set(kDataFolderKey, folders.front());
  values.set("reader.access", "read");
  values.set("reader.io_depth", "1");

  Strings of_datasets = names_of(dataset_keys());
  std::erase(of_datasets, kDataFolderKey);
  resolver.ignore(of_datasets);
  resolver.ignore({"reader.access", "reader.io_depth"});
  return resolver.use_folder(kDataFolderKey, Rooting::kUnderRoot);
}

void check_search(const SearchSettings& search, const IndexShape& shape) {
  const uint64_t fewest_points = shape.points_of(shape.segments - 1);
  if (search.search_list > fewest_points) {
    throw usage_error(fmt::format("vector.search_list is {}, but a segment has only {} points",
                                  search.search_list, fewest_points),
                      "lower it, or raise vector.points");
  }
  if (search.beam_width > search.search_list) {
    throw usage_error(fmt::format("a round cannot read {} nodes from a search list of {}", search.beam_width,
                                  search.search_list),
                      "lower vector.beam_width, or raise vector.search_list");
  }
  if (search.beam_width > shape.degree) {
    throw usage_error(
        fmt::format("a round cannot read {} of a node's {} neighbours", search.beam_width, shape.degree),
        "lower vector.beam_width, or raise vector.degree");
  }
  if (10 * search.cached_nodes > 9 * shape.points) {
    throw usage_error(
        fmt::format("vector.cached_nodes is {}, and the limit is 90% of the {} points: a search "
                    "would hardly reach storage",
                    search.cached_nodes, shape.points),
        "lower it");
  }
}

/// For a workload that leaves it open. With arrivals, it is enough that few queries wait for a place.
uint64_t usual_concurrency(const SearchSettings& search, const IndexShape& shape,
                           const BackendTraits& traits) {
  constexpr uint64_t kWithoutArrivals = 8;
  const uint64_t filling = queries_that_fill_a_thread(search, shape, traits);
  return search.has_arrivals() ? search.threads * filling
                               : std::max(search.threads, std::min(filling, kWithoutArrivals));
}

void check_concurrency(const SearchSettings& search, const IndexShape& shape) {
  if (search.threads > search.concurrency) {
    throw usage_error(fmt::format("{} threads cannot share {} in flight", search.threads,
                                  counted(search.concurrency, "query")),
                      "lower vector.threads, or raise vector.concurrency");
  }
  const uint64_t reads = divide_up(search.concurrency, search.threads) * search.beam_width * shape.segments;
  if (reads > kMostReadsInFlight) {
    throw usage_error(
        fmt::format("a thread would have {} reads in flight, and the limit is {}", reads, kMostReadsInFlight),
        "lower vector.concurrency, vector.beam_width or vector.segments, or raise vector.threads");
  }
}

/// A search has no ceiling as training has, so the key stands for nothing but the compute time.
void resolve_flat_out(Values& values) {
  if (values.get<SearchSettings>().has_arrivals()) {
    throw usage_error(
        "a run that is flat out waits for no arrivals",
        fmt::format("leave out {} or {}", by_program("--flat-out", kFlatOutKey), kQueryRateKey));
  }
  values.set(kComputeScaleKey, "0");
  values.set(kFlatOutKey, "false");
}

void resolve_duration(Values& values) {
  if (values.get<DurationSettings>().seconds > 0) return;
  const auto search = values.get<SearchSettings>();
  if (search.max_queries == 0) values.set(kDurationKey, "60");
  if (search.has_arrivals() &&
      static_cast<double>(search.max_queries) / search.query_rate > kLongestDuration) {
    throw usage_error(fmt::format("{} at {:g} a second would take longer than the limit of {:g} s",
                                  counted(search.max_queries, "query"), search.query_rate, kLongestDuration),
                      "lower vector.max_queries, or raise vector.query_rate");
  }
}

}  // namespace

uint64_t queries_that_fill_a_thread(const SearchSettings& search, const IndexShape& shape,
                                    const BackendTraits& traits) {
  const uint64_t reads_in_flight = traits.request_per_range ? 256 : 1024;
  return std::max<uint64_t>(reads_in_flight / (search.beam_width * shape.segments), 1);
}

// clang-format off
Keys SearchSettings::keys() {
  return {
    {"vector.search_list", "200", "Candidates that a [search](vector-search.md#the-search) keeps, which DiskANN calls L", whole(search_list, 1, 100000)},
    {"vector.beam_width", "8", "Nodes that each round reads together, which DiskANN calls W", whole(beam_width, 1, kMostBeamWidth)},
    {"vector.cached_nodes", "0", "How many of the most visited nodes are taken to be in memory, over all segments", whole(cached_nodes, 0, 1e13)},
    {kConcurrencyKey, "0", "Queries in flight on each rank; with a query rate, the most. 0 is [chosen](vector-search.md#two-ways-to-load-it)", whole(concurrency, 0, 1e6)},
    {"vector.threads", "1", "Threads that share each rank's queries", whole(threads, 1, 256)},
    {kQueryRateKey, "0", "Queries that arrive at each rank in a second; 0 starts a query whenever one ends", number(query_rate, 0, kMostQueryRate)},
    {kTargetKey, "0", "Seconds within which 99% of the queries must end; 0 is no target. With a query rate, the default is 0.1", number(target_seconds, 0, 3600, Unit::kSeconds)},
    {kMaxQueriesKey, "0", "Ends the run after so many queries on each rank; 0 is no limit", whole(max_queries, 0, 1e15)},
    {kComputeScaleKey, "1", "Multiplies DiskANN's compute time; 0 is none", number(compute_scale, 0, 1000)},
  };
}
// clang-format on

IndexShape shape_in(const Values& values) {
  const auto shape = values.get<IndexShape>();
  const std::string fault = shape.fault();
  if (fault.empty()) return shape;
  throw usage_error("no index has this shape: " + fault,
                    "change vector.points, vector.segments or vector.degree");
}

Keys vector_search_keys() { return keys_of<IndexShape>() + keys_of<SearchSettings>() + dataset_keys(); }

void resolve_index_folder(Resolver& resolver) { use_index_folder(resolver); }

void resolve_search(Resolver& resolver) {
  const BackendTraits& traits = use_index_folder(resolver);
  Values& values = resolver.values();
  if (traits.mounted && !resolver.is_set("reader.odirect")) values.set("reader.odirect", "true");
  if (values.get<FlatOutSettings>().is_on) resolve_flat_out(values);

  const IndexShape shape = shape_in(values);
  const auto typed = values.get<SearchSettings>();
  check_search(typed, shape);
  if (typed.concurrency == 0)
    values.set(kConcurrencyKey, std::to_string(usual_concurrency(typed, shape, traits)));
  check_concurrency(values.get<SearchSettings>(), shape);
  if (typed.has_arrivals() && !resolver.is_set(kTargetKey)) values.set(kTargetKey, "0.1");
  resolve_duration(values);
}

}  // namespace feedbench::vector_search
