#pragma once

// The names and the generated contents of a bundle, on which writing and checking must agree. docs/bundle.md
// shows the tree of folders.

#include <map>

#include "report/result.hpp"

namespace feedbench {

/// The `format_version` in bundle.json.
constexpr int kBundleVersion = 1;
/// That of a bundle with searches, whose runs an earlier release would take for smuggled in.
constexpr int kBundleVersionWithSearches = 2;
/// The list of checksums at the top of a bundle, in the format of sha256sum.
constexpr const char* kChecksumsFile = "SHA256SUMS";
/// The list of results at the top of a bundle.
constexpr const char* kBundleRecordFile = "bundle.json";
/// Stands before the version in bundle.json's `written_by`.
constexpr std::string_view kWriterPrefix = "feedbench ";

/// The SHA-256 in hex of every file below `root` but the list of checksums, by relative path. Throws an Error
/// for a file that cannot be read, and for a symbolic link or anything else that is not a file or a folder.
std::map<std::string, std::string> checksums_below(const std::string& root);

/// Whether a file of that name is one of a run's JSON records: its summary, a rank's steps, or its epochs.
bool is_run_record(const std::string& file_name);

/// The top folder for a result: "closed", "open" or "other".
std::string division_folder(const Result& result);

/// `name` with "_" for all but letters, digits and "-", and short enough to have a number added.
std::string safe_folder_name(std::string name);

/// The name of a result's folder, such as "resnet50-h100", before any number that makes it unique.
std::string result_folder_name(const Result& result);

/// A result's entry under `clients` in systems/NAME.json. It reads the first run's summary.json again, and
/// throws an Error if that fails.
Json clients_object(const Result& result);

/// The text of code/README.md in a bundle that this `version` of feedbench wrote.
std::string code_readme(const std::string& version);

/// Warnings for the reader of a result: why it does not meet the rules, which checks are unknown, and what
/// its runs warned of. Each begins with `name`.
Strings caveats_of(const Result& result, const std::string& name);

}  // namespace feedbench
