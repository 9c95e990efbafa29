// The model of the way in which MLPerf Storage v3.0 reads Parquet.
//
// The shard's extent j belongs to worker j mod workers. A worker is a set of counts, served by `window`
// threads: thread t serves worker t mod workers. They go through two stages:
//
//   1. They read the footers of all the worker's files. The footers give the worker's fetches: each is the
//      bytes of one row group, or of several that are adjacent, from the first chosen column to the last.
//   2. They make the fetches in order, each with an open, a read and a close, and drop the bytes. A fetch may
//      begin while it lies within the window, which starts at the first fetch that has not been consumed.
//
// The worker consumes its fetches in order, as worker_batches.hpp wants their samples.

#include "extent_reader.hpp"
#include "models.hpp"
#include "worker_batches.hpp"

namespace feedbench {
namespace {

/// As many footers as DLIO 3.0.2 fetches at once.
constexpr uint64_t kMostFootersInFlight = 16;

struct Fetch {
  uint64_t file = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
  uint64_t samples = 0;  ///< Of this rank's shard, which may have only a part of a row group.
};
using Fetches = std::vector<Fetch>;

/// The fetches for an extent of a file with these row groups.
Fetches fetches_for(const Extent& extent, const RowGroups& groups, uint64_t groups_per_fetch) {
  Fetches fetches;
  uint64_t groups_used = 0;
  uint64_t group_end = 0;
  for (const RowGroup& group : groups) {
    const uint64_t begin = std::max(group_end, extent.first);
    group_end += group.samples;
    const uint64_t end = std::min(group_end, extent.first + extent.count);
    if (begin >= end) continue;
    const bool joins =
        groups_used % groups_per_fetch != 0 && group.offset >= fetches.back().offset + fetches.back().length;
    if (!joins) fetches.push_back({.file = extent.file, .offset = group.offset});
    Fetch& fetch = fetches.back();
    fetch.length = group.offset + group.length - fetch.offset;
    fetch.samples += end - begin;
    ++groups_used;
  }
  fetches.shrink_to_fit();
  return fetches;
}

class RowGroupLoader final : public Loader {
 public:
  RowGroupLoader(LoaderSetup setup, const RowGroupPattern& pattern)
      : setup_(std::move(setup)),
        pattern_(pattern),
        batches_(setup_, pattern.prefetch_factor, [this](size_t worker) { consume(worker); }),
        workers_(batches_.workers()),
        pool_(workers_.size() * pattern.window) {
    for (size_t index = 0; index < workers_.size(); ++index)
      workers_[index].fetches_by_file.resize(divide_up(setup_.shard.extents() - index, workers_.size()));
    pool_.start([this](size_t thread) { run_reader(thread); });
  }

  Instant next() override { return batches_.next(pool_); }
  double finish() override { return batches_.finish(pool_); }
  double stop() override { return pool_.stop(); }

 private:
  struct Worker {
    std::vector<Fetches> fetches_by_file;  ///< A file's entry is filled once its footer has been read.
    uint64_t footers_begun = 0;
    uint64_t footers_read = 0;
    // The next fetch to begin.
    size_t next_file = 0;
    size_t next_in_file = 0;
    /// For each fetch that is begun and not consumed: its samples once it has ended, and until then 0.
    std::deque<uint64_t> in_window;
    uint64_t fetches_consumed = 0;
    uint64_t samples_consumed = 0;
    std::vector<size_t> idle_threads;  ///< That wait for a fetch to begin.

    [[nodiscard]] bool has_all_footers() const { return footers_read == fetches_by_file.size(); }
    [[nodiscard]] bool has_begun_all() const { return next_file == fetches_by_file.size(); }
  };

  /// The body of a reader thread.
  void run_reader(size_t thread) {
    const size_t index = thread % workers_.size();
    Worker& worker = workers_[index];
    auto lock = pool_.lock();
    if (thread / workers_.size() < kMostFootersInFlight) read_footers(lock, index);
    for (;;) {
      wait_for_window(lock, thread, worker);
      if (pool_.stopping() || worker.has_begun_all()) return;
      const uint64_t number = worker.fetches_consumed + worker.in_window.size();
      const Fetch fetch = begin_next_fetch(worker);

      lock.unlock();
      make_fetch(fetch);
      lock.lock();

      worker.in_window[number - worker.fetches_consumed] = fetch.samples;
      consume(index);
    }
  }

  /// Stage 1. The lock is held on entry and on return.
  void read_footers(ReaderPool::Lock& lock, size_t index) {
    Worker& worker = workers_[index];
    while (worker.footers_begun < worker.fetches_by_file.size() && !pool_.stopping()) {
      const uint64_t turn = worker.footers_begun;
      ++worker.footers_begun;

      lock.unlock();
      Fetches fetches = read_footer(setup_.shard.extent((turn * workers_.size()) + index));
      lock.lock();

      worker.fetches_by_file[turn] = std::move(fetches);
      ++worker.footers_read;
      if (worker.has_all_footers()) pool_.wake_idle_readers(worker.idle_threads, pattern_.window);
    }
  }

  // These two are called without the lock.

  [[nodiscard]] Fetches read_footer(const Extent& extent) const {
    const ReadRequest request = request_for(setup_, extent);
    const auto input = setup_.storage.open(request.path, Access::kRanges);
    check_known_size(setup_.files, extent.file, input->size());
    return fetches_for(extent, setup_.format.row_groups(*input, request), pattern_.groups_per_fetch);
  }

  void make_fetch(const Fetch& fetch) const {
    const std::string path = setup_.files.path(fetch.file);
    const auto input =
        with_read_sizes(setup_.storage.open(path, Access::kKnownRanges), setup_.reader.read_sizes);
    // The range must lie inside the file as it is now. An object store checks that in its answer.
    const uint64_t end = fetch.offset + fetch.length;
    if (!pattern_.is_on_object_store && input->size() < end)
      throw changed_size_error(path, input->size(), "more when its footer was read");
    input->ignore_bytes();
    input->select(fetch.offset, fetch.length, pattern_.largest_read);
    uint64_t bytes_read = 0;
    while (bytes_read < fetch.length && !pool_.stopping()) bytes_read += input->next().size();
    Random random(derive_seed(derive_seed(setup_.seed, fetch.file), fetch.offset));
    preprocess(setup_.reader.preprocess_time, fetch.samples, random);
  }

  // The methods below are called with the lock held.

  /// Returns once the worker may begin a fetch, has begun all, or the pool is stopping.
  void wait_for_window(ReaderPool::Lock& lock, size_t thread, Worker& worker) {
    pool_.wait_on_idle_list(lock, thread, worker.idle_threads, [&] {
      return worker.has_begun_all() ||
             (worker.has_all_footers() && worker.in_window.size() < pattern_.window);
    });
  }

  static Fetch begin_next_fetch(Worker& worker) {
    const Fetches& of_file = worker.fetches_by_file[worker.next_file];
    const Fetch fetch = of_file[worker.next_in_file];
    ++worker.next_in_file;
    if (worker.next_in_file == of_file.size()) {
      ++worker.next_file;
      worker.next_in_file = 0;
    }
    worker.in_window.push_back(0);
    return fetch;
  }

  /// Consumes the fetches that have ended and whose samples are wanted. Each makes room in the window.
  void consume(size_t index) {
    Worker& worker = workers_[index];
    while (!worker.in_window.empty() && worker.in_window.front() > 0 &&
           worker.samples_consumed < batches_.samples_wanted(index)) {
      worker.samples_consumed += worker.in_window.front();
      worker.in_window.pop_front();
      ++worker.fetches_consumed;
      pool_.wake_idle_readers(worker.idle_threads, 1);
    }
    batches_.note_read(index, worker.samples_consumed, pool_);
  }

  LoaderSetup setup_;
  RowGroupPattern pattern_;
  WorkerBatches batches_;
  std::vector<Worker> workers_;  ///< The pool's lock guards the elements. Their number never changes.
  ReaderPool pool_;
};

}  // namespace

std::unique_ptr<Loader> start_row_group_loader(const LoaderSetup& setup, const RowGroupPattern& pattern) {
  return std::make_unique<RowGroupLoader>(setup, pattern);
}

}  // namespace feedbench
