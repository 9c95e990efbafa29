#pragma once

#include <string_view>

#include "base/clock.hpp"

namespace feedbench {

/// Results go to standard output, and all else to standard error. A reader that has gone away is no error.
class Console {
 public:
  /// `live` redraws one progress line in place. Otherwise progress is a plain line now and then.
  explicit Console(bool live) : live_(live) {}

  void result(std::string_view lines);
  void message(std::string_view lines);
  /// True when it was printed as a plain line, which the log should then have too.
  bool progress(std::string_view line);

 private:
  void clear();

  bool live_;
  bool drawn_ = false;
  Instant last_line_ = Clock::now();
};

/// Whether standard error is a terminal that can redraw a line.
bool terminal_is_live();

}  // namespace feedbench
