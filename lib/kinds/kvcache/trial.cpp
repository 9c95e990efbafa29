#include "trial.hpp"

namespace feedbench::kvcache {
namespace {

/// A request with a context of this length or more only writes its entry, and never reads it back.
constexpr uint64_t kLongContextTokens = 10000;
/// Decoding reads the entry once, and again for each so many generated tokens.
constexpr uint64_t kTokensPerRead = 32;

/// Reads an entry as decoding does. Nothing if the first read is a miss.
std::optional<Duration> decode(const Request& request, const EntryKey& key, Tiers& tiers,
                               const Window& window) {
  std::optional<Duration> io = tiers.read(key, window);
  if (!io) return std::nullopt;
  for (uint64_t read = 0; read < divide_up(request.generated_tokens, kTokensPerRead); ++read)
    *io += tiers.read(key, window).value_or(Duration());
  return io;
}

}  // namespace

uint64_t Option::workers() const {
  constexpr uint64_t kMostWorkers = 500;
  return std::min(users.users, kMostWorkers);
}

std::vector<Option> options_of(const Values& values) {
  const Option stated{.common = values.get<CommonSettings>(), .users = values.get<UserSettings>()};
  if (!stated.users.all_options) return {stated};

  struct Row {
    const char* model;
    uint64_t users;
    double cpu_tier_gib;
    uint64_t concurrent_writes;
  };
  constexpr std::array<Row, 3> kRows{{
      {.model = "llama3.1-8b", .users = 200, .cpu_tier_gib = 0, .concurrent_writes = 16},
      {.model = "llama3.1-8b", .users = 100, .cpu_tier_gib = 4, .concurrent_writes = 16},
      {.model = "llama3.1-70b-instruct", .users = 70, .cpu_tier_gib = 0, .concurrent_writes = 4},
  }};
  const Strings own_keys = split(stated.users.own_keys);
  std::vector<Option> options;
  for (const Row& row : kRows) {
    Option option = stated;
    option.number = options.size() + 1;
    if (!has(own_keys, kModelKey)) option.common.model = row.model;
    if (!has(own_keys, kUsersKey)) option.users.users = row.users;
    if (!has(own_keys, kCpuTierKey)) option.users.cpu_tier_gib = row.cpu_tier_gib;
    if (!has(own_keys, kConcurrentWritesKey)) option.users.concurrent_writes = row.concurrent_writes;
    options.push_back(option);
  }
  return options;
}

Duration serve(const Request& request, uint8_t queued_turns, bool decodes, Tiers& tiers,
               const Window& window) {
  Duration io{};
  // As in MLPerf, these include the later turns that are queued already.
  for (uint64_t turn = 1; request.turn > 1 && turn <= queued_turns; ++turn) {
    if (turn != request.turn)
      io += tiers.read({.conversation = request.conversation, .turn = turn}, window).value_or(Duration());
  }
  const EntryKey key{.conversation = request.conversation, .turn = request.turn};
  const uint64_t tokens = request.context_tokens - request.prefix_tokens;
  io += tiers.add(key, tokens, window);
  if (!decodes || request.context_tokens >= kLongContextTokens) return io;
  const std::optional<Duration> decoding = decode(request, key, tiers, window);
  // An entry that has been evicted at once is written again.
  return io + (decoding ? *decoding : tiers.add(key, tokens, window));
}

void UserTrial::start_filling(Window& window) {
  constexpr uint64_t kMostThreads = 16;
  const uint64_t entries = option_.users.users * kFilledEntriesPerUser;
  const auto fill = [this, &window, entries] {
    for (uint64_t entry = next_to_fill_.fetch_add(1); entry < entries; entry = next_to_fill_.fetch_add(1)) {
      tiers_.add({.conversation = entry}, kFilledEntryTokens, window);
      const uint64_t filled_before = filled_.fetch_add(1);
      if (filled_before + 1 == entries) window.close();
    }
  };
  for (uint64_t thread = 0; thread < std::min(option_.workers(), kMostThreads); ++thread)
    window.start_thread(fill);
}

void UserTrial::start_serving(Window& window) {
  tiers_.take_counts();
  window.start_thread([this, &window] { admit_requests(window); });
  for (uint64_t worker = 0; worker < option_.workers(); ++worker)
    window.start_thread([this, &window] { serve_requests(window); });
}

void UserTrial::admit_requests(Window& window) {
  // Only this thread changes the arrivals, so it may look at them without the lock.
  for (;;) {
    window.sleep_until(window.start() + from_seconds(queue_.next_arrival()));
    window.require_open();
    const std::lock_guard lock(mutex_);
    queue_.admit_next();
    has_request_.notify_one();
  }
}

Duration UserTrial::decode_stored_entry(const Request& request, const Window& window) {
  if (request.context_tokens >= kLongContextTokens) return {};
  std::unique_lock lock(mutex_);
  const uint32_t entry = random_.integer(0, (option_.users.users * kFilledEntriesPerUser) - 1);
  lock.unlock();
  return decode(request, {.conversation = entry}, tiers_, window).value_or(Duration());
}

void UserTrial::serve_requests(Window& window) {
  using enum UserSettings::Stage;
  for (;;) {
    std::unique_lock lock(mutex_);
    has_request_.wait(lock, window.token(), [&] { return !queue_.is_empty(); });
    window.require_open();
    const Request request = queue_.take();
    const uint8_t queued_turns = queue_.turns_of(request.conversation);
    lock.unlock();

    // MLPerf's prefix cache never stores anything.
    if (request.prefix_tokens > 0) tiers_.count_miss();
    const UserSettings::Stage stage = option_.users.stage;
    const Duration io = stage == kDecode
                            ? decode_stored_entry(request, window)
                            : serve(request, queued_turns, /*decodes=*/stage == kBoth, tiers_, window);
    const double generation_seconds = request.generated_tokens * option_.users.seconds_per_token;
    if (generation_seconds > 0) window.sleep_until(Clock::now() + from_seconds(generation_seconds));
    count(request, io, window);
  }
}

void UserTrial::count(const Request& request, Duration io, Window& window) {
  const std::lock_guard lock(mutex_);
  window.require_open();
  const Duration end_to_end = Clock::now() - (window.start() + from_seconds(request.arrival));
  ++served_.count;
  served_.generated_tokens += request.generated_tokens;
  served_.end_to_end.add(end_to_end);
  served_.end_to_end_seconds += to_seconds(end_to_end);
  served_.io.add(io);
  served_.io_seconds += to_seconds(io);
  served_.generation_seconds += request.generated_tokens * option_.users.seconds_per_token;
  if (served_.count == option_.common.max_requests) window.close();
}

uint64_t UserTrial::served_so_far() {
  const std::lock_guard lock(mutex_);
  return served_.count;
}

TrialResult UserTrial::take_result(const Window& window) {
  return {.seconds = window.seconds(),
          .offered_requests = queue_.admitted(),
          .served = std::move(served_),
          .tiers = tiers_.take_counts(),
          .storage_entries = tiers_.storage_entries()};
}

}  // namespace feedbench::kvcache
