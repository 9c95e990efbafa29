#include "read_sizes_fit.hpp"

#include "file_names.hpp"

namespace feedbench::fit {
namespace {

constexpr size_t kMostRunsCompared = 400;
constexpr size_t kMostReadsCompared = 64;

/// The share of the runs' reads that these sizes give.
double agreement(const ReadSizes& sizes, const std::vector<Run>& runs, uint64_t block_size) {
  double reads = 0;
  double agreeing = 0;
  for (const Run run : runs) {
    ReadSequence sequence(sizes, block_size);
    uint64_t left = bytes_in(run);
    for (const Read& read : run.first(std::min(run.size(), kMostReadsCompared))) {
      const uint64_t size = std::min(sequence.next(), left);
      // A buffered reader ends a long request by filling its buffer.
      const bool is_at_end = sizes.buffered && size == left && left <= read.bytes + block_size;
      ++reads;
      if (size == read.bytes || is_at_end) ++agreeing;
      left -= read.bytes;
    }
  }
  return agreeing / reads;
}

/// What the runs ask for in their read number `turn`. Nothing where most have ended, or only repeat to their
/// end.
std::optional<uint64_t> request_at(size_t turn, const std::vector<Run>& runs, const Visit& example) {
  Numbers requests;
  double rests = 0;
  for (const Run run : runs) {
    if (turn >= run.size()) continue;
    const Read& read = run[turn];
    const bool is_last = turn + 1 == run.size();
    if (is_last && turn > 0 && read.bytes <= run[turn - 1].requested) continue;
    requests.push_back(read.requested);
    const bool asks_for_rest = is_last && read.requested <= read.bytes + 1;
    const bool leaves_a_block =
        example.is_buffered && turn + 2 == run.size() && run.back().requested == example.block_size;
    if (asks_for_rest || (leaves_a_block && read.requested > example.block_size)) ++rests;
  }
  if (requests.empty() || requests.size() < runs.size() / 20) return std::nullopt;
  const Mode mode = mode_of(requests);
  const bool is_rest = rests > (mode.share < 0.5 ? 0.5 : 0.9) * static_cast<double>(requests.size());
  if (is_rest) return kRestOfRange;
  return count_near(mode.share < 0.5 ? median_of(requests) : mode.value, kRestOfRange);
}

/// The sizes of the first reads, as they were.
ReadSizes literal_sizes(const std::vector<Run>& runs, const Visit& example) {
  constexpr size_t kLongestList = 12;
  ReadSizes sizes;
  std::vector<uint64_t>& requests = sizes.requests;
  while (requests.size() < kLongestList && (requests.empty() || requests.back() != kRestOfRange)) {
    const std::optional<uint64_t> request = request_at(requests.size(), runs, example);
    if (!request) break;
    requests.push_back(*request);
  }
  while (requests.size() > 1 && requests.back() == requests[requests.size() - 2]) requests.pop_back();
  const auto has_a_block = [&](Run run) {
    return std::ranges::count(run, example.block_size, &Read::requested) > 0;
  };
  sizes.buffered = example.is_buffered && 2 * std::ranges::count_if(runs, has_a_block) > std::ssize(runs);
  return sizes;
}

double mean_request(const std::vector<Run>& runs) {
  return sum_of(numbers_of(runs, bytes_in)) / sum_of(numbers_of(runs, [](Run run) { return run.size(); }));
}

}  // namespace

ReadSizes fit_read_sizes(const std::vector<Run>& all_runs, const Visit& example) {
  std::vector<Run> runs;
  for (size_t run = 0; run < all_runs.size(); run += divide_up(all_runs.size(), kMostRunsCompared))
    runs.push_back(all_runs[run]);
  // Where blocks are large, many ways of asking give the same reads, so a file's usual library comes first.
  std::vector<ReadSizes> candidates;
  if (family_of(example.ending) == kPictures) candidates.push_back(read_sizes_in({"pil"}));
  if (example.ending.starts_with("tar") || example.ending == "tgz")
    candidates.push_back(read_sizes_in({"tarfile"}));
  const bool is_through_buffer = runs.front().front().requested == example.block_size;
  if (!is_through_buffer) candidates.clear();
  candidates.push_back(literal_sizes(runs, example));
  if (is_through_buffer)
    candidates.insert(candidates.end(), {read_sizes_in({"pil"}), read_sizes_in({"tarfile"})});

  const Numbers agreements = numbers_of(
      candidates, [&](const ReadSizes& sizes) { return agreement(sizes, runs, example.block_size); });
  constexpr double kAsGood = 0.02;
  constexpr double kLeastAgreement = 0.6;
  const double best = std::ranges::max(agreements);
  // Reads of no regular size keep at least their number.
  if (best < kLeastAgreement)
    return {.requests = {count_near(mean_request(runs), kRestOfRange)}, .buffered = example.is_buffered};
  return candidates[std::ranges::find_if(agreements, [&](double share) { return share >= best - kAsGood; }) -
                    agreements.begin()];
}

ReadSizes sizes_of_call(const std::vector<Run>& runs, const Visit& example) {
  const ReadSizes sizes = fit_read_sizes(runs, example);
  return sizes == ReadSizes{.requests = {kRestOfRange}} ? ReadSizes() : sizes;
}

}  // namespace feedbench::fit
