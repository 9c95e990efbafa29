#include "page.hpp"

#include <cmath>
#include <map>

#include "report/html.hpp"

namespace feedbench::fit {
namespace {

struct TimelineLine {
  std::string label;
  double Slice::* amount;
};

std::string timeline_card(const Evidence& job, const std::string& heading, const std::string& unit,
                          double per_unit, const std::vector<TimelineLine>& lines) {
  const std::vector<Slice>& slices = job.seen.timeline;
  const double seconds = static_cast<double>(job.survey.nanoseconds) / kNanosecondsPerSecond /
                         static_cast<double>(slices.size());
  // A step reads in a burst, so slices that are shorter than a second are added up.
  const size_t joined = count_near(ratio(1, seconds), static_cast<double>(slices.size()) / 20);
  html::Chart chart{.x_label = "Seconds", .y_label = unit};
  for (const TimelineLine& line : lines) {
    const Numbers amounts = numbers_of(slices, line.amount);
    if (sum_of(amounts) == 0) continue;
    chart.lines.push_back({.label = line.label});
    for (size_t first = 0; first + joined <= amounts.size(); first += joined) {
      const double amount = mean_of(numbers_of(std::span(amounts).subspan(first, joined), std::identity()));
      chart.lines.back().points.push_back(
          {.x = static_cast<double>(first) * seconds, .y = ratio(amount, seconds) / per_unit});
    }
  }
  return html::card(heading, html::svg(chart));
}

std::string steps_card(const Pace& pace) {
  html::Chart chart{.x_label = "Step",
                    .y_label = "Milliseconds",
                    .lines = {{.label = "Waiting for the batch"}, {.label = "Until it asked for the next"}}};
  for (size_t step = 0; step < pace.turns.size(); ++step) {
    const LoopTurn& turn = pace.turns[step];
    if (turn.begins_pass) continue;
    chart.lines[0].points.push_back({.x = static_cast<double>(step + 1), .y = 1000 * turn.wait});
    chart.lines[1].points.push_back({.x = static_cast<double>(step + 1), .y = 1000 * turn.work});
  }
  return html::card("The training loop's steps", html::svg(chart));
}

/// Counts sizes by their power of two.
std::string sizes_card(const std::string& heading, const std::map<int, double>& counts) {
  const double all = sum_of(numbers_of(counts, [](const auto& entry) { return entry.second; }));
  std::vector<Strings> rows{{"Up to", "Share"}};
  for (const auto& [power, count] : counts)
    rows.push_back({html::escape(format_bytes(std::ldexp(1.0, power))),
                    html::bar(fmt::format("{:.1f}%", 100 * count / all), count / all)});
  return html::card(heading, html::table(rows));
}

int power_above(double bytes) { return static_cast<int>(std::ceil(std::log2(std::max(bytes, 1.0)))); }

std::string sizes_cards(const Evidence& job) {
  std::map<int, double> files;
  for (const double size : job.seen.files.sizes()) ++files[power_above(size)];
  std::map<int, double> reads;
  for (const Visit* visit : job.visits) {
    for (const Read& read : visit->reads) ++reads[power_above(read.bytes)];
  }
  return sizes_card("Sizes of the dataset's files", files) + sizes_card("Sizes of their reads", reads);
}

std::string calls_card(const Survey& survey) {
  using enum EventKind;
  const std::vector<std::pair<const char*, EventKind>> kinds{
      {"Opens", kOpen},    {"Reads", kRead}, {"Writes", kWrite},   {"Syncs", kSync},     {"Stats", kStat},
      {"Listings", kList}, {"Maps", kMap},   {"Renames", kRename}, {"Removals", kRemove}};
  std::vector<Strings> rows{{"Call", "Number"}};
  for (const auto& [name, kind] : kinds) rows.push_back({name, fmt::to_string(survey.count_of(kind))});
  return html::card("All calls, with those on libraries", html::text_table(rows));
}

std::string keys_card(const Draft& draft) {
  const std::string text =
      "<pre style=\"white-space:pre-wrap\">" + html::escape(trim(draft.yaml({}))) + "</pre>";
  return html::card("The fitted workload", text, html::CardWidth::kWholeRow);
}

}  // namespace

std::string page_of(const Evidence& job, const Pace& pace, const Strings& remarks, const Draft& draft) {
  std::string body = html::element("h2", "What the job did");
  for (const std::string& remark : remarks) body += html::element("p", remark);
  body += "<div class=\"grid\">";
  body += timeline_card(job, "Bytes", "MiB/s", kMiB,
                        {{.label = "Read of the dataset", .amount = &Slice::dataset_bytes},
                         {.label = "Read of other files", .amount = &Slice::other_bytes},
                         {.label = "Written", .amount = &Slice::written_bytes}});
  body += timeline_card(
      job, "Opens and stats", "Calls a second", 1,
      {{.label = "Opens", .amount = &Slice::opens}, {.label = "Stats", .amount = &Slice::stats}});
  body += steps_card(pace) + calls_card(job.survey) + sizes_cards(job) + keys_card(draft) + "</div>";
  return html::page("A recorded job", body);
}

}  // namespace feedbench::fit
