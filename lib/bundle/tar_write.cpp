// Writing a bundle's folder as a .tar.gz.

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <memory>
#include <set>
#include <vector>

#include "base/ownership.hpp"
#include "tar_archive.hpp"

namespace feedbench {
namespace {

namespace fs = std::filesystem;

/// Streams members into a descriptor, which must stay open for as long as this object lives.
class TarWriter {
 public:
  TarWriter(const Descriptor& file, std::string path, const DeferredStop& stop)
      : path_(std::move(path)), stop_(stop) {
    if (!writer_) throw std::bad_alloc();
    // GNU's format stores a name of any length as its bytes. The pax format would need names in UTF-8.
    require_ok(archive_write_set_format_gnutar(writer_.get()));
    // A libarchive without zlib would start gzip. It says so with a warning, which is an error here.
    require_ok(archive_write_add_filter_gzip(writer_.get()));
    require_ok(archive_write_open_fd(writer_.get(), file.get()));
  }

  /// Adds the plain file or the folder at `source`. A folder's contents are not added.
  void add(const std::string& source, const std::string& member_name) {
    stop_.throw_if_asked();
    const Descriptor file = open_file(source, O_RDONLY | O_NOFOLLOW);
    struct stat info{};
    if (fstat(file.get(), &info) != 0) throw system_failure("look at", source);
    write_header(member_name, info);
    if (S_ISREG(info.st_mode)) write_contents(file, source);
  }

  /// Writes the end of the archive, and whatever the compressor still holds.
  void finish() { require_ok(archive_write_close(writer_.get())); }

 private:
  /// The most that is compressed between two looks for a stop signal.
  static constexpr size_t kChunkBytes = kMiB;

  void write_header(const std::string& member_name, const struct stat& info) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    if (!entry) throw std::bad_alloc();
    archive_entry_set_pathname(entry.get(), member_name.c_str());
    archive_entry_set_mode(entry.get(), info.st_mode);
    archive_entry_set_size(entry.get(), S_ISREG(info.st_mode) ? info.st_size : 0);
    archive_entry_set_mtime(entry.get(), info.st_mtime, 0);
    archive_entry_set_uname(entry.get(), "root");
    archive_entry_set_gname(entry.get(), "root");
    require_ok(archive_write_header(writer_.get(), entry.get()));
  }

  void write_contents(const Descriptor& file, const std::string& source) {
    for (;;) {
      stop_.throw_if_asked();
      const ssize_t bytes = read(file.get(), chunk_.data(), chunk_.size());
      if (bytes == 0) return;
      if (bytes < 0) throw system_failure("read", source);
      const la_ssize_t written = archive_write_data(writer_.get(), chunk_.data(), static_cast<size_t>(bytes));
      if (written != bytes) throw last_error();
    }
  }

  void require_ok(int status) const {
    if (status != ARCHIVE_OK) throw last_error();
  }

  /// A failed system call keeps its `errno`, so that a full disk is reported as a full disk.
  [[nodiscard]] Error last_error() const {
    const int number = archive_errno(writer_.get());
    if (number > 0) {
      errno = number;
      return system_failure("write", path_);
    }
    const char* reason = archive_error_string(writer_.get());
    return failure(
        fmt::format("cannot write {}: {}", path_, reason == nullptr ? "a file has changed" : reason));
  }

  std::unique_ptr<archive, decltype(&archive_write_free)> writer_{archive_write_new(), archive_write_free};
  std::string path_;
  const DeferredStop& stop_;
  std::vector<char> chunk_ = std::vector<char>(kChunkBytes);
};

}  // namespace

void write_archive(const std::string& parent, const std::string& name, const std::string& archive_path,
                   const DeferredStop& stop) {
  const fs::path top = fs::path(parent) / name;
  // In sorted order, each folder comes before its contents.
  std::set<fs::path> sources{top};
  for (const auto& entry : fs::recursive_directory_iterator(top)) sources.insert(entry.path());

  Descriptor file = create_own_file(archive_path);
  TarWriter writer(file, archive_path, stop);
  for (const fs::path& source : sources)
    writer.add(source, "./" + source.lexically_relative(parent).string());
  writer.finish();
  if (fsync(file.get()) != 0) throw system_failure("sync", archive_path);
  close_file(std::move(file), archive_path);
}

}  // namespace feedbench
