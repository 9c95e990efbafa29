#include "settings.hpp"

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "config/value_types.hpp"
#include "models.hpp"

namespace feedbench::kvcache {
namespace {

constexpr double kMostGib = 1e9;
constexpr double kMostCount = 1e12;
constexpr double kMostTokens = 1e6;
constexpr double kMostSeconds = 86400;

}  // namespace

// clang-format off
Keys CommonSettings::keys() {
  constexpr double kLargestSeed = 2e9;  // With any rank's number added, it is still one word of a Mersenne Twister.
  return {
    {kLoadKey, "auto", "mlperf, or blocks for the cache that serving stacks have. With auto, any key of the latter chooses it", choice_of_enum(load, {{"auto", Load::kAuto}, {"mlperf", Load::kMlperf}, {"blocks", Load::kBlocks}})},
    {kCacheDirKey, "kvcache", "The folder or URL in which each rank has its cache", location(folder)},
    {"kvcache.keep", "false", "Leave the cache's files there at the end", flag(keeps_files)},
    {kModelKey, "llama3.1-8b", listed(model_names(), "or"), choice(model, model_names())},
    {"kvcache.bytes_per_token", "0", "Of the whole model; 0 takes the model's", whole(stated_bytes_per_token, 0, 64 * kMiB, Unit::kBytes)},
    {"kvcache.tensor_parallel", "1", "Divides the bytes that a rank stores for a token", whole(tensor_parallel, 1, 1024)},
    {"kvcache.storage_capacity_gb", "0", "GiB that each rank may store. With 0, MLPerf's load shares out 95% of the free space", number(capacity_gib, 0, kMostGib)},
    {"kvcache.max_requests", "0", "A rank ends after so many requests; 0 is no limit", whole(max_requests, 0, kMostCount)},
    {"kvcache.seed", "42", "Of rank 0's users or arrivals. Each further rank has the next", whole(seed, 0, kLargestSeed)},
  };
}

Keys UserSettings::keys() {
  return {
    {kUsersKey, "100", "MLPerf's load: users on each rank", whole(users, 1, 100000)},
    {kCpuTierKey, "32", "GiB of its CPU tier, which is only counted, and takes no memory", number(cpu_tier_gib, 0, kMostGib)},
    {kConcurrentWritesKey, "0", "Entries that a rank writes at once; 0 is no limit", whole(concurrent_writes, 0, 100000)},
    {"kvcache.generation_mode", "realistic", "none, fast or realistic: a sleep of 0, 2 or 30 ms for each generated token", choice_of_enum(seconds_per_token, EnumSpellings<double>{{"none", 0}, {"fast", 0.002}, {"realistic", 0.03}})},
    {"kvcache.multi_turn", "true", "A request reads the other turns of its conversation", flag(multi_turn)},
    {"kvcache.prefix_caching", "true", "A fifth of the requests count a miss, and lose a few tokens", flag(prefix_caching)},
    {"kvcache.stage", "both", "prefill never reads a new entry back, and decode only reads entries that are stored beforehand", choice_of_enum(stage, {{"both", Stage::kBoth}, {"prefill", Stage::kPrefill}, {"decode", Stage::kDecode}})},
    {"kvcache.all_options", "false", "Run MLPerf's three options. A model, users, CPU tier or limit on writes that is set replaces theirs", flag(all_options)},
    {"kvcache.trials", "1", "Of each option, each with an empty cache", whole(trials, 1, 100)},
    {"kvcache.rest", "0", "Seconds of rest before each trial, and again after it if another follows", number(rest_seconds, 0, kMostSeconds, Unit::kSeconds)},
    {kOwnKeysKey, "", "", text(own_keys)},
  };
}

Keys BlockSettings::keys() {
  return {
    {"kvcache.trace", "", "The cache of blocks: a file of requests in Mooncake's format. Without one, conversations are generated", local_file(trace)},
    {"kvcache.trace_block_tokens", "512", "Tokens that each of the trace's ids stands for", whole(trace_block_tokens, 1, kMostTokens)},
    {"kvcache.preset", "none", "The files and calls of lmcache, vllm or sglang. With none, each of the trace's ids has one file", choice_of_enum(preset, {{"none", Preset::kNone}, {"lmcache", Preset::kLmCache}, {"vllm", Preset::kVllm}, {"sglang", Preset::kSgLang}})},
    {"kvcache.block_tokens", "0", "Tokens in a file; 0 takes the preset's", whole(block_tokens, 0, kMostTokens)},
    {"kvcache.capacity_blocks", "0", "Files that each rank keeps. With 0, a trace has no limit, and conversations have room for all that are going on", whole(capacity_blocks, 0, kMostCount)},
    {"kvcache.concurrency", "0", "Blocks that a rank loads at once, and as many that it stores; 0 takes 4, or 16 for vllm", whole(concurrency, 0, 1024)},
    {"kvcache.speedup", "1", "Divides the times between requests; 0 means no waiting", number(speedup, 0, 1e9)},
    {kRequestRateKey, "0", "Mean requests a second on each rank. With 0, a trace has its own, and conversations have 2", number(request_rate, 0, 1e6)},
    {"kvcache.prefill_speed", "10000", "Tokens a second at which a prompt is computed", number(prefill_speed, 1, 1e15)},
    {kTargetKey, "0", "Seconds within which 99% of the first tokens must come; 0 is no target. Conversations have 2 unless it is set", number(target_seconds, 0, kMostSeconds, Unit::kSeconds)},
  };
}

Keys ConversationSettings::keys() {
  return {
    {"kvcache.arrivals", "poisson", "Generated conversations: requests come at random (poisson), or evenly (even)", choice_of_enum(arrivals, {{"poisson", Arrivals::Process::kPoisson}, {"even", Arrivals::Process::kEven}})},
    {"kvcache.think_time", "10", "The least mean seconds between a conversation's turns, which sets how many are going on", number(think_seconds, 0, kMostSeconds, Unit::kSeconds)},
    {"kvcache.turns", "8", "Of each conversation", whole(turns, 1, 1000)},
    {"kvcache.turn_tokens", "1024", "Tokens that each turn adds to the prompt", whole(turn_tokens, 0, 100000)},
    {"kvcache.system_prompts", "4", "Beginnings that the conversations share", whole(system_prompts, 1, 1e6)},
    {"kvcache.system_prompt_tokens", "2048", "Tokens in each of those", whole(system_prompt_tokens, 0, kMostTokens)},
  };
}
// clang-format on

uint64_t CommonSettings::bytes_of(uint64_t tokens) const {
  const uint64_t bytes_per_token =
      stated_bytes_per_token > 0 ? stated_bytes_per_token : find_model(model).bytes_per_token();
  return divide_up(tokens * bytes_per_token, tensor_parallel);
}

std::string CommonSettings::describe_model() const {
  const std::string size = format_bytes(static_cast<double>(bytes_of(1))) + " a token";
  return stated_bytes_per_token > 0 ? size : fmt::format("{}, {}", model, size);
}

}  // namespace feedbench::kvcache
