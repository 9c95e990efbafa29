// Checks a result's stored report against the report that its runs give.

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/version.hpp"
#include "check.hpp"
#include "results/json_input.hpp"
#include "results/member_index.hpp"

namespace feedbench {
namespace {

/// Whether a stored document may lack members that the computed one has.
enum class MissingMembers : uint8_t { kDiffer, kAllowed };

/// Adds to `paths` each path, at or below `path`, at which two documents differ.
void find_differences(const Json& stored, const Json& computed, MissingMembers missing,
                      const std::string& path, Strings& paths) {
  const bool both_lists = stored.is_array() && computed.is_array() && stored.size() == computed.size();
  if (stored.is_object() && computed.is_object()) {
    const MemberIndex stored_members(stored);
    const MemberIndex computed_members(computed);
    for (const auto& [key, value] : stored.items())
      find_differences(value, computed_members[key], missing, join_path(path, key), paths);
    if (missing == MissingMembers::kAllowed) return;
    for (const auto& item : computed.items()) {
      if (!stored_members.contains(item.key())) paths.push_back(join_path(path, item.key()));
    }
  } else if (both_lists) {
    for (size_t i = 0; i < stored.size(); ++i)
      find_differences(stored[i], computed[i], missing, join_path(path, std::to_string(i)), paths);
  } else if (stored != computed) {
    paths.push_back(path);
  }
}

/// Each check's outcome by its name.
Json outcomes_of(const Json& result) {
  Json outcomes = Json::object();
  for (const Json& check : member_list(result, "checks"))
    outcomes[member_text(check, "name")] = check.value("passed", Json());
  return outcomes;
}

/// A report without the parts whose wording may change between versions.
Json without_wording(Json report) {
  Json& own = report.at("feedbench");
  for (const char* key : {"version", "left_out", "set_apart"}) own.erase(key);
  for (Json& result : own.at("results")) {
    result["checks"] = outcomes_of(result);
    result.erase("identity");
    result.erase("edition_reason");
  }
  return report;
}

/// Whether the result meets the rules by only those checks that the stored report has. A check that was added
/// later is no fault of an older report.
bool meets_known_rules(const Json& stored_result, const Result& result) {
  const Json known = outcomes_of(stored_result);
  return result.rules.division != DivisionName::kNone &&
         std::ranges::none_of(result.rules.checks, [&](const RuleCheck& check) {
           return check.passed == false && known.contains(check.name);
         });
}

/// The paths that every version's report has, and that `stored` lacks.
Strings missing_required_paths(const Json& stored, const Json& computed) {
  Strings paths;
  const auto require = [&](const std::string& path) {
    const Json::json_pointer pointer("/" + path);
    if (computed.contains(pointer) && !stored.contains(pointer)) paths.push_back(path);
  };
  const std::string result = "feedbench/results/0/";
  for (const char* key :
       {"title", "met_au_target", "runs_needed", "edition", "division", "counts", "warnings",
        "train_au_mean_percentage", "checks/division", "checks/dataset size", "checks/equal hosts",
        "checks/AU target", "checks/runs", "checks/repeatability", "checks/saves and loads"})
    require(result + key);
  for (const std::string& prefix : {std::string(), result}) {
    require(prefix + "overall/num_benchmark_runs");
    const Json::json_pointer runs("/" + prefix + "runs");
    const Json stored_runs = stored.value(runs, Json());
    const MemberIndex known(stored_runs);
    for (const auto& run : computed.at(runs).items()) {
      if (!known.contains(run.key())) paths.push_back(prefix + "runs/" + run.key());
    }
  }
  return paths;
}

Strings differences_in_json(const Json& stored, Json computed, const std::string& writer, bool meets_rules) {
  Strings paths;
  if (writer == version()) {
    find_differences(stored, computed, MissingMembers::kDiffer, "", paths);
    return paths;
  }
  if (member_text(stored, "feedbench/version") != writer) paths.emplace_back("feedbench/version");
  computed["feedbench"]["results"][0]["counts"] = meets_rules;
  const Json stored_facts = without_wording(stored);
  const Json computed_facts = without_wording(std::move(computed));
  find_differences(stored_facts, computed_facts, MissingMembers::kAllowed, "", paths);
  for (auto& path : missing_required_paths(stored_facts, computed_facts)) paths.push_back(std::move(path));
  return paths;
}

/// Whether `stored` is `computed` without some of its last columns. A later version may add columns after
/// first_host, the first release's last. They hold numbers, so every comma in them separates two cells.
bool is_csv_with_fewer_columns(const std::string& stored, const std::string& computed) {
  const Strings stored_rows = split(stored, "\r\n");
  const Strings computed_rows = split(computed, "\r\n");
  if (stored_rows.size() != computed_rows.size() || !contains(stored_rows.front(), ",first_host"))
    return false;
  const auto added_columns =
      std::ranges::count(computed_rows.front(), ',') - std::ranges::count(stored_rows.front(), ',');
  for (size_t row = 0; row < computed_rows.size(); ++row) {
    std::string line = computed_rows[row];
    for (ptrdiff_t column = 0; column < added_columns; ++column) line = line.substr(0, line.rfind(','));
    if (line != stored_rows[row]) return false;
  }
  return true;
}

/// The page with the version `writer` in its footer, in place of this program's.
std::string with_version(std::string page, const std::string& writer) {
  const size_t at = page.rfind(version());
  if (at != std::string::npos) page.replace(at, version().size(), writer);
  return page;
}

}  // namespace

bool check_report_files(const StoredReport& stored, const Result& result, const ReportFiles& computed,
                        BundleCheck& check) {
  constexpr size_t kMostPathsShown = 5;
  const std::string stem = join_path(stored.folder, kReportStem);
  const auto add_fault = [&](const char* ending, const std::string& detail) {
    check.faults.push_back(
        fmt::format("{}/{}{} is not what the runs give{}", stored.name, kReportStem, ending, detail));
  };
  const bool is_this_version = stored.writer == version();

  const Json report = read_json(stem + ".json");
  const Json& stored_results = member_list(report, "feedbench/results");
  if (stored_results.empty()) throw failure(fmt::format("{}.json has no result", kReportStem));
  const bool meets_rules =
      is_this_version ? result.meets_rules() : meets_known_rules(stored_results.front(), result);
  Strings paths = differences_in_json(report, Json::parse(computed.json), stored.writer, meets_rules);
  paths.resize(std::min(paths.size(), kMostPathsShown));
  if (!paths.empty()) add_fault(".json", ", at " + join(paths, ", "));

  const std::string csv = read_stored_file(stem + ".csv");
  const bool csv_agrees =
      csv == computed.csv || (!is_this_version && is_csv_with_fewer_columns(csv, computed.csv));
  if (!csv_agrees) add_fault(".csv", "");

  const std::string page = read_stored_file(stem + ".html");
  if (page == with_version(computed.html, stored.writer)) return meets_rules;
  if (is_this_version) {
    add_fault(".html", "");
    return meets_rules;
  }
  for (const auto& fault : faults_in_page(page, computed.html, result, report))
    add_fault(".html", ": " + fault);
  check.warnings.push_back(
      fmt::format("{}: its report is by feedbench {}, so the figures and outcomes were checked, but not the "
                  "wording or the charts; `feedbench reportgen` on that folder makes the report anew",
                  stored.name, stored.writer));
  return meets_rules;
}

}  // namespace feedbench
