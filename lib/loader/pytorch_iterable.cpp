// The model of PyTorch's DataLoader over an IterableDataset, as WebDataset and PyArrow are used with it.
//
// The shard's extent j, which is a file or a part of one, belongs to worker j mod workers. A worker is one
// thread, which streams its extents one after another for as long as worker_batches.hpp wants samples of it.

#include "extent_reader.hpp"
#include "models.hpp"
#include "worker_batches.hpp"

namespace feedbench {
namespace {

class IterableLoader final : public Loader {
 public:
  IterableLoader(LoaderSetup setup, const ReadPattern& pattern, uint64_t prefetch_factor)
      : setup_(std::move(setup)),
        pattern_(pattern),
        batches_(setup_, prefetch_factor, [this](size_t worker) { pool_.wake_reader(worker); }),
        pool_(batches_.workers()) {
    pool_.start([this](size_t worker) { run_worker(worker); });
  }

  Instant next() override { return batches_.next(pool_); }
  double finish() override { return batches_.finish(pool_); }
  double stop() override { return pool_.stop(); }

 private:
  /// The body of a worker's thread.
  void run_worker(size_t worker) {
    const uint64_t extents = setup_.shard.extents();
    uint64_t samples_before = 0;
    for (uint64_t index = worker; index < extents && !pool_.stopping(); index += batches_.workers()) {
      const Extent extent = setup_.shard.extent(index);
      read_extent(worker, extent, samples_before);
      samples_before += extent.count;
    }
  }

  /// Reads all of an extent, unless the pool stops first. `samples_before` are in the worker's earlier
  /// extents.
  void read_extent(size_t worker, const Extent& extent, uint64_t samples_before) {
    std::optional<ExtentReader> reader;  // Declared before the lock, so that the file is closed without it.
    uint64_t samples_read = samples_before;
    auto lock = pool_.lock();
    while (samples_read < samples_before + extent.count) {
      pool_.wait_as_reader(lock, worker, [&] { return samples_read < batches_.samples_wanted(worker); });
      if (pool_.stopping()) return;
      const uint64_t goal = std::min(batches_.samples_for_next_task(worker) - samples_before, extent.count);

      lock.unlock();
      if (!reader) reader.emplace(setup_, pattern_, extent);
      while (reader->samples_done() < goal && !pool_.stopping()) reader->advance();
      samples_read = samples_before + reader->samples_done();
      lock.lock();

      batches_.note_read(worker, samples_read, pool_);
    }
  }

  LoaderSetup setup_;
  ReadPattern pattern_;
  WorkerBatches batches_;
  ReaderPool pool_;
};

}  // namespace

std::unique_ptr<Loader> start_iterable_loader(const LoaderSetup& setup, const ReadPattern& pattern,
                                              uint64_t prefetch_factor) {
  return std::make_unique<IterableLoader>(setup, pattern, prefetch_factor);
}

}  // namespace feedbench
