#include "rank/orders.hpp"

#include <poll.h>
#include <unistd.h>

#include "base/error.hpp"

namespace feedbench {

bool OrderReader::is_stop_ordered() {
  constexpr std::chrono::milliseconds kLookInterval(50);
  const Instant now = Clock::now();
  if (is_stop_ordered_ || now < next_look_) return is_stop_ordered_;
  next_look_ = now + kLookInterval;
  is_stop_ordered_ = read_order(0) == kStopOrder;
  return is_stop_ordered_;
}

void OrderReader::await_start() {
  char order = 0;
  while (order == 0 && fd_ >= 0) order = read_order(-1);
  if (order == kStartOrder) return;
  throw failure("rank 0 got no order to start on its standard input", "use a launcher that keeps it open");
}

char OrderReader::read_order(int timeout_ms) {
  pollfd input{.fd = fd_, .events = POLLIN};
  if (poll(&input, 1, timeout_ms) <= 0) return 0;
  char order = 0;
  if (read(fd_, &order, 1) <= 0) fd_ = -1;
  return order;
}

}  // namespace feedbench
