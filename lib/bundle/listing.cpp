#include "listing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "layout.hpp"
#include "searches.hpp"

namespace feedbench {
namespace {

/// Joins what was run with its start, to the minute, and its labels.
std::string heading_of(const std::string& what, std::string start, const Labels& labels) {
  constexpr size_t kDateAndMinute = std::string_view("2030-01-31T12:00").size();
  std::ranges::replace(start, 'T', ' ');
  Strings parts{what, start.substr(0, kDateAndMinute), describe_labels(labels)};
  std::erase(parts, "");
  return join(parts, "; ");
}

const std::string& start_of(const Summary& summary) {
  return summary.zoned_start.empty() ? summary.start : summary.zoned_start;
}

std::string standing_of(const Result& result) {
  if (result.meets_rules()) return "Counts. " + result.describe_rules();
  Strings names;
  for (const std::string& check : result.failed_checks()) names.push_back(check.substr(0, check.find(':')));
  return fmt::format("Does not count under the {} rules, because of: {}", result.rules.edition,
                     join(names, ", "));
}

Json figures_object(const Result& result) {
  Json figures = Json::object();
  for (const Headline& headline : result.headline()) {
    const Figure* figure = find_figure(result.figures, headline.key);
    Json entry{{"label", headline.label}, {"value", figure->value}, {"unit", figure->unit}};
    if (result.deviations.contains(headline.key)) entry["stdev"] = result.deviations.at(headline.key);
    figures[headline.key] = std::move(entry);
  }
  return figures;
}

std::string answer_of(const SearchFiles& search) {
  const SearchRecord& record = search.record;
  const Goal& goal = record.goal;
  // A search has a verdict only where a load has failed. Without one, higher loads might pass too.
  std::string line =
      fmt::format("At {} {} at {} {}", record.verdict ? "most" : "least",
                  counted(search.maximum.load, goal.load.noun), goal.show_threshold(), goal.label);
  if (search.maximum.load > 0 && !record.confirmations.empty())
    line += "; its full run reached " + goal.show(record.confirmations.back().goal_value);
  return line;
}

}  // namespace

std::string on_one_line(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return printable(std::move(text));
}

std::string ListedItem::text(size_t number) const {
  std::string lines = fmt::format("{:>3}. {}\n", number, on_one_line(heading));
  for (const std::string& detail : details) lines += fmt::format("     {}\n", on_one_line(detail));
  return lines;
}

ListedItem list_result(const Result& result, const std::string& folder) {
  const StoredRun& first = result.first();
  const Summary& summary = first.summary;
  Strings figures;
  for (const Headline& figure : result.headline())
    figures.push_back(fmt::format("{}: {}", figure.label, figure.text));
  return {.heading =
              heading_of(result.title() + ": " + result.describe_runs(), start_of(summary), summary.labels),
          .details = {join(figures, "   "), standing_of(result), "In " + folder},
          .workloads = {first.workload, first.model(), result_folder_name(result)},
          .labels = summary.labels,
          .json = {{"folder", folder},
                   {"division", result.rules.division.spelling},
                   {"counts", result.meets_rules()},
                   {"objections", result.failed_checks()},
                   {"type", "result"},
                   {"title", result.title()},
                   {"workload", first.workload},
                   {"runs", result.runs.size()},
                   {"start", start_of(summary)},
                   {"labels", summary.labels},
                   {"edition", result.rules.edition},
                   {"figures", figures_object(result)}}};
}

ListedItem list_search(const SearchFiles& search, const std::string& folder) {
  const SearchRecord& record = search.record;
  const std::string start =
      record.start.empty() && !search.runs.empty() ? start_of(search.runs.front().summary) : record.start;
  const std::string title = fmt::format("find-max of {}, {}", record.workload, counted(record.hosts, "host"));
  const std::string runs =
      counted(record.trials.size(), "probe") + " and " + counted(search.runs.size(), "full run");
  ListedItem item{.heading = heading_of(title + ": " + runs, start, record.labels),
                  .details = {answer_of(search)},
                  .workloads = {record.workload, record.workload.substr(0, record.workload.rfind('_'))},
                  .labels = record.labels,
                  .json = {{"folder", folder},
                           {"type", "search"},
                           {"title", title},
                           {"workload", record.workload},
                           {"runs", search.runs.size()},
                           {"start", start},
                           {"labels", record.labels},
                           {"probes", record.trials.size()},
                           {"max_accelerators", search.maximum.ranks},
                           {"max_load", search.maximum.load},
                           {"limited_by", search.maximum.limited_by}}};
  if (!search.runs.empty()) {
    const StoredRun& run = search.runs.front();
    item.workloads.push_back(run.model() + "-" + run.accelerator());
  }
  if (record.ceiling) {
    item.details.push_back((record.ceiling->is_reached ? "Ceiling: " : "Ceiling, at least: ") +
                           record.ceiling->describe());
    item.json[kCeilingRateFigure] = record.ceiling->mib_per_second;
    item.json[kCeilingAcceleratorsFigure] = record.ceiling->accelerators;
  }
  item.details.push_back("In " + folder);
  return item;
}

}  // namespace feedbench
