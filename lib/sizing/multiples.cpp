#include "multiples.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/json.hpp"
#include "units.hpp"

namespace feedbench {
namespace {

/// How a source is spelled in JSON, and how it completes "… from".
struct SourceNames {
  const char* key;
  const char* words;
};

SourceNames names_of(MeasuredRate::Source source) {
  using enum MeasuredRate::Source;
  switch (source) {
    case kCeiling:
      return {.key = "ceiling", .words = "the ceiling"};
    case kMaximum:
      return {.key = "maximum", .words = "the search's maximum"};
    case kPacedRun:
      return {.key = "paced_run", .words = "the paced run"};
    case kSaves:
    case kTrainingSaves:
      break;
  }
  return {.key = "saves", .words = "the saves"};
}

/// Rounds up to at least 1, but not for the last bits of a division.
double whole_count(double count) {
  constexpr double kRoundingError = 1e-9;
  return std::max(1.0, std::ceil(count * (1 - kRoundingError)));
}

bool is_upper_bound(const Multiple& multiple) { return !multiple.measured.lower_bound_reason.empty(); }

/// `need` completes "the answer leaves out", and `command` would measure it.
std::optional<Multiple> multiple_of(const std::optional<MeasuredRate>& measured, double needed_rate,
                                    const char* need, const char* command, Strings& warnings) {
  if (needed_rate == 0) return std::nullopt;
  if (!measured) {
    warnings.push_back(
        fmt::format("the answer leaves out the {}; add --measured with a result of `{}`", need, command));
    return std::nullopt;
  }
  for (const std::string& doubt : measured->doubts) warnings.push_back(measured->path + " " + doubt);
  return Multiple{.measured = *measured, .factor = needed_rate / measured->bytes_per_second};
}

std::string lines_of(const char* name, const Multiple& multiple) {
  const MeasuredRate& measured = multiple.measured;
  std::string lines =
      fmt::format("{}:      {} × the {} measured on {}\n", name, format_amount(multiple.factor),
                  format_both(measured.bytes_per_second, "/s"), counted(measured.hosts, "client"));
  lines += fmt::format("            from {} in {}{}\n", names_of(measured.source).words, measured.path,
                       measured.runs > 1 ? fmt::format(", as the mean of {} runs", measured.runs) : "");
  if (is_upper_bound(multiple))
    lines += fmt::format("            only a lower bound of the system: {}\n", measured.lower_bound_reason);
  return lines;
}

Json multiple_json(const std::optional<Multiple>& multiple) {
  if (!multiple) return nullptr;
  const MeasuredRate& measured = multiple->measured;
  return {{"result", measured.path},
          {"source", names_of(measured.source).key},
          {"runs", measured.runs},
          {"hosts", measured.hosts},
          {"bytes_per_second", measured.bytes_per_second},
          {"is_lower_bound", is_upper_bound(*multiple)},
          {"multiple", multiple->factor},
          {"clients", whole_json(multiple->clients())}};
}

bool is_set_by_reads(const Multiples& multiples) {
  return multiples.reads && &multiples.larger() == &*multiples.reads;
}

}  // namespace

double Multiple::clients() const { return whole_count(factor * static_cast<double>(measured.hosts)); }

const Multiple& Multiples::larger() const {
  if (reads && saves) return reads->factor >= saves->factor ? *reads : *saves;
  if (reads) return *reads;
  if (saves) return *saves;
  throw std::logic_error("there is no multiple");
}

double Multiples::clients() const {
  return std::max(reads ? reads->clients() : 0, saves ? saves->clients() : 0);
}

Multiples multiples_of(const MeasuredSystem& system, const SizedJob& sized, const StorageNeeds& needs,
                       SizingRemarks& remarks) {
  Multiples multiples{
      .reads = multiple_of(system.reads, needs.job.read_bytes, "reads", "run --flat-out", remarks.warnings),
      .saves = multiple_of(system.saves, needs.job.write_bytes, "saves", "checkpoint", remarks.warnings)};
  if (!multiples.reads && !multiples.saves) {
    throw usage_error(
        "--measured gives no rate of anything that this job does",
        "give a result of `run --flat-out` for reads, or of `checkpoint` with --checkpoint-model for saves");
  }
  multiples.is_partial =
      (!multiples.reads && needs.job.read_bytes > 0) || (!multiples.saves && needs.job.write_bytes > 0);
  remarks.assumptions.emplace_back(
      "Linear scaling: N such systems deliver N times as much, and a client carries what it did in the "
      "measurement. The measured system's capacity is not known.");
  if (multiples.reads && multiples.saves && sized.demand.saves && sized.demand.saves->in_background) {
    remarks.assumptions.push_back(
        fmt::format("The system can read and save at these rates at once. If not, it takes {} × the system.",
                    format_amount(multiples.reads->factor + multiples.saves->factor)));
  }
  if (multiples.clients() > static_cast<double>(sized.scale.hosts)) {
    remarks.warnings.push_back(
        fmt::format("the job has only {}, so each must carry more than a measured client did",
                    counted(sized.scale.hosts, "host")));
  }
  return multiples;
}

std::string multiples_text(const Multiples& multiples) {
  std::string text;
  if (multiples.reads) text += lines_of("Reads", *multiples.reads);
  if (multiples.saves) text += lines_of("Saves", *multiples.saves);
  const Multiple& larger = multiples.larger();
  return text + fmt::format(
                    "Needed:     {}{:.0f} × the measured system, set by the {}{}, and {:.0f} such client{}, "
                    "assuming linear scaling\n",
                    is_upper_bound(larger) && !multiples.is_partial ? "at most " : "",
                    whole_count(larger.factor), is_set_by_reads(multiples) ? "reads" : "saves",
                    multiples.is_partial ? " alone" : "", multiples.clients(),
                    multiples.clients() == 1 ? "" : "s");
}

Json multiples_json(const Multiples& multiples) {
  const Multiple& larger = multiples.larger();
  return {{"assumes_linear_scaling", true},
          {"multiple", larger.factor},
          {"systems", whole_json(whole_count(larger.factor))},
          {"clients", whole_json(multiples.clients())},
          {"set_by", is_set_by_reads(multiples) ? "reads" : "saves"},
          {"is_upper_bound", is_upper_bound(larger) && !multiples.is_partial},
          {"reads", multiple_json(multiples.reads)},
          {"saves", multiple_json(multiples.saves)}};
}

}  // namespace feedbench
