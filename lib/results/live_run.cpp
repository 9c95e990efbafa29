#include "live_run.hpp"

#include <cmath>

#include "base/json.hpp"
#include "bench/live_meter.hpp"
#include "live_target.hpp"
#include "results/summary_json.hpp"

namespace feedbench {
namespace {

constexpr int kLiveFormatVersion = 1;
constexpr std::chrono::seconds kLiveInterval(1);
/// How much sooner or later than that a line may come, so that it follows a round of samples.
constexpr std::chrono::milliseconds kLiveLeeway(500);

std::string live_line_of(const Json& members) {
  return members.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

/// All that has been read and written, whether a summary counts it or not.
struct LiveTraffic {
  double bytes_read = 0;
  double reads = 0;
  double bytes_written = 0;
  double writes = 0;

  static LiveTraffic of(const LiveCounts& counts) {
    return {.bytes_read = static_cast<double>(counts.bytes_read + counts.other_bytes_read),
            .reads = static_cast<double>(counts.reads + counts.other_reads),
            .bytes_written = static_cast<double>(counts.bytes_written + counts.other_bytes_written),
            .writes = static_cast<double>(counts.writes + counts.other_writes)};
  }
};

double to_hundredths(double value) { return std::round(100 * value) / 100; }

Json progress_to_json(const LiveProgress& progress) {
  Json json{{"epoch", progress.epoch}, {"step", progress.step}, {"steps", progress.steps}};
  if (progress.au_percentage) json["au_percentage"] = to_hundredths(*progress.au_percentage);
  return json;
}

/// The members of summary.json's `feedbench` object that make up the result.
Json result_members(const Summary& summary) {
  const Json own = summary_to_json(summary).at("feedbench");
  Json kept = Json::object();
  for (const char* key : {"status", "start", "end", "warm_up", "bytes_read", "bytes_written", kReadRateFigure,
                          kWriteRateFigure, "bottleneck", "goal", "figures"}) {
    if (own.contains(key)) kept[key] = own.at(key);
  }
  return kept;
}

/// Brings the counts up to the summary's, since the last samples may have been lost. They stay higher only
/// where the summary lacks a phase that did not finish.
void raise_to_summary(LiveCounts& counts, const StorageSummary& storage) {
  counts.bytes_read = std::max(counts.bytes_read, storage[Operation::kRead].bytes);
  counts.reads = std::max(counts.reads, storage[Operation::kRead].calls);
  counts.bytes_written = std::max(counts.bytes_written, storage[Operation::kWrite].bytes);
  counts.writes = std::max(counts.writes, storage[Operation::kWrite].calls);
}

}  // namespace

LiveRun::LiveRun(std::shared_ptr<LiveFile> file, Identity identity)
    : file_(std::move(file)), identity_(std::move(identity)), number_(file_->next_run()) {
  if (!identity_.folder.empty()) identity_.folder = absolute_path(identity_.folder);
  file_->write(live_line_of(running_line()));
  thread_ = std::thread([this] { write_every_second(); });
}

LiveRun::~LiveRun() {
  if (!is_finished_) finish(failure("the job could not be launched"), /*summary=*/nullptr);
}

void LiveRun::note_start() {
  const std::lock_guard lock(mutex_);
  has_started_ = true;
}

void LiveRun::add(const LiveSample& sample) {
  const std::lock_guard lock(mutex_);
  Sender& sender = senders_[sample.rank];
  if (!sender.has_news()) ranks_with_news_ += sample.ranks;
  sender.latest = sample;
  if (is_round_complete()) changed_.notify_one();
}

void LiveRun::note_end() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void LiveRun::finish(const std::optional<Error>& error, const Summary* summary) {
  if (is_finished_) return;
  is_finished_ = true;
  note_end();

  LiveCounts counts = totals();
  if (summary != nullptr) raise_to_summary(counts, summary->storage);
  Json line = common_members(counts, /*is_final=*/true);
  line.update(rates());
  line["status"] = name_of(error ? status_of(error->status) : Status::kComplete);
  if (error) line["error"] = error->text();
  if (summary != nullptr) line["summary"] = result_members(*summary);
  file_->write_final(live_line_of(line));
}

void LiveRun::write_every_second() {
  std::unique_lock lock(mutex_);
  bool follows_samples = false;
  for (;;) {
    const Instant due = Clock::now() + kLiveInterval;
    changed_.wait_until(lock, due - kLiveLeeway, [this] { return has_ended_; });
    changed_.wait_until(lock, follows_samples ? due + kLiveLeeway : due,
                        [this] { return has_ended_ || is_round_complete(); });
    if (has_ended_) return;

    follows_samples = is_round_complete();
    file_->write(live_line_of(running_line()));
    for (auto& [rank, sender] : senders_) sender.shown = sender.latest;
    ranks_with_news_ = 0;
  }
}

bool LiveRun::is_round_complete() const { return ranks_with_news_ >= identity_.ranks; }

LiveCounts LiveRun::totals() const {
  LiveCounts sum;
  for (const auto& [rank, sender] : senders_) add_counts(sum, sender.latest.counts);
  return sum;
}

Json LiveRun::common_members(const LiveCounts& counts, bool is_final) const {
  const double now = unix_time();
  return {{std::string(kLiveVersionKey), kLiveFormatVersion},
          {"time", zoned_timestamp(now)},
          {"unix_time", now},
          {"run", number_},
          {"folder", identity_.folder.empty() ? Json() : Json(identity_.folder)},
          {"probe", identity_.folder.empty()},
          {"kind", identity_.kind},
          {"workload", identity_.workload},
          {"ranks", identity_.ranks},
          {"labels", identity_.labels},
          {"final", is_final},
          {"status", "running"},
          {"phase", "ended"},
          {"bytes_read", counts.bytes_read},
          {"reads", counts.reads},
          {"bytes_written", counts.bytes_written},
          {"writes", counts.writes},
          {"other_bytes_read", counts.other_bytes_read},
          {"other_reads", counts.other_reads},
          {"other_bytes_written", counts.other_bytes_written},
          {"other_writes", counts.other_writes},
          {"dropped_lines", file_->dropped()}};
}

// Each sender's rate is over the time between its own two samples, so delays on the way do not show in it.
Json LiveRun::rates() const {
  LiveTraffic rate;
  for (const auto& [rank, sender] : senders_) {
    if (!sender.has_news()) continue;
    const LiveTraffic before = LiveTraffic::of(sender.shown.counts);
    const LiveTraffic now = LiveTraffic::of(sender.latest.counts);
    const double seconds = sender.latest.seconds - sender.shown.seconds;
    rate.bytes_read += (now.bytes_read - before.bytes_read) / seconds;
    rate.reads += (now.reads - before.reads) / seconds;
    rate.bytes_written += (now.bytes_written - before.bytes_written) / seconds;
    rate.writes += (now.writes - before.writes) / seconds;
  }
  return {{"bytes_read_per_second", std::llround(rate.bytes_read)},
          {"reads_per_second", to_hundredths(rate.reads)},
          {"bytes_written_per_second", std::llround(rate.bytes_written)},
          {"writes_per_second", to_hundredths(rate.writes)},
          {"ranks_reporting", ranks_with_news_}};
}

Json LiveRun::running_line() const {
  Json line = common_members(totals(), /*is_final=*/false);
  line.update(rates());
  line["phase"] = has_started_ ? "untimed" : "starting";
  const auto rank_zero = senders_.find(0);
  if (rank_zero == senders_.end()) return line;
  const LiveSample& sample = rank_zero->second.latest;
  if (!sample.phase.empty()) line["phase"] = sample.phase;
  if (sample.progress) line["progress"] = progress_to_json(*sample.progress);
  return line;
}

}  // namespace feedbench
