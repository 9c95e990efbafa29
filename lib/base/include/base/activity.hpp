#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.hpp"

namespace feedbench {

/// The actions that wait for this host's unwritten data to reach storage. The watchdog gives these more time
/// while the amount of unwritten data falls.
inline constexpr const char* kSyncing = "syncing";
inline constexpr const char* kEvicting = "evicting";

/// Where threads publish the calls that might never return, so that a watchdog can name the call that is
/// stuck. Any thread may call its functions.
class Activities {
  /// What one `Watch` publishes. Its thread writes the atomic members without a lock.
  struct Entry {
    std::string subject;
    std::string fix;
    std::atomic<const char*> action{nullptr};  ///< Null between calls.
    std::atomic<Instant> since;                ///< When the latest call began.
    std::atomic<Instant> progressed;           ///< When `note_progress` was last called inside a call.
  };

 public:
  /// Publishes the calls on one path or peer. One thread at a time may use a `Watch`.
  class Watch {
   public:
    /// `subject` is the path or peer, as a message about a stall names it. A `fix` replaces that message's
    /// usual advice about storage. `activities` must outlive this object.
    Watch(Activities& activities, std::string subject, std::string fix = {});
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    /// As `during` below, for a call that waits for something which began at `since`.
    decltype(auto) during_since(Instant since, const char* action, auto&& call) {
      entry_->since.store(since, std::memory_order_relaxed);
      entry_->action.store(action, std::memory_order_release);
      const EndOfCall end_of_call{.entry = *entry_, .outer = innermost_call};
      innermost_call = &*entry_;
      return call();
    }
    /// Runs `call` and passes on what it returns or throws. Meanwhile the watchdog sees `action`, which must
    /// be a string literal such as "reading". It takes no lock and allocates nothing.
    decltype(auto) during(const char* action, auto&& call) {
      return during_since(Clock::now(), action, call);
    }
    /// For use inside `during`: runs `callback` unwatched, and then restarts the clock of the watched call.
    /// If `callback` throws, the rest of the call stays unwatched.
    void pause_for(auto&& callback) {
      const char* action = entry_->action.exchange(nullptr);
      callback();
      entry_->since = Clock::now();
      entry_->action = action;
    }
    /// When the latest call began, or last went on after `pause_for`.
    [[nodiscard]] Instant began() const { return entry_->since.load(std::memory_order_relaxed); }

   private:
    /// Withdraws the call when `during` returns or throws.
    struct EndOfCall {
      Entry& entry;
      Entry* outer;  ///< The watched call that this call was made from, if any.
      ~EndOfCall() {
        entry.action.store(nullptr, std::memory_order_relaxed);
        innermost_call = outer;
      }
    };
    Activities& activities_;
    std::list<Entry>::iterator entry_;
  };

  /// Says that this thread's innermost watched call has done a part of its work, and so is slow and not
  /// stuck. It does nothing on a thread that is in no watched call.
  static void note_progress();

  /// A call that is running, as the watchdog sees it.
  struct Call {
    std::string description;        ///< The action and its subject: "reading /data/a.npz".
    std::string fix;                ///< Empty for the usual advice about storage.
    Instant since;                  ///< When the call began, or last made progress.
    bool waits_for_writes = false;  ///< Whether it waits for this host's unwritten data to reach storage.
  };
  /// The call that has gone longest without progress, if any is running.
  std::optional<Call> oldest();

  /// A time in which this process did not run, as after SIGSTOP or in a paused virtual machine.
  struct Pause {
    Instant start;
    Duration length;
  };
  /// Records that the process is running. The watchdog calls it several times a second, so a gap of half a
  /// second or more between two calls is recorded as a pause.
  void note_running(Instant now = Clock::now());
  /// The pauses that ended after `since`, oldest first. Empty if `note_running` has never been called.
  std::vector<Pause> pauses(Instant since);

 private:
  static inline thread_local Entry* innermost_call = nullptr;  ///< The watched call that this thread is in.

  std::mutex mutex_;  ///< Guards the members below.
  std::list<Entry> entries_;
  std::optional<Instant> last_running_;
  std::vector<Pause> pauses_;
};

}  // namespace feedbench
