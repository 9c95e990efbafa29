#include <fmt/format.h>

#include "base/advice.hpp"
#include "bench/duration.hpp"
#include "block_summary.hpp"
#include "cluster/values.hpp"
#include "loads.hpp"
#include "rank_folder.hpp"

namespace feedbench::kvcache {
namespace {

/// What a trace asks of a cache, if storage keeps up.
struct Demand {
  uint64_t hits = 0;
  uint64_t writes = 0;
  uint64_t most_blocks = 0;

  /// Goes through the prompts that arrive within `seconds`, or all for 0, as a cache of that capacity would.
  static Demand of(const Prompts& prompts, uint64_t capacity, double seconds) {
    Demand demand;
    BlockIndex index(capacity);
    for (auto prompt = prompts(); prompt && (seconds == 0 || prompt->arrival < seconds); prompt = prompts()) {
      for (const uint64_t key : prompt->keys) {
        uint64_t& count = index.touch(key).is_hit ? demand.hits : demand.writes;
        ++count;
      }
    }
    demand.most_blocks = index.size();
    return demand;
  }
};

/// Ends the prompts after so many, unless that is 0.
Prompts at_most(uint64_t count, Prompts prompts) {
  if (count == 0) return prompts;
  return [count, prompts = std::move(prompts)]() mutable -> std::optional<Prompt> {
    if (count == 0) return std::nullopt;
    --count;
    return prompts();
  };
}

class BlockLoad final : public Benchmark {
 public:
  explicit BlockLoad(const Job& job)
      : common_(job.values.get<CommonSettings>()),
        settings_(job.values.get<BlockSettings>()),
        conversation_settings_(job.values.get<ConversationSettings>()),
        layout_(job.values),
        seconds_(job.values.get<DurationSettings>().seconds) {
    constexpr double kMostBlocks = 1e8;
    if (has_trace() || static_cast<double>(conversations().ample_capacity()) <= kMostBlocks) return;
    throw usage_error(
        "the conversations that are going on would have over 100 million blocks, which is the limit",
        "lower kvcache.request_rate, kvcache.think_time or kvcache.turns, or raise kvcache.block_tokens");
  }

  [[nodiscard]] Plan plan(const Scale& /*scale*/) const override {
    // A probe has twice the loads in flight.
    const uint64_t threads = 3 * layout_.concurrency();
    const StorageLoad load{.readers = 2 * layout_.concurrency(),
                           .writers = layout_.concurrency(),
                           .file_bytes = layout_.block_bytes()};
    Plan plan{.needs = {.threads = std::max(threads + 1, kRemovalThreads),
                        .open_files = threads,
                        .buffer_bytes = threads * layout_.block_bytes(),
                        .how_to_lower = "lower kvcache.concurrency or kvcache.block_tokens",
                        .loads = {{kCacheDirKey, load}}},
              .goal = goal_of(settings_),
              .written_folders = {kCacheDirKey}};
    if (seconds_ > 0) plan.seconds = seconds_;
    if (settings_.target_seconds > 0 && !plan.goal)
      plan.warnings.emplace_back(
          "kvcache.speedup is 0, so no request waits for its time, and kvcache.ttft_target has no effect");
    return plan;
  }

  /// It reads the trace, which is no part of the storage under test.
  [[nodiscard]] std::string describe(const Scale& scale) const override {
    std::string lines = fmt::format(
        "KV cache:  of blocks, on {}, each in a folder of {}\nModel:     {}\nBlocks:    {}\n",
        counted(scale.ranks, "rank"), common_.folder, common_.describe_model(), layout_.describe());
    const RequestTrace trace = read_trace();
    lines += fmt::format("Requests:  {}\n", describe_requests(trace));
    for (const std::string& warning : trace.warnings) lines += fmt::format("           {}\n", warning);
    if (settings_.speedup > 0 || has_trace()) lines += describe_demand(trace);
    const uint64_t blocks = most_blocks(trace);
    lines += fmt::format("Space:     up to {} on each rank, and {} in all\n", counted(blocks, "block"),
                         format_bytes(bytes_of(blocks * scale.ranks)));
    if (const std::optional<Goal> goal = goal_of(settings_))
      lines += fmt::format("Target:    a {} of {}, at {:g} tokens/s of prefill\n", goal->label,
                           goal->show_threshold(), settings_.prefill_speed);
    return lines;
  }

  void check(RankContext& context) override {
    trace_ = decided_by_rank_zero(context.cluster(), [&] { return read_trace(); });
    for (const std::string& warning : trace_.warnings) context.say(warning, Note::Kind::kWarning);
    const uint64_t blocks = decided_by_rank_zero(context.cluster(), [&] { return most_blocks(trace_); });
    RankFolder folder(context);
    folder.check();
    // vLLM's blocks mostly have a folder each.
    folder.check_room(bytes_of(blocks), settings_.preset == Preset::kVllm ? 2 * blocks : blocks,
                      "set a lower kvcache.capacity_blocks");
  }

  void run(RankContext& context) override {
    context.say(fmt::format("Blocks of {}\nRequests: {}", layout_.describe(), describe_requests(trace_)));
    RankFolder folder(context);
    CacheFiles files(folder.storage(), layout_.calls());
    BlockIndex index(capacity());
    const Replay::Cache cache{.layout = layout_, .stored = folder.cache(), .files = files, .index = index};
    folder.with_cache([&] {
      if (!has_trace()) fill(context, cache);
      replay(context, folder.storage(), cache);
    });
  }

  [[nodiscard]] Summary summarize(const Run& run) const override {
    return summarize_replay(run, settings_, layout_);
  }

 private:
  [[nodiscard]] bool has_trace() const { return !settings_.trace.empty(); }
  [[nodiscard]] double bytes_of(uint64_t blocks) const {
    return static_cast<double>(blocks) * static_cast<double>(layout_.block_bytes());
  }
  [[nodiscard]] Conversations conversations() const {
    return {conversation_settings_, layout_, settings_.request_rate};
  }

  /// It has no requests in a job without a trace.
  [[nodiscard]] RequestTrace read_trace() const {
    if (!has_trace()) return {};
    RequestTrace trace = read_request_trace(settings_.trace, settings_.trace_block_tokens);
    if (settings_.request_rate > 0 && trace.requests.back().seconds == 0)
      throw usage_error("all requests of " + settings_.trace + " arrive at once, so it has no rate to change",
                        "leave out kvcache.request_rate, or give a trace with times");
    return trace;
  }

  /// In blocks. 0 is no limit.
  [[nodiscard]] uint64_t capacity() const {
    const uint64_t stated = settings_.capacity_blocks;
    if (common_.capacity_gib > 0) {
      const uint64_t fitting =
          std::max<uint64_t>(static_cast<uint64_t>(common_.capacity_gib * kGiB) / layout_.block_bytes(), 1);
      return stated > 0 ? std::min(stated, fitting) : fitting;
    }
    if (stated > 0) return stated;
    return has_trace() ? 0 : conversations().ample_capacity();
  }

  [[nodiscard]] Prompts prompts(const RequestTrace& trace, uint64_t rank) const {
    double time_scale = settings_.speedup > 0 ? 1 / settings_.speedup : 0;
    if (!has_trace())
      return at_most(common_.max_requests,
                     conversations().requests(common_.seed + rank, time_scale, seconds_));
    if (settings_.request_rate > 0) {
      const double own_rate = static_cast<double>(trace.requests.size() - 1) / trace.requests.back().seconds;
      time_scale *= own_rate / settings_.request_rate;
    }
    return at_most(common_.max_requests,
                   traced_prompts(trace, settings_.trace_block_tokens, layout_, time_scale));
  }

  /// The most blocks that a rank has on storage at a time.
  [[nodiscard]] uint64_t most_blocks(const RequestTrace& trace) const {
    if (has_trace()) return Demand::of(prompts(trace, 0), capacity(), seconds_).most_blocks;
    if (settings_.speedup == 0) return capacity();
    const double requests = settings_.request_rate * settings_.speedup * seconds_;
    const auto blocks_of_turn =
        static_cast<double>(divide_up(conversation_settings_.turn_tokens, layout_.block_tokens()) + 1);
    const double all_blocks =
        static_cast<double>(conversations().ample_capacity()) + (requests * blocks_of_turn);
    return static_cast<uint64_t>(std::min(all_blocks, static_cast<double>(capacity())));
  }

  [[nodiscard]] std::string describe_requests(const RequestTrace& trace) const {
    std::string text =
        has_trace() ? fmt::format("the {} of {}", trace.requests.size(), settings_.trace)
                    : fmt::format("{} of {} at a time", counted(conversations().count(), "conversation"),
                                  counted(conversation_settings_.turns, "turn"));
    if (settings_.speedup == 0) {
      text += ", with no waiting";
    } else if (settings_.request_rate > 0) {
      text += fmt::format(", at {:g} a second", settings_.request_rate * settings_.speedup);
    } else {
      text += fmt::format(", over {}", format_duration(trace.requests.back().seconds / settings_.speedup));
    }
    text += " on each rank";
    if (seconds_ > 0) text += ", for up to " + format_duration(seconds_);
    if (common_.max_requests > 0)
      text += fmt::format(", ending after {}", counted(common_.max_requests, "request"));
    return text;
  }

  /// The line on what each rank will load and store.
  [[nodiscard]] std::string describe_demand(const RequestTrace& trace) const {
    if (has_trace()) {
      const Demand demand = Demand::of(prompts(trace, 0), capacity(), seconds_);
      return fmt::format("Traffic:   each rank has {} ({}), and writes {} ({})\n",
                         counted(demand.hits, "hit"), format_bytes(bytes_of(demand.hits)),
                         counted(demand.writes, "block"), format_bytes(bytes_of(demand.writes)));
    }
    const ConversationSettings& shape = conversation_settings_;
    const auto turn_bytes = static_cast<double>(common_.bytes_of(shape.turn_tokens));
    const auto system_bytes = static_cast<double>(common_.bytes_of(shape.system_prompt_tokens));
    const double mean_earlier_bytes = turn_bytes * static_cast<double>(shape.turns - 1) / 2;
    const double filled = (static_cast<double>(conversations().count()) * mean_earlier_bytes) +
                          (static_cast<double>(shape.system_prompts) * system_bytes);
    const double rate = settings_.request_rate * settings_.speedup;
    return fmt::format(
        "Traffic:   each rank first stores about {}, and then loads {} and stores {} a second\n",
        format_bytes(filled), format_bytes(rate * (system_bytes + mean_earlier_bytes)),
        format_bytes(rate * turn_bytes));
  }

  /// Collective. Stores what the conversations have said before the start.
  void fill(const RankContext& context, const Replay::Cache& cache) const {
    Replay filling(cache, Replay::Mode::kFill, settings_.prefill_speed);
    Window window(Clock::now(), 0);
    filling.start(conversations().history(), window);
    await_windows(context, window, [&] {
      const uint64_t all = conversations().count() + conversation_settings_.system_prompts;
      return fmt::format("Storing the conversations' earlier turns: {}%",
                         100 * filling.answered_so_far() / all);
    });
    throw_if_stopped(context);
  }

  /// Collective.
  void replay(RankContext& context, MeteredStorage& storage, const Replay::Cache& cache) const {
    Replay replay(cache, settings_.speedup > 0 ? Replay::Mode::kPaced : Replay::Mode::kFlatOut,
                  settings_.prefill_speed);
    Phase phase = context.measure_collective(kReplayPhase, storage, [&](Measurement& measurement) {
      Window window(measurement.start, seconds_);
      replay.start(prompts(trace_, context.cluster().rank()), window);
      await_windows(context, window, [&] {
        return fmt::format("After {:.0f} s, rank 0 has answered {}",
                           to_seconds(Clock::now() - window.start()),
                           counted(replay.answered_so_far(), "request"));
      });
      record_replay(replay.take_result(window), measurement);
    });
    context.check_ledger(phase, [&] { return ledger_of_replay(phase, layout_); });
    context.post(phase);
    collectively(context.cluster(), [&] { cache.files.remove_unfinished(); });
    throw_if_stopped(context);

    // In a mix, a probe would load the storage while the other jobs are measured.
    const bool is_probed = decided_by_rank_zero(context.cluster(), [&] {
      return goal_of(settings_) && !Standing::of(phase, settings_).passes() &&
             !context.options().waits_for_start;
    });
    if (!is_probed) return;
    constexpr uint64_t kMostProbedBlocks = 100000;
    const std::vector<uint64_t> blocks = replay.stored_blocks(kMostProbedBlocks);
    std::atomic<uint64_t> loads{0};
    for (const uint64_t in_flight : {layout_.concurrency(), 2 * layout_.concurrency()}) {
      probe(context, storage, in_flight, [&]() -> std::optional<CacheFile> {
        if (blocks.empty()) return std::nullopt;
        return layout_.file_of(cache.stored, blocks[loads.fetch_add(1) % blocks.size()]);
      });
    }
  }

  /// Collective. Loads the files that `next_file` gives for a second, with so many in flight.
  void probe(RankContext& context, MeteredStorage& storage, uint64_t in_flight,
             const std::function<std::optional<CacheFile>()>& next_file) const {
    constexpr double kProbeSeconds = 1;
    FileCalls calls = layout_.calls();
    calls.verifies = false;
    CacheFiles files(storage, calls);
    context.post(context.measure_collective(kProbePhase, storage, [&](Measurement& measurement) {
      Window window(measurement.start, kProbeSeconds);
      const auto load = [&] {
        for (auto file = next_file(); file; file = next_file())
          files.read(*file, window, [](uint64_t, bool) {});
      };
      for (uint64_t thread = 0; thread < in_flight; ++thread) window.start_thread(load);
      await_windows(context, window);
    }));
    throw_if_stopped(context);
  }

  CommonSettings common_;
  BlockSettings settings_;
  ConversationSettings conversation_settings_;
  BlockLayout layout_;
  double seconds_;      ///< 0 lets a trace run to its end.
  RequestTrace trace_;  ///< Filled by `check`.
};

class RateGuide final : public SearchGuide {
 public:
  RateGuide(double run_seconds, double target_seconds)
      : run_seconds_(run_seconds), target_seconds_(target_seconds) {}

  [[nodiscard]] Trial trial(uint64_t /*ranks*/, double seconds, int /*doublings*/) const override {
    // In a shorter trial, requests that would be answered in time could look like a backlog.
    constexpr double kLeastTargets = 10;
    seconds = std::max(seconds, kLeastTargets * target_seconds_);
    if (run_seconds_ > 0 && seconds >= run_seconds_) return {};
    return {.overrides = {fmt::format("{}={}", kDurationKey, seconds)}, .must_earn_goal = true};
  }
  [[nodiscard]] bool is_proportional() const override { return false; }
  [[nodiscard]] std::string rate_figure(const Summary& /*summary*/) const override { return kReadRateFigure; }

 private:
  double run_seconds_;
  double target_seconds_;
};

}  // namespace

std::unique_ptr<Benchmark> make_block_load(const Job& job) { return std::make_unique<BlockLoad>(job); }

std::unique_ptr<SearchGuide> make_rate_guide(const Job& job) {
  const auto settings = job.values.get<BlockSettings>();
  if (settings.speedup != 1)
    throw usage_error("find-max sets the rate of requests, which kvcache.speedup would change",
                      "leave it out");
  if (!goal_of(settings))
    throw usage_error("find-max needs a target for the time to first token",
                      "add " + as_overrides({"kvcache.ttft_target=SECONDS"}));
  return std::make_unique<RateGuide>(job.values.get<DurationSettings>().seconds, settings.target_seconds);
}

}  // namespace feedbench::kvcache
