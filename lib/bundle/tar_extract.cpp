// Extracting an archive that anybody may have made.
//
// libarchive decodes the members, and this file creates them. libarchive's own archive_write_disk is not
// used: it deletes files itself, which only base/ownership.hpp may do, and it creates symbolic links and
// devices. Here the folder starts empty and never gets a symbolic link, so a path without ".." cannot lead
// out of it.

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <exception>
#include <filesystem>
#include <memory>
#include <vector>

#include "base/ownership.hpp"
#include "base/text.hpp"
#include "tar_archive.hpp"

namespace feedbench {
namespace {

namespace fs = std::filesystem;

/// The raw bytes of an archive. A stop signal is taken even while a pipe is silent, which libarchive's own
/// readers do not allow, since they block.
class ArchiveInput {
 public:
  ArchiveInput(const std::string& path, const DeferredStop& stop)
      : path_(path),
        stop_(stop),
        file_(open_file(path, O_RDONLY | O_NONBLOCK)),
        watch_(CommandWatch::activities(), path) {}

  /// libarchive's read callback. An exception must not pass through C code, so it is kept for `rethrow`.
  static la_ssize_t read_callback(archive* /*reader*/, void* self, const void** block) noexcept {
    auto& input = *static_cast<ArchiveInput*>(self);
    try {
      *block = input.block_.data();
      return input.watch_.during("reading", [&] { return input.read_block(); });
    } catch (...) {
      input.error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  /// Throws the error that made `read_callback` fail, if it has failed.
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  static constexpr size_t kBlockBytes = 64 * kKiB;
  static constexpr int kPollMilliseconds = 50;

  /// Returns the number of bytes now in `block_`, which is 0 at the end of the archive.
  ssize_t read_block() {
    for (;;) {
      stop_.throw_if_asked();
      pollfd request{.fd = file_.get(), .events = POLLIN, .revents = 0};
      const int ready = poll(&request, 1, kPollMilliseconds);
      if (ready <= 0) continue;
      const ssize_t bytes = read(file_.get(), block_.data(), block_.size());
      if (bytes >= 0) return bytes;
      if (errno != EAGAIN && errno != EINTR) throw system_failure("read", path_);
    }
  }

  std::string path_;
  const DeferredStop& stop_;
  Descriptor file_;
  Activities::Watch watch_;
  std::vector<char> block_ = std::vector<char>(kBlockBytes);
  std::exception_ptr error_;
};

class TarExtractor {
 public:
  TarExtractor(const std::string& archive_path, std::string folder, const DeferredStop& stop)
      : archive_path_(archive_path), folder_(std::move(folder)), stop_(stop), input_(archive_path, stop) {
    if (!reader_) throw std::bad_alloc();
    // archive_read_support_filter_all would add filters that start other programs. Each filter below warns if
    // this libarchive would need a program for it, and the warning is an error here.
    for (const auto enable : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                              archive_read_support_filter_xz, archive_read_support_filter_lzma,
                              archive_read_support_filter_lzip, archive_read_support_filter_zstd,
                              archive_read_support_filter_compress, archive_read_support_format_tar}) {
      require_ok(enable(reader_.get()));
    }
    require_ok(archive_read_open(reader_.get(), &input_, nullptr, ArchiveInput::read_callback, nullptr));
  }

  void extract_all() {
    for (;;) {
      stop_.throw_if_asked();
      archive_entry* member = nullptr;
      const int status = archive_read_next_header(reader_.get(), &member);
      if (status == ARCHIVE_EOF) break;
      // feedbench runs in the C locale, to which a pax header's non-ASCII name cannot be converted.
      // libarchive then warns and keeps the name's bytes, and those are what the list of checksums has.
      if (status != ARCHIVE_WARN) require_ok(status);
      extract(member);
    }
    // A decompressor may take a failed read for the end of its input.
    input_.rethrow();
  }

 private:
  [[nodiscard]] Error bad_archive(const std::string& reason) const {
    return failure(fmt::format("cannot unpack {}: {}", archive_path_, reason), "ask for the archive again");
  }

  void require_ok(int status) const {
    if (status == ARCHIVE_OK) return;
    input_.rethrow();
    const char* reason = archive_error_string(reader_.get());
    throw bad_archive(reason == nullptr ? "it is damaged" : reason);
  }

  /// The place in the folder for a member's name. Leading slashes are dropped, as GNU tar drops them.
  [[nodiscard]] std::string path_for(const char* member_name) const {
    if (member_name == nullptr) throw bad_archive("a member has no name");
    std::string path = folder_;
    for (const std::string& part : split(member_name, "/")) {
      if (part == "..") throw bad_archive(fmt::format("the name {} contains `..`", member_name));
      if (part != ".") path += "/" + part;
    }
    return path;
  }

  /// A member replaces an earlier file or empty folder of the same name, as after `tar --append`.
  void extract(archive_entry* member) {
    const char* name = archive_entry_pathname(member);
    const std::string path = path_for(name);
    if (archive_entry_filetype(member) == AE_IFDIR) {
      if (fs::is_regular_file(path)) remove_own_file(path);
      make_folders(path);
      return;
    }
    const char* link_target = archive_entry_hardlink(member);
    const bool is_file = link_target != nullptr || archive_entry_filetype(member) == AE_IFREG;
    if (!is_file || path == folder_) {
      throw failure(fmt::format("{} in {} is no plain file", name, archive_path_),
                    "a bundle holds only files and folders");
    }
    remove_own_folder(path);
    if (link_target != nullptr) {
      extract_hard_link(path, link_target);
    } else {
      extract_file(path, archive_entry_size(member));
    }
  }

  /// tar stores a file's second name as a hard link to the member that has the contents.
  void extract_hard_link(const std::string& path, const char* target_name) const {
    const std::string target = path_for(target_name);
    if (!fs::is_regular_file(target))
      throw bad_archive(fmt::format("it has a hard link to {}, which is not one of its files", target_name));
    // A file that was named twice on tar's command line is stored as a link to itself.
    if (target == path) return;
    make_folders(parent_path(path));
    remove_own_file(path);
    if (link(target.c_str(), path.c_str()) != 0) throw system_failure("write", path);
  }

  /// The holes of a sparse member stay holes, and take no room.
  void extract_file(const std::string& path, int64_t size) {
    Descriptor file = create_own_file(path);
    for (;;) {
      stop_.throw_if_asked();
      const void* block = nullptr;
      size_t bytes = 0;
      la_int64_t offset = 0;
      const int status = archive_read_data_block(reader_.get(), &block, &bytes, &offset);
      if (status == ARCHIVE_EOF) break;
      require_ok(status);
      if (lseek(file.get(), offset, SEEK_SET) < 0) throw system_failure("write", path);
      write_all(file.get(), std::string_view(static_cast<const char*>(block), bytes), path);
    }
    // A hole at the end has no block, so the size is set apart from the data.
    if (ftruncate(file.get(), size) != 0) throw system_failure("write", path);
    close_file(std::move(file), path);
  }

  std::string archive_path_;
  std::string folder_;
  const DeferredStop& stop_;
  ArchiveInput input_;  ///< Declared before `reader_`, which points to it.
  std::unique_ptr<archive, decltype(&archive_read_free)> reader_{archive_read_new(), archive_read_free};
};

}  // namespace

void extract_archive(const std::string& archive_path, const std::string& folder, const DeferredStop& stop) {
  try {
    TarExtractor(archive_path, folder, stop).extract_all();
  } catch (...) {
    if (current_error().code != ErrorCode::kNoSpace) throw;
    throw failure(ErrorCode::kNoSpace,
                  fmt::format("{} has no room to unpack {}", parent_path(folder), archive_path),
                  "free some space there, or set TMPDIR to a larger file system");
  }
}

}  // namespace feedbench
