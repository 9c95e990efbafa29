#pragma once

// The prompts that a cache of blocks gets, from a trace or from generated conversations. Nothing here reads a
// clock or touches storage.

#include <functional>

#include "block_layout.hpp"
#include "request_trace.hpp"

namespace feedbench::kvcache {

struct Prompt {
  double arrival = 0;  ///< In seconds from the start.
  uint64_t tokens = 0;
  std::vector<uint64_t> keys;  ///< Of its blocks. A key stands for all tokens up to the end of its block.
};

/// Gives the next prompt, or nothing after the last. One thread calls it at a time.
using Prompts = std::function<std::optional<Prompt>()>;

/// The requests of a trace, whose times are multiplied by `time_scale`. The trace must outlive the result.
Prompts traced_prompts(const RequestTrace& trace, uint64_t trace_block_tokens, const BlockLayout& layout,
                       double time_scale);

/// Conversations that take turns. Each begins with one of a few system prompts, grows by the same length with
/// each turn, and gives way to a new one after its last. They start at staggered turns, so that the load is
/// the same from the first request on.
class Conversations {
 public:
  /// `rate` is the mean number of requests a second, and above 0.
  Conversations(const ConversationSettings& settings, const BlockLayout& layout, double rate);

  /// How many are going on at any time: a multiple of the number of turns.
  [[nodiscard]] uint64_t count() const { return count_; }
  /// A capacity, in blocks, at which no conversation loses a block while it goes on.
  [[nodiscard]] uint64_t ample_capacity() const;
  /// What has been said before the start, and should be in the cache by then. These have no times.
  [[nodiscard]] Prompts history() const;
  /// The requests from the start, without an end. Their times are multiplied by `time_scale`, and the first
  /// `seconds` after that have exactly the mean number.
  [[nodiscard]] Prompts requests(uint64_t seed, double time_scale, double seconds) const;

 private:
  /// The prompt of a conversation after so many turns.
  [[nodiscard]] Prompt prompt_of(uint64_t conversation, uint64_t turns) const;

  ConversationSettings settings_;
  BlockLayout layout_;
  double rate_;
  uint64_t count_;
};

}  // namespace feedbench::kvcache
