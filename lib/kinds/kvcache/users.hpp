#pragma once

// MLPerf's users, and the requests that they queue. Nothing here reads a clock or touches storage.

#include <array>
#include <deque>
#include <list>
#include <optional>
#include <queue>
#include <unordered_map>

#include "python_random.hpp"
#include "settings.hpp"

namespace feedbench::kvcache {

/// The classes of service are interactive, responsive and batch, and are served in that order.
constexpr size_t kServiceClasses = 3;

struct User {
  size_t service_class = 0;
  uint32_t context_tokens = 0;    ///< The most of a request, which has at least a quarter of them.
  uint32_t generated_tokens = 0;  ///< Likewise.
  double think_seconds = 0;       ///< The mean time between two requests.
};

/// Draws the users as MLPerf does.
std::vector<User> draw_users(uint64_t count, PythonRandom& random);

/// Sums over users.
struct Population {
  uint64_t context_tokens = 0;
  std::array<uint64_t, kServiceClasses> users_by_class{};
  double requests_per_second = 0;  ///< That they offer.
  double tokens_per_second = 0;    ///< In the contexts of those requests.

  static Population of(const std::vector<User>& users);
};

/// One turn of a conversation. It is small, since an overloaded rank queues millions.
struct Request {
  double arrival = 0;  ///< In seconds from the start.
  uint64_t conversation = 0;
  uint16_t context_tokens = 0;
  uint16_t generated_tokens = 0;
  uint8_t turn = 0;           ///< From 1.
  uint8_t prefix_tokens = 0;  ///< Of the context, which MLPerf's prefix cache takes off.
};

/// The most turns of a conversation.
constexpr uint8_t kMostTurns = 50;

/// The users of one rank, and their requests that wait to be served. One thread uses it at a time.
class RequestQueue {
 public:
  RequestQueue(const UserSettings& settings, uint32_t seed);

  /// When the next request arrives, in seconds from the start.
  [[nodiscard]] double next_arrival() const { return arrivals_.top().first; }
  /// Queues that request.
  void admit_next();
  /// How many have been queued.
  [[nodiscard]] uint64_t admitted() const { return admitted_; }

  [[nodiscard]] bool is_empty() const { return admitted_ == taken_; }
  /// Takes the oldest request of the best class. The queue must not be empty.
  Request take();
  /// The turns of a conversation that have been queued, or 0 if it is no longer remembered.
  [[nodiscard]] uint8_t turns_of(uint64_t conversation) const;

 private:
  /// A conversation, and its latest turn.
  struct Conversation {
    uint64_t number = 0;
    uint8_t turns = 0;
  };
  /// The seconds from the start, and the index of a user.
  using Arrival = std::pair<double, size_t>;

  void plan_arrival(size_t user, double after_seconds);
  Conversation next_turn(size_t user);
  void remember(const Conversation& conversation);

  bool multi_turn_;
  bool prefix_caching_;
  PythonRandom random_;
  std::vector<User> users_;
  std::vector<Conversation> current_;  ///< By user.
  std::priority_queue<Arrival, std::vector<Arrival>, std::greater<>> arrivals_;
  std::array<std::deque<Request>, kServiceClasses> waiting_;
  std::list<Conversation> remembered_;  ///< In the order of their latest arrivals.
  std::unordered_map<uint64_t, std::list<Conversation>::iterator> remembered_by_number_;
  uint64_t conversations_ = 0;
  uint64_t admitted_ = 0;
  uint64_t taken_ = 0;
};

}  // namespace feedbench::kvcache
