// No reader threads: each batch is read when the training thread asks for it.

#include "models.hpp"

namespace feedbench {
namespace {

class InlineLoader final : public Loader {
 public:
  InlineLoader(LoaderSetup setup, const ReadPattern& pattern) : setup_(std::move(setup)), pattern_(pattern) {}

  Instant next() override {
    wanted_ += setup_.shard.pass().batch_size;
    while (read_ < wanted_) {
      if (!file_) file_.emplace(setup_, pattern_, next_extent(), &kept_);
      const uint64_t before = file_->done();
      file_->advance();
      read_ += file_->done() - before;
      if (file_->finished()) file_.reset();
    }
    return Clock::now();
  }

  double finish() override {
    file_.reset();
    return thread_cpu_wait() - waited_before_;
  }

 private:
  Extent next_extent() {
    const uint64_t index = opened_++;
    return pattern_.streams_files ? setup_.shard.extent(index) : setup_.shard.sample(index);
  }

  LoaderSetup setup_;
  ReadPattern pattern_;
  double waited_before_ = thread_cpu_wait();
  KeptFiles kept_;
  std::optional<OpenExtent> file_;
  uint64_t opened_ = 0;
  uint64_t read_ = 0;
  uint64_t wanted_ = 0;
};

}  // namespace

std::unique_ptr<Loader> start_inline_loader(const LoaderSetup& setup, const ReadPattern& pattern) {
  return std::make_unique<InlineLoader>(setup, pattern);
}

}  // namespace feedbench
