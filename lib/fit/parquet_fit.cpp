// Finds the columns of Parquet files from the reads alone. A reader takes the footer and then, for each row
// group, one chunk for each chosen column. So the reads' sizes, and the gaps between them, repeat.

#include <cmath>

#include "data_model.hpp"

namespace feedbench::fit {
namespace {

struct Chunk {
  double bytes = 0;
  double gap_before = 0;
};
using Chunks = std::vector<Chunk>;

/// A visit's reads in the file's order, without those of the footer.
Chunks chunks_of(const Visit& visit) {
  constexpr uint64_t kMagicBytes = 4;
  constexpr uint64_t kTrailerBytes = 8;
  std::vector<Read> reads = visit.reads;
  std::erase_if(reads, [&](const Read& read) { return read.end_offset() + kTrailerBytes >= visit.size; });
  std::ranges::sort(reads, {}, &Read::offset);
  Chunks chunks;
  uint64_t end = kMagicBytes;
  for (const Read& read : reads) {
    chunks.push_back({.bytes = static_cast<double>(read.bytes),
                      .gap_before = static_cast<double>(read.offset - std::min(end, read.offset))});
    end = read.end_offset();
  }
  return chunks;
}

bool are_alike(double bytes, double other) {
  constexpr double kNoise = 512;
  return std::max(bytes, other) <= (4 * std::min(bytes, other)) + kNoise;
}

/// The fewest chunks after which each file's repeat. 0 if there are none.
size_t chunks_in_a_group(const std::vector<Chunks>& files) {
  constexpr size_t kMostColumns = 900;
  for (size_t period = 1; period <= std::min(files[0].size(), kMostColumns); ++period) {
    const auto repeats = [&](const Chunks& chunks) {
      if (chunks.empty() || chunks.size() % period != 0) return false;
      double unlike = 0;
      for (size_t at = period; at < chunks.size(); ++at) {
        const Chunk& before = chunks[at - period];
        const bool has_like_gap = at == period || are_alike(chunks[at].gap_before, before.gap_before);
        if (!has_like_gap || !are_alike(chunks[at].bytes, before.bytes)) ++unlike;
      }
      // A file's last group is often short.
      return unlike <= (0.1 * static_cast<double>(chunks.size())) +
                           (chunks.size() > 2 * period ? static_cast<double>(period) - 1 : 0);
    };
    if (mean_of(numbers_of(files, repeats)) >= 0.7) return period;
  }
  return 0;
}

}  // namespace

uint64_t fit_parquet(const Evidence& job, double samples_per_file, double rows_read_at_once, Draft& draft) {
  constexpr size_t kMostFiles = 32;
  std::vector<Chunks> files;
  for (const Visit* visit : job.whole_visits()) {
    if (files.size() < kMostFiles) files.push_back(chunks_of(*visit));
  }
  const size_t period = chunks_in_a_group(files);
  if (period == 0) return 0;
  std::erase_if(files, [&](const Chunks& chunks) { return chunks.empty() || chunks.size() % period != 0; });

  std::vector<Chunks> by_column(period);
  for (const Chunks& chunks : files) {
    for (size_t at = 0; at < chunks.size(); ++at) by_column[at % period].push_back(chunks[at]);
  }
  const auto groups = static_cast<double>(by_column[0].size());
  const double read_of_group = sum_of(
      numbers_of(by_column, [](const Chunks& column) { return mean_of(numbers_of(column, &Chunk::bytes)); }));
  // Where no file was read to its end, a group's share of the file gives their number.
  const double gaps_of_group = sum_of(numbers_of(
      by_column, [](const Chunks& column) { return median_of(numbers_of(column, &Chunk::gap_before)); }));
  const double file_bytes = mean_of(job.seen.files.sizes());
  const double groups_per_file = job.whole_visits()[0]->is_closed
                                     ? groups / static_cast<double>(files.size())
                                     : file_bytes / (read_of_group + gaps_of_group);
  const double rows = samples_per_file / groups_per_file;
  if (rows < 1 || rows > 1e7 || rows_read_at_once > 1.6 * rows) return 0;

  // Each value has its length before it.
  constexpr double kLengthBytes = 4;
  Records columns;
  Strings chosen;
  const auto add_column = [&](double chunk_bytes, const char* stem) {
    const std::string name = fmt::format("{}{}", stem, columns.size());
    columns.push_back({{"name", name},
                       {"dtype", "binary"},
                       {"size", fmt::to_string(count_near((chunk_bytes / rows) - kLengthBytes, 5e7))}});
    return name;
  };
  for (const Chunks& column : by_column) {
    const double gap = median_of(numbers_of(column, &Chunk::gap_before));
    if (gap > rows * (kLengthBytes + 1) && gap > 512) add_column(gap, "skipped");
    chosen.push_back(add_column(mean_of(numbers_of(column, &Chunk::bytes)), "read"));
  }
  // With one group in a file, the columns after the last chosen one show as no gap.
  const double rest = (file_bytes / groups_per_file) - read_of_group - gaps_of_group;
  if (rest > 0.05 * read_of_group) add_column(rest, "skipped");

  draft.set("dataset.parquet.row_group_size", count_near(rows));
  draft.set_records(
      "dataset.parquet.columns", columns,
      "One for each read of a row group, and one for each gap between those, with the mean bytes of a row.");
  if (chosen.size() < columns.size())
    draft.set("storage.storage_options.columns", "[" + join(chosen, ", ") + "]",
              "The columns that the job reads.");
  return count_near(rows);
}

}  // namespace feedbench::fit
