#include "shared_results.hpp"

#include "bench/ledger.hpp"

namespace feedbench::kvcache {

std::vector<LedgerEntry> ledger_of_cache(const Phase& phase, double bytes_read, double bytes_written) {
  LedgerEntry written = bytes_written_entry(phase, bytes_written);
  written.what = "bytes written for the cache";
  written.rule = LedgerEntry::Rule::kAtLeast;
  return {bytes_read_entry(phase, bytes_read, LedgerEntry::Rule::kAtLeast), written};
}

}  // namespace feedbench::kvcache
