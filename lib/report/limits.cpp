#include "report/limits.hpp"

#include <array>

namespace feedbench {
namespace {

struct LimitWords {
  std::string_view bottleneck;
  std::string_view cause;  ///< Empty stands for any.
  LimitOwner owner;
  const char* words;
};

/// The first row that fits decides. The keys are stored spellings, since each kind may have its own.
constexpr std::array<LimitWords, 21> kLimitWords{{
    {"storage", "bandwidth", LimitOwner::kStorage, "the storage's bandwidth"},
    {"storage", "read_latency", LimitOwner::kStorage, "the storage's latency"},
    {"storage", "open_latency", LimitOwner::kStorage, "the storage's time to open a file"},
    {"storage", "read_rate", LimitOwner::kStorage, "the storage's reads a second"},
    {"storage", "writes", LimitOwner::kStorage, "the storage's writes"},
    {"storage", "outage", LimitOwner::kStorage, "an outage of the storage"},
    {"storage", "storage_or_network", LimitOwner::kStorage, "the storage or the way to it"},
    {"storage", "", LimitOwner::kStorage, "the storage"},
    {"checkpoint", "", LimitOwner::kStorage, "the time of the saves"},
    {"client_cpu", "", LimitOwner::kClients, "the clients' CPUs"},
    {"client_network", "", LimitOwner::kClients, "the clients' network links"},
    {"straggler", "", LimitOwner::kClients, "one slow client"},
    {"concurrency", "", LimitOwner::kClients, "the requests that the clients keep in flight"},
    {"pause", "", LimitOwner::kClients, "a pause of the clients"},
    {"none", "", LimitOwner::kOther, "nothing: the storage kept up"},
    {"max_accelerators", "", LimitOwner::kOther, "the highest load that the search was allowed"},
    {"dataset_size", "", LimitOwner::kOther, "the size of the dataset"},
    {"free_space", "", LimitOwner::kOther, "the free space"},
    {"prefill", "", LimitOwner::kOther, "computing the prompts"},
    {"compute", "", LimitOwner::kOther, "the compute time"},
    {"uneven_compute", "", LimitOwner::kOther, "uneven compute times"},
}};

const LimitWords* find_limit(const std::string& bottleneck, const std::string& cause) {
  for (const LimitWords& row : kLimitWords) {
    if (row.bottleneck == bottleneck && (row.cause.empty() || row.cause == cause)) return &row;
  }
  return nullptr;
}

}  // namespace

LimitOwner owner_of_limit(const std::string& bottleneck) {
  const LimitWords* row = find_limit(bottleneck, "");
  return row == nullptr ? LimitOwner::kOther : row->owner;
}

std::string describe_limit(const std::string& bottleneck, const std::string& cause) {
  const LimitWords* row = find_limit(bottleneck, cause);
  return row == nullptr ? "something that the measurements do not settle" : row->words;
}

}  // namespace feedbench
