#include "index_writer.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "bench/preparation.hpp"
#include "cluster/values.hpp"
#include "durable_chunks.hpp"
#include "storage/scratch.hpp"

namespace feedbench::vector_search {
namespace {

Chunks chunks_to_write(const WritingPlan& plan, const Segments& segments, uint64_t ranks) {
  if (plan.mode == WritingMode::kInPlace) return Chunks::for_threads(plan.to_write, ranks * kInPlaceThreads);
  return {plan.to_write, segments.front().file_bytes()};
}

}  // namespace

IndexWriter::IndexWriter(RankContext& context, const IndexShape& shape, WritingPlan plan)
    : context_(context),
      storage_(context.storage(kDataFolderKey)),
      folder_(context.job().folder(kDataFolderKey).path),
      segments_(segments_of(shape)),
      plan_(std::move(plan)),
      chunks_(chunks_to_write(plan_, segments_, context.cluster().size())),
      record_{.id = fmt::format("{:016x}", context.facts().run_seed),
              .shape = shape,
              .to_write = plan_.to_write} {}

std::string IndexWriter::path_of(uint64_t segment) const {
  return join_path(folder_, segments_[segment].name());
}

std::vector<uint64_t> IndexWriter::shared_segments() const {
  if (plan_.mode != WritingMode::kInPlace) return {};
  return segments_in(plan_.to_write);
}

Chunks::Share IndexWriter::share_of(int rank) const {
  return chunks_.share_of(rank, context_.cluster().size());
}

void IndexWriter::begin() {
  on_rank_zero(context_.cluster(), [&] {
    // The old record accounts for these files, so they go before it does.
    for (const std::string& name : plan_.to_remove) remove_and_check(storage_, join_path(folder_, name));
    if (!plan_.to_remove.empty()) storage_.sync_names(folder_);
    // A file that may not be changed is refused here, while the record is still as it was.
    for (const uint64_t segment : shared_segments()) {
      if (storage_.size(path_of(segment))) storage_.extend(path_of(segment), 0);
    }
    publish_index_record(storage_, folder_, record_);
    for (const uint64_t segment : shared_segments()) make_full_size(segment);
  });
  require_seen_on_each_host(context_, [&] { return find_unseen(); });
}

void IndexWriter::make_full_size(uint64_t segment) const {
  const std::string path = path_of(segment);
  const FileImage image = segments_[segment].image();
  if (!storage_.size(path))
    write_file(storage_, path, {.size = std::min(image.size, kFileHeadBytes), .fill = image.fill},
               /*durable=*/true);
  try {
    storage_.extend(path, image.size);
  } catch (Error& error) {
    if (error.code != ErrorCode::kNoSpace) throw;
    error.fix = "free some space or, if the size of a file is limited, raise vector.segments and " +
                by_program("add --replace", "run " + feedbench_command("datagen", "--replace"));
    throw;
  }
  check_stored(storage_, path, image.size);
}

std::optional<std::string> IndexWriter::find_unseen() const {
  std::string record_path = join_path(folder_, kIndexRecordName);
  if (read_small_file(storage_, record_path) != record_.text()) return record_path;
  for (const uint64_t segment : shared_segments()) {
    if (storage_.size(path_of(segment)) != segments_[segment].file_bytes()) return path_of(segment);
  }
  return std::nullopt;
}

void IndexWriter::write() {
  const bool is_in_place = plan_.mode == WritingMode::kInPlace;
  const Chunks::Share share = share_of(context_.cluster().rank());
  // Work of a few seconds is quickly done again, and needs only its last sync.
  const Instant first_sync = Clock::now() + std::chrono::seconds(is_in_place ? 5 : 0);
  DurableChunks durable(share.first, first_sync, [&](Chunks::Share written) {
    // A whole file is durable from its commit on.
    if (!is_in_place) return;
    for (const uint64_t segment : segments_in(chunks_.ranges_of(written)))
      storage_.sync_file(path_of(segment));
  });
  const auto write_share = [&](Progress& progress) {
    run_in_parallel(share.end - share.first, is_in_place ? kInPlaceThreads : 1, progress, [&](uint64_t task) {
      const FileRange chunk = chunks_.at(share.first + task);
      if (is_in_place) {
        write_in_place(chunk, progress);
      } else {
        write_whole_file(chunk.segment, progress);
      }
      durable.add(share.first + task);
    });
    durable.sync_rest();
  };
  run_with_progress(context_, "Generating", bytes_in(chunks_.ranges_of(share)), write_share,
                    [&] { note_progress(durable.first_undone()); });
}

void IndexWriter::write_in_place(const FileRange& chunk, Progress& progress) const {
  constexpr uint64_t kWriteBytes = 2 * kMiB;
  const FileImage image = segments_[chunk.segment].image();
  const auto output = storage_.write_into(path_of(chunk.segment), chunk.begin);
  for (uint64_t offset = chunk.begin; offset < chunk.end; offset += kWriteBytes) {
    const Buffer bytes = thread_scratch(std::min(kWriteBytes, chunk.end - offset));
    image.fill(offset, bytes);
    output->append({bytes.data(), bytes.size()});
    progress.add(bytes.size());
  }
  output->commit();
}

void IndexWriter::write_whole_file(uint64_t segment, Progress& progress) const {
  const Recipe recipe = [whole = segments_[segment]] { return whole.image(); };
  write_with_progress(storage_, path_of(segment), recipe, progress);
}

void IndexWriter::note_progress(uint64_t first_undone) {
  FileRanges undone;
  gather_each(context_.cluster(), first_undone, [&](int rank, uint64_t first) {
    const FileRanges of_rank = chunks_.ranges_of({.first = first, .end = share_of(rank).end});
    undone.insert(undone.end(), of_rank.begin(), of_rank.end());
  });
  on_rank_zero(context_.cluster(), [&] {
    undone = merged_ranges(undone, segments_);
    if (undone == record_.to_write) return;
    record_.to_write = undone;
    // Reading it back would show among the phase's figures.
    storage_.publish(join_path(folder_, kIndexRecordName), record_.text());
  });
}

/// A file that is written in place has its size from the start, so the size cannot show a lost write. A mount
/// that cannot merge the writes of several hosts loses whole chunks.
void IndexWriter::check_ends_of_chunks(Chunks::Share share) const {
  std::optional<uint64_t> open_segment;
  std::unique_ptr<Input> input;
  for (uint64_t number = share.first; number < share.end; ++number) {
    const FileRange chunk = chunks_.at(number);
    const std::string path = path_of(chunk.segment);
    if (open_segment != chunk.segment) {
      check_stored(storage_, path, segments_[chunk.segment].file_bytes());
      input = storage_.open(path, Access::kUncached);
      open_segment = chunk.segment;
    }
    // The last sector of a large node may hold nothing but zeros.
    const uint64_t length = std::min(2 * kSectorBytes, chunk.bytes());
    const uint64_t offset = chunk.end - length;
    const auto wrong_byte =
        first_difference(read_range(*input, offset, length), offset, segments_[chunk.segment].image().fill);
    if (!wrong_byte) continue;
    throw failure(ErrorCode::kDamaged,
                  fmt::format("storage acknowledged a write to {}, but has other bytes at offset {}", path,
                              *wrong_byte),
                  "check the storage, and repeat the command; if it cannot take writes to one file from "
                  "several hosts, run datagen on one");
  }
}

void IndexWriter::finish() {
  Cluster& cluster = context_.cluster();
  try {
    collectively(cluster, [&] {
      // The rank that is half the job away is the likeliest to be on another host.
      const int other_rank = (cluster.rank() + (cluster.size() / 2)) % cluster.size();
      if (plan_.mode == WritingMode::kInPlace) check_ends_of_chunks(share_of(other_rank));
    });
  } catch (const AgreedError& error) {
    // Nothing that this job has noted as durable can be trusted then.
    record_.to_write = plan_.to_write;
    if (error.code == ErrorCode::kDamaged)
      on_rank_zero(cluster, [&] { publish_index_record(storage_, folder_, record_); });
    throw;
  }
  record_.to_write.clear();
  record_.complete = true;
  on_rank_zero(cluster, [&] {
    storage_.sync_names(folder_);
    publish_index_record(storage_, folder_, record_);
  });
}

}  // namespace feedbench::vector_search
