#include "block_layout.hpp"

#include <fmt/format.h>

#include "base/files.hpp"

namespace feedbench::kvcache {
namespace {

/// A block is moved in one call, so each thread needs memory for a whole one.
constexpr uint64_t kLargestBlockBytes = kGiB;

}  // namespace

Stack stack_of(Preset preset) {
  switch (preset) {
    case Preset::kLmCache:
      return {.name = "LMCache", .block_tokens = 256, .concurrency = 4};
    case Preset::kVllm:
      return {.name = "vLLM",
              .block_tokens = 16,
              .concurrency = 16,
              .is_direct = true,
              .looks_up = true,
              .renames = true};
    case Preset::kSgLang:
      return {.name = "SGLang", .block_tokens = 64, .concurrency = 4, .looks_up = true, .renames = true};
    case Preset::kNone:
      break;
  }
  return {.name = "", .block_tokens = 0, .concurrency = 4};
}

BlockLayout::BlockLayout(const Values& values)
    : preset_(values.get<BlockSettings>().preset),
      model_(values.get<CommonSettings>().model),
      is_direct_(values.get<StorageSettings>().direct()),
      verifies_(values.get<StorageSettings>().checksums) {
  const auto settings = values.get<BlockSettings>();
  const Stack stack = stack_of(preset_);
  block_tokens_ = settings.block_tokens > 0 ? settings.block_tokens : stack.block_tokens;
  if (block_tokens_ == 0) block_tokens_ = settings.trace_block_tokens;
  concurrency_ = settings.concurrency > 0 ? settings.concurrency : stack.concurrency;
  block_bytes_ = values.get<CommonSettings>().bytes_of(block_tokens_);
  if (block_bytes_ <= kLargestBlockBytes) return;
  throw usage_error(
      fmt::format("a block of {} has {}, and the limit is {}", counted(block_tokens_, "token"),
                  format_bytes(static_cast<double>(block_bytes_)), format_bytes(kLargestBlockBytes)),
      "lower kvcache.block_tokens or kvcache.bytes_per_token");
}

FileCalls BlockLayout::calls() const {
  const Stack stack = stack_of(preset_);
  return {.call_bytes = block_bytes_,
          .looks_before_read = stack.looks_up,
          .looks_before_write = stack.looks_up,
          .renames = stack.renames,
          .verifies = verifies_};
}

CacheFile BlockLayout::file_of(const StoredCache& cache, uint64_t block) const {
  const FileNames names = cache.names();
  std::string name;
  switch (preset_) {
    case Preset::kNone:
      name = names.tagged(fmt::format("block_{}_", block)) + ".bin";
      break;
    case Preset::kLmCache:
      name = names.tagged(fmt::format("{}@1@0@{:016x}", model_, derive_seed(cache.id, block))) + ".pt";
      break;
    case Preset::kVllm: {
      const std::string hash = names.hash_of(block);
      name = fmt::format("{}/{}/{}.bin", names.tagged(model_ + "_"), folders_of_hash(hash), hash);
      break;
    }
    case Preset::kSgLang:
      name = names.hash_of(block) + ".bin";
      break;
  }
  return {.path = join_path(cache.folder, name), .data_bytes = block_bytes_};
}

std::string BlockLayout::describe() const {
  const std::string files =
      preset_ == Preset::kNone ? "a file each" : fmt::format("as {} keeps them", stack_of(preset_).name);
  return fmt::format("{}, {}, {}{}; {} and {} at once", counted(block_tokens_, "token"),
                     format_bytes(static_cast<double>(block_bytes_)), files,
                     is_direct_ ? ", with O_DIRECT" : "", counted(concurrency_, "load"),
                     counted(concurrency_, "store"));
}

}  // namespace feedbench::kvcache
