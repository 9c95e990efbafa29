#include "loader/loader.hpp"

#include "models.hpp"

namespace feedbench {
namespace {

bool streams_files(const Workload::Reader& reader) { return reader.loader == "tensorflow"; }

/// No reader threads: each batch is read when the training thread asks for it.
class InlineLoader final : public Loader {
 public:
  explicit InlineLoader(LoaderSetup setup) : setup_(std::move(setup)) {}

  Instant next() override {
    wanted_ += setup_.shard.pass().batch_size;
    while (read_ < wanted_) {
      if (!file_)
        file_.emplace(setup_, streams_files(setup_.reader) ? setup_.shard.extent(opened_++)
                                                           : setup_.shard.sample(opened_++));
      const uint64_t before = file_->done();
      file_->advance();
      read_ += file_->done() - before;
      if (file_->finished()) file_.reset();
    }
    return Clock::now();
  }

  void finish() override { file_.reset(); }

 private:
  LoaderSetup setup_;
  std::optional<OpenExtent> file_;
  uint64_t opened_ = 0;
  uint64_t read_ = 0;
  uint64_t wanted_ = 0;
};

}  // namespace

std::unique_ptr<Loader> start_loader(const LoaderSetup& setup) {
  if (setup.reader.read_threads == 0) return std::make_unique<InlineLoader>(setup);
  return streams_files(setup.reader) ? start_tensorflow_loader(setup) : start_pytorch_loader(setup);
}

uint64_t loader_threads(const Workload::Reader& reader) {
  return reader.read_threads * (streams_files(reader) ? kOpenFilesPerLane : 1);
}

}  // namespace feedbench
