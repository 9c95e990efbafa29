// Summaries, manifests, records of damage and of checkpoints, S3's answers, and a suite's record and file.

#include "../../lib/checkpoint/record.hpp"
#include "../../lib/s3/xml.hpp"
#include "base/files.hpp"
#include "builtin/tables.hpp"
#include "dataset/manifest.hpp"
#include "fuzz.hpp"
#include "report/report.hpp"
#include "storage/posix.hpp"
#include "suite/suite.hpp"

using namespace feedbench;

void fuzz(unsigned choice, Bytes bytes) {
  static const Registry registry(builtin_tables());
  const auto storage = posix_storage();
  if (choice % 6 == 0) write_report(registry, parent_path(saved("run/summary.json", bytes)), "", "report");
  if (choice % 6 == 1) read_manifest(*storage, parent_path(saved("data/feedbench-manifest.json", bytes)));
  if (choice % 6 == 2) {
    tolerate([&] { read_record(*storage, saved("data/feedbench-damaged.json", bytes)); });
    read_damage(*storage, "data", "id");
  }
  if (choice % 6 == 3) {
    parse_error(bytes);
    parse_listing(bytes);
    parse_upload_id(bytes);
  }
  if (choice % 6 == 4) write_suite_report(parent_path(saved("suite/suite.json", bytes)), "report");
  if (choice % 6 == 5) read_suite_file(saved("suite/parts.yaml", bytes));
}
