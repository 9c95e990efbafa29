#pragma once

// One trial of MLPerf's load on one rank: users queue requests, and workers serve them from the tiers.

#include "tiers.hpp"
#include "users.hpp"

namespace feedbench::kvcache {

/// One of MLPerf's options, or the single load of a job without them.
struct Option {
  uint64_t number = 1;
  CommonSettings common;
  UserSettings users;

  /// The threads that serve requests.
  [[nodiscard]] uint64_t workers() const;
};

/// The options of a job, in the order in which it runs them.
std::vector<Option> options_of(const Values& values);

/// The requests that were finished inside a window.
struct ServedRequests {
  uint64_t count = 0;
  uint64_t generated_tokens = 0;
  Histogram end_to_end;  ///< From the arrival.
  Histogram io;          ///< In reads and writes of entries.
  double end_to_end_seconds = 0;
  double io_seconds = 0;
  double generation_seconds = 0;
};

/// What a rank has done in a trial.
struct TrialResult {
  double seconds = 0;  ///< Of its window.
  uint64_t offered_requests = 0;
  ServedRequests served;
  TierCounts tiers;
  uint64_t storage_entries = 0;  ///< At the end.
};

/// Does a request's reads and writes, and returns the time in them. `queued_turns` is as
/// `RequestQueue::turns_of` gives it. With `decodes`, a short request also reads its own entry back.
Duration serve(const Request& request, uint8_t queued_turns, bool decodes, Tiers& tiers,
               const Window& window);

/// Each method that is given a window starts threads in it, and this object must outlive them.
class UserTrial {
 public:
  /// The tiers must be empty, and outlive this object.
  UserTrial(const Option& option, uint32_t seed, Tiers& tiers)
      : option_(option), tiers_(tiers), queue_(option.users, seed), random_(seed) {}

  /// Stores the entries that a rank which only decodes will read, and then closes the window.
  void start_filling(Window& window);
  /// Serves requests until the window closes, or closes it after `CommonSettings::max_requests`.
  void start_serving(Window& window);

  /// The requests that have been served so far. Any thread may ask.
  [[nodiscard]] uint64_t served_so_far();
  /// Call it once, after the window of `start_serving` has been finished.
  TrialResult take_result(const Window& window);

 private:
  void admit_requests(Window& window);
  void serve_requests(Window& window);
  /// Reads one of the entries of `start_filling`, as often as decoding the request would.
  Duration decode_stored_entry(const Request& request, const Window& window);
  void count(const Request& request, Duration io, Window& window);

  Option option_;
  Tiers& tiers_;
  std::atomic<uint64_t> next_to_fill_{0};
  std::atomic<uint64_t> filled_{0};

  std::mutex mutex_;  ///< Guards the members below.
  std::condition_variable_any has_request_;
  RequestQueue queue_;
  PythonRandom random_;
  ServedRequests served_;
};

/// A rank that only decodes first stores so many entries for each user, of so many tokens.
constexpr uint64_t kFilledEntriesPerUser = 10;
constexpr uint64_t kFilledEntryTokens = 2048;

}  // namespace feedbench::kvcache
