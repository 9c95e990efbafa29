// The model of tf.data's parallel interleave.
//
// `read_threads` files are streamed at once, each in a lane, and the lanes deliver one record (a sample) each
// in turn. An extent is a file or a part of one, and a lane delivers its extents one after another.
// lane_plan.hpp deals them to the lanes, and gives each a slot.
//
// There are three threads for each lane, and thread j mod threads reads slot j. So while one thread streams
// a lane's current extent, two others have opened the lane's next two extents. They read the first two
// records of those, and wait until their extent is the lane's current one.
//
// Records are counted and never queued. Two cursors move along the order of delivery:
//
//   allowed     How far the prefetch limit reaches. It moves when the training thread takes a batch.
//   delivered   How far every record has been read. It never passes `allowed`, and stops at the first record
//               that is not read yet, however far the other lanes have got.
//
// A thread reads on for as long as its next record lies before `allowed`; it does not wait for its lane's
// turn. After each read it publishes its count under the lock, and moves `delivered` as far as it can. A
// batch is ready once `delivered` has passed the batch and a full shuffle buffer after it, or has reached the
// end.
//
// In tf.data itself a lane does wait for its turn, once it is three records ahead. Equal records make all
// lanes read at the same moments, so that waiting would only cost CPU time. Unequal ones hold each other up,
// so there it is modelled.
//
// Whoever moves a cursor wakes the threads that can now go on: the readers of the lanes' current extents, a
// reader whose extent is all delivered and which may open its next one, and the training thread.

#include <deque>

#include "config/value_types.hpp"
#include "extent_reader.hpp"
#include "lane_plan.hpp"
#include "models.hpp"
#include "reader_pool.hpp"
#include "turn_cursor.hpp"

namespace feedbench {
namespace {

/// The records that are read from a file as soon as it is open, whatever the prefetch limit.
constexpr uint64_t kRecordsReadEarly = 2;
/// The records that a lane of tf.data has in its buffer, and the one that waits for room there.
constexpr uint64_t kRecordsAheadOfTurn = 3;
/// tf.data opens two more files for each file that it is streaming.
constexpr uint64_t kOpenFilesPerLane = 3;

struct TensorflowSettings {
  uint64_t computation_threads = 0;

  // clang-format off
  Keys keys() {
    return {
      {"reader.computation_threads", "1", "tensorflow: batches that are read ahead in addition to prefetch_size; it starts no threads",
       whole(computation_threads, 0, kMostReadThreads)},
    };
  }
  // clang-format on

  /// The batches that may be read before the training thread takes them. Without any, nothing would be read.
  [[nodiscard]] uint64_t prefetch_batches(const ReaderSettings& reader) const {
    return std::max<uint64_t>(computation_threads + reader.prefetch_size, 1);
  }
};

class TensorflowLoader final : public Loader {
 public:
  TensorflowLoader(LoaderSetup setup, const ReadPattern& pattern, const TensorflowSettings& settings)
      : setup_(std::move(setup)),
        pattern_(pattern),
        plan_(setup_.shard, std::min(setup_.reader.read_threads, setup_.shard.extents())),
        batch_size_(setup_.shard.pass().batch_size),
        shuffle_buffer_(setup_.reader.shuffle_buffer()),
        prefetch_batches_(settings.prefetch_batches(setup_.reader)),
        lanes_(plan_.records().size()),
        progress_(std::min(kOpenFilesPerLane * lanes_.size(), plan_.slots())),
        allowed_(plan_.records()),
        delivered_(allowed_),
        pool_(threads()) {
    for (size_t lane = 0; lane < lanes_.size(); ++lane) lanes_[lane].extent = lane;
    advance_allowed();
    pool_.start([this](size_t thread) { run_reader(thread); });
  }

  Instant next() override {
    auto lock = pool_.lock();
    pool_.wait_as_trainer(lock, [&] { return !ready_times_.empty(); });
    const Instant ready_time = ready_times_.front();
    ready_times_.pop_front();
    ++batches_taken_;
    advance_allowed();
    return ready_time;
  }

  double finish() override {
    auto lock = pool_.lock();
    // The samples after the last whole batch are read too.
    pool_.wait_as_trainer(lock, [&] { return delivered_.at_end(); });
    lock.unlock();
    return pool_.stop();
  }

  double stop() override { return pool_.stop(); }

 private:
  struct Lane {
    uint64_t extent = 0;          ///< The slot of the current extent, which is being delivered.
    uint64_t records_before = 0;  ///< In the lane's earlier extents.
  };
  /// How far one thread has got.
  struct ReaderProgress {
    uint64_t extent = UINT64_MAX;  ///< The slot of the thread's extent. No extent has the initial value.
    uint64_t records = 0;          ///< In that extent.
    uint64_t records_read = 0;
  };

  [[nodiscard]] size_t threads() const { return progress_.size(); }
  [[nodiscard]] size_t thread_of(const Lane& lane) const { return lane.extent % threads(); }

  /// The body of a reader thread.
  void run_reader(size_t thread) {
    for (uint64_t slot = thread; !pool_.stopping(); slot += threads()) {
      const std::optional<Extent> extent = plan_.extent(slot);
      if (!extent) return;
      read_extent(thread, slot, *extent);
    }
  }

  /// Reads all of the extent in that slot, unless the pool stops first. Called without the lock.
  void read_extent(size_t thread, uint64_t slot, const Extent& extent) {
    std::optional<ExtentReader> reader;  // Declared before the lock, so that the file is closed without it.
    auto lock = pool_.lock();
    // This waits until the thread's previous extent is delivered, and its entry of `progress_` is free.
    const Lane& lane = lanes_[slot % lanes_.size()];
    pool_.wait_as_reader(lock, thread, [&] { return slot < lane.extent + threads(); });
    if (pool_.stopping()) return;
    ReaderProgress& progress = progress_[thread];
    progress = {.extent = slot, .records = extent.count, .records_read = 0};
    while (progress.records_read < progress.records) {
      pool_.wait_as_reader(lock, thread, [&] { return may_read(progress); });
      if (pool_.stopping()) return;

      lock.unlock();
      if (!reader) reader.emplace(setup_, pattern_, extent);
      // A record may take several reads, and one read may complete several records.
      do {
        reader->advance();
      } while (reader->samples_done() == progress.records_read && !pool_.stopping());
      lock.lock();

      progress.records_read = reader->samples_done();
      advance_delivered();
    }
  }

  // The methods below are called with the lock held, or before the threads start.

  /// Whether a thread may read its next record now.
  [[nodiscard]] bool may_read(const ReaderProgress& progress) const {
    if (progress.records_read >= progress.records) return false;
    const bool waits_for_turn = setup_.files.uneven;
    if (progress.records_read < (waits_for_turn ? kRecordsAheadOfTurn : kRecordsReadEarly)) return true;
    const size_t lane_index = progress.extent % lanes_.size();
    const Lane& lane = lanes_[lane_index];
    if (lane.extent != progress.extent) return false;
    const uint64_t limit =
        waits_for_turn ? delivered_.passed(lane_index) + kRecordsAheadOfTurn : allowed_.passed(lane_index);
    return lane.records_before + progress.records_read < limit;
  }

  /// Wakes the thread of the lane's current extent, if that thread may read.
  void wake_reader_of(const Lane& lane) {
    const size_t thread = thread_of(lane);
    if (may_read(progress_[thread])) pool_.wake_reader(thread);
  }

  /// The samples that must be delivered for the first `batches` batches to be ready.
  [[nodiscard]] uint64_t samples_for(uint64_t batches) const {
    return (batches * batch_size_) + shuffle_buffer_;
  }

  /// Moves `allowed_` to the prefetch limit, delivers what was read early, and wakes the lanes' readers.
  void advance_allowed() {
    const uint64_t limit = samples_for(batches_taken_ + prefetch_batches_);
    while (!allowed_.at_end() && allowed_.position() < limit) allowed_.advance();
    advance_delivered();
    for (const Lane& lane : lanes_) wake_reader_of(lane);
  }

  /// Moves `delivered_` over the records that are read and allowed, and queues the batches that they
  /// complete.
  void advance_delivered() {
    while (delivered_.position() < allowed_.position()) {
      Lane& lane = lanes_[delivered_.lane()];
      const ReaderProgress& progress = progress_[thread_of(lane)];
      const uint64_t record_in_extent = delivered_.passed(delivered_.lane()) - lane.records_before;
      const bool is_read = progress.extent == lane.extent && record_in_extent < progress.records_read;
      if (!is_read) break;
      delivered_.advance();
      if (record_in_extent + 1 == progress.records) move_to_next_extent(lane);
      if (setup_.files.uneven) wake_reader_of(lane);
    }
    queue_ready_batches();
  }

  /// For a lane whose current extent is all delivered. That extent's thread may now open another file, and
  /// the thread of the lane's next extent may read past its early records.
  void move_to_next_extent(Lane& lane) {
    const size_t finished_thread = thread_of(lane);
    lane.records_before += progress_[finished_thread].records;
    lane.extent += lanes_.size();
    pool_.wake_reader(finished_thread);
    wake_reader_of(lane);
  }

  void queue_ready_batches() {
    while (batches_completed_ < setup_.shard.pass().steps) {
      // At the end of the shard, the shuffle buffer drains.
      const bool is_ready =
          delivered_.at_end() || delivered_.position() >= samples_for(batches_completed_ + 1);
      if (!is_ready) break;
      ++batches_completed_;
      ready_times_.push_back(Clock::now());
      pool_.wake_trainer();
    }
    if (delivered_.at_end()) pool_.wake_trainer();  // It may be waiting in `finish`.
  }

  // These never change.
  LoaderSetup setup_;
  ReadPattern pattern_;
  LanePlan plan_;
  uint64_t batch_size_;      ///< Samples.
  uint64_t shuffle_buffer_;  ///< Samples.
  uint64_t prefetch_batches_;

  // The pool's lock guards these, but for the sizes of the vectors, which never change.
  std::vector<Lane> lanes_;
  /// By thread. Only that thread writes its entry, so it may read the entry without the lock.
  std::vector<ReaderProgress> progress_;
  TurnCursor allowed_;
  TurnCursor delivered_;
  uint64_t batches_completed_ = 0;  ///< Ready or taken.
  uint64_t batches_taken_ = 0;
  std::deque<Instant> ready_times_;  ///< For each batch that is ready and not taken, when it became ready.

  ReaderPool pool_;
};

class TensorflowModel final : public LoaderModel {
 public:
  TensorflowModel(const TensorflowSettings& settings, LoaderContext context)
      : settings_(settings),
        context_(std::move(context)),
        pattern_{.streams_files = true, .whole_piece = context_.traits.request_per_range ? kGiB : 0} {}

  [[nodiscard]] std::string name() const override { return "tensorflow"; }
  [[nodiscard]] bool reads_in_one_pass() const override { return pattern_.whole_piece > 0; }
  [[nodiscard]] uint64_t batches_ahead() const override {
    return settings_.computation_threads + context_.reader.prefetch_size;
  }
  [[nodiscard]] Strings ineffective_keys() const override { return {"reader.shuffle_initial"}; }
  [[nodiscard]] bool streams_files() const override { return true; }
  [[nodiscard]] uint64_t files_a_round() const override { return context_.reader.read_threads; }

  [[nodiscard]] uint64_t most_in_flight(const Pass& pass) const override {
    const ReaderSettings& reader = context_.reader;
    const uint64_t extents = divide_up(pass.samples_per_rank, pass.samples_per_file());
    if (pass.samples_per_file() <= kRecordsReadEarly) {
      // Such short files are read whole as soon as they are open, so all of a lane's threads keep reading.
      const uint64_t threads = std::min(reader.read_threads * kOpenFilesPerLane, extents);
      return std::max<uint64_t>(threads, 1);
    }
    // A lane reads only while one of its records is within the prefetch limit.
    const uint64_t records_ahead =
        (settings_.prefetch_batches(reader) * pass.batch_size) + reader.shuffle_buffer();
    const uint64_t busy_lanes = std::min({reader.read_threads, extents, records_ahead});
    return std::max<uint64_t>(busy_lanes, 1);
  }

  [[nodiscard]] LoaderNeeds needs(const Dataset& dataset, const Pass& pass) const override {
    // A shard may begin and end with a part of a file.
    const uint64_t extents = (pass.files() / pass.ranks) + 2;
    const uint64_t threads = std::min(context_.reader.read_threads * kOpenFilesPerLane, extents);
    return needs_of_readers(context_, pattern_, dataset, threads, /*kept_files=*/0);
  }

  [[nodiscard]] std::unique_ptr<Loader> start(const LoaderSetup& setup) const override {
    if (setup.reader.read_threads == 0) return start_inline_loader(setup, pattern_);
    return std::make_unique<TensorflowLoader>(setup, pattern_, settings_);
  }

 private:
  TensorflowSettings settings_;
  LoaderContext context_;
  ReadPattern pattern_;
};

}  // namespace

LoaderType tensorflow_loader_type() {
  return {.name = "tensorflow",
          .keys = keys_of<TensorflowSettings>(),
          .streams_files = true,
          .make = [](const Values& values, const LoaderContext& context) -> std::unique_ptr<LoaderModel> {
            return std::make_unique<TensorflowModel>(values.get<TensorflowSettings>(), context);
          }};
}

}  // namespace feedbench
