#include "loader/loader.hpp"

#include "base/files.hpp"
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
        file_.emplace(
            setup_,
            streams_files(setup_.reader) ? setup_.shard.extent(opened_++) : setup_.shard.sample(opened_++),
            &kept_);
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
  LoaderSetup setup_;
  double waited_before_ = thread_cpu_wait();
  KeptFiles kept_;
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

LoaderNeeds loader_needs(const Workload& workload, uint64_t ranks) {
  const auto& reader = workload.reader;
  const auto& data = workload.dataset;
  const Pass pass = Pass::of(workload, kTrain, ranks);
  const uint64_t threads =
      streams_files(reader) ? std::min(reader.read_threads * kOpenFilesPerLane, (pass.files / ranks) + 2)
                            : std::min(std::min(reader.read_threads, pass.steps) * reader.window, pass.run);
  if (workload.synthetic()) return {threads};
  const bool whole = find_format(data.format).cost == Format::Cost::kWholeFile;
  const uint64_t kept = reader.read_type == "memory" && !whole && !streams_files(reader)
                            ? std::min(pass.run, threads * pass.files)
                            : 0;
  const uint64_t piece =
      whole && reader.one_pass && !is_address(data.folder) ? whole_piece(reader) : reader.transfer_size;
  const auto file = static_cast<uint64_t>(static_cast<double>(data.samples_per_file) * data.record_length);
  // A connection has a socket and a pair that wakes it; a deep queue has its ring.
  const uint64_t descriptors = is_address(data.folder) ? 3 : reader.io_depth > 1 ? 2 : 1;
  return {threads, std::max(threads, kept) * descriptors, threads * reader.io_depth * std::min(piece, file)};
}

}  // namespace feedbench
