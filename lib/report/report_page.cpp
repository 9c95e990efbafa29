// The HTML report. `bundle --check` reads the pages of other versions (bundle/check_page.cpp), so the markup
// of the headline figures, the warnings and the tables' rows must stay recognisable.

#include "report_page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "answer.hpp"
#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "base/redactor.hpp"
#include "report/html.hpp"

namespace feedbench {
namespace {

using html::bar;
using html::card;
using html::CardWidth;
using html::Chart;
using html::element;
using html::escape;
using html::Line;

std::string grid(const std::string& cards_html, std::string_view css_class = "grid") {
  return fmt::format("<div class=\"{}\">\n{}</div>\n", css_class, cards_html);
}

std::string capitalized(std::string_view words) {
  std::string text(words);
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::string outcome_cell(std::optional<bool> passed) {
  if (!passed) return element("span", "unknown", "soft");
  return *passed ? element("span", "met", "good") : element("span", "not met", "bad");
}

std::string rules_table(const Result& result) {
  std::vector<Strings> rows{{"Rule", "Status", "Detail"}};
  for (const RuleCheck& check : result.rules.checks)
    rows.push_back({escape(check.name), outcome_cell(check.passed), element("p", check.detail)});
  return html::table(rows);
}

/// The last run's verdict, and each run whose bottleneck was another.
std::string findings_html(const Result& result) {
  const Verdict& verdict = result.runs.back().summary.verdict;
  std::string out;
  if (!verdict.finding.empty()) {
    out = element("p", "Bottleneck: " + verdict.finding) +
          element("p", verdict.evidence + " " + verdict.advice, "soft");
  }
  for (const StoredRun& run : result.runs) {
    const Verdict& own = run.summary.verdict;
    if (own.bottleneck != verdict.bottleneck)
      out += element("p", fmt::format("But in {}: {}", run.name, own.finding));
  }
  return out;
}

/// Adds a point at the next of x = 1, 2, 3, …
void append_point(Line& line, double value) {
  const auto next_x = static_cast<double>(line.points.size() + 1);
  line.points.push_back({.x = next_x, .y = value});
}

/// The item whose `member` equals `name`. If there is none, one is added at the end.
template <class Item>
Item& find_or_add(std::vector<Item>& items, const std::string& name, std::string Item::* member) {
  const auto found = std::ranges::find(items, name, member);
  if (found != items.end()) return *found;
  items.emplace_back();
  items.back().*member = name;
  return items.back();
}

/// Each run continues the line of a named series, and starts a line of its own for a series without a name.
Line& line_for(Chart& chart, const Series& series, const StoredRun& run) {
  if (!series.name.empty()) return find_or_add(chart.lines, series.name, &Line::label);
  chart.lines.push_back({.label = run.name});
  return chart.lines.back();
}

/// A card for each chart that the runs' kind has series for.
std::string series_cards(const Result& result) {
  struct Titled {
    std::string title;
    Chart chart;
  };
  std::vector<Titled> charts;
  for (const StoredRun& run : result.runs) {
    for (const Series& series : run.summary.series) {
      // Without compute time, a chart of AU would only show zeros.
      if (series.percent && run.is_flat_out()) continue;
      Chart& chart = find_or_add(charts, series.chart, &Titled::title).chart;
      chart.x_label = series.x_label;
      chart.y_label = series.y_label;
      chart.target = series.target;
      chart.percent = series.percent;
      Line& line = line_for(chart, series, run);
      for (const double value : series.values) append_point(line, value);
    }
  }
  std::string cards;
  for (const Titled& titled : charts) cards += card(titled.title, html::svg(titled.chart));
  return cards;
}

std::string rate_chart(const Result& result, Operation operation, const char* x_label) {
  Chart chart{.x_label = x_label, .y_label = "MiB/s, measured"};
  for (const StoredRun& run : result.runs) {
    Line line{.label = run.name};
    for (const auto& phase : run.summary.storage[operation].bytes_by_second) {
      // A phase's last second is incomplete, and would show as a false drop.
      for (size_t i = 0; i + 1 < phase.size(); ++i) append_point(line, static_cast<double>(phase[i]) / kMiB);
    }
    chart.lines.push_back(std::move(line));
  }
  return html::svg(chart);
}

/// Each percentile of each latency, from the run in which it was highest.
std::string latency_table(const Result& result) {
  struct Worst {
    std::string name;
    Latency latency;
  };
  std::vector<Worst> worst;
  const auto add = [&](std::string_view key, const Latency& run) {
    if (run.max == 0) return;
    const std::string name = join(split(key, "_"), " ");
    Latency& all = find_or_add(worst, capitalized(name), &Worst::name).latency;
    all = {.p50 = std::max(all.p50, run.p50),
           .p99 = std::max(all.p99, run.p99),
           .p999 = std::max(all.p999, run.p999),
           .max = std::max(all.max, run.max)};
  };
  for (const StoredRun& run : result.runs) {
    const StorageSummary& storage = run.summary.storage;
    for (const auto& [name, latency] : run.summary.latencies) add(name, latency);
    for (const Operation operation : kOperations) add(name_of(operation), storage[operation].latency);
    const auto& requests = storage.requests;
    if (requests) add("first byte", requests->first_byte);
  }
  std::vector<Strings> rows{{"Worst run", "p50", "p99", "p99.9", "max"}};
  for (const auto& [name, latency] : worst) {
    rows.push_back({name, format_duration(latency.p50), format_duration(latency.p99),
                    format_duration(latency.p999), format_duration(latency.max)});
  }
  return html::text_table(rows);
}

/// "2024-08-18 10:45", followed by the time zone if the run recorded one.
std::string start_to_the_minute(const Summary& summary) {
  constexpr size_t kLength = std::string_view("YYYY-MM-DDTHH:MM").size();
  std::string text = summary.start.substr(0, kLength);
  std::ranges::replace(text, 'T', ' ');
  const std::string& zoned = summary.zoned_start;
  if (parse_timestamp(zoned)) text += " " + zoned.substr(zoned.find_last_of("+-Z"));
  return text;
}

/// Each run's own headline figures, except for those that are weighted over the measurements of all runs.
std::string runs_table(const Result& result) {
  Figures columns = result.figures;
  std::erase_if(columns, [&](const Figure& figure) {
    const bool means_nothing = figure.key == kAuFigure && result.first().is_flat_out();
    return figure.label.empty() || figure.measurements > 0 || means_nothing;
  });
  if (columns.empty()) return {};
  std::vector<Strings> rows{{"Run", "Start"}};
  for (const Figure& column : columns) rows.front().push_back(label_of(column));
  for (const StoredRun& run : result.runs) {
    Strings row{run.name, start_to_the_minute(run.summary)};
    for (const Figure& column : columns) {
      const auto value = value_of(run.summary.figures, column.key);
      row.push_back(value ? fmt::format("{:.{}f}", *value, column.decimals) : "");
    }
    rows.push_back(std::move(row));
  }
  return html::text_table(rows);
}

std::string cache_cell(std::optional<bool> served_from_cache) {
  if (!served_from_cache) return "unknown";
  return *served_from_cache ? element("span", "yes", "bad") : "no";
}

std::string cpu_cell(std::optional<double> busy_percentage) {
  if (!busy_percentage) return "unknown";
  return bar(fmt::format("{:.0f}%", *busy_percentage), *busy_percentage / 100);
}

double wait_seconds_per_rank(const HostSummary& host) {
  return host.use.batch_wait_seconds / static_cast<double>(host.ranks);
}

std::string hosts_table(const Summary& summary) {
  // A wait's bar is never full below this, so that negligible waits look small.
  constexpr double kLeastFullWaitSeconds = 1;
  double most_bytes_read = 1;
  double longest_wait = 0;
  for (const HostSummary& host : summary.hosts) {
    most_bytes_read = std::max(most_bytes_read, static_cast<double>(host.use.bytes_read));
    longest_wait = std::max(longest_wait, wait_seconds_per_rank(host));
  }
  // Only a kind that has batches measures a wait for data.
  const bool has_waits = longest_wait > 0;
  const double full_wait = std::max(longest_wait, kLeastFullWaitSeconds);

  Strings heading{"Host", "Ranks", "Read"};
  if (has_waits) heading.emplace_back("Wait for data");
  heading.insert(heading.end(), {"CPU busy", "From cache", "File system", "Kernel"});
  std::vector<Strings> rows{heading};
  for (const HostSummary& host : summary.hosts) {
    const auto bytes_read = static_cast<double>(host.use.bytes_read);
    const double wait = wait_seconds_per_rank(host);
    Strings row{escape(host.hostname), std::to_string(host.ranks),
                bar(format_bytes(bytes_read), bytes_read / most_bytes_read)};
    if (has_waits) row.push_back(bar(format_duration(wait), wait / full_wait));
    row.insert(row.end(), {cpu_cell(host.cpu_busy_percentage), cache_cell(host.served_from_cache),
                           escape(host.mount.type), escape(host.kernel)});
    rows.push_back(std::move(row));
  }
  return html::table(rows);
}

std::string mounts_table(const Summary& summary) {
  double slowest_read = 0;
  for (const MountSummary& mount : summary.mounts)
    slowest_read = std::max(slowest_read, mount.mean_read_seconds);
  std::vector<Strings> rows{{"Mount", "Ranks", "Read", "MiB/s, measured", "Mean read latency"}};
  for (const MountSummary& mount : summary.mounts) {
    const double share = slowest_read > 0 ? mount.mean_read_seconds / slowest_read : 0;
    rows.push_back({escape(mount.path), std::to_string(mount.ranks),
                    format_bytes(static_cast<double>(mount.bytes_read)),
                    fmt::format("{:.1f}", mount.read_mib_per_second),
                    bar(format_duration(mount.mean_read_seconds), share)});
  }
  return html::table(rows);
}

std::string transfers_table(const StorageSummary& storage) {
  std::vector<Strings> rows{{"", "Calls", "Bytes", "MiB/s, measured"}};
  for (const auto& [name, operation] :
       {std::pair("Reads", Operation::kRead), {"Writes", Operation::kWrite}}) {
    const OperationSummary& transfers = storage[operation];
    if (transfers.calls == 0) continue;
    rows.push_back({name, std::to_string(transfers.calls), format_bytes(static_cast<double>(transfers.bytes)),
                    fmt::format("{:.1f}", transfers.mib_per_second)});
  }
  return html::text_table(rows);
}

/// The command that made the run, and its keys that are not at their default.
std::string settings_html(const StoredRun& run) {
  std::vector<Strings> rows{{"Key", "Value"}};
  for (const auto& [key, value] : run.keys)
    rows.push_back({key, is_secret_name(key) ? std::string(kRedacted) : redacted(value)});
  const std::string& command = run.summary.command;
  return (command.empty() ? "" : html::command(command)) + html::text_table(rows);
}

std::string labels_html(const Labels& labels) {
  return labels.empty() ? "" : element("p", "Labels: " + describe_labels(labels));
}

std::string result_section(const Result& result) {
  std::string figures;
  // With the key, `bundle --check` of any later version finds the figure, whatever its label is by then.
  for (const Headline& figure : result.headline()) {
    figures += fmt::format(R"(<div class="card" data-figure="{}">{}{}</div>)", escape(figure.key),
                           element("div", figure.label, "soft"), element("div", figure.text, "big"));
  }
  const StoredRun& last = result.runs.back();
  std::string cards = card("Findings", findings_html(result), CardWidth::kWholeRow);
  cards += card("Settings and command line", settings_html(last));
  cards += card(last.summary.latencies.contains("step") ? "Step times and latencies" : "Latencies",
                latency_table(result));
  cards += series_cards(result);
  cards += card("Throughput over time", rate_chart(result, Operation::kRead, "whole seconds of reading"));
  cards += card("Writes over time", rate_chart(result, Operation::kWrite, "whole seconds of writing"));
  cards += card("Reads and writes, in " + last.name, transfers_table(last.summary.storage));
  cards += card("Runs", runs_table(result));
  if (result.rules.claimed) cards += card("Rules " + result.rules.edition, rules_table(result));
  cards += card("Hosts, in " + last.name, hosts_table(last.summary), CardWidth::kWholeRow);
  cards += card("Mounts, in " + last.name, mounts_table(last.summary), CardWidth::kWholeRow);
  std::string rules_outcome;
  if (result.rules.claimed)
    rules_outcome = element("span", result.describe_rules(), result.meets_rules() ? "good" : "bad");
  return element("h2", result.title()) + "<p>" + escape(result.describe_runs() + ". ") + rules_outcome +
         "</p>" + labels_html(result.identity.labels) + grid(figures, "grid figures") + grid(cards);
}

std::string search_chart(const SearchRecord& search) {
  Chart chart = empty_search_chart(search);
  const auto add = [&](const std::string& label, const SearchRun& run) {
    Line& line = find_or_add(chart.lines, label, &Line::label);
    line.points.push_back(search_point(search.goal, run.load, run.goal_value));
  };
  for (const SearchRun& run : search.trials)
    add(run.tuned_value ? "probes, " + counted(*run.tuned_value, search.tuned_noun) : "probes", run);
  for (const SearchRun& run : search.confirmations) add("full runs", run);
  for (Line& line : chart.lines) std::ranges::sort(line.points);
  return html::svg(chart);
}

std::string search_table(const SearchRecord& search) {
  const Goal& goal = search.goal;
  std::vector<Strings> rows{{"", capitalized(plural(goal.load.noun)),
                             search.tuned_noun.empty() ? "" : capitalized(search.tuned_noun) + "s",
                             goal.label, search.rate_unit, "Bottleneck"}};
  const auto add = [&](const char* label, const SearchRun& run) {
    rows.push_back({label, std::to_string(run.load), run.tuned_value ? std::to_string(*run.tuned_value) : "",
                    goal.show(run.goal_value), fmt::format("{:.0f}", run.rate), run.bottleneck});
  };
  for (const SearchRun& run : search.trials) add("probe", run);
  for (const SearchRun& run : search.confirmations) add("full run", run);
  return html::text_table(rows);
}

std::string search_section(const SearchRecord& search) {
  const auto& maximum = search.maximum;
  const std::string ceiling = search.ceiling ? element("p", "Ceiling: " + search.ceiling->describe()) : "";
  return element("h2", search.workload + ": " + describe_answer(search)) + labels_html(search.labels) +
         element("p", fmt::format("Target: {} {}", search.goal.show_threshold(), search.goal.label)) +
         ceiling + element("p", maximum ? "Limited by: " + maximum->limited_by : "") +
         grid(card("The find-max curve", search_chart(search)) + card("Probes", search_table(search)));
}

std::string remarks_card(std::string_view heading, const std::vector<Remark>& remarks) {
  std::vector<Strings> rows{{"Run", "Why"}};
  for (const auto& [name, reason] : remarks) rows.push_back({name, reason});
  return card(heading, html::text_table(rows), CardWidth::kWholeRow);
}

}  // namespace

std::string report_page(const std::vector<Result>& results, const StoredTree& tree,
                        const std::vector<FoundSearch>& searches, const std::vector<Trend>& trends) {
  // In a history, what has changed from night to night is the answer.
  std::string body = history_html(trends) + answer_html(results, searches);
  body += html::warnings(condensed_warnings(results));
  for (const FoundSearch& search : searches) body += search_section(search.record);
  for (const Result& result : results) body += result_section(result);
  body += grid(remarks_card("Left out", tree.left_out) + remarks_card("Set apart", tree.set_apart));
  return html::page("Storage benchmark report", body);
}

}  // namespace feedbench
