// The command `bundle --check`: unpacks an archive if it is given one, and puts the check's findings in
// words.

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "bundle/bundle.hpp"
#include "check.hpp"
#include "tar_archive.hpp"

namespace feedbench {
namespace {

namespace fs = std::filesystem;

/// A new, private folder in TMPDIR, which is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder() {
    const char* made = mkdtemp(path_.data());
    if (made == nullptr) throw system_failure("create the folder", path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { remove_own_tree(path_); }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_ = fs::temp_directory_path() / "feedbench-XXXXXX";
};

/// An archive holds either the bundle's top folder, or only what is in that folder.
std::string find_bundle_root(const std::string& unpacked) {
  const std::vector<fs::path> entries(fs::directory_iterator(unpacked), {});
  return entries.size() == 1 ? entries.front().string() : unpacked;
}

std::string describe_pass(const BundleCheck& check) {
  std::string line = "ok: the checksums match";
  if (check.recomputed_runs > 0)
    line += fmt::format(", and the figures of {} follow from {}", counted(check.recomputed_runs, "run"),
                        check.steps > 0 ? counted(check.steps, "recorded step") : "the recorded counts");
  if (check.recomputed_runs < check.runs)
    line += fmt::format("; the figures of {} were not recomputed",
                        counted(check.runs - check.recomputed_runs, "run"));
  if (check.uncounted_results > 0)
    line += fmt::format("\nNot counted under the rules: {} of {}", check.uncounted_results,
                        counted(check.results.size(), "result"));
  line += "\nThe bundle holds:\n";
  size_t number = 0;
  for (const auto* items : {&check.results, &check.searches}) {
    for (const ListedItem& item : *items) {
      ++number;
      line += item.text(number);
    }
  }
  return line;
}

Json check_object(const BundleCheck& check) {
  Json json{{"passed", check.faults.empty()}, {"runs", check.runs},         {"steps", check.steps},
            {"faults", check.faults},         {"warnings", check.warnings}, {"results", Json::array()}};
  for (const ListedItem& result : check.results) json["results"].push_back(result.json);
  json["searches"] = Json::array();
  for (const ListedItem& search : check.searches) json["searches"].push_back(search.json);
  return json;
}

}  // namespace

Printed check_bundle(const Registry& registry, const std::string& path) {
  if (!path_exists(path)) throw usage_error(path + " does not exist", "give a bundle's folder or archive");
  const DeferredStop stop;
  std::string root = join_path(path, ".");
  std::optional<ScratchFolder> scratch;
  if (!fs::is_directory(path)) {
    const ScratchFolder& folder = scratch.emplace();
    extract_archive(path, folder.path(), stop);
    root = find_bundle_root(folder.path());
  }
  if (!path_exists(join_path(root, kBundleRecordFile)))
    throw usage_error(fmt::format("{} is no bundle: it has no {}", path, kBundleRecordFile),
                      "give the folder or archive that `bundle` wrote");

  const BundleCheck check = check_bundle_folder(registry, root, stop);
  Json json = check_object(check);
  if (check.faults.empty())
    return {.text = describe_pass(check), .json = text_of(json), .warnings = check.warnings};
  const Error error =
      failure(fmt::format("{} fails its check, with {}", path, counted(check.faults.size(), "fault")),
              "ask for the bundle as it was written");
  json["error"] = error.text();
  return {.text = join(check.faults, "\n") + "\n",
          .json = text_of(json),
          .warnings = check.warnings,
          .error = error};
}

}  // namespace feedbench
