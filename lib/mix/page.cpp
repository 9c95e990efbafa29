// A mix's result for people: the terminal's lines and mix.html.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "record.hpp"
#include "report/html.hpp"

namespace feedbench {
namespace {

/// With the line of their sum, that is all that one chart draws.
constexpr size_t kJobsPerChart = 5;

std::string job_label(const MixRecord& record, size_t index) {
  const MixJobRecord& job = record.jobs[index];
  return fmt::format("{}: {}, {}", index + 1, job.workload, counted(job.ranks, job.rank_noun));
}

std::string show_loss(double percent) {
  constexpr double kRoundsToZero = 0.05;
  return fmt::format("{:.1f}%", std::abs(percent) < kRoundsToZero ? 0.0 : percent);
}

std::vector<Strings> loss_rows(const MixRecord& record) {
  std::vector<Strings> rows{{"Job", "Figure", "Alone", "Together", "Lost"}};
  for (size_t index = 0; index < record.jobs.size(); ++index) {
    std::string label = job_label(record, index);
    for (const Loss& loss : record.jobs[index].losses()) {
      // A small rate would otherwise show as 0.00 in both columns.
      const auto show = [&](double value) {
        return value < 1 ? fmt::format("{:.3g}", value) : fmt::format("{:.{}f}", value, loss.alone.decimals);
      };
      rows.push_back(
          {label, loss.alone.label, show(loss.alone.value), show(loss.together), show_loss(loss.percent())});
      label.clear();
    }
  }
  return rows;
}

/// The total, and how each job with a goal has fared.
Strings conclusions(const MixRecord& record) {
  Strings sentences{fmt::format("Together the jobs read and wrote {:.1f} MiB/s, over {}.",
                                record.total_mib_per_second(), format_duration(record.shared_seconds))};
  for (size_t index = 0; index < record.jobs.size(); ++index) {
    const Summary& alone = record.jobs[index].alone.summary;
    const Summary& together = record.jobs[index].together.summary;
    if (!alone.goal) continue;
    const Goal& goal = *alone.goal;
    const std::string target = fmt::format("its {} target of {}", goal.label, goal.show_threshold());
    const std::string when_alone = goal.standing(alone.met_goal, alone.figures, target);
    if (when_alone == goal.standing(together.met_goal, together.figures, target)) {
      sentences.push_back(fmt::format("Alone and together, job {} {}.", index + 1, when_alone));
    } else {
      sentences.push_back(fmt::format("Alone, job {} {}; together it {}.", index + 1, when_alone,
                                      goal.standing(together.met_goal, together.figures, "it")));
    }
  }
  return sentences;
}

/// The rates of the whole seconds in which all jobs ran, each in the middle of its second. That gives all
/// charts one time axis, and leaves out a last fraction of a second, whose rate says little.
std::vector<html::Point> points_of(const std::vector<double>& rates, const MixRecord& record) {
  const size_t seconds = std::max<size_t>(static_cast<size_t>(record.shared_seconds), 1);
  std::vector<html::Point> points;
  for (size_t second = 0; second < std::min(rates.size(), seconds); ++second)
    points.push_back({.x = static_cast<double>(second) + 0.5, .y = rates[second]});
  return points;
}

std::vector<double> total_by_second(const MixRecord& record) {
  std::vector<double> total(static_cast<size_t>(std::ceil(record.shared_seconds)));
  for (const MixJobRecord& job : record.jobs) {
    const std::vector<double>& rates = job.together.mib_by_second;
    for (size_t second = 0; second < std::min(rates.size(), total.size()); ++second)
      total[second] += rates[second];
  }
  return total;
}

/// The charts of the jobs' runs alone, or of those together.
std::string charts_html(const MixRecord& record, MixRun MixJobRecord::* run) {
  std::string charts;
  for (size_t first = 0; first < record.jobs.size(); first += kJobsPerChart) {
    html::Chart chart{.x_label = "seconds since the start", .y_label = "MiB/s"};
    for (size_t index = first; index < std::min(first + kJobsPerChart, record.jobs.size()); ++index)
      chart.lines.push_back({.label = job_label(record, index),
                             .points = points_of((record.jobs[index].*run).mib_by_second, record)});
    if (run == &MixJobRecord::together)
      chart.lines.push_back({.label = "all jobs", .points = points_of(total_by_second(record), record)});
    charts += html::svg(chart);
  }
  return charts;
}

}  // namespace

std::string mix_text(const MixRecord& record) {
  return printable(format_table(loss_rows(record)) + join(conclusions(record), "\n") + "\n");
}

std::string mix_page(const MixRecord& record) {
  const std::string body =
      html::answer(html::paragraphs(conclusions(record))) + html::warnings(record.warnings);
  const std::string cards =
      html::card("What each job lost", html::text_table(loss_rows(record)), html::CardWidth::kWholeRow) +
      html::card("Reads and writes together", charts_html(record, &MixJobRecord::together)) +
      html::card("Reads and writes alone", charts_html(record, &MixJobRecord::alone));
  return html::page(fmt::format("A mix of {}", counted(record.jobs.size(), "job")),
                    body + "<div class=\"grid\">" + cards + "</div>");
}

}  // namespace feedbench
