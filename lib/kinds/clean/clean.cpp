// The kind `clean`: which folders it works on, and what it tells the user.

#include "kinds/clean.hpp"

#include <fmt/format.h>

#include <deque>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "bench/datasets.hpp"
#include "bench/registry.hpp"
#include "checkpoint/settings.hpp"
#include "config/value_types.hpp"
#include "folder_cleaner.hpp"

namespace feedbench {
namespace {

/// The phases that the job posts. The first has its counts, and the second says that all is gone.
constexpr const char* kFoundPhase = "count";
constexpr const char* kRemovedPhase = "remove";

struct CleanSettings {
  uint64_t scope = 0;
  std::string confirmed;
  std::string kind;

  Keys keys() {
    return {{kCleanScopeKey, "0", "", whole(scope, 0, kCleanOwnFiles)},
            {kCleanConfirmedKey, "", "", text(confirmed)},
            {kCleanKindKey, "", "", text(kind)}};
  }
};

void use_folder_to_clean(Resolver& resolver, const std::string& key, Rooting rooting) {
  if (resolver.use_folder(key, rooting).persistent) return;
  throw usage_error("simulated storage keeps no files, so there is nothing to clean",
                    "name a folder on real storage");
}

void resolve_clean(Resolver& resolver) {
  Values& values = resolver.values();
  const uint64_t scope = values.get<CleanSettings>().scope;
  if (scope == 0)
    throw usage_error("clean is a command, and no kind of workload", "use " + feedbench_command("clean"));
  if (scope != kCleanCheckpoints) {
    const Dataset dataset = Dataset::of(values, resolver.registry().formats);
    if (dataset.folders.size() > 1)
      resolver.note({"only the first of the listed mounts is used; clean any separate copy by itself"});
    values.set(kDataFolderKey, dataset.folder);
    use_folder_to_clean(resolver, kDataFolderKey, Rooting::kUnderRoot);
  }
  if ((scope & kCleanCheckpoints) != 0)
    use_folder_to_clean(resolver, kCheckpointFolderKey, Rooting::kUnderRootIfUrlOrDirect);
}

/// One for each folder. Two keys may name the same one.
std::vector<CleanTarget> targets_of(const Job& job, const Registry& registry) {
  const auto settings = job.values.get<CleanSettings>();
  if (settings.scope == kCleanOwnFiles) return {{.key = kDataFolderKey, .kinds = {settings.kind}}};
  if (settings.scope == kCleanWholeFolder) {
    CleanTarget whole{.key = kDataFolderKey, .dataset = true, .checkpoints = true};
    for (const Kind& kind : registry.kinds) {
      if (kind.own_files.find != nullptr) whole.kinds.push_back(kind.name);
    }
    return {whole};
  }
  const bool is_one_folder = job.folders.size() == 2 && job.folders[0].path == job.folders[1].path;
  if (is_one_folder) return {{.key = kDataFolderKey, .dataset = true, .checkpoints = true}};
  std::vector<CleanTarget> targets;
  for (const Location& folder : job.folders) {
    const bool is_data_folder = folder.key == kDataFolderKey;
    targets.push_back({.key = folder.key, .dataset = is_data_folder, .checkpoints = !is_data_folder});
  }
  return targets;
}

std::string amount_line(const std::string& what, const FileTotals& totals) {
  return fmt::format("  {}, {}: {}", counted(totals.files, "file"),
                     format_bytes(static_cast<double>(totals.bytes)), what);
}

/// A stranger chooses the name, so it must not pass for a line of its own or steer the terminal.
std::string quoted_path(std::string path) {
  std::ranges::replace(path, '\n', '?');
  return shell_quote(printable(std::move(path)));
}

/// A clause on the folder, which speaks only of the records that were looked for.
std::string reason_to_remove_nothing(const FolderCleaner& cleaner) {
  if (!cleaner.exists()) return "does not exist";
  Strings missing;
  if (cleaner.target().dataset) missing.emplace_back("no manifest");
  if (cleaner.target().checkpoints) missing.emplace_back("no record of checkpoints");
  if (missing.empty()) missing.emplace_back("no record of that workload");
  return fmt::format("has {}, by which clean knows feedbench's files", join(missing, " and "));
}

Strings lines_on_removal(const FolderCleaner& cleaner, bool removes) {
  const FolderFindings& found = cleaner.findings();
  Strings lines;
  if (found.totals().files == 0) {
    const bool is_sure = std::ranges::all_of(
        found.parts(), [](const Removable::Findings* part) { return part->unreadable.empty(); });
    if (is_sure)
      lines.push_back(
          fmt::format("Nothing to remove: {} {}", cleaner.folder(), reason_to_remove_nothing(cleaner)));
    for (const std::string& other : found.other_folders)
      lines.push_back(fmt::format("  {} has files of feedbench; clean it by that name", quoted_path(other)));
    return lines;
  }
  lines.push_back(fmt::format("{} from {}:", removes ? "Removing" : "Would remove", cleaner.folder()));
  for (const Removable::Findings* part : found.parts()) {
    if (!part->description.empty()) lines.push_back(amount_line(part->description, part->files));
  }
  lines.push_back(amount_line("feedbench's records and temporary files", found.records));
  return lines;
}

Strings lines_on_rest(const FolderCleaner& cleaner, bool removes) {
  const LeftEntries& left = cleaner.findings().left;
  if (left.count == 0 || cleaner.findings().totals().files == 0) return {};
  Strings lines{fmt::format("{} in {}:", removes ? "Left" : "Would leave", cleaner.folder())};
  const size_t prefix = join_path(cleaner.folder(), "x").size() - 1;
  for (const auto& [path, what] : left.first)
    lines.push_back(fmt::format("  {}: {}", quoted_path(path.substr(std::min(prefix, path.size()))), what));
  if (left.count > left.first.size())
    lines.push_back(fmt::format("  and {} more", left.count - left.first.size()));
  return lines;
}

class Cleaning final : public Benchmark {
 public:
  Cleaning(const Job& job, const Registry& registry)
      : registry_(registry),
        targets_(targets_of(job, registry)),
        confirmed_(job.values.get<CleanSettings>().confirmed),
        removes_(job.options.replace) {}

  [[nodiscard]] Plan plan(const Scale& /*scale*/) const override {
    constexpr uint64_t kThreads = 4;
    Plan plan;
    for (const CleanTarget& target : targets_) plan.needs.loads[target.key] = {.readers = kThreads};
    return plan;
  }

  [[nodiscard]] std::string describe(const Scale& scale) const override {
    return fmt::format("Clean:     {}, on {}\n", counted(targets_.size(), "folder"),
                       counted(scale.ranks, "rank"));
  }

  void check(RankContext& context) override {
    for (const CleanTarget& target : targets_) cleaners_.emplace_back(context, registry_, target);
    on_rank_zero(context.cluster(), [&] {
      if (std::ranges::any_of(cleaners_, &FolderCleaner::exists)) return;
      throw missing_data(cleaners_.front().folder() + " does not exist", "check its spelling, and the mount");
    });
    for (FolderCleaner& cleaner : cleaners_) cleaner.examine(removes_);
    on_rank_zero(context.cluster(), [&] {
      if (confirmed_.empty() || confirmed_ == amount()) return;
      throw failure(
          fmt::format("nothing was removed, since there are now {}, and not {}", amount(), confirmed_),
          "repeat the command, to see what has changed");
    });
  }

  void run(RankContext& context) override {
    const Instant start = Clock::now();
    on_rank_zero(context.cluster(), [&] { announce(context.events()); });
    if (removes_) {
      for (FolderCleaner& cleaner : cleaners_) cleaner.remove();
      context.post(Phase{.name = kRemovedPhase});
    }
    on_rank_zero(context.cluster(), [&] {
      conclude(context.events(), to_seconds(Clock::now() - start));
      require_readable_records(context.events());
    });
  }

  [[nodiscard]] Summary summarize(const Run& run) const override {
    Summary summary;
    Json details{{"dry_run", !removes_}, {"removed", !run.named(kRemovedPhase).empty()}};
    for (const Phase* phase : run.named(kFoundPhase)) {
      for (const auto& [key, value] : phase->counters) {
        summary.figures.push_back(
            {.key = key, .unit = key.ends_with("bytes") ? "bytes" : "files", .value = value});
        details[key] = static_cast<uint64_t>(value);
      }
    }
    summary.details = details.dump();
    return summary;
  }

 private:
  // These are for rank 0, after `check`.

  [[nodiscard]] FileTotals totals() const {
    FileTotals all;
    for (const FolderCleaner& cleaner : cleaners_) all.add(cleaner.findings().totals());
    return all;
  }

  [[nodiscard]] std::string amount() const { return describe_amount(totals().files, totals().bytes); }

  [[nodiscard]] Phase counts() const {
    Phase phase{.name = kFoundPhase};
    const auto count = [&](const std::string& prefix, const FileTotals& totals) {
      phase.counters[prefix + kCleanFilesFigure] += static_cast<double>(totals.files);
      phase.counters[prefix + kCleanBytesFigure] += static_cast<double>(totals.bytes);
    };
    for (const FolderCleaner& cleaner : cleaners_) {
      const FolderFindings& found = cleaner.findings();
      count("", found.totals());
      count("dataset_", found.dataset.files);
      count("checkpoint_", found.checkpoints.files);
      phase.counters["left"] += static_cast<double>(found.left.count);
      phase.counters[kCleanLeasesFigure] += static_cast<double>(found.leases);
    }
    return phase;
  }

  void announce(EventSink& events) const {
    events.post(counts());
    for (const FolderCleaner& cleaner : cleaners_) {
      const FolderFindings& found = cleaner.findings();
      for (const Removable::Findings* part : found.parts()) {
        for (const std::string& warning : part->warnings) events.say(warning, Note::Kind::kWarning);
      }
      if (found.leases > 0)
        events.say(fmt::format("note: a job has reserved {}, which can be cleaned only if that job has died",
                               cleaner.folder()));
      for (const std::string& line : lines_on_removal(cleaner, removes_))
        events.say(line, Note::Kind::kResult);
    }
  }

  void conclude(EventSink& events, double seconds) const {
    for (const FolderCleaner& cleaner : cleaners_) {
      for (const std::string& line : lines_on_rest(cleaner, removes_)) events.say(line, Note::Kind::kResult);
    }
    if (totals().files == 0) return;
    events.say(removes_ ? fmt::format("Removed {} in {}", amount(), format_duration(seconds))
                        : "Would remove " + amount(),
               Note::Kind::kResult);
  }

  /// Throws if a record could not be read, after a warning for each further one.
  void require_readable_records(EventSink& events) const {
    std::vector<Error> errors;
    for (const FolderCleaner& cleaner : cleaners_) {
      for (const Removable::Findings* part : cleaner.findings().parts())
        errors.insert(errors.end(), part->unreadable.begin(), part->unreadable.end());
    }
    if (errors.empty()) return;
    for (const Error& error : std::span(errors).subspan(1)) events.say(error.cause, Note::Kind::kWarning);
    const Error& first = errors.front();
    throw failure(
        first.code, first.cause + ". It stays, with the files that it names",
        first.code == ErrorCode::kDamaged ? "restore it, or remove it and those files yourself" : first.fix);
  }

  const Registry& registry_;
  std::vector<CleanTarget> targets_;
  std::string confirmed_;
  bool removes_;
  std::deque<FolderCleaner> cleaners_;  ///< One for each target, from `check` on. They must not move.
};

}  // namespace

std::string describe_amount(uint64_t files, uint64_t bytes) {
  return fmt::format("{}, {} ({})", counted(files, "file"), format_bytes(static_cast<double>(bytes)),
                     counted(bytes, "byte"));
}

Kind clean_kind() {
  return {.name = kCleanKind,
          .keys = dataset_keys() + keys_of<CheckpointSettings>() + keys_of<CleanSettings>(),
          .resolve = resolve_clean,
          .make = make_benchmark<Cleaning>,
          .role = Kind::Role::kPrepares};
}

}  // namespace feedbench
