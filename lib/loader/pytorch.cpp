// PyTorch's DataLoader: workers take whole batches in turn, and read their samples one after another.

#include <deque>

#include "models.hpp"

namespace feedbench {
namespace {

class PytorchLoader final : public Loader {
 public:
  explicit PytorchLoader(LoaderSetup setup)
      : setup_(std::move(setup)),
        workers_(std::min(setup_.reader.read_threads, setup_.shard.pass().steps)),
        ready_(workers_),
        crew_(workers_) {
    const auto& reader = setup_.reader;
    ahead_ =
        workers_ * (reader.prefetch_size == 0 ? 2 : divide_up(reader.prefetch_size, reader.read_threads));
    crew_.start([this](size_t worker) { work(worker); });
  }

  Instant next() override {
    auto lock = crew_.lock();
    const size_t worker = taken_ % workers_;
    crew_.trainer_waits(lock, [&] { return !ready_[worker].empty(); });
    const Instant when = ready_[worker].front();
    ready_[worker].pop_front();
    ++taken_;
    crew_.wake_member(worker);
    return when;
  }

  void finish() override {}

 private:
  void work(size_t worker) {
    const Pass& pass = setup_.shard.pass();
    auto lock = crew_.lock();
    for (uint64_t batch = worker; batch < pass.steps; batch += workers_) {
      if (!crew_.member_waits(lock, worker, [&] { return batch < taken_ + ahead_; })) return;
      lock.unlock();
      for (uint64_t i = 0; i < pass.batch_size; ++i) {
        for (OpenExtent file(setup_, setup_.shard.sample((batch * pass.batch_size) + i)); !file.finished();
             file.advance()) {
          if (crew_.stopping()) return;
        }
      }
      lock.lock();
      ready_[worker].push_back(Clock::now());
      if (batch == taken_) crew_.wake_trainer();
    }
  }

  LoaderSetup setup_;
  uint64_t workers_;
  uint64_t ahead_ = 0;  ///< Batches that may be under way or ready, besides the one in use.
  uint64_t taken_ = 0;
  std::vector<std::deque<Instant>> ready_;
  Crew crew_;
};

}  // namespace

std::unique_ptr<Loader> start_pytorch_loader(const LoaderSetup& setup) {
  return std::make_unique<PytorchLoader>(setup);
}

}  // namespace feedbench
