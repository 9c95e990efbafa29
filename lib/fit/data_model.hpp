#pragma once

// Fits the dataset's keys, and those that say how a sample is read. There is a fitter for each way in which
// jobs use their files.

#include "draft.hpp"
#include "formats/calls.hpp"
#include "observation.hpp"

namespace feedbench::fit {

/// What the fitters know of a job.
struct Evidence {
  const Survey& survey;
  const Observation& seen;
  Visits visits;  ///< To the main group. There is at least one, and each has a read or a mapping.
  /// That these visits have served, or 0 where the hook has not counted them.
  double samples = 0;

  /// The passes of each trainer, with their fraction. At least 1.
  [[nodiscard]] double passes() const;
  /// The samples of a dataset with an index, or else 0.
  [[nodiscard]] double dataset_samples() const;
  /// The visits that have ended or, where none has, all.
  [[nodiscard]] Visits whole_visits() const;
};

enum class FileUse : uint8_t {
  kWholeFiles,  ///< A file is a sample.
  kStreams,     ///< A reader takes one file after another, and goes through its samples.
  kRanges,      ///< A reader seeks to each sample.
  kMappings,
};

/// One sample's part of a reader's time.
struct SampleTime {
  uint64_t thread = 0;
  uint64_t start = 0;
  double call_nanoseconds = 0;
};

/// What a fitter has found besides its keys.
struct DataModel {
  FileUse use{};
  std::string format;
  /// Of the twin's samples, for each of the job's. It differs from 1 where each of a sample's files is made
  /// one.
  double samples_per_sample = 1;
  double dataset_samples = 0;   ///< In the twin.
  double bytes_per_sample = 0;  ///< That a sample reads of the main group.
  /// Of the bytes read of each group of `Survey::dataset`, the share that the workload's reads stand for.
  Numbers explained;
  std::vector<SampleTime> sample_times;  ///< Empty where the calls do not show single samples.
  bool is_shuffled = false;              ///< As far as the calls show.
};

/// Chooses the fitter.
DataModel fit_data(const Evidence& job, Draft& draft);

DataModel fit_whole_files(const Evidence& job, Draft& draft);
DataModel fit_streams(const Evidence& job, Draft& draft);
DataModel fit_ranges(const Evidence& job, Draft& draft);
DataModel fit_mappings(const Evidence& job, Draft& draft);

/// Sets the keys of Parquet files of about `samples_per_file`, where the reads are those of whole row groups
/// of at least `rows_read_at_once`. Returns the rows of a group, or 0, having set nothing, where they are
/// not.
uint64_t fit_parquet(const Evidence& job, double samples_per_file, double rows_read_at_once, Draft& draft);

// What the fitters share.

/// Sets the number of files, and of their folders. `is_all` says that the job has no more than it has shown.
void set_file_count(const Evidence& job, double files, bool is_all, Draft& draft);
/// Sets the record length to these sizes: to their mean where they are alike, and otherwise to a table.
void set_sample_sizes(const Numbers& sizes, const std::string& comment, Draft& draft);
/// Sets the samples in a file likewise, and returns their mean.
double set_samples_per_file(const Numbers& counts, const std::string& comment, Basis basis, Draft& draft);
void set_read_sizes(const ReadSizes& sizes, Draft& draft);
void set_calls(const Calls& calls, Draft& draft);
/// Adds the call for the look-ups that the job makes with its samples, if it makes any.
void add_stat_call(const Evidence& job, double samples, Calls& calls);
/// The `Call::at` of an offset: from the file's end where that is nearer.
int64_t anchored(uint64_t offset, uint64_t size);
/// The share of its file that a usual visit reads.
double coverage_of(const Visits& visits);
/// Whether the files are taken in another order than that of their names.
bool are_files_shuffled(const Visits& visits);

}  // namespace feedbench::fit
