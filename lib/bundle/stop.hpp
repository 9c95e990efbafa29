#pragma once

#include <csignal>

namespace feedbench {

/// While it lives, a signal that asks this program to stop waits until `throw_if_asked` is called, so that
/// temporary files can be removed. Only for a program with one thread.
class DeferredStop {
 public:
  DeferredStop();
  DeferredStop(const DeferredStop&) = delete;
  DeferredStop& operator=(const DeferredStop&) = delete;
  /// A signal that is still waiting takes its usual effect.
  ~DeferredStop();

  /// Throws the error of a job that a signal has stopped, if one has come.
  void throw_if_asked() const;

 private:
  sigset_t deferred_{};
  sigset_t blocked_before_{};
};

}  // namespace feedbench
