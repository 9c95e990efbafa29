#pragma once

// How events get from the ranks to the typed command. The launcher forwards every rank's standard output and
// standard error, so events travel on those two streams and need no socket or shared folder.
//
//     standard output   Rank 0 only: results, progress, and the `Ended` of a job that ends in order.
//     standard error    Any rank: log records, signs of life, live samples, leftovers, and the `Ended` of a
//                       rank that has crashed, stalled, failed alone or been signalled.
//
// An event is serialized, and sent as one or more lines of this form:
//
//     @feedbench@  TYPE  BASE64        (without the blanks)
//
// TYPE is `.` for a whole event, `+` for a part that another follows, and `$` for the last part. A line holds
// up to 2400 bytes of the event, so it is shorter than PIPE_BUF and passes through a pipe in one piece. Parts
// do not name their sender, so only one rank may send events of several parts on a stream.
//
// The streams also carry text of the launcher, of ssh and of libraries. A line without the marker is such
// text. What stands before the marker, such as a launcher's tag for the rank, is ignored.

#include <functional>

#include "bench/events.hpp"

namespace feedbench {

/// The lines of an event, each with its newline.
std::string encode_event(const Event& event);
/// Passes the same lines to `write`, about 64 KiB at a time, so that a large event is never in memory twice.
void encode_event(const Event& event, const std::function<void(std::string_view lines)>& write);

/// The lines of an event for standard error, which all ranks share. A launcher that has fallen behind
/// forwards each rank's output in blocks of 4 KiB and interleaves those, so each line is padded to fill one.
std::string encode_shared_event(const Event& event);

/// Finds the events in one of the launcher's two streams. For one thread at a time.
class EventDecoder {
 public:
  /// Removes the complete lines from `stream`, and returns the events that they complete. Lines that are not
  /// part of an event are appended to `other_text`. Throws if a line of an event is garbled, and then the
  /// events of this call are lost.
  std::vector<Event> take(std::string& stream, std::string& other_text);

 private:
  std::string parts_;  ///< The bytes so far of an event whose last part has not come.
};

}  // namespace feedbench
