#include "storage/posix.hpp"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/files.hpp"
#include "base/random.hpp"
#include "storage_support.hpp"

using namespace feedbench;

namespace {

// Whether a test can run is asked of the kernel, so that broken code cannot turn its own test into a skip.

bool can_use_o_direct(const std::string& folder) {
  const Descriptor file(open((folder + "/trial").c_str(), O_WRONLY | O_CREAT | O_DIRECT, 0600));
  alignas(4096) const std::array<char, 4096> block{};
  if (file && write(file.get(), block.data(), block.size()) > 0) return true;
  const std::string reason = system_failure("use O_DIRECT in", folder).cause;
  WARN("skipped: " << reason);
  return false;
}

bool can_use_io_uring() {
  io_uring_params parameters{};
  const Descriptor ring(static_cast<int>(syscall(SYS_io_uring_setup, 8, &parameters)));
  if (ring) return true;
  const std::string reason = system_failure("set up", "io_uring").cause;
  WARN("skipped: " << reason);
  return false;
}

/// The flags with which this process has `target` open, or nothing if it has not.
std::optional<int> open_flags(const std::string& target) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (std::filesystem::read_symlink(entry).filename() == target)
      return fcntl(std::stoi(entry.path().filename()), F_GETFL);
  }
  return std::nullopt;
}

bool is_open_direct(const std::string& name) {
  const auto flags = open_flags(name);
  REQUIRE(flags);
  return (flags.value_or(0) & O_DIRECT) != 0;
}

/// Reads random ranges of a new file in random piece sizes, and checks that the options took effect.
void check_any_range(const std::string& folder, const PosixOptions& options) {
  const std::string path = folder + "/new/ranges";
  const std::string bytes = payload_bytes("p", 300001);
  write_payload(*posix_storage(), path, "p", bytes.size());
  const auto storage = posix_storage(options);
  const auto input = storage->open(path, Access::kWhole);
  CHECK(is_open_direct("ranges") == options.direct);
  CHECK(open_flags("anon_inode:[io_uring]").has_value() == (options.io_depth > 1));
  Random random(9);
  for (int trial = 0; trial < 60; ++trial) {
    const uint64_t offset = random() % bytes.size();
    const uint64_t length = trial % 2 == 0 ? bytes.size() - offset : random() % (bytes.size() - offset);
    input->select(offset, length, 1000 + (random() % 40000));
    const std::string got = read_selected_range(*input);
    REQUIRE((got == bytes.substr(offset, length)));
  }
}

}  // namespace

TEST_CASE("any range reads right through the page cache") {
  const TemporaryFolder folder;
  check_any_range(folder.path, {});
}

TEST_CASE("any range reads right with O_DIRECT") {
  const TemporaryFolder folder;
  if (!can_use_o_direct(folder.path)) return;
  check_any_range(folder.path, {.direct = true});
}

TEST_CASE("any range reads right with io_uring") {
  const TemporaryFolder folder;
  if (!can_use_o_direct(folder.path) || !can_use_io_uring()) return;
  CHECK(io_uring_allowed());
  check_any_range(folder.path, {.direct = true, .io_depth = 8});
}

TEST_CASE("direct writes give a file of any length") {
  const TemporaryFolder folder;
  if (!can_use_o_direct(folder.path)) return;
  const std::string path = folder.path + "/new/file";
  const auto storage = posix_storage({.direct_writes = true});
  for (const uint64_t size : std::vector<uint64_t>{(2 * kMiB) + 1, 2 * kMiB, 4097, 4096, 4095, 1, 0}) {
    CAPTURE(size);
    write_payload(*storage, path, "p", size);
    CHECK((read_file(path) == payload_bytes("p", size)));
  }
}

TEST_CASE("direct writes take appends of any size at any address") {
  const TemporaryFolder folder;
  if (!can_use_o_direct(folder.path)) return;
  const std::string path = folder.path + "/appended";
  const std::string bytes = payload_bytes("p", 8 * kMiB);
  const std::unique_ptr<char, void (*)(void*)> aligned(static_cast<char*>(std::aligned_alloc(4096, 6 * kMiB)),
                                                       std::free);
  const auto storage = posix_storage({.direct_writes = true});
  for (const uint64_t misalignment : {0, 1}) {
    const auto output = storage->create(path, {});
    CHECK(is_open_direct("appended"));
    uint64_t size = 0;
    for (const uint64_t length :
         std::vector<uint64_t>{8192, 0, 1, 4095, 4096, 5000, 8192, (5 * kMiB) + 3, 7}) {
      char* source = aligned.get() + misalignment;
      bytes.copy(source, length, size);
      output->append({source, length});
      size += length;
    }
    CHECK(!output->commit());
    CHECK((read_file(path) == bytes.substr(0, size)));
  }
}

TEST_CASE("direct writes hand aligned blocks to the kernel without copying them") {
  const TemporaryFolder folder;
  if (!can_use_o_direct(folder.path)) return;
  // The kernel refuses memory that cannot be read, whereas a copy of it would crash.
  constexpr size_t kBlock = 64 * kKiB;
  void* mapped = mmap(nullptr, 2 * kBlock, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mapped != MAP_FAILED);
  void* unreadable = mapped;
  size_t room = 2 * kBlock;
  REQUIRE(std::align(kBlock, kBlock, unreadable, room) != nullptr);
  const auto storage = posix_storage({.direct_writes = true});
  const auto output = storage->create(folder.path + "/file", {});
  CHECK(code_of([&] { output->append({static_cast<const char*>(unreadable), kBlock}); }).has_value());
  munmap(mapped, 2 * kBlock);
}

TEST_CASE("a link, a pipe or a folder at a file's name is never written, moved or removed") {
  const TemporaryFolder folder;
  const auto storage = posix_storage();
  const std::string own = folder.path + "/own";
  storage->publish(own, "ours");
  REQUIRE(symlink(own.c_str(), (folder.path + "/link").c_str()) == 0);
  REQUIRE(mkfifo((folder.path + "/pipe").c_str(), 0600) == 0);
  make_folders(folder.path + "/folder");
  for (const char* name : {"/link", "/pipe", "/folder"}) {
    const std::string path = folder.path + name;
    const ErrorCode code = path.ends_with("folder") ? ErrorCode::kOther : ErrorCode::kUsage;
    CHECK(code_of([&] { storage->create(path, {}); }) == code);
    CHECK(code_of([&] { storage->publish(path, "new"); }) == code);
    CHECK(code_of([&] { storage->rename(own, path); }) == code);
    CHECK(code_of([&] { storage->rename(path, own); }) == code);
    CHECK(code_of([&] { storage->remove(path); }) == code);
  }
  CHECK(read_small_file(*storage, folder.path + "/link") == "ours");
}
