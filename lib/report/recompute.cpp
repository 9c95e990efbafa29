// A summary's figures again, from the records beside it.

#include <fmt/core.h>

#include <numeric>

#include "base/error.hpp"
#include "base/files.hpp"
#include "bundle.hpp"

namespace feedbench {
namespace {

using Series = std::vector<double>;

class Audit {
 public:
  explicit Audit(const StoredRun& run)
      : run_(run), summary_(read_json(join_path(run.folder, "summary.json"))) {}

  Strings check(uint64_t& steps) && {
    if (run_.own.empty()) {
      if (run_.trains())
        check_means("train", stated("train_au_percentage"), stated("train_throughput_samples_per_second"));
      return std::move(faults_);
    }
    if (!run_.settings) throw failure("its configuration cannot be read");
    workload_ = run_.settings->resolve("/");
    if (run_.trains()) check_training(steps);
    for (const char* phase : {"save", "load"}) check_transfers(phase);
    return std::move(faults_);
  }

 private:
  void expect(const std::string& what, double found, double computed) {
    // AU comes from steps that are recorded in whole nanoseconds.
    const double slack = contains(what, "_au_") ? 1e-3 : 1e-9 * (1 + std::abs(computed));
    if (!(std::abs(found - computed) <= slack))
      faults_.push_back(fmt::format("{} is {}, but the records give {}", what, found, computed));
  }

  void expect(const std::string& path, double computed) {
    expect(path, member_number(summary_, path.c_str(), NAN), computed);
  }

  [[nodiscard]] Series stated(const std::string& key) const {
    return summary_.at("metric").at(key).get<Series>();
  }

  Spread check_means(const std::string& phase, const Series& au, const Series& rate) {
    const std::string stem = "metric/" + phase;
    expect(stem + "_au_mean_percentage", spread_of(au).mean);
    expect(stem + "_au_stdev_percentage", spread_of(au).stdev);
    expect(stem + "_throughput_mean_samples_per_second", spread_of(rate).mean);
    expect(stem + "_throughput_stdev_samples_per_second", spread_of(rate).stdev);
    return spread_of(rate);
  }

  void check_phase(const std::string& phase, const std::map<uint64_t, Figures>& epochs) {
    Series au;
    Series rate;
    for (const auto& entry : epochs) {
      au.push_back(entry.second.au);
      rate.push_back(entry.second.samples_per_second);
    }
    for (const auto& [key, computed] :
         {std::pair(phase + "_au_percentage", au), {phase + "_throughput_samples_per_second", rate}}) {
      const Series found = stated(key);
      expect("the length of " + key, static_cast<double>(found.size()), static_cast<double>(computed.size()));
      for (size_t i = 0; i < std::min(found.size(), computed.size()); ++i)
        expect(fmt::format("{} of epoch {}", key, i + 1), found[i], computed[i]);
    }
    const Spread spread = check_means(phase, au, rate);
    const double record = workload_.dataset.format == "raw" ? run_.number("/record_length_bytes")
                                                            : workload_.dataset.record_length;
    expect("metric/" + phase + "_io_mean_MB_per_second", spread.mean * record / kMiB);
    expect("metric/" + phase + "_io_stdev_MB_per_second", spread.stdev * record / kMiB);
    const bool success =
        member_text(summary_, ("metric/" + phase + "_au_meet_expectation").c_str()) == "success";
    if (success && spread_of(au).mean < (100 * workload_.au_target) - 1e-4)
      faults_.push_back(phase + "_au_meet_expectation says success, but AU misses the target");
  }

  void check_training(uint64_t& steps) {
    const uint64_t ranks = run_.clients.accelerators;
    const Excluded excluded{workload_.output.exclude_start_steps, workload_.output.exclude_end_steps};
    std::map<uint64_t, Figures> train;
    std::map<uint64_t, Figures> eval;
    double own_steps = 0;
    for (uint64_t rank = 0; rank < ranks; ++rank) {
      const Json records = read_json(join_path(run_.folder, fmt::format("{}_output.json", rank)));
      for (const auto& [key, epoch] : records.items()) {
        const auto number = parse_digits(key);
        if (!number) continue;
        std::vector<Block> blocks;
        for (const auto& [name, load] : epoch.at("load").items()) {
          const Block block{name, 0, epoch.at("duration").at(name).get<double>(), load.get<Series>(),
                            epoch.at("compute").at(name).get<Series>()};
          const double stepped =
              std::accumulate(block.load.begin(), block.load.end(),
                              std::accumulate(block.compute.begin(), block.compute.end(), 0.0));
          if (block.load.size() != block.compute.size() || stepped > (block.seconds * 1.001) + 1e-3)
            throw failure(fmt::format("the steps of rank {} do not fit in epoch {}", rank, key));
          if (name == "eval")
            eval[*number].add_rank(figures_of({&block, 1}, workload_.reader.eval_batch_size, excluded),
                                   ranks);
          if (name != "eval") own_steps += static_cast<double>(blocks.emplace_back(block).load.size());
        }
        train[*number].add_rank(figures_of(blocks, workload_.reader.batch_size, excluded), ranks);
      }
    }
    check_phase("train", train);
    if (!eval.empty()) check_phase("eval", eval);
    expect("epochs", static_cast<double>(train.size()));
    expect("num_files_train", static_cast<double>(workload_.dataset.train_files));
    expect("num_samples_per_file", static_cast<double>(workload_.dataset.samples_per_file));
    expect("feedbench/samples_read", own_steps * static_cast<double>(workload_.reader.batch_size));
    expect("feedbench/steps_per_epoch", own_steps / static_cast<double>(ranks * train.size()));
    double bytes = 0;
    for (const Json& epoch : run_.list("/storage/bytes_by_epoch_and_second"))
      bytes = std::accumulate(epoch.begin(), epoch.end(), bytes,
                              [](double sum, const Json& second) { return sum + second.get<double>(); });
    expect("feedbench/bytes_read", bytes);
    steps += static_cast<uint64_t>(own_steps);
  }

  void check_transfers(const std::string& phase) {
    Series seconds;
    Series rates;
    for (const Json& one : run_.list(("/checkpoints/" + phase + "s").c_str())) {
      expect("metric/checkpoint_size_GB", member_number(one, "bytes") / kGiB);
      rates.push_back(member_number(one, "bytes") / kGiB /
                      seconds.emplace_back(member_number(one, "duration_seconds")));
      expect("the rate of " + member_text(one, "name"), member_number(one, "GB_per_second"), rates.back());
    }
    if (seconds.empty() && !(phase == "save" ? run_.saves : run_.loads)) return;
    const std::string stem = "metric/" + phase + "_checkpoint_";
    expect(stem + "io_mean_GB_per_second", spread_of(rates).mean);
    expect(stem + "io_stdev_GB_per_second", spread_of(rates).stdev);
    expect(stem + "duration_mean_seconds", spread_of(seconds).mean);
    expect(stem + "duration_stdev_seconds", spread_of(seconds).stdev);
  }

  const StoredRun& run_;
  Json summary_;
  Workload workload_;
  Strings faults_;
};

}  // namespace

Strings recompute(const StoredRun& run, uint64_t& steps) { return Audit(run).check(steps); }

}  // namespace feedbench
