#pragma once

// The first step from a workload to its summary:
//
//   flags + YAML -> Settings -> JobRequest -> resolve_and_complete -> Job
//
// `make_checked_job` (rank/checked_job.hpp) does that for a job that will run, in the process where the
// command was typed or, under a user's own launcher, on rank 0. The job is then sent to every rank. There its
// `Kind` (bench/kind.hpp) makes a `Benchmark` of it.

#include "base/log.hpp"
#include "bench/assessment.hpp"
#include "bench/labels.hpp"
#include "bench/timeouts.hpp"
#include "cluster/shared_memory.hpp"
#include "config/settings.hpp"
#include "storage/backend.hpp"

namespace feedbench {

class Registry;

/// When a job empties the clients' page caches.
enum class CacheClearing : uint8_t { kNever, kBeforeRun, kBeforeEpoch };

/// What a command's flags add to a workload.
struct JobOptions {
  std::string base_folder = "/";  ///< Where the command was typed. Relative paths start here.
  uint64_t ranks = 0;             ///< 0 takes as many as a user's own launcher has started.
  bool checks_only = false;       ///< For `doctor`: the job ends after its checks, and leaves nothing.
  bool replace = false;           ///< The job may delete what an earlier one of its kind has left.
  CacheClearing clear_caches = CacheClearing::kNever;
  /// They are cleared as DLIO clears them: through sudo, and not at all where that is refused.
  bool clears_through_sudo = false;
  std::string hook;  ///< The hook script, as a shell command, or empty. The kind decides when it runs.
  Timeouts timeouts;
  /// Each folder of the job must lie on one of these: a mount point, a type of file system or its source.
  Strings expected_mounts;
  bool explain = false;  ///< After the timed part, the job may probe the storage for what held it back.
  Verbosity verbosity = Verbosity::kNormal;
  /// For a trial of a search: how many files the trials before it have gone through. It reads the next ones.
  std::optional<uint64_t> files_passed;
  /// `Summary::sample_counts` of an earlier job of the same series or search, so that this one need not
  /// count.
  std::string sample_counts;
  Labels labels;
  std::string command;              ///< As `Summary::command`.
  bool sends_live_samples = false;  ///< For --live-json.

  // For the jobs of a mix.
  bool ends_after_checks = false;  ///< The job makes all checks of a run, and nothing else.
  bool waits_for_start = false;  ///< It posts `Ready` before its first phase, and waits to be told to go on.
  bool fills_duration = false;   ///< No count ends it before its duration, even if the user has given one.
  /// The checkpoints that it has saved in its last run of a mix. It deletes them before its checks, unless it
  /// restarts, so that they take none of its space or its duration.
  Strings earlier_saves;
  /// How far into its dataset the job begins, from 0 to 1, so as not to read in step with another job.
  double start_share = 0;
  /// The link of simulated storage that it shares with other jobs (bench/simulated_link.hpp), if there is
  /// one.
  std::optional<SharedMemory::Address> shared_link;

  // How MLPerf Storage's rules apply to the job.
  std::string edition;  ///< Such as "v2.0". Empty takes the oldest edition that has the workload.
  /// What has shown the edition, as a clause, if it was recognized and the user did not name it.
  std::string edition_sign;
  std::optional<DivisionName> category;  ///< Closed or open, where the user has named one.
  double stated_memory_gib = 0;          ///< Of each host. With 0 the memory is measured.
  bool must_count = false;               ///< A run that the rules would not count is refused.

  void serialize(auto& archive) {
    archive(base_folder, ranks, checks_only, replace, clear_caches, clears_through_sudo, hook, timeouts,
            expected_mounts, explain, verbosity, edition, edition_sign, category, stated_memory_gib,
            must_count, files_passed, sample_counts, ends_after_checks, waits_for_start, fills_duration,
            earlier_saves, start_share, shared_link, labels, command, sends_live_samples);
  }
};

/// A job as it was asked for, to which a series or a search can still apply overrides.
struct JobRequest {
  std::string kind;   ///< The name of a `Kind`. With an empty name the job only checks the hosts.
  Settings settings;  ///< The workload as it was written, with its overrides.
  JobOptions options;
};

/// All that the ranks need to know. It never changes on a rank, so any thread may read it.
struct Job {
  std::string kind;  ///< As in `JobRequest`.
  Values values;     ///< Every key's final value. `values.get<T>()` fills a module's struct of settings.
  JobOptions options;
  /// The folders that the job accesses. The first is the one that it measures, unless it is `synthetic`.
  /// That one comes once for each of its mounts, where its key lists several (bench/listed_mounts.hpp).
  std::vector<Location> folders;
  bool synthetic = false;   ///< The data that the job measures lies on no storage at all.
  Strings notes;            ///< For the user, on settings that are accepted but not followed to the letter.
  bool is_builtin = false;  ///< Whether the workload is a built-in one.
  Strings overridden;       ///< The keys that the command has changed.
  /// What the rules say of the settings. `resolve_job` leaves it to `make_checked_job`, in the module rank.
  std::optional<Division> division;

  /// Whether the user has chosen the value of any of these keys, and not left it to a built-in workload.
  [[nodiscard]] bool user_chose(const Strings& keys) const;
  /// Whether the job's duration takes the place of the count that `key` gives. It does unless an override has
  /// set the count too, and then the job ends at whichever comes first.
  [[nodiscard]] bool ignores_count(const std::string& key) const;

  /// A redactor that knows the secrets in the job's keys, its hook script and this process's environment.
  [[nodiscard]] Redactor redactor() const;
  /// The first folder that a key names. Throws std::logic_error when the kind has not declared it.
  [[nodiscard]] const Location& folder(const std::string& key) const;

  void serialize(auto& archive) {
    archive(kind, values, options, folders, synthetic, notes, is_builtin, overridden, division);
  }
};

/// The keys of every job that say where its results go.
struct OutputSettings {
  std::string folder;    ///< The results folder, or empty.
  std::string log_file;  ///< The name of the log in that folder.

  /// The keys that fill these fields. They refer to this object, which must outlive their use.
  Keys keys();
};

/// What `Kind::resolve` is given, to complete a job with. It touches no storage.
class Resolver {
 public:
  /// All must outlive the resolver, which changes `job`.
  Resolver(const Registry& registry, const Settings& settings, Job& job)
      : registry_(registry), settings_(settings), job_(job) {}

  /// Whether the workload or an override has set a key, even to its default.
  [[nodiscard]] bool is_set(std::string_view key) const { return settings_.sets(key); }
  [[nodiscard]] const Registry& registry() const { return registry_; }
  /// The job's values. A kind may replace one by what follows from the others.
  [[nodiscard]] Values& values() { return job_.values; }

  /// Declares that the job accesses the folder that `key` names, whose value becomes absolute. The first call
  /// names the folder that the job measures. `files_below` is the subfolder with the measured files, if there
  /// is one. Returns the traits of the folder's back end. Throws a usage error for a URL without a path.
  const BackendTraits& use_folder(const std::string& key, Rooting rooting,
                                  const std::string& files_below = {});
  /// Takes the place of the first `use_folder`, for a job whose data is on no storage.
  const BackendTraits& use_synthetic_folder(const std::string& key);
  /// Adds to `Job::notes`.
  void note(const Strings& notes);
  /// Names keys that have no effect on this job. Those that the user has set get a note.
  void ignore(const Strings& keys);
  /// All keys that `ignore` has been given.
  [[nodiscard]] const Strings& ignored() const { return ignored_; }

 private:
  const Registry& registry_;
  const Settings& settings_;
  Job& job_;
  Strings ignored_;
};

/// Checks the settings against each other and makes folders absolute. It looks at no storage and reads no
/// credentials. Throws a usage error for settings that cannot be right.
Job resolve_job(const Registry& registry, const JobRequest& request);

/// A warning if `storage.storage_type` names a back end with URLs, and none of the job's folders is on it.
Strings warnings_of_folders(const Registry& registry, const Job& job);
/// Does the same, and then lets each back end that the job uses complete its settings from this user's
/// environment, as S3 does with its endpoint and credentials.
Job resolve_and_complete(const Registry& registry, const JobRequest& request);
/// Lets the back ends of a completed job fetch their credentials, which may run a program of the user's. Call
/// it before the job's storage is opened, and not for a job that is only planned.
void sign_in(const Registry& registry, Job& job);

}  // namespace feedbench
