// The HTML report of another version, which this one cannot make again to the byte.

#include <fmt/core.h>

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
  for (size_t at = text.find(opening); at != std::string_view::npos; at = text.find(opening, at)) {
    at += opening.size();
    pieces.emplace_back(text.substr(at, text.find(closing, at) - at));
  }
  return pieces;
}

/// What a reader sees of HTML outside its charts: the pieces of text between its tags.
Strings visible_texts(std::string_view html) {
  Strings texts;
  while (!html.empty()) {
    const size_t tag = std::min(html.find('<'), html.size());
    if (const std::string_view text = trim(html.substr(0, tag)); !text.empty()) texts.emplace_back(text);
    html.remove_prefix(tag);
    std::string_view end = ">";
    if (html.starts_with("<svg")) end = "</svg>";
    if (html.starts_with("<style")) end = "</style>";
    const size_t after = html.find(end);
    html.remove_prefix(after == std::string_view::npos ? html.size() : after + end.size());
  }
  return texts;
}

/// The runs of digits and points in the texts, but for character references such as &#39;.
Strings numbers_among(const Strings& texts) {
  Strings numbers;
  for (const std::string& text : texts) {
    for (size_t at = text.find_first_of("0123456789"); at != std::string::npos;
         at = text.find_first_of("0123456789", at)) {
      const size_t end = std::min(text.find_first_not_of("0123456789.", at), text.size());
      std::string number = text.substr(at, end - at);
      number.erase(number.find_last_not_of('.') + 1);
      if (at < 2 || text.compare(at - 2, 2, "&#") != 0) numbers.push_back(std::move(number));
      at = end;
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

/// The first release's page names a headline figure only by its label, and later ones by its key too.
void check_headline(const std::string& page, const Result& result, Strings& faults) {
  const std::vector<Headline> headline = result.headline();
  size_t shown = 0;
  for (const std::string& card : pieces_between(page, "<div class=\"card\"", "</div></div>")) {
    if (!contains(card, "class=\"big\"")) continue;
    ++shown;
    const Strings keys = pieces_between(card, "data-figure=\"", "\"");
    const Strings texts = visible_texts("<" + card);
    const auto is_shown = [&](const Headline& figure) {
      const Figure* own = find_figure(result.figures, figure.key);
      const bool is_meant =
          keys.empty() ? own != nullptr && own->label == texts.front() : figure.key == keys.front();
      return is_meant && figure.text == texts.back();
    };
    if (texts.size() != 2 || std::ranges::none_of(headline, is_shown))
      faults.push_back(fmt::format("it shows `{}`", join(texts, ": ")));
  }
  if (shown == 0 && !headline.empty()) faults.emplace_back("it shows no figure");
}

void check_standing(const Strings& texts, const std::string& title, const Json& stored_result,
                    Strings& faults) {
  const std::string edition = member_text(stored_result, "edition");
  const std::string standing = member_text(stored_result, "counts") == "true"
                                   ? fmt::format("Meets the {} rules, in the {} division", edition,
                                                 member_text(stored_result, "division"))
                                   : fmt::format("Does not meet the {} rules", edition);
  for (const std::string& needed : {standing, title}) {
    // The page has such characters as references.
    if (needed.find_first_of("<>&\"'") == std::string::npos && !has(texts, needed))
      faults.push_back(fmt::format("it does not say `{}`", needed));
  }
  for (const std::string& text : texts) {
    if (text.starts_with("Meets the ") && text != standing)
      faults.push_back(fmt::format("it says `{}`", text));
  }
}

/// A row of the rules must be the stored report's, and any other have the numbers of one with the same name.
void check_rows(const std::string& page, const std::string& computed, const Json& stored_result,
                Strings& faults) {
  std::map<std::string, std::string> outcomes;
  for (const Json& check : member_list(stored_result, "checks")) {
    static const std::map<std::string, std::string> words{{"true", "met"}, {"false", "not met"}};
    const std::string passed = member_text(check, "passed");
    outcomes[member_text(check, "name")] = words.contains(passed) ? words.at(passed) : "unknown";
  }
  std::multimap<std::string, Strings> computed_rows;
  for (const std::string& row : pieces_between(computed, "<tr>", "</tr>")) {
    if (const Strings cells = visible_texts(row); !cells.empty()) computed_rows.emplace(cells.front(), cells);
  }
  const bool has_waits = contains(computed, ">Wait for data<");
  for (const std::string& row : pieces_between(page, "<tr>", "</tr>")) {
    Strings cells = visible_texts(row);
    // The first release showed a wait for data even where there are no batches to wait for.
    if (!has_waits) std::erase(cells, "0 us");
    if (cells.size() < 2 || row.starts_with("<th>")) continue;
    bool agrees = false;
    if (const auto outcome = outcomes.extract(cells.front())) {
      agrees = cells[1] == outcome.mapped();
    } else {
      const auto [first, last] = computed_rows.equal_range(cells.front());
      agrees = std::any_of(first, last, [&](const auto& other) {
        const bool same_cache = has(cells, "yes") == has(other.second, "yes");
        return same_cache && is_subsequence(numbers_among(cells), numbers_among(other.second));
      });
    }
    if (!agrees) faults.push_back(fmt::format("it has the row `{}`", join(cells, " | ")));
  }
  for (const auto& outcome : outcomes) faults.push_back("it lacks the check of " + outcome.first);
}

}  // namespace

Strings faults_in_page(const std::string& page, const std::string& computed, const Result& result,
                       const Json& report) {
  const Json& stored_result = member_list(report, "feedbench/results").front();
  const Strings texts = visible_texts(page);
  Strings faults;
  check_headline(page, result, faults);
  check_standing(texts, result.title(), stored_result, faults);
  check_rows(page, computed, stored_result, faults);
  if (pieces_between(page, ">Warning: <", ">").size() < member_list(stored_result, "warnings").size())
    faults.emplace_back("it lacks a warning");
  if (contains(lower(page), "<script")) faults.emplace_back("it has a script");
  if (!faults.empty()) return faults;

  Strings sources = visible_texts(computed);
  sources.push_back(member_text(report, "feedbench/version"));
  sources.emplace_back("0");
  for (const Json& check : member_list(stored_result, "checks"))
    sources.push_back(member_text(check, "detail"));
  const Strings known = numbers_among(sources);
  const std::set<std::string> known_set(known.begin(), known.end());
  for (const std::string& text : texts) {
    const auto is_known = [&](const std::string& number) { return known_set.contains(number); };
    if (!std::ranges::all_of(numbers_among({text}), is_known))
      faults.push_back(fmt::format("it says `{}`", text));
  }
  return faults;
}

}  // namespace feedbench
