#include "mlperf/audit.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "base/files.hpp"
#include "base/json.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

using Numbers = std::vector<double>;
using FiguresByEpoch = std::map<uint64_t, StepFigures>;

class Auditor {
 public:
  explicit Auditor(const std::string& folder)
      : folder_(folder), summary_(read_json(join_path(folder, "summary.json"))) {}

  [[nodiscard]] const Audit& audit() const { return audit_; }

  void check_stated_means() {
    if (member_list(summary_, "metric/train_au_percentage").empty()) return;
    check_means("train", stated("train_au_percentage"), stated("train_throughput_samples_per_second"));
  }

  void check_figures() {
    const Json figures = summary_.at("feedbench").value("figures", Json::object());
    for (const auto& figure : figures.items()) {
      for (const std::string& twin : {"metric/" + figure.key(), "feedbench/" + figure.key()}) {
        const double value = member_number(summary_, twin, NAN);
        if (!std::isnan(value))
          expect("feedbench/figures/" + figure.key(), member_number(figure.value(), "value", NAN), value);
      }
    }
  }

  void check_training(const StatedWorkload& workload, const StepCounting& counting) {
    const auto ranks = summary_.at("num_accelerators").get<uint64_t>();
    FiguresByEpoch train;
    FiguresByEpoch eval;
    for (uint64_t rank = 0; rank < ranks; ++rank) add_rank(rank, ranks, counting, train, eval);
    check_epochs("train", train, workload);
    if (!eval.empty()) check_epochs("eval", eval, workload);
    const auto steps = static_cast<double>(audit_.steps);
    expect("epochs", static_cast<double>(train.size()));
    expect("num_files_train", static_cast<double>(workload.train_files));
    expect("num_samples_per_file", static_cast<double>(workload.samples_per_file));
    expect("feedbench/samples_read", steps * static_cast<double>(counting.batch_size));
    expect("feedbench/steps_per_epoch", steps / static_cast<double>(ranks * train.size()));
    double bytes = 0;
    for (const Json& epoch : member_list(summary_, "feedbench/storage/bytes_by_epoch_and_second")) {
      for (const Json& second : epoch) bytes += second.get<double>();
    }
    expect("feedbench/bytes_read", bytes);
  }

  /// `direction` is "save" or "load".
  void check_transfers(const std::string& direction) {
    Numbers seconds;
    Numbers rates;
    for (const Json& transfer : member_list(summary_, "feedbench/checkpoints/" + direction + "s")) {
      const double gib = member_number(transfer, "bytes") / kGiB;
      seconds.push_back(member_number(transfer, "duration_seconds"));
      rates.push_back(gib / seconds.back());
      expect("metric/checkpoint_size_GB", gib);
      expect("the rate of " + member_text(transfer, "name"), member_number(transfer, "GB_per_second"),
             rates.back());
    }
    const std::string stem = "metric/" + direction + "_checkpoint_";
    if (seconds.empty() && member_text(summary_, stem + "duration_mean_seconds").empty()) return;
    expect(stem + "io_mean_GB_per_second", spread_of(rates).mean);
    expect(stem + "io_stdev_GB_per_second", spread_of(rates).stdev);
    expect(stem + "duration_mean_seconds", spread_of(seconds).mean);
    expect(stem + "duration_stdev_seconds", spread_of(seconds).stdev);
  }

 private:
  void expect(const std::string& what, double found, double computed) {
    // AU comes from steps that are recorded in whole nanoseconds.
    const double slack = contains(what, "_au_") ? 1e-3 : 1e-9 * (1 + std::abs(computed));
    if (!(std::abs(found - computed) <= slack))
      audit_.faults.push_back(fmt::format("{} is {}, but the records give {}", what, found, computed));
  }

  void expect(const std::string& path, double computed) {
    expect(path, member_number(summary_, path, NAN), computed);
  }

  [[nodiscard]] Numbers stated(const std::string& key) const {
    return summary_.at("metric").at(key).get<Numbers>();
  }

  Spread check_means(const std::string& prefix, const Numbers& au, const Numbers& rate) {
    const std::string stem = "metric/" + prefix;
    expect(stem + "_au_mean_percentage", spread_of(au).mean);
    expect(stem + "_au_stdev_percentage", spread_of(au).stdev);
    expect(stem + "_throughput_mean_samples_per_second", spread_of(rate).mean);
    expect(stem + "_throughput_stdev_samples_per_second", spread_of(rate).stdev);
    return spread_of(rate);
  }

  void check_epochs(const std::string& prefix, const FiguresByEpoch& epochs, const StatedWorkload& workload) {
    Numbers au;
    Numbers rate;
    for (const auto& entry : epochs) {
      au.push_back(entry.second.au);
      rate.push_back(entry.second.samples_per_second);
    }
    for (const auto& [key, computed] :
         {std::pair(prefix + "_au_percentage", au), {prefix + "_throughput_samples_per_second", rate}}) {
      const Numbers found = stated(key);
      expect("the length of " + key, static_cast<double>(found.size()), static_cast<double>(computed.size()));
      for (size_t i = 0; i < std::min(found.size(), computed.size()); ++i)
        expect(fmt::format("{} of epoch {}", key, i + 1), found[i], computed[i]);
    }
    const Spread spread = check_means(prefix, au, rate);
    const double record = workload.record_length > 0
                              ? workload.record_length
                              : member_number(summary_, "feedbench/record_length_bytes");
    expect("metric/" + prefix + "_io_mean_MB_per_second", spread.mean * record / kMiB);
    expect("metric/" + prefix + "_io_stdev_MB_per_second", spread.stdev * record / kMiB);
    const bool success = member_text(summary_, "metric/" + prefix + "_au_meet_expectation") == "success";
    if (success && spread_of(au).mean < (100 * workload.au_target) - 1e-4)
      audit_.faults.push_back(prefix + "_au_meet_expectation says success, but AU misses the target");
  }

  static Block block_in(const Json& epoch, const std::string& name) {
    return {.name = name,
            .seconds = epoch.at("duration").at(name).get<double>(),
            .load = epoch.at("load").at(name).get<Numbers>(),
            .compute = epoch.at("compute").at(name).get<Numbers>()};
  }

  static bool steps_fit(const Block& block) {
    const double stepped = std::accumulate(block.load.begin(), block.load.end(), 0.0) +
                           std::accumulate(block.compute.begin(), block.compute.end(), 0.0);
    return block.load.size() == block.compute.size() && stepped <= (block.seconds * 1.001) + 1e-3;
  }

  void add_rank(uint64_t rank, uint64_t ranks, const StepCounting& counting, FiguresByEpoch& train,
                FiguresByEpoch& eval) {
    const Json records = read_json(join_path(folder_, fmt::format("{}_output.json", rank)));
    for (const auto& [key, epoch] : records.items()) {
      const auto number = parse_digits(key);
      if (!number) continue;
      std::vector<Block> blocks;
      for (const auto& entry : epoch.at("load").items()) {
        Block block = block_in(epoch, entry.key());
        if (!steps_fit(block))
          throw failure(fmt::format("the steps of rank {} do not fit in epoch {}", rank, key));
        if (block.name == "eval") {
          eval[*number].add_rank(figures_of({&block, 1}, counting.eval_batch_size, counting.excluded), ranks);
        } else {
          audit_.steps += block.load.size();
          blocks.push_back(std::move(block));
        }
      }
      train[*number].add_rank(figures_of(blocks, counting.batch_size, counting.excluded), ranks);
    }
  }

  std::string folder_;
  Json summary_;
  Audit audit_;
};

}  // namespace

Audit audit_training(const std::string& folder, const StatedWorkload& workload,
                     const StepCounting& counting) {
  Auditor auditor(folder);
  auditor.check_training(workload, counting);
  auditor.check_transfers("save");
  auditor.check_transfers("load");
  return auditor.audit();
}

Audit audit_checkpoints(const std::string& folder) {
  Auditor auditor(folder);
  auditor.check_transfers("save");
  auditor.check_transfers("load");
  return auditor.audit();
}

Audit audit_means(const std::string& folder) {
  Auditor auditor(folder);
  auditor.check_stated_means();
  return auditor.audit();
}

Audit audit_figures(const std::string& folder) {
  Auditor auditor(folder);
  auditor.check_figures();
  return auditor.audit();
}

}  // namespace feedbench
