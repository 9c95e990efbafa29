#pragma once

// Carrying out a `WritingPlan`, so that the record is true whenever the job is killed.

#include "bench/workers.hpp"
#include "index_record.hpp"
#include "writing_plan.hpp"

namespace feedbench::vector_search {

/// The threads of a rank that write in place. Each waits for one direct write or sync at a time.
constexpr uint64_t kInPlaceThreads = 8;

/// One rank's part of writing an index in the job's data folder, whose lease the job must have. Its methods
/// are collective, and are called once each, in their order.
class IndexWriter {
 public:
  /// The context must outlive the writer.
  IndexWriter(RankContext& context, const IndexShape& shape, WritingPlan plan);

  /// Removes what the plan says, marks the index as incomplete, and makes the files that are written in
  /// place. Throws unless every host then sees that.
  void begin();
  /// Writes the plan's ranges, and syncs them. Meanwhile it keeps the record up to date with what is durable.
  void write();
  /// Marks the index as complete. Throws `kDamaged` instead if a rank does not find what another has written.
  void finish();

 private:
  [[nodiscard]] std::string path_of(uint64_t segment) const;
  /// Those that are written in place.
  [[nodiscard]] std::vector<uint64_t> shared_segments() const;
  [[nodiscard]] Chunks::Share share_of(int rank) const;
  void make_full_size(uint64_t segment) const;
  [[nodiscard]] std::optional<std::string> find_unseen() const;
  void write_in_place(const FileRange& chunk, Progress& progress) const;
  void write_whole_file(uint64_t segment, Progress& progress) const;
  void note_progress(uint64_t first_undone);
  void check_ends_of_chunks(Chunks::Share share) const;

  RankContext& context_;
  Storage& storage_;
  std::string folder_;
  Segments segments_;
  WritingPlan plan_;
  Chunks chunks_;
  IndexRecord record_;  ///< On rank 0, as it was last published.
};

}  // namespace feedbench::vector_search
