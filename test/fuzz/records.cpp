// Summaries, manifests, records of damage and of checkpoints, and S3's answers.

#include "../../lib/checkpoint/record.hpp"
#include "../../lib/s3/xml.hpp"
#include "base/files.hpp"
#include "builtin/tables.hpp"
#include "dataset/manifest.hpp"
#include "fuzz.hpp"
#include "report/report.hpp"
#include "storage/posix.hpp"

using namespace feedbench;

void fuzz(unsigned choice, Bytes bytes) {
  static const Registry registry(builtin_tables());
  const auto storage = posix_storage();
  if (choice % 4 == 0) write_report(registry, parent_path(saved("run/summary.json", bytes)), "", "report");
  if (choice % 4 == 1) read_manifest(*storage, parent_path(saved("data/feedbench-manifest.json", bytes)));
  if (choice % 4 == 2) {
    tolerate([&] { read_record(*storage, saved("data/feedbench-damaged.json", bytes)); });
    read_damage(*storage, "data", "id");
  }
  if (choice % 4 == 3) {
    parse_error(bytes);
    parse_listing(bytes);
    parse_upload_id(bytes);
  }
}
