#include "models.hpp"

#include <pthread.h>

#include <utility>

namespace feedbench {

OpenExtent::OpenExtent(const LoaderSetup& setup, const Extent& extent)
    : preprocess_(setup.reader.preprocess_time),
      random_(derive_seed(derive_seed(setup.seed, extent.file), extent.first)),
      count_(extent.count) {
  const std::string path = setup.files.path(extent.file);
  input_ = setup.storage.open(path);
  reader_ = find_format(setup.files.format)
                .read(*input_, {path, setup.shard.pass().samples_per_file, extent.first, extent.count,
                                setup.reader.transfer_size, setup.reader.checksums});
}

void OpenExtent::advance() {
  const uint64_t before = std::exchange(done_, reader_->advance());
  if (preprocess_.expected() == 0 && preprocess_.stdev == 0) return;
  double seconds = 0;
  for (uint64_t sample = before; sample < done_; ++sample) seconds += preprocess_.draw(random_);
  sleep_until(Clock::now() + from_seconds(seconds));
}

Crew::~Crew() {
  {
    const Lock held = lock();
    stopping_ = true;
  }
  for (auto& turn : turns_) turn.notify_one();
  for (auto& thread : threads_) thread.join();
}

void Crew::start(const std::function<void(size_t)>& work) {
  threads_.reserve(turns_.size());
  for (size_t member = 0; member < turns_.size(); ++member) {
    threads_.emplace_back([this, work, member] {
      pthread_setname_np(pthread_self(), "reader");
      // A batch thread does not preempt on waking, so readers neither cut into each other's reads nor delay a
      // step.
      const sched_param no_priority{};
      pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);
      try {
        work(member);
      } catch (...) {
        const Lock held = lock();
        if (!error_) error_ = std::current_exception();
        wake_trainer();
      }
    });
  }
}

}  // namespace feedbench
