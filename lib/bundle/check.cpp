#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "base/files.hpp"
#include "base/json.hpp"
#include "bundle/bundle.hpp"
#include "mlperf/audit.hpp"
#include "report/result.hpp"
#include "results/json_input.hpp"
#include "tree.hpp"

namespace feedbench {
namespace {

namespace fs = std::filesystem;

/// An archive's contents, for as long as this object lives.
class Unpacked {
 public:
  Unpacked() {
    if (mkdtemp(folder_.data()) == nullptr) throw system_failure("create the folder", folder_);
  }
  Unpacked(const Unpacked&) = delete;
  Unpacked& operator=(const Unpacked&) = delete;
  ~Unpacked() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  std::string unpack(const std::string& archive) {
    run_tar({"--no-same-owner", "-xf", archive, "-C", folder_});
    const std::vector<fs::path> tops(fs::directory_iterator(folder_), {});
    return tops.size() == 1 ? tops[0].string() : folder_;
  }

 private:
  std::string folder_ = fs::temp_directory_path() / "feedbench-XXXXXX";
};

Strings compare_checksums(const std::string& root) {
  auto actual = checksums_below(root);
  Strings faults;
  for (const auto& line : split(read_file(join_path(root, kChecksums), kGiB).value_or(""), "\r\n")) {
    const std::string name = line.substr(std::min<size_t>(line.size(), 66));
    const auto found = actual.extract(name);
    if (found.empty() || !line.starts_with(found.mapped()))
      faults.push_back(name + (found.empty() ? " is missing" : " does not match its checksum"));
  }
  for (const auto& entry : actual) faults.push_back(entry.first + " has no checksum");
  return faults;
}

/// The parts of a report that hold figures and outcomes, whose wording may change between versions.
Json figures_of_report(const Json& report) {
  Json figures{{"overall", report.value("overall", Json())}, {"runs", report.value("runs", Json())}};
  for (const Json& result : member_list(report, "feedbench/results")) {
    for (const char* key :
         {"overall", "runs", "train_au_mean_percentage", "met_au_target", "division", "counts"})
      figures[fmt::format("result {}", key)] = member_text(result, key);
  }
  return figures;
}

/// Whether a stored report says what the runs give. One from an earlier release may lack figures.
bool same_figures(const Json& stored, const Json& computed) {
  if (figures_of_report(stored) != figures_of_report(computed)) return false;
  const Json& given = member_list(computed, "feedbench/results").back().at("figures");
  return std::ranges::all_of(member_list(stored, "feedbench/results"), [&](const Json& result) {
    Json completed = given;
    completed.update(result.value("figures", Json::object()));
    return completed == given;
  });
}

/// Adds to `warnings` what could not be recomputed. `name` stands for the run there.
Audit audit_run(const Registry& registry, const StoredRun& run, const std::string& name, Strings& warnings) {
  if (!run.is_ours()) {
    warnings.push_back(name + " is another program's: only its means were recomputed, from its epochs");
    return audit_means(run.folder);
  }
  Audit audit;
  if (run.kind->audit == nullptr) {
    warnings.push_back(fmt::format("{} is of the kind {}, whose figures this program cannot recompute", name,
                                   run.summary.kind));
  } else if (run.job) {
    audit = run.kind->audit(*run.job, registry, run.folder);
  } else {
    throw failure("its configuration cannot be read");
  }
  for (auto& fault : audit_figures(run.folder).faults) audit.faults.push_back(std::move(fault));
  return audit;
}

std::string passing_line(uint64_t runs, uint64_t recomputed, uint64_t steps) {
  std::string line = "ok: the checksums match";
  if (recomputed > 0)
    line += fmt::format(", and the figures of {} follow from {}", counted(recomputed, "run"),
                        counted(steps, "recorded step"));
  if (recomputed < runs)
    line += fmt::format("; the figures of {} were not recomputed", counted(runs - recomputed, "run"));
  return line + "\n";
}

}  // namespace

Printed check_bundle(const Registry& registry, const std::string& path) {
  if (!path_exists(path)) throw usage_error(path + " does not exist", "give a bundle's folder or archive");
  std::optional<Unpacked> unpacked;
  const std::string root = fs::is_directory(path) ? join_path(path, ".") : unpacked.emplace().unpack(path);
  if (!path_exists(join_path(root, kBundleRecord)))
    throw usage_error(fmt::format("{} is no bundle: it has no {}", path, kBundleRecord),
                      "give the folder or archive that `bundle` wrote");
  const Json record = read_json(join_path(root, kBundleRecord));
  if (member_number(record, "format_version") != kBundleVersion)
    throw failure(path + " has an unknown format version", "use the newer feedbench that wrote it");

  Printed printed;
  Strings faults = compare_checksums(root);
  uint64_t runs = 0;
  uint64_t recomputed = 0;
  uint64_t steps = 0;
  for (const Json& entry : member_list(record, "results")) {
    const std::string name = member_text(entry, "folder");
    try {
      if (name.starts_with('/') || has(split(name, "/"), "..")) throw failure("it lies outside the bundle");
      const std::string folder = join_path(root, name);
      StoredTree tree = read_tree(registry, folder);
      for (const auto& [run, reason] : tree.left_out)
        faults.push_back(fmt::format("{}/{}: {}", name, run, reason));
      for (const StoredRun& run : tree.runs) {
        ++runs;
        if (run.kind->audit != nullptr) ++recomputed;
        const std::string run_name = name + "/" + run.name;
        const Audit audit = audit_run(registry, run, run_name, printed.warnings);
        steps += audit.steps;
        for (const auto& fault : audit.faults) faults.push_back(fmt::format("{}: {}", run_name, fault));
      }
      const std::vector<Result> results = results_of(registry, tree, folder, {member_text(entry, "edition")});
      if (!same_figures(read_json(join_path(folder, kReportName)), report_json(results, tree))) {
        faults.push_back(fmt::format("{}/{} is not what the runs give", name, kReportName));
      }
    } catch (const std::exception& error) {
      faults.push_back(fmt::format("{}: {}", name, error.what()));
    }
  }
  if (runs == 0) faults.emplace_back("the bundle holds no run");
  for (const auto& fault : faults) printed.text += fault + "\n";
  if (faults.empty()) printed.text = passing_line(runs, recomputed, steps);
  if (!faults.empty())
    printed.error = failure(fmt::format("{} fails its check, with {}", path, counted(faults.size(), "fault")),
                            "ask for the bundle as it was written");
  printed.json = text_of({{"passed", faults.empty()},
                          {"runs", runs},
                          {"steps", steps},
                          {"faults", faults},
                          {"warnings", printed.warnings}});
  return printed;
}

}  // namespace feedbench
