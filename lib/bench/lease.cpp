#include "bench/lease.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <map>

#include "base/json.hpp"
#include "base/random.hpp"
#include "os/facts.hpp"
#include "storage/forwarding.hpp"

namespace feedbench {
namespace {

constexpr int kLeaseVersion = 1;
constexpr std::string_view kLeasePrefix = ".feedbench-lease-";
constexpr const char* kBeatEnding = ".beat";
constexpr std::chrono::seconds kBeatEvery(2);
constexpr std::chrono::seconds kDeadAfter(20);

void write_text(Storage& storage, const std::string& path, const std::string& text) {
  const auto output = storage.create(path, {.size = text.size()});
  output->append(text);
  output->commit();
}

/// Empty for a file that is being replaced or removed just now.
std::string read_if_there(Storage& storage, const std::string& path) {
  try {
    return read_small_file(storage, path).value_or("");
  } catch (const Error& error) {
    if (error.code == ErrorCode::kDenied) throw;
    return {};
  }
}

/// Another job that has the folder, asks for it, or has died with it.
class Rival {
 public:
  enum class State : uint8_t { kHolding, kDead, kUnknown };

  Rival(Storage& storage, std::string path) : storage_(storage), path_(std::move(path)) {}

  State look() {
    const Json holder = Json::parse(read_if_there(storage_, path_).substr(0, kKiB), nullptr, false);
    const bool is_known = holder.is_object() && holder.value("format_version", Json()) == kLeaseVersion;
    const auto text = [&](const char* key) {
      return is_known && holder.value(key, Json()).is_string() ? holder[key].get<std::string>() : "";
    };
    if (is_known) name_ = fmt::format("{} on {}", text("job"), text("host"));
    // A process runs one job at a time, so a lease of this very process is left over.
    const std::optional<bool> runs =
        text("process") == process_identity() ? false : is_running(text("process"));
    if (runs == false) return State::kDead;

    const std::string beat = read_if_there(storage_, path_ + kBeatEnding);
    if (!beat.empty() && (runs == true || (!first_beat_.empty() && beat != first_beat_)))
      return State::kHolding;
    if (first_beat_.empty()) first_beat_ = beat;
    return Clock::now() - first_seen_ > kDeadAfter ? State::kDead : State::kUnknown;
  }

  void remove() const {
    storage_.remove(path_ + kBeatEnding);
    storage_.remove(path_);
  }

  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  Storage& storage_;
  std::string path_;
  std::string name_ = "job";
  std::string first_beat_;
  Instant first_seen_ = Clock::now();
};

Strings lease_names(Storage& storage, const std::string& folder) {
  Strings names;
  storage.list(folder, [&](std::string_view name, bool is_folder) {
    if (!is_folder && name.starts_with(kLeasePrefix) && !name.ends_with(kBeatEnding))
      names.emplace_back(name);
  });
  return names;
}

class GuardedStorage final : public ForwardingStorage {
 public:
  GuardedStorage(std::unique_ptr<Storage> inner, std::function<void()> guard)
      : ForwardingStorage(std::move(inner)), guard_(std::move(guard)) {}

  std::unique_ptr<Output> create(const std::string& path, const NewFile& file) override {
    guard_();
    return ForwardingStorage::create(path, file);
  }
  void publish(const std::string& path, Bytes text) override {
    guard_();
    ForwardingStorage::publish(path, text);
  }
  void rename(const std::string& from, const std::string& to) override {
    guard_();
    ForwardingStorage::rename(from, to);
  }
  void remove(const std::string& path) override {
    guard_();
    ForwardingStorage::remove(path);
  }

 private:
  std::function<void()> guard_;
};

}  // namespace

Error folder_in_use(const std::string& folder, const std::string& holder) {
  return usage_error(fmt::format("another {} is writing to {}", holder, folder),
                     "wait for it to end, or choose another folder");
}

Lease::Lease(std::unique_ptr<Storage> storage, Activities& activities, Request request)
    : storage_(std::move(storage)),
      activities_(activities),
      request_(std::move(request)),
      name_(fmt::format("{}{:016x}", kLeasePrefix, fresh_seed())),
      path_(join_path(request_.folder, name_)) {
  try {
    Activities::Watch(activities_, request_.folder).during("taking", [&] { acquire(); });
    heart_ = std::thread([this] { keep_beating(); });
  } catch (...) {
    withdraw();
    throw;
  }
}

Lease::~Lease() {
  {
    const std::lock_guard lock(mutex_);
    is_released_ = true;
  }
  released_.notify_all();
  Activities::Watch(activities_, request_.folder).during("releasing", [&] { heart_.join(); });
  withdraw();
}

void Lease::announce() {
  const std::string text = text_of({{"format_version", kLeaseVersion},
                                    {"job", request_.job},
                                    {"host", hostname()},
                                    {"process", process_identity()}});
  request_.note_file(path_, true);
  write_text(*storage_, path_, text);
  check_stored(*storage_, path_, text.size());
}

void Lease::withdraw() {
  Activities::Watch watch(activities_, request_.folder);
  try {
    for (const std::string& path : {path_ + kBeatEnding, path_}) {
      watch.during("releasing", [&] { storage_->remove(path); });
      request_.note_file(path, false);
    }
  } catch (const Error&) {
    return;  // The next job takes it for a dead one's.
  }
}

/// A job holds the folder once a listing, made after its own file was there, shows no other. Of two that ask
/// at one moment, the one whose name sorts later steps back.
void Lease::acquire() {
  constexpr std::chrono::milliseconds kLookEvery(200);
  std::map<std::string, Rival> rivals;
  Instant explain_at = Clock::now() + (2 * kBeatEvery);
  bool steps_back = false;
  for (;;) {
    const bool announced = !steps_back;
    if (announced && !storage_->size(path_)) announce();
    std::map<std::string, std::string> waiting_for;
    for (const auto& name : lease_names(*storage_, request_.folder)) {
      if (name == name_) continue;
      Rival& rival = rivals.try_emplace(name, *storage_, join_path(request_.folder, name)).first->second;
      const Rival::State state = rival.look();
      if (state == Rival::State::kHolding) throw folder_in_use(request_.folder, rival.name());
      if (state == Rival::State::kDead) rival.remove();
      if (state == Rival::State::kUnknown) waiting_for[name] = rival.name();
    }
    if (announced && waiting_for.empty()) break;

    steps_back = !waiting_for.empty() && waiting_for.begin()->first < name_;
    if (steps_back && announced) storage_->remove(path_);
    if (Clock::now() > explain_at && !waiting_for.empty()) {
      request_.say(fmt::format("note: a {} has not released {}. Waiting up to {} s for a sign of its life",
                               waiting_for.begin()->second, request_.folder, kDeadAfter.count()));
      explain_at = Instant::max();
    }
    Activities::note_progress();
    sleep_until(Clock::now() + kLookEvery);
  }
  request_.note_file(path_ + kBeatEnding, true);
  beat();
}

void Lease::beat() {
  const Instant began = Clock::now();
  write_text(*storage_, path_ + kBeatEnding, std::to_string(++beats_));
  confirmed_ = began;
}

void Lease::keep_beating() {
  std::unique_lock lock(mutex_);
  while (!released_.wait_for(lock, kBeatEvery, [&] { return is_released_; })) {
    lock.unlock();
    try {
      const std::lock_guard beating(beating_);
      if (storage_->size(path_)) beat();
    } catch (const Error&) {
      // The job's own calls report a fault of the storage, and `confirm` what may follow from this one.
      confirmed_ = Instant();
    }
    lock.lock();
  }
}

void Lease::renew() {
  Activities::Watch(activities_, request_.folder).during("taking", [&] {
    if (storage_->size(path_)) return;
    const std::lock_guard beating(beating_);
    acquire();
  });
}

void Lease::confirm() {
  if (Clock::now() - confirmed_.load() < 2 * kBeatEvery || storage_->size(path_)) return;
  throw failure(fmt::format("this job no longer holds {}: {} has gone", request_.folder, name_),
                "another job takes over from one that stands still for 20 s. If none has, check the mount, "
                "and what removes files there");
}

std::unique_ptr<Storage> guarded_storage(std::unique_ptr<Storage> inner, std::function<void()> guard) {
  return std::make_unique<GuardedStorage>(std::move(inner), std::move(guard));
}

}  // namespace feedbench
