#include "answer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.hpp"
#include "bench/ceiling.hpp"
#include "report/limits.hpp"

namespace feedbench {
namespace {

/// So many fit the first screen.
constexpr size_t kMostAnswers = 4;
constexpr const char* kUnnamedStorage = "This storage";

/// What one search or one result says of its storage.
struct StorageAnswer {
  std::string storage;
  std::string carried;  ///< A sentence.
  std::string limit;    ///< A sentence, or empty.
};

/// The user's name for it, or else its mount or bucket.
std::string name_of_storage(const Identity& identity) {
  if (identity.labels.contains(kNameLabel)) return identity.labels.at(kNameLabel);
  if (identity.system.contains("storage")) {
    const std::string& storage = identity.system.at("storage");
    return storage == "simulated" ? "Simulated storage" : storage;
  }
  const bool has_folder = identity.system.contains("folder") && identity.system.at("folder") != ".";
  return has_folder ? "The storage under " + identity.system.at("folder") : kUnnamedStorage;
}

std::string sentence_on_limit(const std::string& bottleneck, const std::string& cause) {
  return fmt::format("Limited by {}.", describe_limit(bottleneck, cause));
}

/// The label "Save, GiB/s" gives "Save 0.36 GiB/s".
std::string describe_headline(const Headline& headline) {
  const size_t comma = headline.label.find(", ");
  if (comma == std::string::npos) return fmt::format("{} {}", headline.label, headline.text);
  return fmt::format("{} {} {}", headline.label.substr(0, comma), headline.text,
                     headline.label.substr(comma + 2));
}

std::string describe_carried(const Result& result) {
  const Summary& summary = result.first().summary;
  const auto figure = [&](const std::string& key) { return value_of(result.figures, key); };
  if (const auto ceiling = figure(kCeilingRateFigure)) {
    return fmt::format("Delivers {:.0f} MiB/s, enough for {:.2f} accelerators, to {}.", *ceiling,
                       figure(kCeilingAcceleratorsFigure).value_or(0), result.title());
  }
  if (const auto value = summary.goal ? figure(summary.goal->figure) : std::nullopt) {
    const Goal& goal = *summary.goal;
    const char* miss = goal.margin(*value) < 0 ? "Does not carry" : "Is not shown to carry";
    return fmt::format(
        "{} {}: {} {} {}.", result.met_goal() ? "Carries" : miss, result.title(), goal.label,
        goal.show(*value),
        goal.standing(result.met_goal(), result.figures, "the target of " + goal.show_threshold()));
  }
  constexpr size_t kMostFigures = 3;
  Strings figures;
  for (const Headline& headline : result.headline()) {
    if (figures.size() < kMostFigures) figures.push_back(describe_headline(headline));
  }
  return fmt::format("With {}: {}.", result.title(), join(figures, "; "));
}

StorageAnswer answer_of(const Result& result) {
  const Verdict& verdict = result.runs.back().summary.verdict;
  StorageAnswer answer{.storage = name_of_storage(result.identity), .carried = describe_carried(result)};
  if (verdict.bottleneck == "none") {
    answer.limit = "The storage kept up, so its limit lies higher.";
  } else if (owner_of_limit(verdict.bottleneck) != LimitOwner::kOther) {
    answer.limit = sentence_on_limit(verdict.bottleneck, verdict.cause);
  } else if (!result.first().summary.goal) {
    answer.limit = "It has no target: the figures are what these clients got from the storage.";
  } else if (!verdict.finding.empty()) {
    answer.limit = "Bottleneck: " + verdict.finding;
  }
  return answer;
}

/// The record of a search does not name the storage, but its full runs do.
StorageAnswer answer_of(const FoundSearch& search, const std::vector<Result>& results) {
  const SearchRecord& record = search.record;
  const auto own_result = std::ranges::find_if(results, [&](const Result& result) {
    return parent_path(result.first().folder) == parent_path(search.path);
  });
  StorageAnswer answer{.storage =
                           name_of_storage(own_result == results.end() ? Identity{.labels = record.labels}
                                                                       : own_result->identity)};
  if (!record.maximum) {
    answer.carried = fmt::format("The search on {} is unfinished.", record.workload);
    return answer;
  }
  const bool is_for_each_host = !record.goal.load.key.empty() && record.hosts > 1;
  answer.carried = fmt::format("In {} at {} {}, it carries {}{}.", record.workload,
                               record.goal.show_threshold(), record.goal.label, describe_answer(record),
                               is_for_each_host ? fmt::format(" on each of {} hosts", record.hosts) : "");
  answer.limit = sentence_on_limit(record.maximum->limited_by, record.verdict.value_or(Verdict()).cause);
  return answer;
}

}  // namespace

std::string answer_html(const std::vector<Result>& results, const std::vector<FoundSearch>& searches) {
  std::vector<StorageAnswer> answers;
  answers.reserve(searches.size() + results.size());
  for (const FoundSearch& search : searches) answers.push_back(answer_of(search, results));
  for (const Result& result : results) {
    const bool is_part_of_search = result.first().is_from_search() && !searches.empty();
    if (!is_part_of_search) answers.push_back(answer_of(result));
  }

  std::string out;
  std::string storage;
  for (const StorageAnswer& answer : std::span(answers).first(std::min(answers.size(), kMostAnswers))) {
    if (answer.storage != storage) out += html::element("p", answer.storage, "name");
    storage = answer.storage;
    out += html::element("p", answer.carried, "lead");
    if (!answer.limit.empty()) out += html::element("p", answer.limit);
  }
  if (answers.size() > kMostAnswers)
    out += html::element("p", counted(answers.size() - kMostAnswers, "more result") + " below.", "soft");
  return html::answer(out);
}

}  // namespace feedbench
