#include <fmt/ranges.h>

#include "bench/duration.hpp"
#include "loads.hpp"
#include "mlperf_results.hpp"
#include "rank_folder.hpp"

namespace feedbench::kvcache {
namespace {

uint64_t bytes_of_gib(double gib) { return static_cast<uint64_t>(gib * kGiB); }

/// What a rank that only decodes stores first.
double filled_bytes(const Option& option) {
  return static_cast<double>(option.users.users * kFilledEntriesPerUser) *
         static_cast<double>(option.common.bytes_of(kFilledEntryTokens));
}

std::string describe_option(const Option& option) {
  const UserSettings& users = option.users;
  const std::string cpu_tier =
      users.cpu_tier_gib > 0 ? fmt::format("a CPU tier of {:g} GiB", users.cpu_tier_gib) : "no CPU tier";
  const std::string writes = users.concurrent_writes > 0
                                 ? counted(users.concurrent_writes, "write") + " at once"
                                 : "no limit on writes";
  return fmt::format("{}; {} on each rank, {}, {}, {:g} ms for each generated token",
                     option.common.describe_model(), counted(users.users, "user"), cpu_tier, writes,
                     1000 * users.seconds_per_token);
}

/// The lines of --dry-run on rank 0's users, and on the space that they may take.
std::string describe_users(const Option& option, double seconds) {
  PythonRandom random(option.common.seed);
  const Population sums = Population::of(draw_users(option.users.users, random));
  const auto bytes_per_token = static_cast<double>(option.common.bytes_of(1));
  const auto [interactive, responsive, batch] = sums.users_by_class;
  std::string lines = fmt::format(
      "  Users:   on rank 0, {} interactive, {} responsive and {} batch, with {} tokens of context in all, "
      "offer {:.0f} requests a second\n",
      interactive, responsive, batch, sums.context_tokens, sums.requests_per_second);
  if (option.users.stage == UserSettings::Stage::kDecode) {
    const uint64_t entries = option.users.users * kFilledEntriesPerUser;
    return lines + fmt::format("  Entries: {} on each rank, which are stored first and take {}\n", entries,
                               format_bytes(filled_bytes(option)));
  }
  return lines +
         fmt::format("  Entries: a mean of {}; a rank that served every request would write {} in a trial\n",
                     format_bytes(bytes_per_token * sums.tokens_per_second / sums.requests_per_second),
                     format_bytes(bytes_per_token * sums.tokens_per_second * seconds));
}

/// An entry that has been evicted would be decoded with no I/O, and so raise the figures.
void check_room_to_decode(const Option& option, uint64_t capacity) {
  if (option.users.stage != UserSettings::Stage::kDecode) return;
  const double bytes = filled_bytes(option);
  if (bytes <= static_cast<double>(capacity)) return;
  throw failure(
      ErrorCode::kNoSpace,
      fmt::format("the entries to decode take {} on each rank, which may store only {}", format_bytes(bytes),
                  format_bytes(static_cast<double>(capacity))),
      "use fewer users or a smaller model, or raise the free space and kvcache.storage_capacity_gb");
}

class MlperfLoad final : public Benchmark {
 public:
  explicit MlperfLoad(const Job& job)
      : options_(options_of(job.values)),
        seconds_(job.values.get<DurationSettings>().seconds),
        verifies_(job.values.get<StorageSettings>().checksums) {}

  [[nodiscard]] Plan plan(const Scale& /*scale*/) const override {
    constexpr uint64_t kLongestContext = 25000;
    StorageLoad load;
    for (const Option& option : options_) {
      const uint64_t limit = option.users.concurrent_writes;
      load.readers = std::max(load.readers, option.workers());
      load.writers = std::max(load.writers, limit > 0 ? std::min(limit, option.workers()) : option.workers());
      load.file_bytes = std::max(load.file_bytes, option.common.bytes_of(kLongestContext));
    }
    const auto trials = static_cast<double>(options_.size() * settings().trials);
    return {.needs = {.threads = std::max(load.readers + 1, kRemovalThreads),
                      .open_files = load.readers,
                      .buffer_bytes = load.readers * entry_calls(verifies_).call_bytes,
                      .how_to_lower = "lower kvcache.num_users or kvcache.max_concurrent_allocs",
                      .loads = {{kCacheDirKey, load}}},
            .seconds = (trials * seconds_) + (((2 * trials) - 1) * settings().rest_seconds),
            .written_folders = {kCacheDirKey}};
  }

  [[nodiscard]] std::string describe(const Scale& scale) const override {
    const CommonSettings& common = options_.front().common;
    std::string lines = fmt::format("KV cache:  MLPerf's load, on {}, each in a folder of {}\n",
                                    counted(scale.ranks, "rank"), common.folder);
    for (const Option& option : options_)
      lines += fmt::format("Option {}:  {}\n{}", option.number, describe_option(option),
                           describe_users(option, seconds_));
    const std::string capacity =
        common.capacity_gib > 0 ? format_bytes(common.capacity_gib * kGiB * static_cast<double>(scale.ranks))
                                : "95% of the free space";
    lines +=
        fmt::format("Space:     {} for each GiB/s that the storage writes; old entries are evicted at {}\n",
                    format_bytes(seconds_ * kGiB), capacity);
    const std::string rest =
        settings().rest_seconds > 0
            ? fmt::format(", with {} of rest around each", format_duration(settings().rest_seconds))
            : "";
    return lines + fmt::format("Trials:    {} of {} for each option{}; {} in all\n", settings().trials,
                               format_duration(seconds_), rest,
                               format_duration(plan(scale).seconds.value_or(0)));
  }

  void check(RankContext& context) override {
    RankFolder folder(context);
    folder.check();
    folder.check_room(largest_entry_bytes(), 1, "take a smaller model");
    const uint64_t capacity = storage_capacity(folder);
    const std::optional<uint64_t> free_bytes = folder.share_of_free_space();
    if (context.cluster().any(free_bytes && capacity > *free_bytes))
      context.say(
          "kvcache.storage_capacity_gb is above a rank's share of the free space, so the run fails if it "
          "gets that far",
          Note::Kind::kWarning);
    collectively(context.cluster(), [&] {
      for (const Option& option : options_) check_room_to_decode(option, capacity);
    });
  }

  void run(RankContext& context) override {
    RankFolder folder(context);
    const uint64_t capacity = storage_capacity(folder);
    folder.with_cache([&] {
      bool is_first = true;
      for (const Option& option : options_) {
        context.say(fmt::format("Option {}: {}", option.number, describe_option(option)));
        for (uint64_t trial = 0; trial < settings().trials; ++trial) {
          if (!is_first) folder.empty();
          rest(context, settings().rest_seconds * (is_first ? 1 : 2));
          run_trial(context, folder, option, trial, capacity);
          is_first = false;
        }
      }
    });
  }

  [[nodiscard]] Summary summarize(const Run& run) const override { return summarize_trials(run, options_); }
  [[nodiscard]] ResultFiles files(const Run& run) const override { return trial_files(run); }

 private:
  /// For what is the same in all options.
  [[nodiscard]] const UserSettings& settings() const { return options_.front().users; }

  /// Among those of rank 0's users.
  [[nodiscard]] double largest_entry_bytes() const {
    uint64_t largest = 0;
    for (const Option& option : options_) {
      PythonRandom random(option.common.seed);
      for (const User& user : draw_users(option.users.users, random))
        largest = std::max(largest, option.common.bytes_of(user.context_tokens));
    }
    return static_cast<double>(largest);
  }

  /// Collective.
  uint64_t storage_capacity(RankFolder& folder) const {
    constexpr double kUsedShare = 0.95;
    const double stated_gib = options_.front().common.capacity_gib;
    if (stated_gib > 0) return bytes_of_gib(stated_gib);
    const std::optional<uint64_t> free_bytes = folder.share_of_free_space();
    return free_bytes ? static_cast<uint64_t>(kUsedShare * static_cast<double>(*free_bytes)) : UINT64_MAX;
  }

  /// Collective.
  static void rest(const RankContext& context, double seconds) {
    if (seconds == 0) return;
    Window window(Clock::now(), seconds);
    await_windows(context, window, [&] {
      return "Resting for another " + format_duration(std::max(to_seconds(window.end() - Clock::now()), 0.0));
    });
    throw_if_stopped(context);
  }

  /// Collective.
  static void fill(RankContext& context, MeteredStorage& storage, UserTrial& trial) {
    Window window(Clock::now(), 0);
    storage.restart(window.start());
    trial.start_filling(window);
    await_windows(context, window, [&] {
      return fmt::format("Storing the entries to decode: {} so far",
                         format_bytes(static_cast<double>(storage.tally(Operation::kWrite).bytes)));
    });
    throw_if_stopped(context);
  }

  /// Collective.
  void run_trial(RankContext& context, const RankFolder& folder, const Option& option, uint64_t number,
                 uint64_t capacity) const {
    const int rank = context.cluster().rank();
    CacheFiles files(folder.storage(), entry_calls(verifies_));
    Tiers tiers(files, folder.cache(), option.common,
                {.cpu_bytes = bytes_of_gib(option.users.cpu_tier_gib),
                 .storage_bytes = capacity,
                 .concurrent_writes = option.users.concurrent_writes});
    UserTrial trial(option, option.common.seed + rank, tiers);
    if (option.users.stage == UserSettings::Stage::kDecode) fill(context, folder.storage(), trial);

    const std::string title = fmt::format("Trial {}/{}", number + 1, settings().trials);
    Phase phase = context.measure_collective(kTrialPhase, folder.storage(), [&](Measurement& measurement) {
      Window window(measurement.start, seconds_);
      trial.start_serving(window);
      await_windows(context, window, [&] {
        return fmt::format("{}: {:.0f} s of {:g} s; rank 0 has served {}", title,
                           to_seconds(Clock::now() - window.start()), seconds_,
                           counted(trial.served_so_far(), "request"));
      });
      record_trial(trial.take_result(window), rank, measurement);
    });
    phase.subject = fmt::format("{} of option {}", number + 1, option.number);
    phase.counters[kOptionCounter] = static_cast<double>(option.number);
    phase.counters[kTrialCounter] = static_cast<double>(number);
    context.check_ledger(phase, [&] { return ledger_of_trial(phase); });
    context.post(phase);
    on_rank_zero(context.cluster(), [&] {
      if (options_.size() * settings().trials > 1)
        context.events().say(fmt::format("{}: {}", title, describe_trial(phase, context.cluster().size())));
    });
    collectively(context.cluster(), [&] { files.remove_unfinished(); });
    throw_if_stopped(context);
  }

  std::vector<Option> options_;
  double seconds_;  ///< Of each trial.
  bool verifies_;
};

}  // namespace

std::unique_ptr<Benchmark> make_mlperf_load(const Job& job) { return std::make_unique<MlperfLoad>(job); }

}  // namespace feedbench::kvcache
