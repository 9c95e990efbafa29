// PyTorch's DataLoader: workers take whole batches in turn, and read their samples one after another or, with
// a window, that many at once.

#include <algorithm>
#include <deque>

#include "models.hpp"

namespace feedbench {
namespace {

class PytorchLoader final : public Loader {
 public:
  explicit PytorchLoader(LoaderSetup setup)
      : setup_(std::move(setup)),
        pass_(setup_.shard.pass()),
        workers_(std::min(setup_.reader.read_threads, pass_.steps)),
        ahead_(setup_.reader.prefetch_size == 0
                   ? 2
                   : divide_up(setup_.reader.prefetch_size, setup_.reader.read_threads)),
        window_(std::min(setup_.reader.window, divide_up(pass_.steps, workers_.size()) * pass_.batch_size)),
        crew_(workers_.size() * window_) {
    crew_.start([this](size_t member) { work(member); });
  }

  Instant next() override {
    auto lock = crew_.lock();
    const size_t index = taken_ % workers_.size();
    Worker& worker = workers_[index];
    crew_.trainer_waits(lock, [&] { return !worker.ready.empty(); });
    const Instant when = worker.ready.front();
    worker.ready.pop_front();
    ++worker.taken;
    ++taken_;
    for (size_t woken = 0; woken < pass_.batch_size && !worker.idle.empty(); ++woken) {
      crew_.wake_member(worker.idle.back());
      worker.idle.pop_back();
    }
    return when;
  }

  double finish() override { return crew_.stop(); }

 private:
  /// Its counts are of its own batches and samples.
  struct Worker {
    uint64_t taken = 0;
    uint64_t begun = 0;
    std::deque<Instant> ready;
    std::deque<uint64_t> progress;  ///< Samples read of each batch after those that are ready.
    std::vector<size_t> idle;       ///< Members that wait for a batch to be taken.
  };

  void work(size_t member) {
    const size_t index = member % workers_.size();
    Worker& worker = workers_[index];
    const uint64_t samples = divide_up(pass_.steps - index, workers_.size()) * pass_.batch_size;
    const auto may_go_on = [&] {
      if (worker.begun == samples ||
          worker.begun < ((worker.taken + ahead_) * pass_.batch_size) + window_ - 1)
        return true;
      if (std::ranges::find(worker.idle, member) == worker.idle.end()) worker.idle.push_back(member);
      return false;
    };
    KeptFiles kept;
    auto lock = crew_.lock();
    while (crew_.member_waits(lock, member, may_go_on) && worker.begun < samples) {
      const uint64_t own_batch = worker.begun / pass_.batch_size;
      const uint64_t position =
          (((own_batch * workers_.size()) + index) * pass_.batch_size) + (worker.begun++ % pass_.batch_size);
      lock.unlock();
      for (OpenExtent file(setup_, setup_.shard.sample(position), &kept); !file.finished(); file.advance()) {
        if (crew_.stopping()) return;
      }
      lock.lock();
      count_sample(worker, own_batch);
    }
  }

  void count_sample(Worker& worker, uint64_t own_batch) {
    const uint64_t place = own_batch - worker.taken - worker.ready.size();
    if (worker.progress.size() <= place) worker.progress.resize(place + 1);
    ++worker.progress[place];
    for (; !worker.progress.empty() && worker.progress.front() == pass_.batch_size;
         worker.progress.pop_front()) {
      worker.ready.push_back(Clock::now());
      if (&worker == &workers_[taken_ % workers_.size()]) crew_.wake_trainer();
    }
  }

  LoaderSetup setup_;
  Pass pass_;
  std::vector<Worker> workers_;
  uint64_t ahead_;  ///< A worker's batches that may be under way or ready, besides the one in use.
  uint64_t window_;
  uint64_t taken_ = 0;
  Crew crew_;
};

}  // namespace

std::unique_ptr<Loader> start_pytorch_loader(const LoaderSetup& setup) {
  return std::make_unique<PytorchLoader>(setup);
}

}  // namespace feedbench
