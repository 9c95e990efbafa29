#pragma once

// How many opens and reads were in flight during a phase, and how storage answered. Times count in seconds
// from the start of the phase, which is the same moment on all ranks.

#include <set>
#include <vector>

#include "stats/histogram.hpp"

namespace feedbench {

/// The time that calls were in flight, and the bytes that they brought, over equal slots of time.
class Timeline {
 public:
  struct Slot {
    double busy_seconds = 0;     ///< Summed over calls. Divided by the slot's length, it is the queue depth.
    double reading_seconds = 0;  ///< The part of that in reads, and not in opens.
    double bytes = 0;

    /// Adds `share` of the other.
    void add(const Slot& other, double share = 1);
    void serialize(auto& archive) { archive(busy_seconds, reading_seconds, bytes); }
  };

  static constexpr double kShortestSlot = 0.02;
  /// Slots double in length to stay within this number.
  static constexpr size_t kMostSlots = 512;

  /// Spreads `work` evenly over the time from `begin` to `end`.
  void add(double begin, double end, const Slot& work);
  /// Adds another rank's calls of the same phase.
  void merge(Timeline other);

  [[nodiscard]] double slot_seconds() const { return slot_seconds_; }
  /// Up to the last one that had a call.
  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }

  void serialize(auto& archive) { archive(slot_seconds_, slots_); }

 private:
  void double_slots();

  double slot_seconds_ = kShortestSlot;
  std::vector<Slot> slots_;
};

struct TimedCall {
  double start = 0;
  double seconds = 0;
  uint64_t bytes = 0;
  void serialize(auto& archive) { archive(start, seconds, bytes); }
};

/// A call that is made once for each file, and so is alike every time: its open, or its first read, which no
/// read-ahead can have served.
struct AlikeCalls {
  static constexpr size_t kEarliestKept = 4;

  std::vector<TimedCall> earliest;  ///< The first to start, in that order. They met idle storage.
  Histogram later;                  ///< Those that started after their rank had finished a file.

  /// Keeps the call if it is among the earliest.
  void add_early(const TimedCall& call);
  void merge(const AlikeCalls& other);

  void serialize(auto& archive) { archive(earliest, later); }
};

/// A stretch of time in which something stood still.
struct Standstill {
  double start = 0;
  double seconds = 0;
  std::set<uint64_t> hosts;  ///< Those that noticed it, by their number in the job.

  [[nodiscard]] bool overlaps(const Standstill& other) const;
  void serialize(auto& archive) { archive(start, seconds, hosts); }
};
using Standstills = std::vector<Standstill>;

/// Of two that overlap, the longer stands for both. Beyond 64, the shortest is dropped.
void add_standstill(Standstills& known, Standstill added);

struct ReadLoad {
  /// A rank whose calls all go unanswered for this long has met a silence,
  static constexpr double kLeastSilence = 0.5;
  /// which from this length can be an outage.
  static constexpr double kLeastOutage = 2;
  /// An open that takes this much CPU time is setting something up, such as TLS.
  static constexpr double kLeastSetupCpu = 0.005;

  Timeline timeline;
  AlikeCalls opens;
  AlikeCalls first_reads;
  Standstills silences;
  double setup_cpu_seconds = 0;

  /// Adds another rank's calls of the same phase.
  void merge(const ReadLoad& other);

  void serialize(auto& archive) { archive(timeline, opens, first_reads, silences, setup_cpu_seconds); }
};

}  // namespace feedbench
