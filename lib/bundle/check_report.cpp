// A result's stored report, against the one that its runs give.

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/version.hpp"
#include "check.hpp"
#include "results/json_input.hpp"
#include "results/member_index.hpp"

namespace feedbench {
namespace {

/// The paths at which two documents differ. In `lenient` mode, `stored` may lack members.
void find_differences(const Json& stored, const Json& computed, bool lenient, const std::string& path,
                      Strings& paths) {
  const bool both_lists = stored.is_array() && computed.is_array() && stored.size() == computed.size();
  if (stored.is_object() && computed.is_object()) {
    const MemberIndex stored_members(stored);
    const MemberIndex computed_members(computed);
    for (const auto& [key, value] : stored.items())
      find_differences(value, computed_members[key], lenient, join_path(path, key), paths);
    for (const auto& item : computed.items()) {
      if (!lenient && !stored_members.contains(item.key())) paths.push_back(join_path(path, item.key()));
    }
  } else if (both_lists) {
    for (size_t i = 0; i < stored.size(); ++i)
      find_differences(stored[i], computed[i], lenient, join_path(path, std::to_string(i)), paths);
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
  }
  return report;
}

/// A rule that came later is no fault of a report that did not know it.
bool counts_by_checks_of(const Json& stored_result, const Result& result) {
  const Json known = outcomes_of(stored_result);
  return result.rules.division != "none" &&
         std::ranges::none_of(result.rules.checks, [&](const RuleCheck& check) {
           return check.passed == false && known.contains(check.name);
         });
}

/// What the report of every version has.
Strings missing_from(const Json& stored, const Json& computed) {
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

Strings differences_in_json(const Json& stored, Json computed, const std::string& writer, bool counts) {
  Strings paths;
  if (writer == version()) {
    find_differences(stored, computed, false, "", paths);
    return paths;
  }
  if (member_text(stored, "feedbench/version") != writer) paths.emplace_back("feedbench/version");
  computed["feedbench"]["results"][0]["counts"] = counts;
  const Json own = without_wording(stored);
  computed = without_wording(std::move(computed));
  find_differences(own, computed, true, "", paths);
  for (auto& path : missing_from(own, computed)) paths.push_back(std::move(path));
  return paths;
}

/// A later version may add columns, but only at the end, and they hold numbers.
bool is_csv_with_fewer_columns(const std::string& stored, const std::string& computed) {
  const Strings own = split(stored, "\r\n");
  const Strings all = split(computed, "\r\n");
  if (own.size() != all.size() || !contains(own.front(), ",first_host")) return false;
  const auto added = std::ranges::count(all.front(), ',') - std::ranges::count(own.front(), ',');
  for (size_t row = 0; row < all.size(); ++row) {
    std::string line = all[row];
    for (ptrdiff_t column = 0; column < added; ++column) line.resize(std::min(line.rfind(','), line.size()));
    if (line != own[row]) return false;
  }
  return true;
}

/// The same page as `writer` would have signed it.
std::string signed_by(std::string page, const std::string& writer) {
  if (const size_t at = page.rfind(version()); at != std::string::npos)
    page.replace(at, version().size(), writer);
  return page;
}

}  // namespace

bool check_report_files(const std::string& folder, const std::string& name, const std::string& writer,
                        const Result& result, const ReportFiles& computed, BundleCheck& check) {
  constexpr size_t kMostPaths = 5;
  const std::string stem = join_path(folder, kReportStem);
  const auto add_fault = [&](const char* ending, const std::string& more) {
    check.faults.push_back(
        fmt::format("{}/{}{} is not what the runs give{}", name, kReportStem, ending, more));
  };
  const bool is_this_version = writer == version();

  const Json report = read_json(stem + ".json");
  const Json& stored_results = member_list(report, "feedbench/results");
  if (stored_results.empty()) throw failure(fmt::format("{}.json has no result", kReportStem));
  const bool counts = is_this_version ? result.counts() : counts_by_checks_of(stored_results.front(), result);
  Strings paths = differences_in_json(report, Json::parse(computed.json), writer, counts);
  paths.resize(std::min(paths.size(), kMostPaths));
  if (!paths.empty()) add_fault(".json", ", at " + join(paths, ", "));

  const std::string csv = read_stored_file(stem + ".csv");
  if (csv != computed.csv && (is_this_version || !is_csv_with_fewer_columns(csv, computed.csv)))
    add_fault(".csv", "");

  const std::string page = read_stored_file(stem + ".html");
  if (page == signed_by(computed.html, writer)) return counts;
  if (is_this_version) {
    add_fault(".html", "");
    return counts;
  }
  for (const auto& fault : faults_in_page(page, computed.html, result, report))
    add_fault(".html", ": " + fault);
  check.warnings.push_back(
      fmt::format("{}: its report is by feedbench {}, so the figures and outcomes were checked, but not the "
                  "wording or the "
                  "charts; `feedbench reportgen` on that folder makes the report anew",
                  name, writer));
  return counts;
}

}  // namespace feedbench
