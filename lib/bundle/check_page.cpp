// Checks an HTML report that another version wrote, and that this version cannot make again byte for byte.
// Its wording may differ, but not its figures or outcomes. The page is one of feedbench's own, whose markup
// is plain enough to be searched as text.

#include <fmt/format.h>

#include <cctype>
#include <set>

#include "base/json.hpp"
#include "check.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

/// Each piece of `text` that stands between an `opening` and the next `closing`.
Strings pieces_between(std::string_view text, std::string_view opening, std::string_view closing) {
  Strings pieces;
  size_t found = text.find(opening);
  while (found != std::string_view::npos) {
    const size_t begin = found + opening.size();
    const size_t end = std::min(text.find(closing, begin), text.size());
    pieces.emplace_back(text.substr(begin, end - begin));
    found = text.find(opening, begin);
  }
  return pieces;
}

/// The text that ends the markup at the start of `html`. Charts and style sheets are skipped whole.
std::string_view end_of_markup(std::string_view html) {
  if (html.starts_with("<svg")) return "</svg>";
  if (html.starts_with("<style")) return "</style>";
  return ">";
}

/// What a reader sees of HTML outside its charts: the pieces of text between its tags.
Strings visible_texts(std::string_view html) {
  Strings texts;
  while (!html.empty()) {
    const size_t tag = std::min(html.find('<'), html.size());
    const std::string_view text = trim(html.substr(0, tag));
    if (!text.empty()) texts.emplace_back(text);
    html.remove_prefix(tag);
    const std::string_view end = end_of_markup(html);
    const size_t after = html.find(end);
    html.remove_prefix(after == std::string_view::npos ? html.size() : after + end.size());
  }
  return texts;
}

/// The numbers in the texts, as sequences of digits and points without a final point. The digits of a
/// character reference such as &#39; are no number.
Strings numbers_among(const Strings& texts) {
  constexpr std::string_view kDigits = "0123456789";
  Strings numbers;
  for (const std::string_view text : texts) {
    size_t begin = text.find_first_of(kDigits);
    while (begin != std::string_view::npos) {
      const size_t end = std::min(text.find_first_not_of("0123456789.", begin), text.size());
      std::string_view number = text.substr(begin, end - begin);
      while (number.ends_with('.')) number.remove_suffix(1);
      const bool is_reference = text.substr(0, begin).ends_with("&#");
      if (!is_reference) numbers.emplace_back(number);
      begin = text.find_first_of(kDigits, end);
    }
  }
  return numbers;
}

/// Whether `part` is `whole` with some items left out.
bool is_subsequence(const Strings& part, const Strings& whole) {
  size_t found = 0;
  for (const std::string& item : whole) {
    if (found < part.size() && part[found] == item) ++found;
  }
  return found == part.size();
}

/// Each headline card must show a figure of the result. The first release's page names a figure only by its
/// label; later pages give its key too.
void check_headline(const std::string& page, const Result& result, Strings& faults) {
  const std::vector<Headline> headline = result.headline();
  size_t shown = 0;
  for (const std::string& card : pieces_between(page, "<div class=\"card\"", "</div></div>")) {
    if (!contains(card, "class=\"big\"")) continue;
    ++shown;
    const Strings keys = pieces_between(card, "data-figure=\"", "\"");
    // The piece begins inside the card's opening tag. Its texts are the label and the value.
    const Strings texts = visible_texts("<" + card);
    const auto is_shown = [&](const Headline& figure) {
      if (figure.text != texts.back()) return false;
      if (!keys.empty()) return figure.key == keys.front();
      const Figure* original = find_figure(result.figures, figure.key);
      return original != nullptr && original->label == texts.front();
    };
    if (texts.size() != 2 || std::ranges::none_of(headline, is_shown))
      faults.push_back(fmt::format("it shows `{}`", join(texts, ": ")));
  }
  if (shown == 0 && !headline.empty()) faults.emplace_back("it shows no figure");
}

/// The page must have the title, and say of the rules what the stored JSON report says.
void check_title_and_rules(const Strings& texts, const std::string& title, const Json& stored_result,
                           Strings& faults) {
  const std::string edition = member_text(stored_result, "edition");
  const std::string rules_sentence = member_text(stored_result, "counts") == "true"
                                         ? fmt::format("Meets the {} rules, in the {} division", edition,
                                                       member_text(stored_result, "division"))
                                         : fmt::format("Does not meet the {} rules", edition);
  for (const std::string& needed : {rules_sentence, title}) {
    // A text with these characters is escaped in the page, and so cannot be found as it is.
    const bool is_escaped = needed.find_first_of("<>&\"'") != std::string::npos;
    if (!is_escaped && !has(texts, needed)) faults.push_back(fmt::format("it does not say `{}`", needed));
  }
  for (const std::string& text : texts) {
    if (text.starts_with("Meets the ") && text != rules_sentence)
      faults.push_back(fmt::format("it says `{}`", text));
  }
}

/// The word that the page must show for each check of the stored JSON report, by the check's name.
std::map<std::string, std::string> expected_outcomes(const Json& stored_result) {
  const std::map<std::string, std::string> words{{"true", "met"}, {"false", "not met"}};
  std::map<std::string, std::string> outcomes;
  for (const Json& check : member_list(stored_result, "checks")) {
    const std::string passed = member_text(check, "passed");
    outcomes[member_text(check, "name")] = words.contains(passed) ? words.at(passed) : "unknown";
  }
  return outcomes;
}

/// The cells of a page's table rows, by the text of each row's first cell.
using RowsByName = std::multimap<std::string, Strings>;

RowsByName rows_by_name(const std::string& page) {
  RowsByName rows;
  for (const std::string& row : pieces_between(page, "<tr>", "</tr>")) {
    const Strings cells = visible_texts(row);
    if (!cells.empty()) rows.emplace(cells.front(), cells);
  }
  return rows;
}

/// Whether a computed row of the same name has all the numbers of `cells`, in their order. The two must also
/// agree on "yes", which a host's row has when a cache served its reads.
bool has_matching_row(const RowsByName& computed_rows, const Strings& cells) {
  const auto [first, last] = computed_rows.equal_range(cells.front());
  return std::any_of(first, last, [&](const auto& computed) {
    const bool same_cache = has(cells, "yes") == has(computed.second, "yes");
    return same_cache && is_subsequence(numbers_among(cells), numbers_among(computed.second));
  });
}

/// A row of the rules must have the outcome in the stored JSON report, and any other row must match a row of
/// the computed page.
void check_rows(const std::string& page, const std::string& computed, const Json& stored_result,
                Strings& faults) {
  std::map<std::string, std::string> unseen_outcomes = expected_outcomes(stored_result);
  const RowsByName computed_rows = rows_by_name(computed);
  const bool has_waits = contains(computed, ">Wait for data<");
  for (const std::string& row : pieces_between(page, "<tr>", "</tr>")) {
    Strings cells = visible_texts(row);
    // The first release showed a wait for data even where there are no batches to wait for.
    if (!has_waits) std::erase(cells, "0 us");
    if (cells.size() < 2 || row.starts_with("<th>")) continue;
    bool agrees = false;
    const auto outcome = unseen_outcomes.find(cells.front());
    if (outcome != unseen_outcomes.end()) {
      agrees = cells[1] == outcome->second;
      unseen_outcomes.erase(outcome);
    } else {
      agrees = has_matching_row(computed_rows, cells);
    }
    if (!agrees) faults.push_back(fmt::format("it has the row `{}`", join(cells, " | ")));
  }
  for (const auto& outcome : unseen_outcomes) faults.push_back("it lacks the check of " + outcome.first);
}

/// The numbers that the page may show: those of the computed page, of the writer's version and of the stored
/// checks, those of each run's own warnings, and the 0 of the first release's wait for data.
std::set<std::string> allowed_numbers(const std::string& computed, const Result& result, const Json& report,
                                      const Json& stored_result) {
  Strings sources = visible_texts(computed);
  std::ranges::copy(result.warnings(), std::back_inserter(sources));
  sources.push_back(member_text(report, "feedbench/version"));
  sources.emplace_back("0");
  for (const Json& check : member_list(stored_result, "checks"))
    sources.push_back(member_text(check, "detail"));
  const Strings numbers = numbers_among(sources);
  return {numbers.begin(), numbers.end()};
}

}  // namespace

Strings faults_in_page(const std::string& page, const std::string& computed, const Result& result,
                       const Json& report) {
  const Json& stored_result = member_list(report, "feedbench/results").front();
  const Strings texts = visible_texts(page);
  Strings faults;
  check_headline(page, result, faults);
  check_title_and_rules(texts, result.title(), stored_result, faults);
  check_rows(page, computed, stored_result, faults);
  const size_t warnings_shown = pieces_between(page, ">Warning: <", ">").size();
  // A page may say once what several runs have warned of.
  const size_t warnings_needed =
      std::min(member_list(stored_result, "warnings").size(), condensed_warnings({&result, 1}).size());
  if (warnings_shown < warnings_needed) faults.emplace_back("it lacks a warning");
  if (contains(lower(page), "<script")) faults.emplace_back("it has a script");
  // The search for stray numbers would only report the same faults again.
  if (!faults.empty()) return faults;

  const std::set<std::string> allowed = allowed_numbers(computed, result, report, stored_result);
  const auto is_allowed = [&](const std::string& number) { return allowed.contains(number); };
  for (const std::string& text : texts) {
    if (!std::ranges::all_of(numbers_among({text}), is_allowed))
      faults.push_back(fmt::format("it says `{}`", text));
  }
  return faults;
}

}  // namespace feedbench
