#include "rank/leftovers.hpp"

#include <fmt/format.h>

#include <future>
#include <thread>

#include "bench/lease.hpp"

namespace feedbench {
namespace {

/// Each abort is a request to a server, so a folder's uploads are spread over this many threads.
constexpr size_t kRemovalThreadsPerFolder = 16;
constexpr std::chrono::seconds kRemovalWait(4);

/// Returns whether all of them have gone. One that cannot be removed does not stop the rest.
bool remove_each(Storage& storage, const std::vector<Leftover>& leftovers) {
  bool all_gone = true;
  for (const Leftover& leftover : leftovers) {
    try {
      if (!leftover.shared_lease_text.empty()) {
        remove_shared_lease(storage, leftover.path, leftover.shared_lease_text);
      } else if (leftover.upload.empty()) {
        storage.remove(leftover.path);
      } else {
        storage.abort_upload(leftover.path, leftover.upload);
      }
    } catch (const Error&) {
      all_gone = false;
    }
  }
  return all_gone;
}

/// Runs `remove_each` on a new thread. The thread is abandoned if the storage does not answer, so it owns all
/// that it uses. `std::async` would not do, since the destructor of its future waits for the thread.
std::future<bool> start_removing(std::unique_ptr<Storage> storage, std::vector<Leftover> leftovers) {
  std::packaged_task<bool()> task([storage = std::move(storage), leftovers = std::move(leftovers)] {
    return remove_each(*storage, leftovers);
  });
  std::future<bool> all_gone = task.get_future();
  std::thread(std::move(task)).detach();
  return all_gone;
}

/// Whether every removal has succeeded within `kRemovalWait`.
bool wait_for_removals(std::vector<std::future<bool>>& removals) {
  const Instant deadline = Clock::now() + kRemovalWait;
  bool all_gone = true;
  for (auto& removal : removals) {
    const std::future_status status = removal.wait_until(deadline);
    const bool has_succeeded = status == std::future_status::ready && removal.get();
    if (!has_succeeded) all_gone = false;
  }
  return all_gone;
}

}  // namespace

void Leftovers::update(const Leftover& leftover) {
  const std::lock_guard lock(mutex_);
  const std::pair key(leftover.path, leftover.upload);
  if (!leftover.exists) {
    list_.erase(key);
    return;
  }
  if (is_closed_) throw failure(ErrorCode::kStopped, "the job is ending");
  list_[key] = leftover;
}

std::vector<Leftover> Leftovers::close_list() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  std::vector<Leftover> leftovers;
  leftovers.reserve(list_.size());
  for (const auto& [key, leftover] : list_) leftovers.push_back(leftover);
  list_.clear();
  return leftovers;
}

std::optional<std::string> Leftovers::remove_all() {
  const std::vector<Leftover> leftovers = close_list();
  // The work of each thread, by the folder's key and the thread's number. Each upload goes to the next
  // thread, and a file stays with the current one.
  std::map<std::pair<std::string, size_t>, std::vector<Leftover>> work;
  Strings upload_paths;
  for (const Leftover& leftover : leftovers) {
    if (!leftover.upload.empty()) upload_paths.push_back(leftover.path);
    const size_t thread = upload_paths.size() % kRemovalThreadsPerFolder;
    work[{leftover.folder_key, thread}].push_back(leftover);
  }

  std::vector<std::future<bool>> removals;
  removals.reserve(work.size());
  for (const auto& [folder_and_thread, share] : work) {
    std::unique_ptr<Storage> storage = registry_.backend(job_, folder_and_thread.first).open(job_.values, {});
    removals.push_back(start_removing(std::move(storage), share));
  }
  const bool all_gone = wait_for_removals(removals);
  if (all_gone || upload_paths.empty()) return std::nullopt;
  return fmt::format("the server may still hold the parts of {}, such as that of {}: abort them there",
                     counted(upload_paths.size(), "unfinished upload"), upload_paths.front());
}

}  // namespace feedbench
