#pragma once

// What ranks tell the recorder.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "os/facts.hpp"
#include "os/usage.hpp"
#include "results/metrics.hpp"
#include "rules/assess.hpp"
#include "stats/io_stats.hpp"

namespace feedbench {

struct Note {
  enum class Kind : uint8_t {
    kInfo,
    kWarning,   ///< Also kept in the summary.
    kProgress,  ///< Replaces the one before it on a terminal.
    kResult,    ///< Goes to standard output.
  };
  Kind kind = Kind::kInfo;
  std::string text;
  std::map<std::string, uint64_t> counts;  ///< A result's figures, for --json.

  void serialize(auto& archive) { archive(kind, text, counts); }
};

struct HostRanks {
  HostFacts facts;
  std::vector<int> ranks;
  void serialize(auto& archive) { archive(facts, ranks); }
};

/// All ranks have met.
struct Joined {
  std::vector<HostRanks> hosts;
  std::vector<int> pids;  ///< By rank.
  std::string mpi;
  /// Throws when there is no such rank.
  [[nodiscard]] const HostRanks& host_of(int rank) const;
  void serialize(auto& archive) { archive(hosts, pids, mpi); }
};

/// The checks have passed, and the measurement begins.
struct Started {
  uint64_t steps_per_epoch = 0;
  uint64_t samples_left_over = 0;
  std::string dataset_id;
  std::optional<bool> storage_shared;
  uint64_t run_seed = 0;
  double record_length = 0;  ///< Above 0 when it was measured, and replaces the workload's.
  void serialize(auto& archive) {
    archive(steps_per_epoch, samples_left_over, dataset_id, storage_shared, run_seed, record_length);
  }
};

/// One rank's steps of an epoch.
struct RankSteps {
  int rank = 0;
  uint64_t epoch = 0;
  std::vector<Block> blocks;
  std::optional<Block> evaluation;
  Properties meminfo;  ///< Of its host, before the epoch.
  void serialize(auto& archive) { archive(rank, epoch, blocks, evaluation, meminfo); }
};

/// A block, an evaluation or a checkpoint.
struct Period {
  std::string name;
  double start = 0;
  double seconds = 0;
  void serialize(auto& archive) { archive(name, start, seconds); }
};

/// What a host's ranks, and the host as a whole, did during one epoch or one load of a checkpoint.
struct HostEpoch {
  uint64_t bytes_read = 0;
  double cpu_seconds = 0;
  std::optional<uint64_t> memory_bytes = 0;
  HostUsage usage;
  std::string cache_clearing;     ///< "none", "kernel" or "file_by_file"
  double storage_seconds = 0;     ///< That readers spent in opens and reads,
  double cpu_wait_seconds = 0;    ///< that they waited for a CPU,
  double batch_wait_seconds = 0;  ///< and that accelerators waited for their own batches.
  /// Adds the figures that are sums over ranks and over time.
  void add_sums(const HostEpoch& other);
  /// Adds one rank's own figures. The host's counters come from the one rank that speaks for it.
  void add_rank(const HostEpoch& rank, bool speaks_for_host);
  void serialize(auto& archive) {
    archive(bytes_read, cpu_seconds, memory_bytes, usage, cache_clearing, storage_seconds, cpu_wait_seconds,
            batch_wait_seconds);
  }
};

/// A finished epoch, reduced over all ranks.
struct EpochResult {
  uint64_t epoch = 0;
  double start = 0;
  double seconds = 0;          ///< With checkpoints, and without evaluation.
  double reading_seconds = 0;  ///< Until the last read, without checkpoints that came after it.
  std::vector<Period> periods;
  Figures train;
  std::optional<Figures> evaluation;
  uint64_t samples = 0;
  IoStats traffic;
  std::vector<HostEpoch> hosts;
  void serialize(auto& archive) {
    archive(epoch, start, seconds, reading_seconds, periods, train, evaluation, samples, traffic, hosts);
  }
};

/// A finished save or load.
struct CheckpointResult {
  std::string name;
  double start = 0;
  double seconds = 0;
  uint64_t bytes = 0;
  int slowest_rank = 0;
  bool loaded = false;
  std::vector<HostEpoch> hosts;  ///< For a load.

  [[nodiscard]] double gib_per_second() const;
  void serialize(auto& archive) { archive(name, start, seconds, bytes, slowest_rank, loaded, hosts); }
};

/// The site's command has run between the saves and the loads.
struct SiteCommandDone {
  double seconds = 0;
  void serialize(auto& archive) { archive(seconds); }
};

/// The job is over. With no error it is complete, and with a status of 128 + N it was stopped by signal N.
struct Ended {
  std::optional<Error> error;

  void serialize(auto& archive) { archive(error); }
};

/// A sign of life from the host of a rank.
struct Alive {
  int rank = 0;
  void serialize(auto& archive) { archive(rank); }
};

using Event = std::variant<Note, Joined, Started, RankSteps, EpochResult, CheckpointResult, SiteCommandDone,
                           Requests, Assessment, Ended, Alive>;

/// Any thread may post.
class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void post(const Event& event) = 0;
  void say(std::string text, Note::Kind kind = Note::Kind::kInfo) { post(Note{kind, std::move(text)}); }
};

/// An event as printable lines, each short enough to pass through a launcher's pipes in one piece.
std::string encode_event(const Event& event);

/// Finds events again in the output of a launcher.
class EventDecoder {
 public:
  /// Takes the whole lines out of `stream`. Whatever in them is not part of an event is added to `other`.
  std::vector<Event> take(std::string& stream, std::string& other);

 private:
  std::string pending_;
};

}  // namespace feedbench
