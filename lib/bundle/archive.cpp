#include "archive.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <functional>

#include "base/ownership.hpp"
#include "os/descendants.hpp"
#include "os/process.hpp"

namespace feedbench {
namespace {

/// Runs tar to its end, and hands on its standard output as it comes. Returns what it said if it failed.
std::optional<std::string> run_tar(Strings arguments, const std::string& archive, const DeferredStop& stop,
                                   const std::function<void(const std::string&)>& take_output) {
  constexpr std::chrono::milliseconds kPollEvery(50);
  arguments.insert(arguments.begin(), {"tar", "--force-local"});
  Process tar({.words = arguments});
  Activities::Watch(CommandWatch::activities(), archive).during("tar on", [&] {
    uint64_t moved = 0;
    while (!tar.status()) {
      stop.throw_if_asked();
      const uint64_t moved_by_now = bytes_moved_by(tar.pid());
      if (moved_by_now != moved) Activities::note_progress();
      moved = moved_by_now;
      tar.pump(kPollEvery);
      take_output(std::exchange(tar.output, {}));
    }
  });
  if (tar.status() == 0) return std::nullopt;
  return std::string(trim(tar.errors));
}

}  // namespace

void pack(const std::string& folder, const std::string& name, const std::string& archive,
          const DeferredStop& stop) {
  // Written here and not by tar, so that a full disk is reported as one.
  Descriptor file = create_own_file(archive);
  const auto fault = run_tar({"--owner=0", "--group=0", "-czf", "-", "-C", folder, "./" + name}, archive,
                             stop, [&](const std::string& bytes) { write_all(file.get(), bytes, archive); });
  if (fault) throw failure("tar failed: " + *fault, "check that GNU tar and gzip are installed");
  if (fsync(file.get()) != 0) throw system_failure("sync", archive);
  close_file(std::move(file), archive);
}

void unpack(const std::string& archive, const std::string& folder, const DeferredStop& stop) {
  const auto fault =
      run_tar({"--no-same-owner", "-xf", archive, "-C", folder}, archive, stop, [](const std::string&) {});
  if (!fault) return;
  if (std::error_code ignored; std::filesystem::space(folder, ignored).available < kMiB) {
    throw failure(ErrorCode::kNoSpace,
                  fmt::format("{} has no room to unpack {}", parent_path(folder), archive),
                  "free some space there, or set TMPDIR to a larger file system");
  }
  throw failure(fmt::format("tar cannot unpack {}: {}", archive, *fault),
                "ask for the archive again, and check that GNU tar and gzip are installed");
}

}  // namespace feedbench
