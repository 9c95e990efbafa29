#include "bench/window.hpp"

#include "os/process.hpp"

namespace feedbench {
namespace {

/// Years, and far from what the clock can hold.
constexpr double kEndlessSeconds = 1e9;

constexpr BarrierFlags kIsOpen = 1U << 0U;
constexpr BarrierFlags kMustClose = 1U << 1U;

}  // namespace

Window::Window(Instant start, double seconds)
    : start_(start), end_(start + from_seconds(seconds > 0 ? seconds : kEndlessSeconds)) {}

Window::~Window() { close(); }

void Window::require_open() const {
  if (!is_open()) throw Closed();
}

void Window::sleep_until(Instant time) {
  std::unique_lock lock(mutex_);
  sleepers_.wait_until(lock, token(), std::min(time, end()), [] { return false; });
}

void Window::start_thread(std::function<void()> work) {
  const auto guarded = [this](const std::function<void()>& call) {
    try {
      call();
    } catch (const Closed&) {
      return;
    } catch (...) {
      fail(current_error());
    }
  };
  guarded([&] { threads_.emplace_back(guarded, std::move(work)); });
}

void Window::close() {
  {
    const std::lock_guard lock(mutex_);
    end_ = std::min(end(), Clock::now());
  }
  stop_.request_stop();
}

void Window::fail(const Error& error) {
  {
    const std::lock_guard lock(mutex_);
    if (!error_) error_ = error;
  }
  close();
}

bool Window::has_failed() const {
  const std::lock_guard lock(mutex_);
  return error_.has_value();
}

void Window::finish() {
  close();
  threads_.clear();
  if (error_) throw Error(*error_);
}

void await_windows(const RankContext& context, Window& window, const std::function<std::string()>& progress) {
  constexpr std::chrono::milliseconds kVoteInterval(200);
  constexpr uint64_t kVotesPerLine = 5;
  const bool shows_progress = progress && context.cluster().rank() == 0;
  for (uint64_t vote = 1;; ++vote) {
    window.sleep_until(Clock::now() + kVoteInterval);
    BarrierFlags own = window.is_open() ? kIsOpen : 0;
    try {
      if (context.stop_signal() != 0) own |= kMustClose;
      if (shows_progress && vote % kVotesPerLine == 0)
        context.events().say(progress(), Note::Kind::kProgress);
    } catch (...) {
      window.fail(current_error());
    }
    if (window.has_failed()) own |= kMustClose;
    const BarrierFlags all = context.cluster().barrier({}, /*failed=*/false, own).flags;
    if (all != kIsOpen) break;
  }
  collectively(context.cluster(), [&] { window.finish(); });
}

void throw_if_stopped(const RankContext& context) {
  collectively(context.cluster(), [&] {
    const int signal = context.stop_signal();
    if (signal != 0) throw stopped_by(signal);
  });
}

}  // namespace feedbench
