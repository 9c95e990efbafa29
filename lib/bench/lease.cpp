#include "bench/lease.hpp"

#include <fmt/format.h>

#include <map>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/random.hpp"
#include "os/facts.hpp"

namespace feedbench {
namespace {

constexpr int kLeaseVersion = 1;
constexpr std::string_view kLeasePrefix = ".feedbench-lease-";
constexpr const char* kHeartbeatSuffix = ".beat";
constexpr const char* kTakeoverSuffix = ".takeover";
/// The ID of the one lease file that all jobs use which may not list the folder. It sorts before any other.
constexpr const char* kFixedLeaseId = "0";
/// No lease file is longer than this, so the rest of a longer file is not parsed.
constexpr size_t kMostLeaseBytes = kKiB;

constexpr std::chrono::seconds kHeartbeatInterval(2);
/// A live job's heartbeat changes within this time, unless something is wrong.
constexpr std::chrono::seconds kHeartbeatLateAfter = 2 * kHeartbeatInterval;
/// A job that shows no sign of life for this long is taken for dead.
constexpr std::chrono::seconds kDeadAfter(20);
/// How often a waiting job lists the folder.
constexpr std::chrono::milliseconds kLeasePollInterval(200);

void write_text(Storage& storage, const std::string& path, const std::string& text) {
  const auto output = storage.create(path, {.size = text.size()});
  output->append(text);
  output->commit();
}

/// The text of another job's file. It is empty for a file that is being replaced or removed just now.
std::string read_if_there(Storage& storage, const std::string& path) {
  try {
    return read_small_file(storage, path).value_or("");
  } catch (const Error& error) {
    // An object store may refuse to open a file that has just gone.
    if (error.code == ErrorCode::kDenied && storage.size(path)) throw;
    return {};
  }
}

/// What a lease file says of its job.
struct LeaseOwner {
  std::string job;
  std::string host;
  std::string process;  ///< From `process_identity`.
};

/// Nothing for a file that is incomplete, damaged or of another version.
std::optional<LeaseOwner> read_owner(Storage& storage, const std::string& path) {
  const std::string text = read_if_there(storage, path).substr(0, kMostLeaseBytes);
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || json.value("format_version", Json()) != kLeaseVersion) return std::nullopt;
  const auto string_at = [&](const char* key) {
    const Json value = json.value(key, Json());
    return value.is_string() ? value.get<std::string>() : std::string();
  };
  return LeaseOwner{.job = string_at("job"), .host = string_at("host"), .process = string_at("process")};
}

/// Whether the owner's process still runs. Nothing if this machine cannot tell.
std::optional<bool> is_owner_running(const LeaseOwner& owner) {
  // A process runs one job at a time, so a lease of this very process is left over.
  if (owner.process == process_identity()) return false;
  return is_running(owner.process);
}

/// The lease file of another job, which has the folder, is asking for it, or has died with it.
class OtherLease {
 public:
  enum class State : uint8_t {
    kHeld,       ///< Its job is alive, and has the folder.
    kDead,       ///< Its job has ended, or has been silent for too long.
    kUndecided,  ///< Only more time will tell.
  };

  OtherLease(Storage& storage, std::string path) : storage_(storage), path_(std::move(path)) {}

  /// Reads the lease's files again, and compares them with what it has seen before.
  State poll() {
    const std::optional<LeaseOwner> owner = read_owner(storage_, path_);
    if (owner) description_ = fmt::format("{} on {}", owner->job, owner->host);
    const std::optional<bool> is_alive = is_owner_running(owner.value_or(LeaseOwner()));
    if (is_alive == false) return State::kDead;

    // A job writes its first heartbeat only when it has won the folder.
    const std::string heartbeat = read_if_there(storage_, path_ + kHeartbeatSuffix);
    if (!heartbeat.empty()) {
      if (first_heartbeat_.empty()) first_heartbeat_ = heartbeat;
      if (is_alive == true || heartbeat != first_heartbeat_) return State::kHeld;
    }
    return Clock::now() - first_seen_ > kDeadAfter ? State::kDead : State::kUndecided;
  }

  void remove() const {
    storage_.remove(path_ + kHeartbeatSuffix);
    storage_.remove(path_);
  }

  /// For messages, such as "datagen on node1".
  [[nodiscard]] const std::string& description() const { return description_; }

 private:
  Storage& storage_;
  std::string path_;
  std::string description_ = "job";
  std::string first_heartbeat_;
  Instant first_seen_ = Clock::now();
};

/// The leases of other jobs in one folder, followed over time.
class OtherLeases {
 public:
  /// The descriptions of some leases, by the names of their files.
  using Descriptions = std::map<std::string, std::string>;

  OtherLeases(Storage& storage, std::string folder, std::string own_name)
      : storage_(storage), folder_(std::move(folder)), own_name_(std::move(own_name)) {}

  /// Lists the folder, removes the leases of dead jobs, and returns the undecided ones. Throws a usage error
  /// when a live job has the folder.
  Descriptions poll() {
    Descriptions undecided;
    for (const std::string& name : list_names()) {
      seen_.try_emplace(name, storage_, join_path(folder_, name));
      OtherLease& lease = seen_.at(name);
      const OtherLease::State state = lease.poll();
      switch (state) {
        case OtherLease::State::kHeld:
          throw folder_in_use(folder_, lease.description());
        case OtherLease::State::kDead:
          lease.remove();
          break;
        case OtherLease::State::kUndecided:
          undecided[name] = lease.description();
          break;
      }
    }
    return undecided;
  }

 private:
  [[nodiscard]] Strings list_names() const {
    Strings names;
    storage_.list(folder_, [&](std::string_view name, bool is_folder) {
      const bool is_lease = !is_folder && name.starts_with(kLeasePrefix) && !name.ends_with(kHeartbeatSuffix);
      if (is_lease && name != own_name_) names.emplace_back(name);
    });
    return names;
  }

  Storage& storage_;
  std::string folder_;
  std::string own_name_;
  std::map<std::string, OtherLease> seen_;  ///< By the file's name.
};

/// What a lease file of this process says. `id` is empty where it is in the file's name.
std::string text_of_lease(const std::string& job, const std::string& id) {
  Json json{
      {"format_version", kLeaseVersion}, {"job", job}, {"host", hostname()}, {"process", process_identity()}};
  if (!id.empty()) json["id"] = id;
  return text_of(json);
}

/// A file that storage lets only one job at a time make. It follows the job that has it over time.
class ContestedFile {
 public:
  ContestedFile(Storage& storage, std::string path) : storage_(storage), path_(std::move(path)) {}

  /// Makes the file with a text that no other job has. Returns false if another job has the file.
  bool try_make(const std::string& text) {
    if (storage_.publish_if_absent(path_, text)) return true;
    const std::string found = read_if_there(storage_, path_);
    if (found == text) return true;
    if (!holder_ || found != holders_text_) holder_ = std::make_unique<OtherLease>(storage_, path_);
    holders_text_ = found;
    return false;
  }

  /// The state of the job that `try_make` has met. Throws for a file that could never be removed.
  OtherLease::State poll_holder() {
    const OtherLease::State state = holder_->poll();
    if (state == OtherLease::State::kDead && holders_text_.empty() && !storage_.size(path_)) {
      throw failure(ErrorCode::kDenied, path_ + " exists, but these credentials may not read it",
                    "have reading allowed in that folder, or choose another");
    }
    return state;
  }

  [[nodiscard]] const std::string& holder() const { return holder_->description(); }
  [[nodiscard]] const std::string& holders_text() const { return holders_text_; }

 private:
  Storage& storage_;
  std::string path_;
  std::unique_ptr<OtherLease> holder_;
  std::string holders_text_;
};

/// Removes the lease at `path` if it still has `dead_text`. Otherwise, of two jobs that have both found it
/// dead, the slower would remove the lease that the faster has made since. So the look and the removal are
/// made while holding `takeover`. Returns false if another job holds that.
bool try_remove_dead_lease(Storage& storage, const std::string& path, const std::string& dead_text,
                           ContestedFile& takeover) {
  if (!takeover.try_make(text_of_lease("job", fmt::format("{:016x}", fresh_seed())))) return false;
  if (read_small_file(storage, path) == dead_text) OtherLease(storage, path).remove();
  storage.remove(path + kTakeoverSuffix);
  return true;
}

}  // namespace

void remove_shared_lease(Storage& storage, const std::string& path, const std::string& text) {
  if (read_if_there(storage, path) != text) return;
  ContestedFile takeover(storage, path + kTakeoverSuffix);
  try_remove_dead_lease(storage, path, text, takeover);
}

Error folder_in_use(const std::string& folder, const std::string& holder) {
  return usage_error(fmt::format("another {} is writing to {}", holder, folder),
                     "wait for it to end, or choose another folder");
}

Lease::Lease(std::unique_ptr<Storage> storage, Activities& activities, Request request)
    : storage_(std::move(storage)),
      activities_(activities),
      request_(std::move(request)),
      id_(fmt::format("{:016x}", fresh_seed())) {
  Activities::Watch watch(activities_, request_.folder);
  has_fixed_name_ = !watch.during("taking", [&] { return storage_->can_list(request_.folder); });
  name_ = fmt::format("{}{}", kLeasePrefix, has_fixed_name_ ? kFixedLeaseId : id_);
  path_ = join_path(request_.folder, name_);
  try {
    watch.during("taking", [&] { acquire(); });
    heartbeat_thread_ = std::thread([this] { keep_heartbeat(); });
  } catch (...) {
    remove_files();
    throw;
  }
}

Lease::~Lease() {
  {
    const std::lock_guard lock(release_mutex_);
    is_released_ = true;
  }
  released_.notify_all();
  Activities::Watch(activities_, request_.folder).during("releasing", [&] { heartbeat_thread_.join(); });
  remove_files();
}

bool Lease::has_lease_file() const {
  if (has_fixed_name_) return read_small_file(*storage_, path_) == lease_text();
  return storage_->size(path_).has_value();
}

std::string Lease::lease_text() const { return text_of_lease(request_.job, has_fixed_name_ ? id_ : ""); }

void Lease::write_lease_file() {
  const std::string text = lease_text();
  request_.note_file(path_, /*exists=*/true, {});
  write_text(*storage_, path_, text);
  check_stored(*storage_, path_, text.size());
}

void Lease::remove_files() {
  Activities::Watch watch(activities_, request_.folder);
  try {
    // Files of the fixed name may be another job's by now.
    const bool are_own = !has_fixed_name_ || watch.during("releasing", [&] { return has_lease_file(); });
    for (const std::string& path : {path_ + kHeartbeatSuffix, path_}) {
      if (are_own) watch.during("releasing", [&] { storage_->remove(path); });
      request_.note_file(path, /*exists=*/false, {});
    }
  } catch (const Error&) {
    return;  // The next job takes what is left for a dead job's.
  }
}

void Lease::acquire() {
  if (has_fixed_name_) {
    acquire_by_conditional_write();
  } else {
    acquire_by_listing();
    request_.note_file(path_ + kHeartbeatSuffix, /*exists=*/true, {});
  }
  write_heartbeat();
}

void Lease::explain_wait(const std::string& other_job) const {
  request_.say(fmt::format("note: a {} has not released {}. Waiting up to {} s for a sign of its life",
                           other_job, request_.folder, kDeadAfter.count()));
}

/// A job has the folder once it has made the lease file, which the storage lets only one job do.
void Lease::acquire_by_conditional_write() {
  const std::string text = lease_text();
  ContestedFile lease(*storage_, path_);
  const std::string takeover_path = path_ + kTakeoverSuffix;
  ContestedFile takeover(*storage_, takeover_path);
  const Instant began = Clock::now();
  bool has_explained_wait = false;
  request_.note_file(path_, /*exists=*/true, text);
  while (!lease.try_make(text)) {
    const OtherLease::State state = lease.poll_holder();
    if (state == OtherLease::State::kHeld) throw folder_in_use(request_.folder, lease.holder());
    if (state == OtherLease::State::kDead) {
      const bool had_turn = try_remove_dead_lease(*storage_, path_, lease.holders_text(), takeover);
      const bool has_died_in_takeover = !had_turn && takeover.poll_holder() == OtherLease::State::kDead;
      if (has_died_in_takeover && read_small_file(*storage_, takeover_path) == takeover.holders_text())
        storage_->remove(takeover_path);
    } else if (Clock::now() - began > kHeartbeatLateAfter && !has_explained_wait) {
      explain_wait(lease.holder());
      has_explained_wait = true;
    }
    Activities::note_progress();
    sleep_until(Clock::now() + kLeasePollInterval);
  }
  // Every later write in this folder relies on the condition too, and some stores ignore it.
  const bool ignores_condition = storage_->publish_if_absent(path_, text);
  if (ignores_condition) {
    throw failure(ErrorCode::kUnsupported,
                  request_.folder +
                      " may not be listed, and its store ignores If-None-Match, so feedbench "
                      "cannot keep from overwriting other people's objects",
                  "have listing allowed for these credentials");
  }
  request_.say(
      fmt::format("note: {} may not be listed, so a job that has reserved it with credentials that "
                  "may list it would go unnoticed",
                  request_.folder));
}

/// A job has the folder once a listing, made after its own lease file was there, shows no other. Of two jobs
/// that ask at one moment, the one whose file's name sorts later backs off: it removes its file, and waits
/// until the other has won or gone.
void Lease::acquire_by_listing() {
  OtherLeases others(*storage_, request_.folder, name_);
  const Instant began = Clock::now();
  bool has_explained_wait = false;
  bool is_asking = true;
  for (;;) {
    if (is_asking && !has_lease_file()) write_lease_file();
    const OtherLeases::Descriptions undecided = others.poll();
    if (is_asking && undecided.empty()) break;

    const bool must_back_off = !undecided.empty() && undecided.begin()->first < name_;
    if (is_asking && must_back_off) storage_->remove(path_);
    is_asking = !must_back_off;

    const bool has_waited_long = Clock::now() - began > kHeartbeatLateAfter;
    if (has_waited_long && !undecided.empty() && !has_explained_wait) {
      explain_wait(undecided.begin()->second);
      has_explained_wait = true;
    }
    // This wait has its own limit, so the watchdog must not take it for a stall.
    Activities::note_progress();
    sleep_until(Clock::now() + kLeasePollInterval);
  }
}

void Lease::write_heartbeat() {
  const Instant began = Clock::now();
  ++heartbeats_;
  write_text(*storage_, path_ + kHeartbeatSuffix, std::to_string(heartbeats_));
  last_heartbeat_ = began;
}

bool Lease::wait_for_next_heartbeat() {
  std::unique_lock lock(release_mutex_);
  released_.wait_for(lock, kHeartbeatInterval, [&] { return is_released_; });
  return !is_released_;
}

void Lease::keep_heartbeat() {
  while (wait_for_next_heartbeat()) {
    try {
      const std::lock_guard lock(files_mutex_);
      // Without its lease file this job has lost the folder, and must not seem to hold it.
      if (has_lease_file()) write_heartbeat();
    } catch (const Error&) {
      // The job's own calls will report a fault of the storage. This only makes `confirm` ask storage whether
      // the lease is still there.
      last_heartbeat_ = Instant();
    }
  }
}

void Lease::renew() {
  Activities::Watch(activities_, request_.folder).during("taking", [&] {
    if (has_lease_file()) return;
    const std::lock_guard lock(files_mutex_);
    acquire();
  });
}

void Lease::confirm() {
  const bool has_recent_heartbeat = Clock::now() - last_heartbeat_.load() < kHeartbeatLateAfter;
  if (has_recent_heartbeat || has_lease_file()) return;
  throw failure(fmt::format("this job no longer holds {}: {} has gone", request_.folder, name_),
                fmt::format("another job takes over from one that stands still for {} s. If none has, check "
                            "the mount, and what removes files there",
                            kDeadAfter.count()));
}

}  // namespace feedbench
