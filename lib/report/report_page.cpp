#include "report_page.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "html.hpp"

namespace feedbench {
namespace {

std::string grid(const std::string& cards_html, std::string_view more = {}) {
  return fmt::format("<div class=\"grid{}\">\n{}</div>\n", more, cards_html);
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
  const StoredRun& last = result.runs.back();
  std::string out;
  if (!last.text("/verdict/finding").empty()) {
    out = element("p", "Bottleneck: " + last.text("/verdict/finding")) +
          element("p", last.text("/verdict/evidence") + " " + last.text("/verdict/advice"), "soft");
  }
  for (const auto& warning : result.warnings())
    out += "<p>" + element("span", "Warning: ", "bad") + escape(warning) + "</p>";
  return out;
}

std::string au_chart(const Result& result) {
  Chart chart{.x_label = "epoch", .y_label = "AU, %", .percent = true};
  if (const auto& settings = result.first().settings) chart.target = 100 * settings->resolve("/").au_target;
  for (const StoredRun& run : result.runs) {
    Line& line = chart.lines.emplace_back(Line{run.name, {}});
    for (const double au : run.au) line.points.emplace_back(line.points.size() + 1, au);
  }
  return svg(chart);
}

std::string throughput_chart(const Result& result) {
  Chart chart{"whole seconds of reading", "MiB/s, measured", {}};
  for (const StoredRun& run : result.runs) {
    Line& line = chart.lines.emplace_back(Line{run.name, {}});
    for (const Json& epoch : run.list("/storage/bytes_by_epoch_and_second")) {
      // An epoch's last second is only a part of one.
      for (size_t i = 0; i + 1 < member_list(epoch, "").size(); ++i)
        line.points.emplace_back(line.points.size() + 1, member_number(epoch[i], "") / kMiB);
    }
  }
  return svg(chart);
}

std::string transfers_chart(const Result& result) {
  Chart chart{"checkpoint", "GiB/s", {{"saves", {}}, {"loads", {}}}};
  for (const StoredRun& run : result.runs) {
    for (Line& line : chart.lines) {
      for (const Json& one : run.list(("/checkpoints/" + line.label).c_str()))
        line.points.emplace_back(line.points.size() + 1, member_number(one, "GB_per_second"));
    }
  }
  return svg(chart);
}

std::string latencies(const Result& result) {
  std::vector<Strings> rows{{"Worst run", "p50", "p99", "p99.9", "max"}};
  for (const auto& [label, key] : {std::pair("Open", "open_latency_seconds"),
                                   {"Read", "read_latency_seconds"},
                                   {"First byte", "time_to_first_byte_seconds"}}) {
    Strings row{label};
    double worst = 0;
    for (const char* share : {"p50", "p99", "p99.9", "max"}) {
      worst = 0;
      for (const StoredRun& run : result.runs)
        worst = std::max(worst, run.number(fmt::format("/storage/{}/{}", key, share).c_str()));
      row.push_back(format_duration(worst));
    }
    if (worst > 0) rows.push_back(row);
  }
  return text_table(rows);
}

std::string runs(const Result& result) {
  std::vector<Strings> rows{{"Run", "Start", "AU, %", "Samples/s", "MiB/s"}};
  for (const StoredRun& run : result.runs) {
    if (!run.trains()) continue;
    std::string start = run.start.substr(0, 16);
    std::ranges::replace(start, 'T', ' ');
    rows.push_back({run.name, start, fmt::format("{:.2f}", run.au_mean),
                    fmt::format("{:.1f}", run.samples_per_second),
                    fmt::format("{:.1f}", run.mib_per_second)});
  }
  return text_table(rows);
}

std::string hosts(const StoredRun& run) {
  const auto each = [](const Json& host, const char* key) {
    return member_number(host, key) / std::max(member_number(host, "ranks"), 1.0);
  };
  double most_read = 0;
  double most_wait = 1;
  for (const Json& host : run.list("/hosts")) {
    most_read = std::max(most_read, member_number(host, "bytes_read"));
    most_wait = std::max(most_wait, each(host, "batch_wait_seconds"));
  }
  std::vector<Strings> rows{
      {"Host", "Ranks", "Read", "Wait for data", "CPU busy", "From cache", "File system", "Kernel"}};
  for (const Json& host : run.list("/hosts")) {
    const double busy = member_number(host, "cpu_busy_percentage", -1);
    const std::string cached = member_text(host, "served_from_cache");
    rows.push_back(
        {escape(member_text(host, "hostname")), escape(member_text(host, "ranks")),
         bar(format_bytes(member_number(host, "bytes_read")), member_number(host, "bytes_read") / most_read),
         bar(format_duration(each(host, "batch_wait_seconds")), each(host, "batch_wait_seconds") / most_wait),
         busy < 0 ? "unknown" : bar(fmt::format("{:.0f}%", busy), busy / 100),
         cached == "true"    ? element("span", "yes", "bad")
         : cached == "false" ? "no"
                             : "unknown",
         escape(member_text(host, "file_system/type")), escape(member_text(host, "kernel"))});
  }
  return table(rows);
}

std::string section(const Result& result) {
  std::string figures;
  for (const auto& [label, value] : result.headline())
    figures +=
        "<div class=\"card\">" + element("div", label, "soft") + element("div", value, "big") + "</div>";
  return element("h2", result.title()) + "<p>" + escape(result.progress() + ". ") +
         element("span", standing(result), result.counts() ? "good" : "bad") + "</p>" +
         grid(figures, " figures") +
         grid(card("AU by epoch", au_chart(result)) + card("Throughput over time", throughput_chart(result)) +
              card("Checkpoints", transfers_chart(result)) +
              card("Rules " + result.rules.edition, checks(result)) + card("Findings", findings(result)) +
              card("Runs", runs(result)) + card("Latency", latencies(result)) +
              card("Hosts, in " + result.runs.back().name, hosts(result.runs.back()), true));
}

std::string search_section(const Json& search) {
  Chart chart{"accelerators", "AU, %", {}, member_number(search, "au_target_percentage"), true};
  std::vector<Strings> rows{{"", "Accelerators", "Threads", "AU, %", "MiB/s", "Bottleneck"}};
  std::map<std::string, Line> lines;
  for (const std::string kind : {"probes", "confirmations"}) {
    for (const Json& probe : member_list(search, kind.c_str())) {
      const std::string threads = member_text(probe, "read_threads");
      lines[kind == "probes" ? "probes, " + threads + " threads" : "full runs"].points.emplace_back(
          member_number(probe, "accelerators"), member_number(probe, "au_percentage"));
      rows.push_back({kind == "probes" ? "probe" : "full run", member_text(probe, "accelerators"), threads,
                      fmt::format("{:.1f}", member_number(probe, "au_percentage")),
                      fmt::format("{:.0f}", member_number(probe, "MB_per_second")),
                      member_text(probe, "bottleneck")});
    }
  }
  for (auto& [label, line] : lines) {
    std::ranges::sort(line.points);
    chart.lines.push_back({label, line.points});
  }
  const std::string most = member_text(search, "max_accelerators");
  return element("h2",
                 fmt::format("{}: {}", member_text(search, "workload"),
                             most.empty() ? "an unfinished search" : "at most " + most + " accelerators")) +
         element("p", most.empty() ? "" : "Limited by: " + member_text(search, "limited_by")) +
         grid(card("The find-max curve", svg(chart)) + card("Probes", text_table(rows)));
}

}  // namespace

std::string report_page(const std::vector<Result>& results, const StoredTree& tree,
                        const std::vector<Json>& searches) {
  std::string body;
  for (const Result& result : results) body += section(result);
  for (const Json& search : searches) body += search_section(search);
  std::vector<Strings> rows{{"Run", "Why"}};
  for (const auto& [name, reason] : tree.left_out) rows.push_back({name, reason});
  return page("Storage benchmark report", body + grid(card("Left out", text_table(rows), true)));
}

}  // namespace feedbench
