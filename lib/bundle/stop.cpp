#include "stop.hpp"

#include <ctime>

#include "os/process.hpp"

namespace feedbench {

DeferredStop::DeferredStop() {
  sigemptyset(&deferred_);
  for (const int number : stop_signals()) sigaddset(&deferred_, number);
  pthread_sigmask(SIG_BLOCK, &deferred_, &blocked_before_);
}

DeferredStop::~DeferredStop() { pthread_sigmask(SIG_SETMASK, &blocked_before_, nullptr); }

void DeferredStop::throw_if_asked() const {
  const timespec no_wait{};
  if (const int number = sigtimedwait(&deferred_, nullptr, &no_wait); number > 0) throw stopped_by(number);
}

}  // namespace feedbench
