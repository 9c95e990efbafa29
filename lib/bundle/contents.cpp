#include "contents.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/files.hpp"

namespace feedbench {
namespace {

constexpr const char* kHowToSeeTheList = "`bundle --dry-run` without --select lists what can be packed";

/// Why a result cannot be packed. Empty if it can.
std::string reason_not_to_pack(const Result& result) {
  if (is_flat_out_result(result))
    return "it ran flat out, with no compute time, so it had no target to meet; a search brings its own "
           "ceiling";
  if (result.met_goal()) return {};
  const auto& goal = result.first().summary.goal;
  if (!goal) return "it had no compute time, and so no target to meet";
  return fmt::format("its {} {}", goal->label, result.describe_goal());
}

std::string name_of_runs(const Result& result) {
  const size_t more = result.runs.size() - 1;
  return result.first().name + (more == 0 ? "" : " and " + counted(more, "more run"));
}

/// The words of a selection, by their sort.
struct Selection {
  Strings names;                          ///< Numbers and workloads.
  std::map<std::string, Strings> labels;  ///< The values that are asked for, by the label's name.

  /// A label's value may have commas, so only other words are split at them.
  void add(const std::string& word) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) {
      std::ranges::copy(split(word, ","), std::back_inserter(names));
    } else {
      labels[word.substr(0, equals)].push_back(word.substr(equals + 1));
    }
  }

  [[nodiscard]] bool takes(const ListedItem& item, size_t number) const {
    const auto is_name = [&](const std::string& name) {
      if (const auto asked = parse_digits(name)) return *asked == number;
      return std::ranges::any_of(item.workloads,
                                 [&](const std::string& own) { return lower(own) == lower(name); });
    };
    const auto has_label = [&](const auto& asked) {
      const auto own = item.labels.find(asked.first);
      return own != item.labels.end() && has(asked.second, own->second);
    };
    return (names.empty() || std::ranges::any_of(names, is_name)) && std::ranges::all_of(labels, has_label);
  }
};

}  // namespace

bool is_flat_out_result(const Result& result) {
  return find_figure(result.figures, kCeilingRateFigure) != nullptr;
}

BundleContents::BundleContents(const Registry& registry, const std::vector<Result>& results,
                               StoredTree tree) {
  for (const Result& result : results) add_result(result);
  for (const StoredSearch& search : tree.searches) add_search(registry, search);

  const std::set<std::string> taken = names_of_accompanying_runs();
  std::erase_if(tree.left_out, [&](const Remark& remark) { return taken.contains(remark.name); });
  // How a flat-out run differs from a result is beside the point.
  std::set<std::string> flat_out_runs;
  for (const Result& result : std::views::filter(results, is_flat_out_result)) {
    for (const StoredRun& run : result.runs) flat_out_runs.insert(run.name);
  }
  std::erase_if(tree.set_apart, [&](const Remark& remark) { return flat_out_runs.contains(remark.name); });
  left_out_.insert(left_out_.end(), tree.left_out.begin(), tree.left_out.end());
  const Strings remarks = describe_remarks(tree);
  warnings_.insert(warnings_.begin(), remarks.begin(), remarks.end());
}

std::set<std::string> BundleContents::names_of_accompanying_runs() const {
  std::set<std::string> names;
  for (const Item& item : items_) {
    if (item.search) {
      for (const StoredRun& run : item.search->runs) names.insert(join_path(item.search_name, run.name));
      continue;
    }
    const std::optional<StoredRun>& warm_up = item.result->warm_up;
    if (warm_up) names.insert(warm_up->name);
  }
  return names;
}

void BundleContents::add_result(const Result& result) {
  const std::string reason = reason_not_to_pack(result);
  if (reason.empty()) {
    const size_t more = result.runs.size() - 1;
    Item item{.listed = list_result(result, result.first().folder), .result = &result};
    if (more > 0) item.listed.details.back() += " and " + counted(more, "more folder");
    items_.push_back(std::move(item));
    return;
  }
  left_out_.push_back(
      {.name = fmt::format("{} ({})", name_of_runs(result), result.title()), .reason = reason});
  warnings_.push_back(fmt::format("{} is not packed: {}", result.title(),
                                  is_flat_out_result(result) ? "it ran flat out" : result.describe_runs()));
}

void BundleContents::add_search(const Registry& registry, const StoredSearch& stored) {
  try {
    SearchFiles search = read_search_files(registry, parent_path(stored.path));
    BundleCheck check;
    check_search(registry, search, search.folder, check);
    if (!check.faults.empty()) throw failure("it would fail the check, with " + check.faults.front());
    ListedItem listed = list_search(search, search.folder);
    items_.push_back(
        {.listed = std::move(listed), .search = std::move(search), .search_name = parent_path(stored.name)});
  } catch (const Error& error) {
    left_out_.push_back({.name = stored.name, .reason = error.cause});
    warnings_.push_back(fmt::format("{} is left out: {}", stored.name, error.cause));
  }
}

void BundleContents::select(const Strings& words) {
  const auto require_a_match = [&](const std::string& word) {
    Selection alone;
    alone.add(word);
    for (size_t i = 0; i < items_.size() && !word.empty(); ++i) {
      if (alone.takes(items_[i].listed, i + 1)) return;
    }
    throw usage_error(fmt::format("--select {} names nothing that can be packed", shell_quote(word)),
                      kHowToSeeTheList);
  };
  Selection selection;
  for (const std::string& word : words) {
    if (word.find_first_not_of(',') == std::string::npos) require_a_match("");
    if (contains(word, "=")) require_a_match(word);
    selection.add(word);
  }
  for (const std::string& name : selection.names) require_a_match(name);

  for (size_t i = 0; i < items_.size(); ++i) items_[i].is_selected = selection.takes(items_[i].listed, i + 1);
  if (!results().empty()) return;
  throw usage_error(searches().empty() ? "nothing has all that --select asks for"
                                       : "--select takes only a search, and a bundle needs a result too",
                    kHowToSeeTheList);
}

std::vector<const Result*> BundleContents::results() const {
  std::vector<const Result*> selected;
  for (const Item& item : items_) {
    if (item.is_selected && item.result != nullptr) selected.push_back(item.result);
  }
  return selected;
}

std::vector<const SearchFiles*> BundleContents::searches() const {
  std::vector<const SearchFiles*> selected;
  for (const Item& item : items_) {
    if (item.is_selected && item.search) selected.push_back(&*item.search);
  }
  return selected;
}

std::string BundleContents::text(const std::string& verb) const {
  std::string packed;
  std::string unselected;
  for (size_t i = 0; i < items_.size(); ++i) {
    const ListedItem& listed = items_[i].listed;
    if (items_[i].is_selected) {
      packed += listed.text(i + 1);
    } else {
      unselected += ListedItem{.heading = listed.heading}.text(i + 1);
    }
  }
  std::string left_out;
  for (const auto& [name, reason] : left_out_)
    left_out += fmt::format("  {}: {}\n", on_one_line(name), on_one_line(reason));
  const auto section = [](const std::string& title, const std::string& lines) {
    return lines.empty() ? "" : title + ":\n" + lines;
  };
  return section(verb, packed) + section("Not selected", unselected) + section("Left out", left_out);
}

Json BundleContents::json() const {
  Json json{{"contents", Json::array()}, {"left_out", Json::array()}};
  for (size_t i = 0; i < items_.size(); ++i) {
    Json entry{{"number", i + 1}, {"selected", items_[i].is_selected}};
    entry.update(items_[i].listed.json);
    json["contents"].push_back(std::move(entry));
  }
  for (const auto& [name, reason] : left_out_)
    json["left_out"].push_back({{"name", name}, {"reason", reason}});
  return json;
}

}  // namespace feedbench
