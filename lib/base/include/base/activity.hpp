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

/// The actions that wait for this host's unwritten data to reach storage.
inline constexpr const char* kSyncing = "syncing";
inline constexpr const char* kEvicting = "evicting";

/// Where threads publish the calls that might never return, so that a watchdog can name the one that did not.
class Activities {
  struct Entry {
    std::string subject;
    std::string fix;
    std::atomic<const char*> action{nullptr};
    std::atomic<Instant> since;
    std::atomic<Instant> progressed;
  };

 public:
  /// One path or peer that a thread makes calls on. `fix` replaces the usual advice about storage.
  class Watch {
   public:
    Watch(Activities& activities, std::string subject, std::string fix = {});
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    /// Runs `call`, which shows as `action` (a literal such as "reading") for as long as it takes.
    decltype(auto) during(const char* action, auto&& call) {
      entry_->since.store(Clock::now(), std::memory_order_relaxed);
      entry_->action.store(action, std::memory_order_release);
      const Finish finish{*entry_, std::exchange(innermost, &*entry_)};
      return call();
    }
    /// Inside `during`: the call has come back for as long as `callback` runs, and counts as new afterwards.
    void pause_for(auto&& callback) {
      const char* action = entry_->action.exchange(nullptr);
      callback();
      entry_->since = Clock::now();
      entry_->action = action;
    }
    /// When the latest call began.
    [[nodiscard]] Instant began() const { return entry_->since.load(std::memory_order_relaxed); }

   private:
    struct Finish {
      Entry& entry;
      Entry* outer;
      ~Finish() {
        entry.action.store(nullptr, std::memory_order_relaxed);
        innermost = outer;
      }
    };
    Activities& activities_;
    std::list<Entry>::iterator entry_;
  };

  /// From inside a long call: a part of its work is done, so it is slow and not stuck. It does nothing on a
  /// thread that is in no watched call.
  static void note_progress();

  struct Call {
    std::string description;
    std::string fix;
    Instant since;  ///< When it began, or last made progress.
    bool waits_for_writes = false;
  };
  /// The call that has gone longest without progress, if any is running.
  std::optional<Call> oldest();

  /// A time in which this process did not run, as after SIGSTOP or in a paused virtual machine.
  struct Pause {
    Instant start;
    Duration length;
  };
  /// The watchdog calls it several times a second. A gap of half a second between two calls is a pause.
  void note_running(Instant now = Clock::now());
  /// Those that have ended after `since`. None without a watchdog.
  std::vector<Pause> pauses(Instant since);

 private:
  static inline thread_local Entry* innermost = nullptr;  ///< The call that this thread is in.

  std::mutex mutex_;
  std::list<Entry> entries_;
  std::optional<Instant> last_running_;
  std::vector<Pause> pauses_;
};

}  // namespace feedbench
