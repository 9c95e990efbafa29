// Checks a bundle's folder as a whole: its checksums, its bundle.json, and that every file lies where its
// results put it.

#include "check.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/version.hpp"
#include "results/json_input.hpp"
#include "results/member_index.hpp"
#include "searches.hpp"
#include "system_file.hpp"

namespace feedbench {
namespace {

namespace fs = std::filesystem;

/// The faults in the bundle's list of checksums, given the `actual` checksum of each file.
Strings compare_checksums(const std::string& root, std::map<std::string, std::string> actual) {
  constexpr uint64_t kLargestList = 64 * kMiB;
  // A line has 64 hex digits and two characters that separate them from the name.
  constexpr size_t kNameOffset = 64 + 2;
  const std::string path = join_path(root, kChecksumsFile);
  const std::string list = path_exists(path) ? read_stored_file(path, kLargestList) : "";
  Strings faults;
  for (const auto& line : split(list, "\r\n")) {
    const std::string name = line.substr(std::min(line.size(), kNameOffset));
    const auto found = actual.find(name);
    if (found == actual.end()) {
      faults.push_back(name + " is missing");
      continue;
    }
    if (!line.starts_with(found->second)) faults.push_back(name + " does not match its checksum");
    actual.erase(found);
  }
  for (const auto& unlisted : actual) faults.push_back(unlisted.first + " has no checksum");
  return faults;
}

/// The parts of a result's path in a bundle, DIVISION/ORGANIZATION/results/SYSTEM/NAME. Any other path is
/// refused with an Error, since the path comes from bundle.json, which anybody may have edited.
struct ResultPath {
  explicit ResultPath(const std::string& folder) {
    const Strings parts = split(folder, "/");
    if (folder.starts_with('/') || has(parts, "..")) throw failure("it lies outside the bundle");
    constexpr size_t kParts = 5;
    const bool is_normalized = join_path(folder, ".") == folder;
    if (parts.size() != kParts || parts[2] != "results" || !is_normalized)
      throw failure("it is not DIVISION/ORGANIZATION/results/SYSTEM/NAME");
    division = parts[0];
    organization = parts[1];
    system = parts[3];
    name = parts[4];
  }

  [[nodiscard]] std::string organization_folder() const { return division + "/" + organization; }
  [[nodiscard]] std::string system_file() const {
    return fmt::format("{}/systems/{}.json", organization_folder(), system);
  }

  std::string division;
  std::string organization;
  std::string system;
  std::string name;
};

/// Whether `folder` is `name`, or `name` with a number such as "-2".
bool is_named(const std::string& folder, const std::string& name) {
  return folder == name || (folder.starts_with(name + "-") && parse_digits(folder.substr(name.size() + 1)));
}

/// Whether the path `file` begins with one of the `folders`, followed by `below`.
bool lies_in(const std::string& file, const std::set<std::string>& folders, std::string_view below) {
  for (size_t end = file.find(below); end != std::string::npos; end = file.find(below, end + 1)) {
    if (folders.contains(file.substr(0, end))) return true;
  }
  return false;
}

/// Whether a result's stored report has left its division open, since its writer could not read a
/// configuration.
bool has_unknown_division(const std::string& folder) {
  const Json report = read_json(fmt::format("{}/{}.json", folder, kReportStem));
  const Json::json_pointer outcome("/feedbench/results/0/checks/0/passed");
  return report.value(outcome, Json()) == "unknown";
}

/// Leaves other programs' runs as an earlier version saw them, which refused some keys of MLPerf Storage
/// v3.0.
void forget_configurations(StoredTree& tree, const std::string& writer) {
  for (StoredRun& run : tree.runs) {
    if (run.is_by_feedbench() || !run.settings) continue;
    run.settings.reset();
    run.job.reset();
    run.configuration_fault =
        fmt::format("feedbench {} could not read its config.yaml; `feedbench bundle` packs it anew", writer);
  }
}

class BundleChecker {
 public:
  BundleChecker(const Registry& registry, std::string root, const DeferredStop& stop)
      : registry_(registry), root_(std::move(root)), stop_(stop) {}

  BundleCheck run() && {
    const Json record = read_json(join_path(root_, kBundleRecordFile));
    const double format_version = member_number(record, "format_version");
    if (format_version != kBundleVersion && format_version != kBundleVersionWithSearches)
      throw failure("the bundle has an unknown format version", "use the newer feedbench that wrote it");
    writer_ = member_text(record, "written_by");
    if (writer_.starts_with(kWriterPrefix)) writer_.erase(0, kWriterPrefix.size());
    const auto checksums = checksums_below(root_);
    check_.faults = compare_checksums(root_, checksums);
    for (const Json& entry : member_list(record, "results"))
      try_check(member_text(entry, "folder"), [&] { check_result(entry); });
    for (const Json& entry : member_list(record, "searches"))
      try_check(member_text(entry, "folder"), [&] { check_listed_search(member_text(entry, "folder")); });
    for (const auto& system : systems_)
      try_check(system.first, [&] { check_system(system.first, system.second); });
    for (const auto& file : checksums) check_is_expected(file.first);
    if (check_.runs == 0) check_.faults.emplace_back("the bundle holds no run");
    return std::move(check_);
  }

 private:
  /// What a system's file must hold, going by the results.
  struct ExpectedSystem {
    std::string organization;
    std::string name;
    std::map<std::string, Json>
        clients;  ///< By the name of the result. Null if the result could not be read.
  };

  /// Runs one part of the check. Any error but a stop signal becomes a fault of `name`, and the check goes
  /// on.
  template <class Work>
  void try_check(const std::string& name, const Work& work) {
    try {
      work();
    } catch (...) {
      const Error error = current_error();
      if (error.code == ErrorCode::kStopped) throw;
      add_fault(name, error.cause);
    }
  }

  void add_fault(const std::string& name, const std::string& fault) {
    check_.faults.push_back(fmt::format("{}: {}", name, fault));
  }

  void check_runs(const StoredTree& tree, const std::string& name) {
    std::set<std::string> warm_ups;
    for (const StoredRun& run : tree.warm_ups) warm_ups.insert(run.name);
    // A bundle holds only runs that belong to its results, so any other run that was left out is a fault.
    for (const auto& [run, reason] : tree.left_out) {
      if (!warm_ups.contains(run)) add_fault(fmt::format("{}/{}", name, run), reason);
    }
    for (const StoredRun& run : tree.warm_ups) check_run_files(registry_, run, name + "/" + run.name, check_);
    for (const auto* runs : {&tree.runs, &tree.warm_ups, &tree.failures}) {
      for (const StoredRun& run : *runs) log_names_.insert(run.log_name());
    }
    for (const StoredRun& run : tree.runs) {
      stop_.throw_if_asked();
      ++check_.runs;
      if (run.is_by_feedbench() && run.kind->audit != nullptr) ++check_.recomputed_runs;
      check_.steps += check_run_files(registry_, run, name + "/" + run.name, check_);
    }
  }

  void check_result(const Json& entry) {
    const std::string name = member_text(entry, "folder");
    const ResultPath path(name);
    const bool is_new = result_folders_.insert(name).second;
    if (!is_new) throw failure(fmt::format("{} lists it twice", kBundleRecordFile));
    organization_folders_.insert(path.organization_folder());
    ExpectedSystem& system = systems_[path.system_file()];
    system.organization = path.organization;
    system.name = path.system;
    Json& clients = system.clients[path.name];

    const std::string folder = join_path(root_, name);
    StoredTree tree = read_tree(registry_, folder);
    check_runs(tree, name);
    if (writer_ != version() && has_unknown_division(folder)) forget_configurations(tree, writer_);
    const ResultRequest request{.edition = member_text(entry, "edition"),
                                .claims_rules = true,
                                .joins_systems = writer_ != version()};
    std::vector<Result> results = group_into_results(registry_, tree, folder, request);
    if (results.size() > 1)
      throw failure("its runs are not one result: " + join(describe_remarks(tree), "; "));
    keep_understated_division(entry, results.front());
    const Result& result = results.front();
    clients = clients_object(result);
    check_.results.push_back(list_result(result, name));
    if (!result.meets_rules()) ++check_.uncounted_results;
    for (auto& caveat : caveats_of(result, name)) check_.warnings.push_back(std::move(caveat));

    if (path.division != division_folder(result))
      add_fault(name, fmt::format("its runs belong in the folder {}/", division_folder(result)));
    if (!is_named(path.name, result_folder_name(result)))
      add_fault(name, "its runs are of " + result_folder_name(result));
    const ReportFiles computed = render_report(results, tree);
    const bool meets_rules =
        check_report_files({.folder = folder, .name = name, .writer = writer_}, result, computed, check_);
    check_record_entry(entry, result, meets_rules);
  }

  void check_listed_search(const std::string& name) {
    stop_.throw_if_asked();
    const std::string own_name = fs::path(name).filename();
    if (own_name.empty() || own_name.starts_with('.') ||
        name != fmt::format("{}/{}", kSearchesFolder, own_name))
      throw failure(fmt::format("it is not {}/NAME", kSearchesFolder));
    const bool is_new = search_files_.insert(join_path(name, kSearchFile)).second;
    if (!is_new) throw failure(fmt::format("{} lists it twice", kBundleRecordFile));
    search_files_.insert(join_path(name, kLogOfSearch));

    const SearchFiles search = read_search_files(registry_, join_path(root_, name));
    for (const StoredRun& run : search.runs) {
      search_runs_.insert(join_path(name, run.name));
      log_names_.insert(run.log_name());
    }
    if (!is_named(own_name, search_folder_name(search)))
      add_fault(name, "it is a search of " + search.record.workload);
    check_search(registry_, search, name, check_);
    check_.searches.push_back(list_search(search, name));
  }

  /// An earlier version's bundle that claims less than its runs have earned is no forgery. It is checked as
  /// it was written, with a warning.
  void keep_understated_division(const Json& entry, Result& result) {
    const bool is_understated =
        writer_ != version() && result.rules.division != DivisionName::kNone &&
        was_put_in_no_division(member_text(entry, "edition"), member_text(entry, "division"));
    if (!is_understated) return;
    RuleCheck& check = result.rules.checks.front();
    check.passed = false;
    check.detail = fmt::format(
        "feedbench {} put it in no division, but it is in the {} one; `feedbench bundle` packs it anew",
        writer_, result.rules.division.spelling);
    result.rules.division = DivisionName::kNone;
  }

  /// Checks what bundle.json says of a result.
  void check_record_entry(const Json& entry, const Result& result, bool meets_rules) {
    const std::string name = member_text(entry, "folder");
    const Facts outcome{{"edition", result.rules.edition},
                        {"division", result.rules.division.spelling},
                        {"counts", meets_rules ? "true" : "false"}};
    for (const auto& [key, value] : outcome) {
      const std::string stated = member_text(entry, key);
      if (stated != value)
        add_fault(name, fmt::format("{} has `{}` for {}, but the runs give `{}`", kBundleRecordFile, stated,
                                    key, value));
    }
  }

  void check_system(const std::string& name, const ExpectedSystem& expected) {
    const Json stored = read_json(join_path(root_, name));
    if (member_text(stored, "organization") != expected.organization ||
        member_text(stored, "name") != expected.name)
      add_fault(name, "its organization and name are not those of its folders");
    SystemDescription described{.organization = expected.organization};
    const Json storage = stored.value("storage", Json::object());
    for (const auto& entry : storage.items()) {
      if (entry.value().is_string())
        described.storage.emplace_back(entry.key(), entry.value().get<std::string>());
    }
    std::ranges::move(warnings_of_example(described, name), std::back_inserter(check_.warnings));
    const Json& clients = stored.at("clients");
    const MemberIndex stored_clients(clients);
    for (const auto& [result, computed] : expected.clients) {
      // A result that could not be read has its own fault.
      if (!computed.is_null() && !are_same_clients(stored_clients[result], computed))
        add_fault(name, fmt::format("the clients of {} are not those of its runs", result));
    }
    for (const auto& entry : clients.items()) {
      if (!expected.clients.contains(entry.key()))
        add_fault(name, "it has the clients of no result: " + entry.key());
    }
  }

  /// Earlier versions left the processor of Arm clients empty.
  [[nodiscard]] bool are_same_clients(const Json& stored, Json computed) const {
    if (stored == computed) return true;
    computed["processor"] = "";
    return writer_ != version() && stored == computed;
  }

  /// A summary or report outside the listed results is a fault, since a reviewer could take it for checked.
  /// Any other unexpected file is a warning.
  void check_is_expected(const std::string& file) {
    const std::string file_name = fs::path(file).filename();
    if (file == kBundleRecordFile || systems_.contains(file) || search_files_.contains(file) ||
        lies_in(file, organization_folders_, "/generation_logs/"))
      return;
    if (file_name == "README.md" && lies_in(file, organization_folders_, "/code/README.md")) {
      if (read_stored_file(join_path(root_, file)) != code_readme(writer_))
        add_fault(file, "it is not what feedbench " + writer_ + " writes");
      return;
    }
    const bool is_report = file_name.starts_with(kReportStem);
    const bool is_of_run = is_run_record(file_name) || file_name.ends_with(".log") ||
                           file_name.ends_with(".yaml") || log_names_.contains(file_name);
    const bool is_own_report =
        result_folders_.contains(parent_path(file)) && fs::path(file).stem() == kReportStem;
    const bool is_in_run = lies_in(file, result_folders_, "/") || search_runs_.contains(parent_path(file)) ||
                           (file_name.ends_with(".yaml") && lies_in(file, search_runs_, "/"));
    if (is_own_report || (is_of_run && is_in_run)) return;
    if (is_report || file_name == "summary.json" || file_name == kSearchFile) {
      add_fault(file, fmt::format("it is part of no result that {} lists", kBundleRecordFile));
    } else {
      check_.warnings.push_back(file + " is not a file that was checked");
    }
  }

  const Registry& registry_;
  std::string root_;
  const DeferredStop& stop_;
  std::string writer_;                          ///< The version that wrote the bundle.
  std::set<std::string> result_folders_;        ///< Those that bundle.json lists.
  std::set<std::string> organization_folders_;  ///< DIVISION/ORGANIZATION of each result.
  std::set<std::string> search_files_;  ///< The record and the log of each search that bundle.json lists.
  std::set<std::string> search_runs_;   ///< The folders of their full runs.
  std::set<std::string> log_names_;     ///< The names that the runs gave their logs.
  std::map<std::string, ExpectedSystem> systems_;  ///< By the path of the system's file.
  BundleCheck check_;
};

}  // namespace

BundleCheck check_bundle_folder(const Registry& registry, const std::string& root, const DeferredStop& stop) {
  return BundleChecker(registry, root, stop).run();
}

}  // namespace feedbench
