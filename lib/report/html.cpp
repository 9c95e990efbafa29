#include "report/html.hpp"

#include <fmt/format.h>

#include <set>

#include "base/version.hpp"

namespace feedbench::html {
namespace {

constexpr std::string_view kStyle = R"css(
:root { color-scheme: light dark; --back: #f5f6f8; --card: #fff; --ink: #1b2430; --soft: #5d6978; --rule: #e0e4ea;
  --good: #17784a; --bad: #b3362b; --bar: #c5d9f5; --accent: #2f6fce; }
@media (prefers-color-scheme: dark) { :root { --back: #14181e; --card: #1d232b; --ink: #e7ebf0; --soft: #9aa6b5;
  --rule: #313a46; --good: #5cc592; --bad: #f08b80; --bar: #2c4a75; } }
body { margin: 0 auto; padding: 16px; max-width: 1180px; background: var(--back); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 4px 0; font-size: 14px; color: var(--soft); } h2 { margin: 18px 0 2px; font-size: 26px; }
h3 { margin: 0 0 8px; font-size: 15px; } p { margin: 4px 0; }
.grid { display: grid; gap: 12px; margin: 12px 0; grid-template-columns: repeat(auto-fit, minmax(min(100%, 460px), 1fr)); }
.figures { grid-template-columns: repeat(auto-fit, minmax(min(100%, 160px), 1fr)); }
.card { min-width: 0; padding: 14px; background: var(--card); border: 1px solid var(--rule); border-radius: 8px; }
.wide { grid-column: 1 / -1; } .big { font-size: clamp(17px, 3.4vw, 24px); font-weight: 600; }
.soft, th, footer { color: var(--soft); } .good { color: var(--good); } .bad { color: var(--bad); }
.good, .bad { font-weight: 600; } td .good, td .bad, td .soft { white-space: nowrap; }
.scroll { overflow: auto; max-height: 480px; }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th { position: sticky; top: 0; background: var(--card); font-weight: 500; }
th, td { padding: 4px 12px 4px 0; text-align: left; vertical-align: top; border-bottom: 1px solid var(--rule); }
tr:has(.bar) td { white-space: nowrap; } td p { margin: 0; overflow-wrap: anywhere; }
.bar { display: block; min-width: 80px; padding-left: 4px; white-space: nowrap;
  background: linear-gradient(var(--bar), var(--bar)) no-repeat; }
svg { display: block; width: 100%; max-height: 300px; } svg text { fill: var(--soft); font-size: 12px; }
.key { margin-right: 14px; font-size: 13px; } footer { margin: 20px 0; font-size: 13px; }
section { margin: 10px 0; padding: 12px 16px; background: var(--card); border: 1px solid var(--rule);
  border-left: 5px solid var(--accent); border-radius: 8px; }
.name { margin-top: 10px; font-size: clamp(20px, 4vw, 26px); font-weight: 700; } .name:first-child { margin-top: 0; }
.lead { font-size: clamp(16px, 3vw, 20px); font-weight: 600; } section .soft { font-size: 13px; }
code { display: block; margin: 6px 0; font-size: 13px; } ul { margin: 4px 0; padding-left: 20px; }
.stack td { padding: 8px 12px 8px 0; overflow-wrap: anywhere; } .stack tr:has(.bar) td { white-space: normal; }
.stack td .soft, .stack td .good, .stack td .bad { white-space: normal; } .stack small { display: block; color: var(--soft); }
.stack td:first-child::first-letter { text-transform: uppercase; }
.stack th { position: static; } .stack td:first-child { min-width: 8em; font-weight: 600; } .stack td:first-child small { font-weight: 400; }
@media screen and (max-width: 700px) { .stack, .stack tbody, .stack tr { display: block; } .stack tr:first-child { display: none; }
  .stack tr { padding: 8px 0; border-bottom: 1px solid var(--rule); } .stack td { display: block; padding: 2px 0; border: 0; }
  .stack td[data-heading] { display: grid; grid-template-columns: 6.5em minmax(0, 1fr); gap: 8px; }
  .stack td[data-heading]::before { content: attr(data-heading); color: var(--soft); } }
@page { margin: 14mm; }
@media print { :root { color-scheme: light; --back: #fff; --card: #fff; --ink: #000; --soft: #444; --rule: #ccc;
    --good: #17784a; --bad: #b3362b; --bar: #c5d9f5; }
  body { padding: 0; max-width: none; font-size: 13px; print-color-adjust: exact; } table { font-size: 12px; }
  .scroll { overflow: visible; max-height: none; } th { position: static; } h2, h3 { break-after: avoid; }
  .grid:not(.figures) { display: block; } .grid:not(.figures) > .card { margin-bottom: 10px; }
  .figures { grid-template-columns: repeat(auto-fit, minmax(120px, 1fr)); }
  section, tr, .card:has(svg), .figures .card { break-inside: avoid; } svg { max-height: 220px; } }
)css";

constexpr std::string_view kAnswerEnd = "</section>\n";
constexpr const char* kAuNote =
    "AU is accelerator utilization: the share of their time in which the accelerators (GPUs) compute, and do "
    "not "
    "wait for data.";

/// Whether AU stands in the text as a word.
bool speaks_of_au(std::string_view html) { return has(split(html, " <>,.:;()\n"), "AU"); }

}  // namespace

std::string escape(std::string_view text) {
  constexpr std::string_view kSpecialCharacters = "<>&\"'";
  std::string out;
  for (const char c : text) {
    if (kSpecialCharacters.find(c) == std::string_view::npos) {
      out += c;
    } else {
      out += fmt::format("&#{};", int{c});
    }
  }
  return out;
}

std::string element(std::string_view tag, std::string_view text, std::string_view css_class) {
  const std::string attribute = css_class.empty() ? "" : fmt::format(" class=\"{}\"", css_class);
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, escape(text));
}

std::string paragraphs(const Strings& texts, std::string_view css_class) {
  std::string out;
  for (const std::string& text : texts) out += element("p", text, css_class);
  return out;
}

std::string warnings(const Strings& texts) {
  std::set<std::string> said;
  std::string out;
  for (const std::string& text : texts) {
    if (said.contains(text)) continue;
    said.insert(text);
    out += "<p>" + element("span", "Warning: ", "bad") + escape(text) + "</p>";
  }
  return out;
}

std::string answer(std::string_view body_html) { return fmt::format("<section>{}{}", body_html, kAnswerEnd); }

std::string command(std::string_view line) { return element("code", line); }

std::string page(std::string_view title, std::string_view body_html) {
  std::string body(body_html);
  const size_t answer_end = body.find(kAnswerEnd);
  if (answer_end != std::string::npos && speaks_of_au(body))
    body.insert(answer_end, element("p", kAuNote, "soft"));
  return fmt::format(
      "<!doctype html>\n"
      "<html lang=\"en\">\n"
      "<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<title>{title}</title>\n"
      "<style>{style}</style>\n"
      "<h1>{title}</h1>\n"
      "{body}\n"
      "<footer>{signature} {version}. This is not an official MLPerf result.</footer>\n"
      "</html>\n",
      fmt::arg("title", escape(title)), fmt::arg("style", kStyle), fmt::arg("body", body),
      fmt::arg("signature", kSignature), fmt::arg("version", escape(version())));
}

std::string card(std::string_view heading, std::string_view body_html, CardWidth width) {
  if (body_html.empty()) return {};
  const char* css_class = width == CardWidth::kWholeRow ? "card wide" : "card";
  return fmt::format("<div class=\"{}\">{}{}</div>\n", css_class, element("h3", heading), body_html);
}

std::string table(const std::vector<Strings>& rows_html) {
  if (rows_html.size() < 2) return {};
  std::string out = "<div class=\"scroll\"><table>\n";
  for (size_t row = 0; row < rows_html.size(); ++row) {
    const char* tag = row == 0 ? "th" : "td";
    out += "<tr>";
    for (const auto& cell : rows_html[row]) out += fmt::format("<{0}>{1}</{0}>", tag, cell);
    out += "</tr>\n";
  }
  return out + "</table></div>";
}

std::string text_table(std::vector<Strings> rows) {
  for (Strings& row : rows) {
    for (auto& cell : row) cell = escape(cell);
  }
  return table(rows);
}

std::string stacking_table(const Strings& headings, const std::vector<Strings>& rows_html) {
  std::string out = "<table class=\"stack\">\n<tr>";
  for (const std::string& heading : headings) out += element("th", heading);
  out += "</tr>\n";
  for (const Strings& row : rows_html) {
    out += fmt::format("<tr><td>{}</td>", row.front());
    for (size_t column = 1; column < row.size(); ++column) {
      out += fmt::format(R"(<td data-heading="{}"><div>{}</div></td>)", escape(headings.at(column)),
                         row[column]);
    }
    out += "</tr>\n";
  }
  return out + "</table>";
}

std::string bar(std::string_view text, double share) {
  // A share that is not a number, as from 0 / 0, gives an empty bar.
  const double percent = share > 0 ? 100 * std::min(share, 1.0) : 0;
  return fmt::format(R"(<span class="bar" style="background-size:{:.1f}% 100%">{}</span>)", percent,
                     escape(text));
}

}  // namespace feedbench::html
