#pragma once

// Events on their way through a launcher's standard output and error.

#include <functional>

#include "bench/events.hpp"

namespace feedbench {

/// An event as printable lines, each short enough to pass through a launcher's pipes in one piece.
std::string encode_event(const Event& event);
/// The same lines, handed over a few at a time, so that a large event is never held a second time.
void encode_event(const Event& event, const std::function<void(std::string_view lines)>& write);

/// The same lines for a stream that ranks share. A launcher that lags forwards each rank's output in blocks
/// of 4 KiB and mixes those, so each line is padded to fill one.
std::string encode_shared_event(const Event& event);

/// Finds events again in the output of a launcher.
class EventDecoder {
 public:
  /// Takes the whole lines out of `stream`. Whatever in them is not part of an event is added to `other`.
  std::vector<Event> take(std::string& stream, std::string& other);

 private:
  std::string pending_;
};

}  // namespace feedbench
