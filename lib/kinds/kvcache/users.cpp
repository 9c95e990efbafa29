#include "users.hpp"

#include <algorithm>

namespace feedbench::kvcache {
namespace {

template <class Number>
struct Bounds {
  Number low;
  Number high;
};

struct Persona {
  Bounds<uint32_t> context_tokens;
  Bounds<uint32_t> generated_tokens;
  Bounds<double> think_seconds;
};

/// A chatbot's user, a programmer, and a reader of documents.
constexpr std::array<Persona, 3> kPersonas{{
    {.context_tokens = {512, 4096}, .generated_tokens = {50, 200}, .think_seconds = {0.1, 0.5}},
    {.context_tokens = {4096, 25000}, .generated_tokens = {100, 500}, .think_seconds = {0.2, 1.0}},
    {.context_tokens = {4096, 16384}, .generated_tokens = {200, 800}, .think_seconds = {0.3, 1.5}},
}};

/// The share of users in each class or a better one.
constexpr std::array<double, kServiceClasses> kShareUpToClass{0.15, 0.5, 1};

/// A request has at least a user's tokens over this.
constexpr uint32_t kShortestPart = 4;
constexpr Bounds<double> kThinkFactor{0.8, 1.2};
constexpr double kChanceToGoOn = 0.8;
constexpr double kChanceOfPrefix = 0.2;
constexpr std::array<uint8_t, 3> kPrefixLengths{5, 9, 6};
constexpr size_t kRememberedConversations = 1000;

}  // namespace

std::vector<User> draw_users(uint64_t count, PythonRandom& random) {
  std::vector<User> users(count);
  for (User& user : users) {
    const Persona& persona = kPersonas.at(random.integer(0, kPersonas.size() - 1));
    user.service_class =
        std::ranges::upper_bound(kShareUpToClass, random.fraction()) - kShareUpToClass.begin();
    user.context_tokens = random.integer(persona.context_tokens.low, persona.context_tokens.high);
    user.generated_tokens = random.integer(persona.generated_tokens.low, persona.generated_tokens.high);
    user.think_seconds = random.uniform(persona.think_seconds.low, persona.think_seconds.high);
  }
  return users;
}

Population Population::of(const std::vector<User>& users) {
  constexpr double kMeanPart = (1 + (1.0 / kShortestPart)) / 2;
  Population sums;
  for (const User& user : users) {
    sums.context_tokens += user.context_tokens;
    ++sums.users_by_class.at(user.service_class);
    sums.requests_per_second += 1 / user.think_seconds;
    sums.tokens_per_second += kMeanPart * user.context_tokens / user.think_seconds;
  }
  return sums;
}

RequestQueue::RequestQueue(const UserSettings& settings, uint32_t seed)
    : multi_turn_(settings.multi_turn),
      prefix_caching_(settings.prefix_caching),
      random_(seed),
      users_(draw_users(settings.users, random_)),
      current_(users_.size()) {
  for (size_t user = 0; user < users_.size(); ++user) plan_arrival(user, 0);
}

void RequestQueue::plan_arrival(size_t user, double after_seconds) {
  const double think_seconds =
      users_[user].think_seconds * random_.uniform(kThinkFactor.low, kThinkFactor.high);
  arrivals_.emplace(after_seconds + think_seconds, user);
}

RequestQueue::Conversation RequestQueue::next_turn(size_t user) {
  Conversation& conversation = current_[user];
  const bool can_go_on = multi_turn_ && conversation.turns > 0 && conversation.turns < kMostTurns;
  if (!can_go_on || random_.fraction() >= kChanceToGoOn) {
    conversation = {.number = conversations_};
    ++conversations_;
  }
  ++conversation.turns;
  remember(conversation);
  return conversation;
}

void RequestQueue::remember(const Conversation& conversation) {
  const auto known = remembered_by_number_.find(conversation.number);
  if (known != remembered_by_number_.end()) remembered_.erase(known->second);
  remembered_by_number_[conversation.number] = remembered_.insert(remembered_.end(), conversation);
  if (remembered_.size() <= kRememberedConversations) return;
  remembered_by_number_.erase(remembered_.front().number);
  remembered_.pop_front();
}

void RequestQueue::admit_next() {
  const auto [seconds, index] = arrivals_.top();
  arrivals_.pop();
  const User& user = users_[index];
  const Conversation conversation = next_turn(index);
  Request request{.arrival = seconds, .conversation = conversation.number, .turn = conversation.turns};
  request.context_tokens = random_.integer(user.context_tokens / kShortestPart, user.context_tokens);
  request.generated_tokens = random_.integer(user.generated_tokens / kShortestPart, user.generated_tokens);
  if (prefix_caching_ && random_.fraction() < kChanceOfPrefix)
    request.prefix_tokens = kPrefixLengths.at(random_.integer(0, kPrefixLengths.size() - 1));
  waiting_.at(user.service_class).push_back(request);
  ++admitted_;
  plan_arrival(index, seconds);
}

Request RequestQueue::take() {
  std::deque<Request>& best = *std::ranges::find_if_not(waiting_, &std::deque<Request>::empty);
  const Request request = best.front();
  best.pop_front();
  ++taken_;
  return request;
}

uint8_t RequestQueue::turns_of(uint64_t conversation) const {
  const auto known = remembered_by_number_.find(conversation);
  return known == remembered_by_number_.end() ? 0 : known->second->turns;
}

}  // namespace feedbench::kvcache
