#include "posix_input.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <vector>

#include "base/advice.hpp"
#include "base/error.hpp"
#include "direct_scratch.hpp"
#include "storage/scratch.hpp"

namespace feedbench {

Error read_failure(std::string_view action, const std::string& path, bool direct) {
  if (direct && errno == EINVAL) {
    return failure(ErrorCode::kUnsupported, fmt::format("the file system refuses O_DIRECT on {}", path),
                   "set " + as_setting("reader.odirect=false") +
                       by_program(", and use --drop-caches for cold reads", ""));
  }
  if (errno == ENOENT)
    return failure(ErrorCode::kNotFound, path + " is missing",
                   "restore it, or repeat the command that wrote it");
  return system_failure(action, path);
}

Error cut_short_error(const std::string& path, uint64_t offset, uint64_t size) {
  return failure(
      ErrorCode::kDamaged,
      fmt::format("{} was cut short while being read: it ends before byte {} of {}", path, offset + 1, size),
      "stop whatever is changing the dataset, then restore the file or, if it was generated, repeat " +
          generating_command());
}

PosixInput::PosixInput(std::string path, std::atomic<uint64_t>* assumed_alignment)
    : path_(std::move(path)),
      direct_(assumed_alignment != nullptr),
      file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | (direct_ ? O_DIRECT : 0))) {
  if (!file_) throw read_failure("open", path_, direct_);
  if (assumed_alignment == nullptr) {
    struct stat info{};
    if (fstat(file_.get(), &info) != 0) throw read_failure("open", path_, direct_);
    size_ = info.st_size;
    if (info.st_blksize > 0) block_size_ = info.st_blksize;
    return;
  }
  const std::optional<DirectFileFacts> facts = direct_file_facts(file_);
  if (!facts) throw read_failure("open", path_, direct_);
  size_ = facts->size;
  alignment_ = facts->alignment.value_or(assumed_alignment->load());
  if (!facts->alignment) assumed_alignment_ = assumed_alignment;
}

void PosixInput::select(uint64_t offset, uint64_t length, uint64_t piece_size) {
  position_ = offset;
  end_ = offset + length;
  piece_size_ = piece_size;
}

uint64_t PosixInput::request_size(uint64_t start) const {
  return align_up(std::min(piece_size_, end_ - start), alignment_);
}

bool PosixInput::needs_wider_alignment(int64_t result) const {
  return result == -EINVAL && assumed_alignment_ != nullptr && alignment_ < kMostAlignment;
}

void PosixInput::widen_alignment() {
  alignment_ = kMostAlignment;
  *assumed_alignment_ = kMostAlignment;
}

Piece PosixInput::read_and_ignore() {
  constexpr uint64_t kUsualBuffer = 64 * kKiB;
  const uint64_t length = std::min({piece_size_, end_ - position_, kGiB});
  const Buffer buffer = thread_scratch(std::max(kUsualBuffer, divide_up(length, IOV_MAX)));
  std::vector<iovec> parts(divide_up(length, buffer.size()),
                           {.iov_base = buffer.data(), .iov_len = buffer.size()});
  parts.back().iov_len = length - ((parts.size() - 1) * buffer.size());
  ssize_t got = 0;
  do {
    got = preadv(file_.get(), parts.data(), static_cast<int>(parts.size()), static_cast<off_t>(position_));
  } while (got < 0 && errno == EINTR);
  if (got < 0) throw read_failure("read", path_, direct_);
  if (got == 0) throw cut_short_error(path_, position_, size_);
  position_ += got;
  return {.transferred = static_cast<uint64_t>(got), .ignored = static_cast<uint64_t>(got)};
}

Piece PosixInput::next() {
  if (position_ >= end_) return {};
  if (ignores_bytes_) return read_and_ignore();
  const uint64_t start = align_down(position_, alignment_);
  thread_local DirectScratch direct_scratch;
  const uint64_t length = request_size(start);
  const Buffer buffer = direct_ ? direct_scratch.get(length) : thread_scratch(length);
  ssize_t got = 0;
  do {
    got = pread(file_.get(), buffer.data(), buffer.size(), static_cast<off_t>(start));
  } while (got < 0 && errno == EINTR);
  const int64_t result = got < 0 ? -errno : got;
  if (!needs_wider_alignment(result)) return finish_read(buffer.data(), start, result);
  widen_alignment();
  return PosixInput::next();
}

Piece PosixInput::finish_read(const char* buffer, uint64_t start, int64_t result) {
  if (result < 0) {
    errno = static_cast<int>(-result);
    throw read_failure("read", path_, direct_);
  }
  const uint64_t reached = std::min(start + result, end_);
  if (reached <= position_) throw cut_short_error(path_, position_, size_);
  const Bytes wanted(buffer + (position_ - start), reached - position_);
  position_ = reached;
  return {.bytes = wanted, .transferred = static_cast<uint64_t>(result)};
}

}  // namespace feedbench
