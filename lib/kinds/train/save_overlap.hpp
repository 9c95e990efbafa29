#pragma once

// How the steps and the reads fare while a background save is being written, beside how they fare between
// saves.

#include "bench/context.hpp"

namespace feedbench {

/// Sums over some of the steps of all ranks.
struct StepsAndReads {
  double seconds = 0;
  double compute_seconds = 0;
  double reads = 0;
  double read_seconds = 0;

  /// In percent. There must have been a step.
  [[nodiscard]] double au() const { return 100 * compute_seconds / seconds; }
  /// The latency of one read. There must have been one.
  [[nodiscard]] double mean_read_seconds() const { return read_seconds / reads; }
};

struct SaveOverlap {
  StepsAndReads during_saves;
  StepsAndReads between_saves;

  /// The sums of the epochs that an `OverlapMeter` has measured.
  static SaveOverlap of(const Phases& epochs);
};

/// Makes one rank's part of an epoch's `SaveOverlap`. It leaves out the first step, in which the readers
/// start.
class OverlapMeter {
 public:
  /// `storage` is the dataset's, and must outlive this object.
  explicit OverlapMeter(const MeteredStorage& storage) : storage_(storage) {}

  /// Says whether a save is being written from now on.
  void set_writing(bool is_writing);
  /// Counts a step that has just ended.
  void add_step(double seconds, double compute_seconds);
  /// Call it once, when the readers have ended.
  void add_to(Measurement& measurement);

 private:
  [[nodiscard]] StepsAndReads& current() { return is_writing_ ? sums_.during_saves : sums_.between_saves; }
  /// Adds the reads since the last call to `sums`.
  void count_reads(StepsAndReads& sums);

  const MeteredStorage& storage_;
  SaveOverlap sums_;
  StepsAndReads counted_;  ///< Only its reads are used.
  bool is_writing_ = false;
  bool has_first_step_ended_ = false;
};

}  // namespace feedbench
