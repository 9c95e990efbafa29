#pragma once

// What making a bundle and checking one share. docs/reports.md describes the tree.

#include <map>

#include "report/result.hpp"

namespace feedbench {

constexpr int kBundleVersion = 1;
constexpr const char* kChecksums = "SHA256SUMS";
constexpr const char* kBundleRecord = "bundle.json";
/// The three files of a report have these endings: .json, .csv and .html.
constexpr const char* kReportStem = "mlperf_storage_report";
/// Stands before the version in bundle.json's `written_by`.
constexpr std::string_view kWriterPrefix = "feedbench ";

/// The SHA-256 of every file below `root` but the list itself, by relative path.
std::map<std::string, std::string> checksums_below(const std::string& root);

/// The top folder for a result: "closed", "open" or "other".
std::string division_folder(const Result& result);
/// The name of a result's folder, before any number that makes it unique.
std::string result_folder_name(const Result& result);
/// A result's entry under `clients` in the system's file.
Json clients_object(const Result& result);
/// code/README.md of a bundle by that version.
std::string code_readme(const std::string& version);

/// Why a result does not count under the rules, and what else its reader must know, a sentence each. `name`
/// stands for the result.
Strings caveats_of(const Result& result, const std::string& name);

}  // namespace feedbench
