// The ranges of a vector index, its record, whose its files are, and datagen on storage that fails.

#include <atomic>

#include "../../lib/kinds/vector_search/durable_chunks.hpp"
#include "../../lib/kinds/vector_search/index_record.hpp"
#include "../../lib/kinds/vector_search/settings.hpp"
#include "base/json.hpp"
#include "job_support.hpp"
#include "kinds/vector_search.hpp"
#include "storage/faulty.hpp"
#include "storage/posix.hpp"

using namespace feedbench;
using vector_search::Chunks;
using vector_search::FileRanges;
using vector_search::IndexRecord;

namespace {

/// Overrides for an index of two files, each a little larger than 2 MiB.
constexpr const char* kSmallIndex =
    "vector.points=6400 vector.dimension=128 vector.degree=32 vector.segments=2 ";

vector_search::IndexShape small_index_shape() {
  return vector_search::shape_in(job_of("diskann-1m", kSmallIndex).values);
}

/// The exit status of a job on two ranks in `folder`, whose storage has the faults of `plan`.
int status_of_index_job(const std::string& kind, const std::string& folder, const FaultPlan& plan = nullptr) {
  Backend backend = posix_backend();
  if (plan) {
    backend.open = [plan, open = backend.open](const Values& values, const StorageClient& client) {
      return faulty_storage(open(values, client), plan);
    };
  }
  Tables tables = builtin_tables();
  tables.backends = {backend};
  const Registry registry(std::move(tables));
  const Settings settings =
      settings_of("diskann-1m", kSmallIndex + ("dataset.data_folder=" + folder), registry);
  return run_in_process(registry, {.kind = kind, .settings = settings}, 2).status;
}

}  // namespace

TEST_CASE("the ranks' shares of chunks cover the ranges of an index exactly") {
  const auto segments = vector_search::segments_of(vector_search::shape_in(job_of("diskann-10m").values));
  const FileRanges ranges{{0, 4096, 8192}, {0, kMiB, kGiB + 4096}, {3, 0, segments[3].file_bytes()}};
  const uint64_t ranks = GENERATE(1, 3, 1000, 20000);
  const Chunks chunks = Chunks::for_threads(ranges, ranks);
  FileRanges of_shares;
  for (uint64_t rank = 0; rank < ranks; ++rank) {
    const FileRanges own = chunks.ranges_of(chunks.share_of(rank, ranks));
    of_shares.insert(of_shares.end(), own.begin(), own.end());
  }
  FileRanges of_chunks;
  for (uint64_t number = 0; number < chunks.count(); ++number) of_chunks.push_back(chunks.at(number));
  for (const FileRanges& parts : {of_shares, of_chunks}) {
    CHECK(vector_search::bytes_in(parts) == vector_search::bytes_in(ranges));
    CHECK(merged_ranges(parts, segments) == ranges);
  }
}

TEST_CASE("damage all over an index still fits in its record") {
  const auto segments = vector_search::segments_of(vector_search::shape_in(job_of("diskann-1b").values));
  FileRanges bad;
  for (uint64_t offset = 0; offset < 20 * kGiB; offset += kMiB) bad.push_back({0, offset, offset + 4096});
  bad.push_back({0, 300 * kGiB, (300 * kGiB) + 4096});
  CHECK(coarse_ranges(bad, segments) == FileRanges{{0, 0, 20 * kGiB}, {0, 300 * kGiB, (300 * kGiB) + kMiB}});
}

TEST_CASE("an index's record is read back, and one that cannot be right is refused") {
  const TemporaryFolder folder;
  const auto storage = posix_storage();
  const IndexRecord record{.id = "1", .shape = small_index_shape(), .to_write = {{1, 4096, 8192}}};
  const auto read = [&] { return vector_search::read_index_record(*storage, folder.path); };
  CHECK_FALSE(read());
  publish_index_record(*storage, folder.path, record);
  CHECK(read().value_or(IndexRecord()).text() == record.text());

  const auto code_with = [&](const char* member, const Json& value) {
    Json json = Json::parse(record.text());
    json[Json::json_pointer(member)] = value;
    storage->publish(join_path(folder.path, vector_search::kIndexRecordName), json.dump());
    return code_of(read);
  };
  CHECK(code_with("/format_version", 2) == ErrorCode::kUnsupported);
  CHECK(code_with("/settings/vector.segments", 0) == ErrorCode::kDamaged);
  CHECK(code_with("/settings/vector.points", -1) == ErrorCode::kDamaged);
  CHECK(code_with("/settings/vector.element_type", "bit") == ErrorCode::kDamaged);
  CHECK(code_with("/to_write", nullptr) == ErrorCode::kDamaged);
  CHECK(code_with("/to_write/0/segment", 2) == ErrorCode::kDamaged);
  CHECK(code_with("/to_write/0/begin", 8192) == ErrorCode::kDamaged);
  CHECK(code_with("/to_write/0/end", kGiB) == ErrorCode::kDamaged);
}

TEST_CASE("a file of an index is known by its nodes, however it is damaged") {
  const TemporaryFolder folder;
  const auto storage = posix_storage();
  const vector_search::Segment segment(small_index_shape(), 0);
  std::string sound(segment.file_bytes(), '\0');
  segment.image().fill(0, sound);
  const auto is_own = [&](const std::string& bytes, bool complete) {
    const std::string path = join_path(folder.path, segment.name());
    storage->create(path, {})->append(bytes);
    return is_generated_file(*storage, path, segment, {.complete = complete});
  };
  CHECK(is_own(sound + "more", true));
  CHECK(is_own(sound.substr(0, 100), true));
  CHECK(is_own(std::string(kMiB, 'x') + sound.substr(kMiB), true));
  CHECK(is_own("", false));
  CHECK(is_own(std::string(4096, '\0'), false));
  CHECK_FALSE(is_own("", true));
  CHECK_FALSE(is_own("mine", false));
  CHECK_FALSE(is_own(std::string(sound.size(), '\0'), false));
  CHECK_FALSE(is_own(sound.substr(0, 4096) + std::string(sound.size() - 4096, 'x'), false));
}

TEST_CASE("a chunk counts as durable only after a sync, and a slow sync puts off the next") {
  using Spans = std::vector<std::pair<uint64_t, uint64_t>>;
  Spans synced;
  vector_search::DurableChunks chunks(10, Clock::now(), [&](Chunks::Share written) {
    if (synced.empty()) sleep_until(Clock::now() + std::chrono::milliseconds(250));
    synced.emplace_back(written.first, written.end);
  });
  chunks.add(11);
  CHECK(chunks.first_undone() == 10);
  chunks.add(10);
  chunks.add(12);
  CHECK(chunks.first_undone() == 12);
  chunks.sync_rest();
  CHECK(chunks.first_undone() == 13);
  CHECK(synced == Spans{{10, 12}, {12, 13}});
}

TEST_CASE("a write in place follows no link, and makes no file shorter") {
  const TemporaryFolder folder;
  const auto storage = posix_storage();
  const std::string path = join_path(folder.path, "file");
  const std::string link = join_path(folder.path, "link");
  CHECK(code_of([&] { storage->write_into(path, 0); }) == ErrorCode::kNotFound);
  storage->publish(path, "mine");
  std::filesystem::create_symlink(path, link);
  check_error([&] { storage->extend(link, 8192); }, "is a symbolic link");
  check_error([&] { storage->write_into(link, 0); }, "is a symbolic link");
  storage->extend(path, 2);
  CHECK(read_small_file(*storage, path) == "mine");
}

TEST_CASE("after a failed or lost write, an index is not called complete, and datagen can be repeated") {
  const Fault fault = GENERATE(Fault(failure(ErrorCode::kIo, "injected")), Fault(LostWrite()));
  // The first four calls of kCreate make and extend the files, and the first two appends are their heads.
  const auto [kind, number] = GENERATE(table<CallKind, uint64_t>(
      {{CallKind::kCreate, 0}, {CallKind::kCreate, 1}, {CallKind::kCreate, 5}, {CallKind::kAppend, 4}}));
  INFO("fault " << fault.index() << " at call " << number);
  const TemporaryFolder folder;
  std::atomic<uint64_t> calls{0};
  const FaultPlan plan = [&, kind = kind, number = number](const StorageCall& call) {
    const bool is_due = call.kind == kind && call.path.ends_with(".index") && calls.fetch_add(1) == number;
    return is_due ? std::optional(fault) : std::nullopt;
  };
  CHECK(status_of_index_job(kIndexDatagenKind, folder.path, plan) == kExitFailed);
  CHECK_FALSE(
      vector_search::read_index_record(*posix_storage(), folder.path).value_or(IndexRecord()).complete);
  CHECK(status_of_index_job(kIndexDatagenKind, folder.path) == 0);
  CHECK(status_of_index_job(kIndexVerifyKind, folder.path) == 0);
}
