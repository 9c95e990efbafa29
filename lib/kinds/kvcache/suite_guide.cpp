#include "suite_guide.hpp"

#include <fmt/format.h>

#include "bench/duration.hpp"
#include "block_phase.hpp"
#include "prompts.hpp"

namespace feedbench::kvcache {
namespace {

/// A full cache has room for a turn more of each conversation, and up to this share of it is stored before a
/// run.
constexpr double kShareStoredBeforehand = 0.75;
/// A rank keeps about 100 bytes of memory for each.
constexpr double kMostSuiteBlocks = 1e7;

/// `SuiteGuide` has the contract of each public method.
class CacheSuiteGuide final : public SuiteGuide {
 public:
  CacheSuiteGuide(const Job& job, uint64_t hosts)
      : common_(job.values.get<CommonSettings>()),
        settings_(job.values.get<BlockSettings>()),
        real_(job.values.get<ConversationSettings>()),
        layout_(job.values),
        hosts_(hosts) {}

  [[nodiscard]] uint64_t ranks(uint64_t /*boost*/) const override { return hosts_; }

  // A larger cache has more conversations. A smaller one than the fewest need has shorter turns, with the
  // same blocks and the same share of writes.
  [[nodiscard]] SizedWorkload with_size(double bytes) const override {
    ConversationSettings shape = real_;
    shape.think_seconds = 1;
    const double fewest_bytes = cache_bytes(shape, 1);
    double rounds = 1;
    std::string shortcut;
    if (bytes >= fewest_bytes) {
      const double round_bytes = cache_bytes(shape, 2) - fewest_bytes;
      const double most_bytes = kMostSuiteBlocks * static_cast<double>(hosts_ * layout_.block_bytes());
      rounds += std::floor((std::min(bytes, most_bytes) - fewest_bytes) / round_bytes);
    } else {
      shape.turn_tokens = in_whole_blocks(real_.turn_tokens, bytes / fewest_bytes);
      const double share = static_cast<double>(shape.turn_tokens) / static_cast<double>(real_.turn_tokens);
      shape.system_prompt_tokens = in_whole_blocks(real_.system_prompt_tokens, share);
      shortcut = fmt::format("turns of {} tokens in the flat-out runs, not {}", shape.turn_tokens,
                             real_.turn_tokens);
    }
    const double cache = cache_bytes(shape, rounds);
    const auto lightest_trial = static_cast<double>(Conversations(real_, layout_, 1).ample_capacity());
    return {.overrides = {"kvcache.think_time=1",
                          fmt::format("{}={}", kRequestRateKey, rounds * static_cast<double>(shape.turns)),
                          fmt::format("kvcache.turn_tokens={}", shape.turn_tokens),
                          fmt::format("kvcache.system_prompt_tokens={}", shape.system_prompt_tokens)},
            .bytes = cache,
            .files = static_cast<uint64_t>(cache) / layout_.block_bytes(),
            .bytes_before_trial = kShareStoredBeforehand * bytes_on_all_hosts(lightest_trial),
            .shortcut = shape.turn_tokens < real_.turn_tokens ? shortcut : ""};
  }

  [[nodiscard]] FlatOutWork flat_out_work() const override { return {.writes = kShareStoredBeforehand}; }

  [[nodiscard]] Strings flat_out(double seconds, uint64_t /*boost*/) const override {
    return {"kvcache.speedup=0", fmt::format("{}=0", kTargetKey),
            fmt::format("{}={}", kDurationKey, seconds)};
  }

  [[nodiscard]] Throughput throughput(const Summary& summary) const override {
    const StorageSummary& storage = summary.storage;
    const double rate = storage[Operation::kRead].mib_per_second + storage[Operation::kWrite].mib_per_second;
    // A request loads its system prompt and its earlier turns, and stores its own.
    const uint64_t mean_tokens = real_.system_prompt_tokens + (real_.turn_tokens * (real_.turns + 1) / 2);
    return {.rates = {{.key = "read_and_write",
                       .label = "reads and writes",
                       .mib_per_second = rate,
                       .traffic = Rate::Traffic::kReadsAndWrites}},
            .load = rate * kMiB / static_cast<double>(common_.bytes_of(mean_tokens))};
  }

  [[nodiscard]] std::optional<Goal> goal() const override { return goal_of(settings_); }

  [[nodiscard]] std::optional<uint64_t> highest_load_within(double bytes) const override {
    constexpr uint64_t kHighestRate = 100'000;
    const auto fits = [&](uint64_t rate) {
      const auto blocks =
          static_cast<double>(Conversations(real_, layout_, static_cast<double>(rate)).ample_capacity());
      return blocks <= kMostSuiteBlocks && bytes_on_all_hosts(blocks) <= bytes;
    };
    uint64_t rate = 0;
    while (rate < kHighestRate && fits(rate + 1)) ++rate;
    return rate;
  }

 private:
  [[nodiscard]] double bytes_on_all_hosts(double blocks) const {
    return blocks * static_cast<double>(hosts_ * layout_.block_bytes());
  }

  /// `shape` has a second between turns. A round is one conversation at each of its turns.
  [[nodiscard]] double cache_bytes(const ConversationSettings& shape, double rounds) const {
    const Conversations conversations(shape, layout_, rounds * static_cast<double>(shape.turns));
    return bytes_on_all_hosts(static_cast<double>(conversations.ample_capacity()));
  }

  /// That share of the tokens, but at least a block of them.
  [[nodiscard]] uint64_t in_whole_blocks(uint64_t tokens, double share) const {
    const auto blocks = static_cast<uint64_t>(static_cast<double>(tokens) * share) / layout_.block_tokens();
    return std::min(tokens, std::max<uint64_t>(blocks, 1) * layout_.block_tokens());
  }

  CommonSettings common_;
  BlockSettings settings_;
  ConversationSettings real_;
  BlockLayout layout_;
  uint64_t hosts_;
};

}  // namespace

std::unique_ptr<SuiteGuide> make_suite_guide(const Job& job, const Registry& /*registry*/,
                                             const SuiteClients& clients) {
  const auto common = job.values.get<CommonSettings>();
  const bool has_conversations = common.load == CommonSettings::Load::kBlocks &&
                                 job.values.get<BlockSettings>().trace.empty() &&
                                 job.values.get<ConversationSettings>().turn_tokens > 0;
  if (!has_conversations) {
    throw usage_error("a suite can size only a KV cache of generated conversations",
                      "take kvcache-blocks without a trace, and run any other with `feedbench kvcache`");
  }
  if (common.capacity_gib > 0 || job.values.get<BlockSettings>().capacity_blocks > 0) {
    throw usage_error("a suite chooses the size of the KV cache",
                      "leave out kvcache.capacity_blocks and kvcache.storage_capacity_gb");
  }
  return std::make_unique<CacheSuiteGuide>(job, clients.hosts);
}

}  // namespace feedbench::kvcache
