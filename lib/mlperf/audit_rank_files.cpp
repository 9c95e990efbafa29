#include "audit_rank_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/files.hpp"
#include "base/json.hpp"
#include "dlio_names.hpp"
#include "results/json_input.hpp"
#include "results/member_index.hpp"

namespace feedbench {
namespace {

double sum_of(const Numbers& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

double number_or_nan(const Json& value) { return value.is_number() ? value.get<double>() : NAN; }

/// One epoch of a rank's file. Each field has a member for each block, by the block's name.
struct EpochRecords {
  explicit EpochRecords(const Json& epoch)
      : load(epoch.at("load")),
        proc(epoch.at("proc")),
        compute(epoch.at("compute")),
        duration(epoch.at("duration")),
        throughput(epoch.at("throughput")),
        au(epoch.at("au")) {}

  MemberIndex load;        ///< The seconds that each step waited for its batch.
  MemberIndex proc;        ///< The seconds of each whole step: load plus compute.
  MemberIndex compute;     ///< The seconds that each step computed.
  MemberIndex duration;    ///< The block's wall time, in seconds.
  MemberIndex throughput;  ///< Samples per second.
  MemberIndex au;          ///< Percent.
};

Block read_block(const EpochRecords& epoch, const std::string& name) {
  if (!epoch.duration.contains(name) || !epoch.compute.contains(name) || !epoch.proc.contains(name))
    throw failure("a rank's file lacks some of the records of " + name);
  return {.name = name,
          .seconds = epoch.duration[name].get<double>(),
          .batch_wait = epoch.load[name].get<Numbers>(),
          .compute = epoch.compute[name].get<Numbers>()};
}

/// Whether each step has two times, none is negative, and together they fit in the block's wall time.
bool steps_fit(const Block& block) {
  constexpr double kToleranceFactor = 1.001;
  constexpr double kToleranceSeconds = 1e-3;
  if (block.batch_wait.size() != block.compute.size()) return false;
  const auto is_negative = [](double seconds) { return seconds < 0; };
  if (std::ranges::any_of(block.batch_wait, is_negative) || std::ranges::any_of(block.compute, is_negative))
    return false;
  const double step_seconds = sum_of(block.batch_wait) + sum_of(block.compute);
  return step_seconds <= (block.seconds * kToleranceFactor) + kToleranceSeconds;
}

/// Whether the whole time of each step is its wait plus its compute time.
bool step_times_add_up(const Numbers& whole_steps, const Block& block) {
  // Each of the three times is rounded to a nanosecond.
  constexpr double kToleranceSeconds = 3e-9;
  if (whole_steps.size() != block.batch_wait.size()) return false;
  for (size_t i = 0; i < whole_steps.size(); ++i) {
    const bool adds_up =
        std::abs(whole_steps[i] - block.batch_wait[i] - block.compute[i]) <= kToleranceSeconds;
    if (!adds_up) return false;
  }
  return true;
}

/// Checks what a rank's file derives from a block's steps. `where` names the epoch and the file.
void check_block(Findings& findings, const EpochRecords& epoch, const Block& block,
                 const StepFigures& figures, const std::string& where) {
  constexpr double kAuTolerancePoints = 0.01;
  const std::string what = fmt::format("{} in {}", block.name, where);
  findings.expect("au of " + what, number_or_nan(epoch.au[block.name]), figures.au, kAuTolerancePoints);
  findings.expect("throughput of " + what, number_or_nan(epoch.throughput[block.name]),
                  figures.samples_per_second);
  if (!step_times_add_up(epoch.proc[block.name].get<Numbers>(), block))
    findings.add(fmt::format("proc of {} is not the sum of load and compute", what));
}

/// `is_first` says that the block begins the run.
void add_to_goodput(RankFileTotals& totals, const Block& block, bool is_first) {
  double compute_seconds = sum_of(block.compute);
  if (is_first && !block.compute.empty()) {
    compute_seconds -= block.compute.front();
    const double first_step_seconds = block.batch_wait.front() + block.compute.front();
    totals.longest_first_step_seconds = std::max(totals.longest_first_step_seconds, first_step_seconds);
  }
  totals.compute_seconds_after_first_step += compute_seconds / static_cast<double>(totals.ranks);
}

/// Checks one rank's file, and adds its epochs to the totals.
void check_rank_file(Findings& findings, const std::string& folder, uint64_t rank,
                     const StepCounting& counting, RankFileTotals& totals) {
  const std::string file = rank_file_name(rank);
  const Json document = read_json(join_path(folder, file));
  bool has_epoch = false;
  for (const auto& [key, epoch] : document.items()) {
    // The members that are not named by a number describe the host.
    const auto epoch_number = parse_digits(key);
    if (!epoch_number) continue;
    has_epoch = true;

    const EpochRecords records(epoch);
    std::vector<Block> training_blocks;
    for (const auto& member : epoch.at("load").items()) {
      Block block = read_block(records, member.key());
      if (!steps_fit(block))
        throw failure(fmt::format("the steps of rank {} do not fit in epoch {}", rank, key));
      const StepFigures figures = figures_of_block(block, counting);
      check_block(findings, records, block, figures, fmt::format("epoch {} of {}", key, file));
      add_to_goodput(totals, block, /*is_first=*/*epoch_number == 1 && training_blocks.empty());
      if (block.name == kEvaluationBlockName) {
        totals.evaluation[*epoch_number].add_rank(figures, totals.ranks);
        if (rank == 0) totals.rank_zero_evaluation_seconds[*epoch_number] = block.seconds;
        continue;
      }
      totals.training_steps += block.batch_wait.size();
      if (rank == 0) totals.rank_zero_blocks[*epoch_number][block.name] = block.seconds;
      training_blocks.push_back(std::move(block));
    }
    const StepFigures epoch_figures = figures_of(training_blocks, counting.batch_size, counting.excluded);
    totals.training[*epoch_number].add_rank(epoch_figures, totals.ranks);
  }
  if (!has_epoch) throw failure(file + " has no epoch");
}

}  // namespace

RankFileTotals check_rank_files(Findings& findings, const std::string& folder, const StepCounting& counting) {
  RankFileTotals totals{.ranks = findings.summary().at("num_accelerators").get<uint64_t>()};
  for (uint64_t rank = 0; rank < totals.ranks; ++rank)
    check_rank_file(findings, folder, rank, counting, totals);
  if (path_exists(join_path(folder, rank_file_name(totals.ranks))))
    findings.add(fmt::format("it has the steps of more than {}", counted(totals.ranks, "rank")));
  return totals;
}

}  // namespace feedbench
