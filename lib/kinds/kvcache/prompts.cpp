#include "prompts.hpp"

#include <cmath>

namespace feedbench::kvcache {
namespace {

/// The key of each block of a prompt. `key_up_to` gives the key of a block that ends after so many tokens.
std::vector<uint64_t> keys_of_blocks(uint64_t tokens, const BlockLayout& layout, const auto& key_up_to) {
  std::vector<uint64_t> keys;
  for (uint64_t end = layout.block_tokens(); end <= tokens; end += layout.block_tokens())
    keys.push_back(key_up_to(end));
  if (layout.stores_partial_blocks() && tokens % layout.block_tokens() != 0)
    keys.push_back(key_up_to(tokens));
  return keys;
}

std::vector<uint64_t> keys_of_request(const TracedRequest& request, uint64_t id_tokens,
                                      const BlockLayout& layout) {
  if (layout.stores_partial_blocks() && layout.block_tokens() == id_tokens) return request.ids;
  const uint64_t named_tokens = std::min(request.tokens, request.ids.size() * id_tokens);
  return keys_of_blocks(named_tokens, layout, [&](uint64_t end) {
    const uint64_t last_token = end - 1;
    return derive_seed(request.ids[last_token / id_tokens], last_token % id_tokens);
  });
}

}  // namespace

Prompts traced_prompts(const RequestTrace& trace, uint64_t trace_block_tokens, const BlockLayout& layout,
                       double time_scale) {
  return
      [&trace, trace_block_tokens, layout, time_scale, next = size_t{0}]() mutable -> std::optional<Prompt> {
        if (next == trace.requests.size()) return std::nullopt;
        const TracedRequest& request = trace.requests[next];
        ++next;
        return Prompt{.arrival = request.seconds * time_scale,
                      .tokens = request.tokens,
                      .keys = keys_of_request(request, trace_block_tokens, layout)};
      };
}

Conversations::Conversations(const ConversationSettings& settings, const BlockLayout& layout, double rate)
    : settings_(settings), layout_(layout), rate_(rate) {
  const auto thinking = static_cast<uint64_t>(std::ceil(rate * settings.think_seconds));
  count_ = settings.turns * std::max<uint64_t>(divide_up(thinking, settings.turns), 1);
}

uint64_t Conversations::ample_capacity() const {
  // Between two turns of a conversation, each other one has one turn. Their lengths are those of each turn
  // equally often, and a block at either end of a length may be a partial one.
  uint64_t blocks_of_all_turns = 0;
  for (uint64_t turn = 1; turn <= settings_.turns; ++turn)
    blocks_of_all_turns += divide_up(turn * settings_.turn_tokens, layout_.block_tokens()) + 1;
  const uint64_t system_blocks =
      settings_.system_prompts * divide_up(settings_.system_prompt_tokens, layout_.block_tokens());
  return (((count_ / settings_.turns) + 1) * blocks_of_all_turns) + system_blocks;
}

Prompt Conversations::prompt_of(uint64_t conversation, uint64_t turns) const {
  const uint64_t tokens = settings_.system_prompt_tokens + (turns * settings_.turn_tokens);
  const auto key_up_to = [&](uint64_t end) {
    const bool is_shared = end <= settings_.system_prompt_tokens;
    return derive_seed(is_shared ? conversation % settings_.system_prompts : conversation, end);
  };
  return {.tokens = tokens, .keys = keys_of_blocks(tokens, layout_, key_up_to)};
}

Prompts Conversations::history() const {
  return [*this, next = uint64_t{0}]() mutable -> std::optional<Prompt> {
    const uint64_t index = next;
    ++next;
    if (index < settings_.system_prompts) return prompt_of(index, 0);
    const uint64_t conversation = index - settings_.system_prompts;
    if (conversation >= count_) return std::nullopt;
    return prompt_of(conversation, conversation % settings_.turns);
  };
}

Prompts Conversations::requests(uint64_t seed, double time_scale, double seconds) const {
  const double own_seconds = time_scale > 0 ? seconds / time_scale : 0;
  return [*this, time_scale, arrivals = Arrivals(settings_.arrivals, rate_, own_seconds, seed),
          next = uint64_t{0}]() mutable {
    // Each of `count_` places has one conversation after another, and the places take turns.
    const uint64_t place = next % count_;
    const uint64_t earlier_turns = (place % settings_.turns) + (next / count_);
    ++next;
    const uint64_t conversation = place + (count_ * (earlier_turns / settings_.turns));
    Prompt prompt = prompt_of(conversation, (earlier_turns % settings_.turns) + 1);
    prompt.arrival = arrivals.next() * time_scale;
    return std::optional(prompt);
  };
}

}  // namespace feedbench::kvcache
