#pragma once

// What making a bundle and checking one share. docs/reports.md describes the tree.

#include <map>

#include "base/text.hpp"

namespace feedbench {

constexpr int kBundleVersion = 1;
constexpr const char* kChecksums = "SHA256SUMS";
constexpr const char* kBundleRecord = "bundle.json";
constexpr const char* kReportName = "mlperf_storage_report.json";

/// The SHA-256 of every file below `root` but the list itself, by relative path.
std::map<std::string, std::string> checksums_below(const std::string& root);

/// Runs tar, or throws what it said.
void run_tar(Strings arguments);

}  // namespace feedbench
