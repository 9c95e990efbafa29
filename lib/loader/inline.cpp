// The loader for `reader.read_threads: 0`: the training thread reads each batch when it asks for the batch.

#include "extent_reader.hpp"
#include "models.hpp"

namespace feedbench {
namespace {

class InlineLoader final : public Loader {
 public:
  InlineLoader(LoaderSetup setup, const ReadPattern& pattern) : setup_(std::move(setup)), pattern_(pattern) {}

  Instant next() override {
    samples_wanted_ += setup_.shard.pass().batch_size;
    // One read may complete more samples than this batch needs. The rest count towards the next batch.
    while (samples_read_ < samples_wanted_) {
      if (!reader_) {
        reader_.emplace(setup_, pattern_, extent_at(extents_opened_), &kept_files_);
        ++extents_opened_;
      }
      const uint64_t done_before = reader_->samples_done();
      reader_->advance();
      samples_read_ += reader_->samples_done() - done_before;
      if (reader_->finished()) reader_.reset();
    }
    return Clock::now();
  }

  double finish() override { return stop(); }

  double stop() override {
    reader_.reset();
    return thread_cpu_wait() - cpu_wait_at_start_;
  }

 private:
  [[nodiscard]] Extent extent_at(uint64_t index) const {
    return pattern_.streams_files ? setup_.shard.extent(index) : setup_.shard.sample(index);
  }

  LoaderSetup setup_;
  ReadPattern pattern_;
  double cpu_wait_at_start_ = thread_cpu_wait();  ///< Seconds, of the training thread.
  KeptFiles kept_files_;
  std::optional<ExtentReader> reader_;  ///< Of the extent that is partly read, which may span batches.
  uint64_t extents_opened_ = 0;
  uint64_t samples_read_ = 0;
  uint64_t samples_wanted_ = 0;  ///< In all the batches that have been asked for.
};

}  // namespace

std::unique_ptr<Loader> start_inline_loader(const LoaderSetup& setup, const ReadPattern& pattern) {
  return std::make_unique<InlineLoader>(setup, pattern);
}

}  // namespace feedbench
