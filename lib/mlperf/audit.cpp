// A summary's figures from the ranks' steps, the transfers' durations and per_epoch_stats.json.

#include "mlperf/audit.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "findings.hpp"
#include "results/json_input.hpp"
#include "results/member_index.hpp"

namespace feedbench {
namespace {

using FiguresByEpoch = std::map<uint64_t, StepFigures>;

constexpr const char* kPeriodsFile = "per_epoch_stats.json";
/// Its times are cut to microseconds, and most of its durations are rounded to two decimals.
constexpr double kTimeSlack = 5e-6;
constexpr double kTwoDecimalsSlack = 0.005 + kTimeSlack;

double sum_of(const Numbers& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

double number_or_nan(const Json& value) { return value.is_number() ? value.get<double>() : NAN; }

/// An epoch of a rank's file, each part of which has a member for each block.
struct EpochRecords {
  explicit EpochRecords(const Json& epoch)
      : load(epoch.at("load")),
        proc(epoch.at("proc")),
        compute(epoch.at("compute")),
        duration(epoch.at("duration")),
        throughput(epoch.at("throughput")),
        au(epoch.at("au")) {}

  MemberIndex load;
  MemberIndex proc;
  MemberIndex compute;
  MemberIndex duration;
  MemberIndex throughput;
  MemberIndex au;
};

class Auditor {
 public:
  explicit Auditor(const std::string& folder)
      : folder_(folder), summary_(read_json(join_path(folder, "summary.json"))), findings_(summary_) {}

  [[nodiscard]] Audit audit() const { return {.faults = findings_.faults(), .steps = steps_}; }

  void check_stated_means() {
    for (const std::string prefix : {"train", "eval"}) {
      if (member_list(summary_, "metric/" + prefix + "_au_percentage").empty()) continue;
      check_means(prefix, stated(prefix + "_au_percentage").get<Numbers>(),
                  stated(prefix + "_throughput_samples_per_second").get<Numbers>());
    }
  }

  void check_training(const StatedWorkload& workload, const StepCounting& counting) {
    const auto ranks = summary_.at("num_accelerators").get<uint64_t>();
    for (uint64_t rank = 0; rank < ranks; ++rank) add_rank(rank, ranks, counting);
    if (path_exists(join_path(folder_, fmt::format("{}_output.json", ranks))))
      findings_.add(fmt::format("it has the steps of more than {}", counted(ranks, "rank")));
    const double record = workload.record_length > 0
                              ? workload.record_length
                              : member_number(summary_, "feedbench/record_length_bytes");
    check_epochs("train", train_, workload.au_target, record);
    if (!eval_.empty() || findings_.has_member("metric/eval_au_mean_percentage"))
      check_epochs("eval", eval_, workload.au_target, record);
    check_whole_epochs();
    check_workload(workload, record);

    const auto epochs = static_cast<double>(train_.size());
    const auto samples = static_cast<double>(steps_ * counting.batch_size);
    findings_.expect("epochs", epochs);
    findings_.expect("feedbench/samples_read", samples);
    findings_.expect("feedbench/steps_per_epoch",
                     static_cast<double>(steps_) / static_cast<double>(ranks) / epochs);
    findings_.expect(
        "feedbench/samples_left_over",
        static_cast<double>(workload.train_files * workload.samples_per_file) - (samples / epochs));
    check_read_rate(check_epoch_periods());
  }

  /// `direction` is "save" or "load".
  void check_transfers(const std::string& direction) {
    Numbers seconds;
    Numbers rates;
    for (const Json& transfer : transfers(direction)) {
      const double gib = member_number(transfer, "bytes") / kGiB;
      seconds.push_back(member_number(transfer, "duration_seconds"));
      rates.push_back(gib / seconds.back());
      findings_.expect("metric/checkpoint_size_GB", gib);
      findings_.expect("the rate of " + member_text(transfer, "name"),
                       member_number(transfer, "GB_per_second"), rates.back());
    }
    const std::string stem = "metric/" + direction + "_checkpoint_";
    if (seconds.empty() && member_text(summary_, stem + "duration_mean_seconds").empty()) return;
    findings_.expect(stem + "io_mean_GB_per_second", spread_of(rates).mean);
    findings_.expect(stem + "io_stdev_GB_per_second", spread_of(rates).stdev);
    findings_.expect(stem + "duration_mean_seconds", spread_of(seconds).mean);
    findings_.expect(stem + "duration_stdev_seconds", spread_of(seconds).stdev);
    check_series("Checkpoints", direction + "s", rates);
  }

  /// For a run of checkpoints alone, whose measured rates are those of its transfers.
  void check_measured_rate(const std::string& direction, const std::string& bytes_key,
                           const std::string& rate_key) {
    double seconds = 0;
    for (const Json& transfer : transfers(direction)) seconds += member_number(transfer, "duration_seconds");
    const double mib = member_number(summary_, "feedbench/" + bytes_key) / kMiB;
    // The first release did not meter checkpoints, and has 0 for both.
    if (findings_.has_member("feedbench/" + rate_key))
      findings_.expect("feedbench/" + rate_key, seconds > 0 ? mib / seconds : 0);
  }

  void check_checkpoint_periods(const std::string& file) {
    const Json document = read_json(join_path(folder_, file));
    seconds_of(document.at("1"), file);
    const MemberIndex epoch(document.at("1"));
    for (const std::string direction : {"save", "load"}) {
      const Json& all = transfers(direction);
      for (size_t i = 0; i < all.size(); ++i) {
        const std::string name = fmt::format("{}_ckpt{}", direction, i + 1);
        const std::string what = fmt::format("{} in {}", name, file);
        const Json& period = epoch[name];
        seconds_of(period, what);
        findings_.expect("the duration of " + what, member_number(period, "duration", NAN),
                         member_number(all[i], "duration_seconds"));
        findings_.expect("the throughput of " + what, member_number(period, "throughput", NAN),
                         member_number(all[i], "GB_per_second"));
      }
      if (epoch.contains(fmt::format("{}_ckpt{}", direction, all.size() + 1)))
        findings_.add(fmt::format("{} has more {}s than the summary", file, direction));
    }
  }

  /// A run that did not train has 0 for each of these.
  void check_nothing_trained() {
    for (const char* path :
         {"epochs", "feedbench/samples_read", "feedbench/steps_per_epoch",
          "feedbench/whole_epoch_au_percentage", "feedbench/steady_state_samples_per_second"})
      findings_.expect(path, 0);
  }

 private:
  [[nodiscard]] const Json& stated(const std::string& key) const { return summary_.at("metric").at(key); }

  [[nodiscard]] const Json& transfers(const std::string& direction) const {
    return member_list(summary_, "feedbench/checkpoints/" + direction + "s");
  }

  Spread check_means(const std::string& prefix, const Numbers& au, const Numbers& rate) {
    const std::string stem = "metric/" + prefix;
    findings_.expect(stem + "_au_mean_percentage", spread_of(au).mean);
    findings_.expect(stem + "_au_stdev_percentage", spread_of(au).stdev);
    findings_.expect(stem + "_throughput_mean_samples_per_second", spread_of(rate).mean);
    findings_.expect(stem + "_throughput_stdev_samples_per_second", spread_of(rate).stdev);
    return spread_of(rate);
  }

  void check_series(const std::string& chart, const std::string& name, const Numbers& values) {
    for (const Json& series : member_list(summary_, "feedbench/series")) {
      if (member_text(series, "chart") != chart || member_text(series, "name") != name) continue;
      findings_.expect_list("the series of " + chart, series.at("values"), values);
    }
  }

  void check_epochs(const std::string& prefix, const FiguresByEpoch& epochs, double au_target,
                    double record) {
    Numbers au;
    Numbers rate;
    for (const auto& entry : epochs) {
      au.push_back(entry.second.au);
      rate.push_back(entry.second.samples_per_second);
    }
    const std::string au_key = prefix + "_au_percentage";
    const std::string rate_key = prefix + "_throughput_samples_per_second";
    findings_.expect_list(au_key, stated(au_key), au);
    findings_.expect_list(rate_key, stated(rate_key), rate);
    if (prefix == "train") check_series("AU by epoch", "", stated(au_key).get<Numbers>());
    const Spread spread = check_means(prefix, au, rate);
    findings_.expect("metric/" + prefix + "_io_mean_MB_per_second", spread.mean * record / kMiB);
    findings_.expect("metric/" + prefix + "_io_stdev_MB_per_second", spread.stdev * record / kMiB);
    const bool success = member_text(summary_, "metric/" + prefix + "_au_meet_expectation") == "success";
    if (success && spread_of(au).mean < (100 * au_target) - 1e-4)
      findings_.add(prefix + "_au_meet_expectation says success, but AU misses the target");
  }

  void check_whole_epochs() {
    constexpr double kRoundingOfSteps = 0.001;
    StepFigures mean;
    const auto epochs = static_cast<double>(train_.size());
    for (const auto& entry : train_) {
      mean.au += entry.second.au / epochs;
      mean.whole_au += entry.second.whole_au / epochs;
      mean.steady_samples_per_second += entry.second.steady_samples_per_second / epochs;
    }
    findings_.expect("feedbench/whole_epoch_au_percentage", mean.whole_au);
    const std::string steady = "feedbench/steady_state_samples_per_second";
    // It leaves out steps whose times are rounded.
    findings_.expect(steady, member_number(summary_, steady, NAN), mean.steady_samples_per_second,
                     1e-4 * mean.steady_samples_per_second);
    if (std::abs(mean.au - mean.whole_au) > StepFigures::kTrustedWithin + kRoundingOfSteps)
      findings_.expect_text("feedbench/too_short", "true");
  }

  void check_workload(const StatedWorkload& workload, double record) {
    findings_.expect("num_files_train", static_cast<double>(workload.train_files));
    findings_.expect("num_files_eval", static_cast<double>(workload.eval_files));
    findings_.expect("num_samples_per_file", static_cast<double>(workload.samples_per_file));
    findings_.expect("feedbench/record_length_bytes", record);
    findings_.expect("feedbench/au_target_percentage", 100 * workload.au_target);
    findings_.expect_text("feedbench/checksums", workload.checksums ? "true" : "false");
    findings_.expect_text("feedbench/loader", workload.loader);
    const Json& hosts = member_list(summary_, "feedbench/hosts");
    if (hosts.empty()) return;
    const double share = member_number(hosts.front(), "ranks") / member_number(summary_, "num_accelerators");
    findings_.expect(
        "data_size_per_host_GB",
        static_cast<double>(workload.train_files * workload.samples_per_file) * record * share / kGiB);
  }

  /// The time from a period's start to its end, which must be the duration that it states.
  double seconds_of(const Json& period, const std::string& what) {
    const auto start = parse_timestamp(member_text(period, "start"));
    const auto end = parse_timestamp(member_text(period, "end"));
    if (!start || !end) throw failure(what + " has no start and end");
    const double duration = std::strtod(member_text(period, "duration").c_str(), nullptr);
    // The times are local, and the clocks may have been put forward or back between them.
    constexpr double kClockChange = 1800;
    const double seconds = duration + std::remainder(*end - *start - duration, kClockChange);
    findings_.expect("the duration of " + what, duration, seconds, kTwoDecimalsSlack);
    return seconds;
  }

  /// Returns the time of all epochs, with their saves.
  double check_epoch_periods() {
    const Json periods = read_json(join_path(folder_, kPeriodsFile));
    findings_.expect(fmt::format("the number of epochs in {}", kPeriodsFile),
                     static_cast<double>(periods.size()), static_cast<double>(train_.size()));
    const MemberIndex epochs(periods);
    double total = 0;
    Numbers saves;
    for (const auto& [number, blocks] : first_ranks_blocks_) {
      const std::string where = fmt::format("epoch {} in {}", number, kPeriodsFile);
      const Json& epoch = epochs[std::to_string(number)];
      const MemberIndex parts(epoch);
      total += seconds_of(epoch, where);
      for (const auto& [name, seconds] : blocks) {
        const std::string what = fmt::format("{} of {}", name, where);
        findings_.expect("the time of " + what, seconds_of(parts[name], what), seconds, kTimeSlack);
      }
      for (const auto& [name, part] : epoch.items()) {
        if (!part.is_object() || blocks.contains(name)) continue;
        const double seconds = seconds_of(part, fmt::format("{} of {}", name, where));
        if (name.starts_with("ckpt")) saves.push_back(seconds);
      }
    }
    const Json& stated_saves = transfers("save");
    findings_.expect("the number of saves", static_cast<double>(stated_saves.size()),
                     static_cast<double>(saves.size()));
    for (size_t i = 0; i < std::min(saves.size(), stated_saves.size()); ++i) {
      findings_.expect(fmt::format("the duration of save {}", i + 1),
                       member_number(stated_saves[i], "duration_seconds"), saves[i], kTimeSlack);
    }
    return total;
  }

  /// The time of reading is not recorded. It lies between that of the steps and that of the epochs.
  void check_read_rate(double epoch_seconds) {
    double step_seconds = 0;
    for (const auto& epoch : first_ranks_blocks_) {
      for (const auto& block : epoch.second) step_seconds += block.second;
    }
    const double mib = member_number(summary_, "feedbench/bytes_read") / kMiB;
    const double slack = kTimeSlack * static_cast<double>(train_.size());
    const double least = mib / (epoch_seconds + slack);
    const double most = mib / std::max(step_seconds - slack, step_seconds / 2);
    const std::string path = fmt::format("feedbench/{}", kReadRateFigure);
    const double found = member_number(summary_, path, NAN);
    if (std::isnan(found) || found < least || found > most)
      findings_.add(fmt::format("{} is {}, but the records give from {} to {}", path, found, least, most));
  }

  static Block block_in(const EpochRecords& epoch, const std::string& name) {
    if (!epoch.duration.contains(name) || !epoch.compute.contains(name) || !epoch.proc.contains(name))
      throw failure("a rank's file lacks some of the records of " + name);
    return {.name = name,
            .seconds = epoch.duration[name].get<double>(),
            .load = epoch.load[name].get<Numbers>(),
            .compute = epoch.compute[name].get<Numbers>()};
  }

  static bool steps_fit(const Block& block) {
    const auto is_negative = [](double seconds) { return seconds < 0; };
    return block.load.size() == block.compute.size() && std::ranges::none_of(block.load, is_negative) &&
           std::ranges::none_of(block.compute, is_negative) &&
           sum_of(block.load) + sum_of(block.compute) <= (block.seconds * 1.001) + 1e-3;
  }

  /// What a rank's file derives from its own steps.
  void check_block(const EpochRecords& epoch, const Block& block, const StepFigures& figures,
                   const std::string& where) {
    constexpr double kThreeNanoseconds = 3e-9;
    const std::string what = fmt::format(" of {} in {}", block.name, where);
    findings_.expect("au" + what, number_or_nan(epoch.au[block.name]), figures.au, 1e-2);
    findings_.expect("throughput" + what, number_or_nan(epoch.throughput[block.name]),
                     figures.samples_per_second);
    const auto proc = epoch.proc[block.name].get<Numbers>();
    bool adds_up = proc.size() == block.load.size();
    for (size_t i = 0; adds_up && i < proc.size(); ++i)
      adds_up = std::abs(proc[i] - block.load[i] - block.compute[i]) <= kThreeNanoseconds;
    if (!adds_up) findings_.add(fmt::format("proc{} is not the sum of load and compute", what));
  }

  void add_rank(uint64_t rank, uint64_t ranks, const StepCounting& counting) {
    const std::string file = fmt::format("{}_output.json", rank);
    const Json records = read_json(join_path(folder_, file));
    uint64_t epochs = 0;
    for (const auto& [key, epoch] : records.items()) {
      const auto number = parse_digits(key);
      if (!number) continue;
      ++epochs;
      const EpochRecords by_block(epoch);
      std::vector<Block> blocks;
      for (const auto& entry : epoch.at("load").items()) {
        Block block = block_in(by_block, entry.key());
        if (!steps_fit(block))
          throw failure(fmt::format("the steps of rank {} do not fit in epoch {}", rank, key));
        const bool evaluates = block.name == "eval";
        const StepFigures figures = figures_of(
            {&block, 1}, evaluates ? counting.eval_batch_size : counting.batch_size, counting.excluded);
        check_block(by_block, block, figures, fmt::format("epoch {} of {}", key, file));
        if (evaluates) {
          eval_[*number].add_rank(figures, ranks);
          continue;
        }
        steps_ += block.load.size();
        if (rank == 0) first_ranks_blocks_[*number][block.name] = block.seconds;
        blocks.push_back(std::move(block));
      }
      train_[*number].add_rank(figures_of(blocks, counting.batch_size, counting.excluded), ranks);
    }
    if (epochs == 0) throw failure(file + " has no epoch");
  }

  std::string folder_;
  Json summary_;
  Findings findings_;
  uint64_t steps_ = 0;
  FiguresByEpoch train_;
  FiguresByEpoch eval_;
  /// The seconds of each block of training, by epoch and name. per_epoch_stats.json has the same.
  std::map<uint64_t, std::map<std::string, double>> first_ranks_blocks_;
};

}  // namespace

Audit audit_training(const std::string& folder, const StatedWorkload& workload,
                     const StepCounting& counting) {
  Auditor auditor(folder);
  auditor.check_training(workload, counting);
  auditor.check_transfers("save");
  auditor.check_transfers("load");
  auditor.check_measured_rate("save", "bytes_written", kWriteRateFigure);
  return auditor.audit();
}

Audit audit_checkpoints(const std::string& folder) {
  Auditor auditor(folder);
  auditor.check_transfers("save");
  auditor.check_transfers("load");
  auditor.check_measured_rate("save", "bytes_written", kWriteRateFigure);
  auditor.check_measured_rate("load", "bytes_read", kReadRateFigure);
  auditor.check_checkpoint_periods(kPeriodsFile);
  auditor.check_checkpoint_periods(std::string("0_") + kPeriodsFile);
  auditor.check_nothing_trained();
  return auditor.audit();
}

Audit audit_means(const std::string& folder) {
  Auditor auditor(folder);
  auditor.check_stated_means();
  return auditor.audit();
}

}  // namespace feedbench
