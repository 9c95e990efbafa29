#include "report_page.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "html.hpp"

namespace feedbench {
namespace {

std::string grid(const std::string& cards_html, std::string_view more = {}) {
  return fmt::format("<div class=\"grid{}\">\n{}</div>\n", more, cards_html);
}

std::string capitalized(std::string_view words) {
  std::string text(words);
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::string checks(const Result& result) {
  std::vector<Strings> rows{{"Rule", "Status", "Detail"}};
  for (const RuleCheck& check : result.rules.checks) {
    const std::string mark = !check.passed   ? element("span", "unknown", "soft")
                             : *check.passed ? element("span", "met", "good")
                                             : element("span", "not met", "bad");
    rows.push_back({escape(check.name), mark, element("p", check.detail)});
  }
  return table(rows);
}

std::string findings(const Result& result) {
  const Verdict& verdict = result.runs.back().summary.verdict;
  std::string out;
  if (!verdict.finding.empty()) {
    out = element("p", "Bottleneck: " + verdict.finding) +
          element("p", verdict.evidence + " " + verdict.advice, "soft");
  }
  for (const StoredRun& run : result.runs) {
    if (const Verdict& own = run.summary.verdict; own.bottleneck != verdict.bottleneck)
      out += element("p", fmt::format("But in {}: {}", run.name, own.finding));
  }
  for (const auto& warning : result.warnings())
    out += "<p>" + element("span", "Warning: ", "bad") + escape(warning) + "</p>";
  return out;
}

void extend(Line& line, double value) { line.points.emplace_back(line.points.size() + 1, value); }

/// The item with that name, which is added if it is new.
template <class Item>
Item& item_named(std::vector<Item>& items, const std::string& name, std::string Item::* member) {
  const auto found = std::ranges::find(items, name, member);
  if (found != items.end()) return *found;
  items.emplace_back();
  items.back().*member = name;
  return items.back();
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
      Chart& chart = item_named(charts, series.chart, &Titled::title).chart;
      chart.x_label = series.x_label;
      chart.y_label = series.y_label;
      chart.target = series.target;
      chart.percent = series.percent;
      Line& line = series.name.empty() ? chart.lines.emplace_back(Line{.label = run.name})
                                       : item_named(chart.lines, series.name, &Line::label);
      for (const double value : series.values) extend(line, value);
    }
  }
  std::string cards;
  for (const Titled& titled : charts) cards += card(titled.title, svg(titled.chart));
  return cards;
}

std::string rate_chart(const Result& result, Operation operation, const char* x_label) {
  Chart chart{.x_label = x_label, .y_label = "MiB/s, measured"};
  for (const StoredRun& run : result.runs) {
    Line line{.label = run.name};
    for (const auto& phase : run.summary.storage[operation].bytes_by_second) {
      // A phase's last second is only a part of one.
      for (size_t i = 0; i + 1 < phase.size(); ++i) extend(line, static_cast<double>(phase[i]) / kMiB);
    }
    chart.lines.push_back(std::move(line));
  }
  return svg(chart);
}

std::string latencies(const Result& result) {
  struct Worst {
    std::string name;
    Latency latency;
  };
  std::vector<Worst> worst;
  const auto add = [&](std::string_view name, const Latency& run) {
    if (run.max == 0) return;
    Latency& all = item_named(worst, capitalized(name), &Worst::name).latency;
    all = {.p50 = std::max(all.p50, run.p50),
           .p99 = std::max(all.p99, run.p99),
           .p999 = std::max(all.p999, run.p999),
           .max = std::max(all.max, run.max)};
  };
  for (const StoredRun& run : result.runs) {
    const StorageSummary& storage = run.summary.storage;
    for (const auto& [name, latency] : run.summary.latencies) add(name, latency);
    for (const Operation operation : kOperations) add(name_of(operation), storage[operation].latency);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the same line checks it.
    if (storage.requests) add("first byte", storage.requests->first_byte);
  }
  std::vector<Strings> rows{{"Worst run", "p50", "p99", "p99.9", "max"}};
  for (const auto& [name, latency] : worst) {
    rows.push_back({name, format_duration(latency.p50), format_duration(latency.p99),
                    format_duration(latency.p999), format_duration(latency.max)});
  }
  return text_table(rows);
}

/// Each run's own headline figures, but for those that are pooled.
std::string runs(const Result& result) {
  Figures columns = result.figures;
  std::erase_if(columns,
                [](const Figure& figure) { return figure.label.empty() || figure.measurements > 0; });
  if (columns.empty()) return {};
  std::vector<Strings> rows{{"Run", "Start"}};
  for (const Figure& column : columns) rows.front().push_back(label_of(column));
  for (const StoredRun& run : result.runs) {
    std::string minute = run.summary.start.substr(0, 16);
    std::ranges::replace(minute, 'T', ' ');
    if (const std::string& zoned = run.summary.zoned_start; parse_timestamp(zoned))
      minute += " " + zoned.substr(zoned.find_last_of("+-Z"));
    Strings row{run.name, minute};
    for (const Figure& column : columns) {
      const auto value = value_of(run.summary.figures, column.key);
      row.push_back(value ? fmt::format("{:.{}f}", *value, column.decimals) : "");
    }
    rows.push_back(std::move(row));
  }
  return text_table(rows);
}

std::string cache_cell(std::optional<bool> served_from_cache) {
  if (!served_from_cache) return "unknown";
  return *served_from_cache ? element("span", "yes", "bad") : "no";
}

std::string hosts(const Summary& summary) {
  const auto wait_of = [](const HostSummary& host) {
    return host.use.batch_wait_seconds / static_cast<double>(host.ranks);
  };
  double most_read = 1;
  double most_wait = 0;
  for (const HostSummary& host : summary.hosts) {
    most_read = std::max(most_read, static_cast<double>(host.use.bytes_read));
    most_wait = std::max(most_wait, wait_of(host));
  }
  std::vector<Strings> rows{
      {"Host", "Ranks", "Read", "Wait for data", "CPU busy", "From cache", "File system", "Kernel"}};
  for (const HostSummary& host : summary.hosts) {
    const auto read = static_cast<double>(host.use.bytes_read);
    const auto& busy = host.cpu_busy_percentage;
    rows.push_back({escape(host.hostname), std::to_string(host.ranks),
                    bar(format_bytes(read), read / most_read),
                    bar(format_duration(wait_of(host)), wait_of(host) / std::max(most_wait, 1.0)),
                    busy ? bar(fmt::format("{:.0f}%", *busy), *busy / 100) : "unknown",
                    cache_cell(host.served_from_cache), escape(host.mount.type), escape(host.kernel)});
  }
  // Only a kind that has batches measures that wait.
  constexpr ptrdiff_t kWaitColumn = 3;
  for (Strings& row : rows) {
    if (most_wait == 0) row.erase(row.begin() + kWaitColumn);
  }
  return table(rows);
}

std::string section(const Result& result) {
  std::string figures;
  // With the key, `bundle --check` of any later version finds the figure, whatever its label is by then.
  for (const Headline& figure : result.headline()) {
    figures += fmt::format(R"(<div class="card" data-figure="{}">{}{}</div>)", escape(figure.key),
                           element("div", figure.label, "soft"), element("div", figure.text, "big"));
  }
  const StoredRun& last = result.runs.back();
  std::string cards = series_cards(result);
  cards += card("Throughput over time", rate_chart(result, Operation::kRead, "whole seconds of reading"));
  cards += card("Writes over time", rate_chart(result, Operation::kWrite, "whole seconds of writing"));
  if (result.rules.claimed) cards += card("Rules " + result.rules.edition, checks(result));
  cards += card("Findings", findings(result));
  cards += card("Runs", runs(result));
  cards += card("Latency", latencies(result));
  cards += card("Hosts, in " + last.name, hosts(last.summary), true);
  const std::string standing =
      result.rules.claimed ? element("span", result.standing(), result.counts() ? "good" : "bad") : "";
  return element("h2", result.title()) + "<p>" + escape(result.progress() + ". ") + standing + "</p>" +
         grid(figures, " figures") + grid(cards);
}

std::string search_chart(const SearchRecord& search) {
  const Goal& goal = search.goal;
  Chart chart{.x_label = goal.load.noun + "s",
              .y_label = goal.label + ", " + goal.unit,
              .target = goal.threshold,
              .percent = goal.unit == "%"};
  const auto add = [&](const std::string& label, const Probe& probe) {
    item_named(chart.lines, label, &Line::label).points.emplace_back(probe.load, probe.goal_value);
  };
  for (const Probe& probe : search.probes)
    add(probe.tuned_value ? "probes, " + counted(*probe.tuned_value, search.tuned_noun) : "probes", probe);
  for (const Probe& probe : search.confirmations) add("full runs", probe);
  for (Line& line : chart.lines) std::ranges::sort(line.points);
  return svg(chart);
}

std::string search_table(const SearchRecord& search) {
  const Goal& goal = search.goal;
  std::vector<Strings> rows{{"", capitalized(goal.load.noun) + "s",
                             search.tuned_noun.empty() ? "" : capitalized(search.tuned_noun) + "s",
                             goal.label, search.rate_unit, "Bottleneck"}};
  const auto add = [&](const char* label, const Probe& probe) {
    rows.push_back({label, std::to_string(probe.load),
                    probe.tuned_value ? std::to_string(*probe.tuned_value) : "", goal.show(probe.goal_value),
                    fmt::format("{:.0f}", probe.rate), probe.bottleneck});
  };
  for (const Probe& probe : search.probes) add("probe", probe);
  for (const Probe& probe : search.confirmations) add("full run", probe);
  return text_table(rows);
}

/// Whether a greater load was tried and failed. If not, the search ended at a ceiling and not at a limit.
bool found_limit(const SearchRecord& search, const Maximum& maximum) {
  if (maximum.limited_by == "max_accelerators" || maximum.limited_by == "dataset_size") return false;
  const auto failed_above = [&](const Probe& probe) { return !probe.passed && probe.load > maximum.load; };
  return std::ranges::any_of(search.probes, failed_above) ||
         std::ranges::any_of(search.confirmations, failed_above);
}

std::string search_section(const SearchRecord& search) {
  const auto& maximum = search.maximum;
  std::string answer = "an unfinished search";
  if (maximum)
    answer = (found_limit(search, *maximum) ? "at most " : "at least ") +
             counted(maximum->load, search.goal.load.noun) + search.about_steps();
  if (search.simulated) answer += ", on simulated storage";
  return element("h2", search.workload + ": " + answer) +
         element("p", maximum ? "Limited by: " + maximum->limited_by : "") +
         grid(card("The find-max curve", search_chart(search)) + card("Probes", search_table(search)));
}

std::string remarks_card(std::string_view heading, const std::vector<Remark>& remarks) {
  std::vector<Strings> rows{{"Run", "Why"}};
  for (const auto& [name, reason] : remarks) rows.push_back({name, reason});
  return card(heading, text_table(rows), true);
}

}  // namespace

std::string report_page(const std::vector<Result>& results, const StoredTree& tree,
                        const std::vector<SearchRecord>& searches) {
  std::string body;
  for (const Result& result : results) body += section(result);
  for (const SearchRecord& search : searches) body += search_section(search);
  return page("Storage benchmark report", body + grid(remarks_card("Left out", tree.left_out) +
                                                      remarks_card("Set apart", tree.set_apart)));
}

}  // namespace feedbench
