#include "checkpoint/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/advice.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "rank_files.hpp"

namespace feedbench {
namespace {

/// The copies of the model in the job that is emulated. Throws a usage error when the ranks do not fit.
uint64_t count_model_copies(const CheckpointSettings& settings, uint64_t ranks) {
  const ModelSettings& model = settings.model;
  const uint64_t ranks_per_copy = model.ranks_per_copy();
  const uint64_t stated_copies = model.data_parallelism;
  if (settings.mode == CheckpointSettings::Mode::kSubset) {
    if (stated_copies * ranks_per_copy >= ranks) return stated_copies;
    throw usage_error(fmt::format("subset mode needs the full job's model.parallelism.data, and with {} that "
                                  "job is smaller than {}",
                                  stated_copies, counted(ranks, "rank")),
                      "raise model.parallelism.data, or set " + as_setting("checkpoint.mode=default"));
  }
  if (ranks % ranks_per_copy != 0) {
    throw usage_error(
        fmt::format("{} is split over {} × {} ranks by tensor and pipeline, and {} is no multiple of {}",
                    model.name, model.tensor_parallelism, model.pipeline_parallelism, ranks, ranks_per_copy),
        fmt::format("use a multiple of {} ranks, or {} with {}", ranks_per_copy,
                    as_setting("checkpoint.mode=subset"),
                    by_program("model.parallelism.data", "++workload.model.parallelism.data=N")));
  }
  const uint64_t copies = ranks / ranks_per_copy;
  if (stated_copies != 0 && stated_copies != copies) {
    throw usage_error(fmt::format("model.parallelism.data={} makes a job of {} ranks, not {}", stated_copies,
                                  stated_copies * ranks_per_copy, ranks),
                      "leave that key out, or set " + as_setting("checkpoint.mode=subset"));
  }
  return copies;
}

/// Such as "1.0 KiB (1024 bytes)".
std::string format_exact_bytes(uint64_t bytes) {
  return fmt::format("{} ({} bytes)", format_bytes(static_cast<double>(bytes)), bytes);
}

}  // namespace

std::string checkpoint_name(uint64_t epoch, uint64_t step) {
  return fmt::format("global_epoch{}_step{}", epoch, step);
}

uint64_t total_bytes(const CheckpointFiles& files) {
  uint64_t total = 0;
  for (const auto& [name, size] : files) total += size;
  return total;
}

void FileReads::add(ByteRange range) {
  const bool continues_last = !ranges.empty() && ranges.back().offset + ranges.back().length == range.offset;
  if (continues_last) {
    ranges.back().length += range.length;
  } else {
    ranges.push_back(range);
  }
}

CheckpointLayout::CheckpointLayout(const CheckpointSettings& settings, uint64_t ranks)
    : folder_(settings.folder),
      keep_last_(settings.keep_last),
      ranks_(ranks),
      ranks_per_copy_(settings.model.ranks_per_copy()),
      copies_(count_model_copies(settings, ranks)),
      files_(settings.layout == CheckpointSettings::Layout::kPyTorch ? pytorch_files(settings.model, copies_)
                                                                     : deepspeed_files(settings, copies_)) {
  for (uint64_t rank = 0; rank < ranks_; ++rank) {
    const RankFiles::Totals totals = files_->totals_of(rank);
    if (totals.bytes > std::numeric_limits<uint64_t>::max() - bytes_) {
      throw usage_error(fmt::format("a checkpoint of {} on {} is past the limit of 2^64 - 1 bytes",
                                    settings.model.name, counted(ranks_, "rank")),
                        "use fewer ranks, or lower the sizes in the model.* keys");
    }
    bytes_ += totals.bytes;
    file_count_ += totals.files;
  }
}

CheckpointFiles CheckpointLayout::files_of(uint64_t rank) const { return files_->files_of(rank); }

std::vector<FileReads> CheckpointLayout::reads_of(uint64_t rank, const CheckpointLayout& saved) const {
  std::vector<FileReads> reads = files_->reads_of(rank, saved.copies_);
  // In subset mode, the files of the job's other ranks do not exist.
  if (saved.ranks_ < saved.ranks_per_copy_ * saved.copies_) {
    const CheckpointFiles existing = saved.all_files();
    std::erase_if(reads, [&](const FileReads& of_file) { return !existing.contains(of_file.file); });
  }
  return reads;
}

CheckpointFiles CheckpointLayout::all_files() const {
  CheckpointFiles files;
  for (uint64_t rank = 0; rank < ranks_; ++rank) files.merge(files_of(rank));
  return files;
}

uint64_t CheckpointLayout::max_bytes_per_group(uint64_t group_size) const {
  uint64_t max_bytes = 0;
  uint64_t group_bytes = 0;
  for (uint64_t rank = 0; rank < ranks_; ++rank) {
    const bool starts_group = rank % group_size == 0;
    if (starts_group) group_bytes = 0;
    group_bytes += files_->totals_of(rank).bytes;
    max_bytes = std::max(max_bytes, group_bytes);
  }
  return max_bytes;
}

uint64_t CheckpointLayout::max_bytes_per_rank() const { return max_bytes_per_group(1); }

uint64_t CheckpointLayout::max_bytes_per_host(uint64_t hosts) const {
  return max_bytes_per_group(divide_up(ranks_, hosts));
}

std::string CheckpointLayout::describe() const {
  std::string description = fmt::format("{} in {}", format_exact_bytes(bytes_), counted(file_count_, "file"));
  const uint64_t full_job_ranks = ranks_per_copy_ * copies_;
  if (ranks_ < full_job_ranks)
    description += fmt::format(", a subset: {} of the job's {} ranks", ranks_, full_job_ranks);
  return description;
}

std::string CheckpointLayout::describe_plan(uint64_t hosts, const CheckpointCounts& counts) const {
  // The oldest checkpoint is removed only after the next has been saved.
  const uint64_t stored_at_once = keep_last_ == 0 ? counts.saves : std::min(counts.saves, keep_last_ + 1);
  const double stored_bytes = static_cast<double>(stored_at_once) * static_cast<double>(bytes_);
  std::string lines = fmt::format("Checkpoint: {}\n", describe());
  lines += fmt::format("  a rank writes at most {}\n", format_exact_bytes(max_bytes_per_rank()));
  lines += fmt::format("  a host writes at most {}, with {}\n", format_exact_bytes(max_bytes_per_host(hosts)),
                       counted(hosts, "host"));
  lines += fmt::format("  {} and {}, in {} of {}\n", counted(counts.saves, "save"),
                       counted(counts.loads, "load"), format_bytes(stored_bytes), folder_);
  return lines;
}

void CheckpointLayout::check_not_empty() const {
  if (files_->totals_of(0).files == 0)
    throw usage_error("the model's checkpoint would be empty", "describe the model with the model.* keys");
}

}  // namespace feedbench
