#include "rank/leftovers.hpp"

#include <fmt/core.h>

#include <future>
#include <thread>

namespace feedbench {
namespace {

/// True once all are gone. The thread is left behind if storage does not answer, so it owns all that it uses.
std::future<bool> start_removing(std::unique_ptr<Storage> storage, std::vector<Leftover> leftovers) {
  std::packaged_task<bool()> task([storage = std::move(storage), leftovers = std::move(leftovers)] {
    bool all_gone = true;
    for (const Leftover& leftover : leftovers) {
      try {
        if (leftover.upload.empty()) storage->remove(leftover.path);
        if (!leftover.upload.empty()) storage->abort_upload(leftover.path, leftover.upload);
      } catch (const Error&) {
        all_gone = false;
      }
    }
    return all_gone;
  });
  std::future<bool> done = task.get_future();
  std::thread(std::move(task)).detach();
  return done;
}

}  // namespace

void Leftovers::note(const Leftover& leftover) {
  const std::lock_guard lock(mutex_);
  const std::pair place(leftover.path, leftover.upload);
  if (!leftover.exists) {
    present_.erase(place);
    return;
  }
  if (is_cleared_) throw failure(ErrorCode::kStopped, "the job is ending");
  present_[place] = leftover;
}

std::optional<std::string> Leftovers::clear() {
  constexpr size_t kThreads = 16;
  constexpr std::chrono::seconds kPatience(4);
  // By folder and thread.
  std::map<std::pair<std::string, size_t>, std::vector<Leftover>> shares;
  Strings uploads;
  {
    const std::lock_guard lock(mutex_);
    is_cleared_ = true;
    for (const auto& [place, leftover] : std::exchange(present_, {})) {
      if (!leftover.upload.empty()) uploads.push_back(leftover.path);
      shares[{leftover.folder_key, uploads.size() % kThreads}].push_back(leftover);
    }
  }
  std::vector<std::future<bool>> removals;
  removals.reserve(shares.size());
  for (const auto& [share, leftovers] : shares)
    removals.push_back(start_removing(registry_.backend(job_, share.first).open(job_.values, {}), leftovers));
  const Instant deadline = Clock::now() + kPatience;
  bool all_gone = true;
  for (auto& removal : removals)
    all_gone = removal.wait_until(deadline) == std::future_status::ready && removal.get() && all_gone;
  if (all_gone || uploads.empty()) return std::nullopt;
  return fmt::format("the server may still hold the parts of {}, such as that of {}: abort them there",
                     counted(uploads.size(), "unfinished upload"), uploads.front());
}

}  // namespace feedbench
