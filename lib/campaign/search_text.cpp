#include "search_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace feedbench {
namespace {

/// What a value of `limited_by` means for the storage.
struct LimitSentence {
  std::string_view limited_by;
  const char* sentence;
};

/// The keys are stored spellings and not an enum, since each kind of benchmark may name bottlenecks of its
/// own.
constexpr std::array<LimitSentence, 7> kLimitSentences{{
    {"storage", "The storage set the limit."},
    {kLimitedByFlag, "--max-accelerators set the limit, not the storage."},
    {kLimitedBySpace, "The free space set the limit, not the storage's speed."},
    {"prefill",
     "Computing the prompts set the limit, not the storage: raise the target or the prefill speed."},
    {"unclear", "The measurements do not settle what set the limit."},
    {"uneven_compute", "The storage did not set the limit, and may feed more."},
    {"pause", "The storage did not set the limit, and may feed more."},
}};

/// Any bottleneck that the table lacks is taken to lie with the clients.
std::string limit_sentence(const std::string& limited_by, const std::optional<LoadLimit>& limit) {
  if (limit && limited_by == limit->name) return limit->explanation;
  for (const LimitSentence& row : kLimitSentences) {
    if (row.limited_by == limited_by) return row.sentence;
  }
  return "The clients set the limit (" + limited_by + "), not the storage, which may feed more.";
}

std::string cache_words(const SearchRun& run) {
  return fmt::format("{}{}", run.reread ? ", on files read before" : "", run.cached ? ", from a cache" : "");
}

}  // namespace

std::string run_line(const SearchRecord& search, const SearchRun& run, const std::string& kind_words) {
  const Goal& goal = search.goal;
  // The output calls a trial a probe, as find-max.json and the flag --probe-time do.
  const char* sort_of_run = run.folder ? "Full run" : "Probe";
  std::string line = fmt::format("{} with {}", sort_of_run, counted(run.load, goal.load.noun));
  if (run.tuned_value) line += ", " + counted(*run.tuned_value, search.tuned_noun);
  line += fmt::format(": {} {}{}", goal.label, goal.show(run.goal_value), kind_words);
  if (!search.rate_unit.empty()) line += fmt::format(", {:.0f} {}", run.rate, search.rate_unit);
  line += run.passed ? ": passes" : fmt::format(": fails ({})", run.bottleneck);
  if (!run.steady) line += ", not steady";
  return line + cache_words(run) + "\n";
}

std::string flat_out_line(const Ceiling& measured, const SearchRun& run) {
  return fmt::format("Flat out with {}: {:.0f} MiB/s, enough for {:.2f}{}\n",
                     counted(measured.ranks, "accelerator"), measured.mib_per_second, measured.accelerators,
                     cache_words(run));
}

std::string ceiling_line(const SearchRecord& search) {
  if (!search.ceiling) return {};
  const Ceiling& ceiling = *search.ceiling;
  if (ceiling.is_cached) return fmt::format("Ceiling, of a client's cache: {}\n", ceiling.describe());
  if (ceiling.is_reached) return fmt::format("Ceiling: {}\n", ceiling.describe());
  return fmt::format("Ceiling, as far as the readers of {} show: {}\n", counted(ceiling.ranks, "accelerator"),
                     ceiling.describe());
}

std::string answer_lines(const SearchRecord& search, const Maximum& maximum,
                         const std::optional<LoadLimit>& limit) {
  const Goal& goal = search.goal;
  // A search has a verdict only where a load has failed. Without one, higher loads might pass too.
  const char* bound = search.verdict ? "most" : "least";
  const char* verb = maximum.load == 1 ? "meets" : "meet";
  std::string line = fmt::format("At {} {} {} {} {}", bound, counted(maximum.load, goal.load.noun), verb,
                                 goal.show_threshold(), goal.label);
  line += search.load_spacing_note();
  if (maximum.tuned_value)
    line += fmt::format(", with {} each", counted(*maximum.tuned_value, search.tuned_noun));
  if (maximum.load > 0) line += "; a full run confirms it";
  if (search.simulated) line += ", on simulated storage";
  return fmt::format("{}.\n{}\n", line, limit_sentence(maximum.limited_by, limit));
}

std::string cause_lines(const SearchRecord& search, uint64_t failed_load) {
  if (!search.verdict || search.verdict->finding.empty()) return {};
  const Verdict& verdict = *search.verdict;
  std::string lines =
      fmt::format("Cause, with {}: {}\n", counted(failed_load, search.goal.load.noun), verdict.finding);
  if (!verdict.evidence.empty()) lines += "  " + verdict.evidence + "\n";
  // The verdict's other advice is to run find-max or --explain, which the search has just done.
  if (verdict.more_in_flight_helps == false) lines += "  More threads will not help.\n";
  if (verdict.more_in_flight_helps == true) lines += "  " + verdict.advice + "\n";
  return lines;
}

std::string cache_lines(const SearchRecord& search) {
  std::string lines;
  const auto rereads = std::ranges::count_if(search.trials, &SearchRun::reread);
  if (rereads > 0) {
    lines += fmt::format(
        "The dataset is too small to give each probe files of its own: {} of {} read some again, which the "
        "cache of a file system (ZFS, GPFS) or of a server may have held.\n",
        rereads, counted(search.trials.size(), "probe"));
  }
  const bool is_answer_cached = !search.confirmations.empty() && search.confirmations.back().passed &&
                                search.confirmations.back().cached;
  if (is_answer_cached) lines += "A client's cache served the full run, so the storage may feed fewer.\n";
  if (!lines.empty()) lines += "  Generate more files, or clear such a cache with --before-epoch COMMAND.\n";
  return lines;
}

}  // namespace feedbench
