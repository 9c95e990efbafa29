#pragma once

// The keys of the kind: those of both loads, of MLPerf's, and of the cache of blocks.

#include "bench/arrivals.hpp"
#include "config/keys.hpp"

namespace feedbench::kvcache {

constexpr const char* kCacheDirKey = "kvcache.cache_dir";
constexpr const char* kLoadKey = "kvcache.load";
constexpr const char* kModelKey = "kvcache.model";
constexpr const char* kUsersKey = "kvcache.num_users";
constexpr const char* kCpuTierKey = "kvcache.cpu_mem_gb";
constexpr const char* kConcurrentWritesKey = "kvcache.max_concurrent_allocs";
/// Which of the last four the user has set, so that they replace the values of MLPerf's options.
constexpr const char* kOwnKeysKey = "kvcache.own_keys";
constexpr const char* kRequestRateKey = "kvcache.request_rate";
constexpr const char* kTargetKey = "kvcache.ttft_target";

/// What both loads have.
struct CommonSettings {
  enum class Load : uint8_t { kAuto, kMlperf, kBlocks };

  Load load = Load::kAuto;
  std::string folder;
  bool keeps_files = false;
  std::string model;
  uint64_t stated_bytes_per_token = 0;  ///< 0 takes the model's.
  uint64_t tensor_parallel = 0;
  double capacity_gib = 0;
  uint64_t max_requests = 0;  ///< Of each rank. 0 is no limit.
  uint64_t seed = 0;

  /// The keys that fill these fields. They refer to this object, which must outlive their use.
  Keys keys();
  /// The bytes that one rank stores for so many tokens, rounded up.
  [[nodiscard]] uint64_t bytes_of(uint64_t tokens) const;
  /// "llama3.1-8b, 128 KiB a token"
  [[nodiscard]] std::string describe_model() const;
};

/// What only MLPerf's load has.
struct UserSettings {
  /// The part of inference that a rank stands for.
  enum class Stage : uint8_t { kBoth, kPrefill, kDecode };

  uint64_t users = 0;
  double cpu_tier_gib = 0;
  uint64_t concurrent_writes = 0;  ///< 0 is no limit.
  double seconds_per_token = 0;    ///< The sleep for each generated token.
  bool multi_turn = false;
  bool prefix_caching = false;
  Stage stage = Stage::kBoth;
  bool all_options = false;
  uint64_t trials = 0;
  double rest_seconds = 0;
  std::string own_keys;  ///< Separated by blanks.

  /// As in `CommonSettings`.
  Keys keys();
};

/// Whose files and calls a cache of blocks has.
enum class Preset : uint8_t { kNone, kLmCache, kVllm, kSgLang };

/// What only the cache of blocks has.
struct BlockSettings {
  std::string trace;  ///< A path. Empty generates conversations.
  uint64_t trace_block_tokens = 0;
  Preset preset = Preset::kNone;
  uint64_t block_tokens = 0;     ///< 0 takes the preset's.
  uint64_t capacity_blocks = 0;  ///< 0 leaves it to `CommonSettings::capacity_gib`, or to the load.
  uint64_t concurrency = 0;      ///< 0 takes the preset's.
  double speedup = 0;
  double request_rate = 0;    ///< A second, on each rank. 0 keeps a trace's own times.
  double prefill_speed = 0;   ///< Tokens a second.
  double target_seconds = 0;  ///< For the p99 of the time to first token. 0 is none.

  /// As in `CommonSettings`.
  Keys keys();
};

/// The shape of generated conversations.
struct ConversationSettings {
  Arrivals::Process arrivals = Arrivals::Process::kPoisson;
  double think_seconds = 0;
  uint64_t turns = 0;
  uint64_t turn_tokens = 0;
  uint64_t system_prompts = 0;
  uint64_t system_prompt_tokens = 0;

  /// As in `CommonSettings`.
  Keys keys();
};

}  // namespace feedbench::kvcache
