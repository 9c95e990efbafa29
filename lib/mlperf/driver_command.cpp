#include "mlperf/driver_command.hpp"

#include <fmt/format.h>

#include "base/files.hpp"

namespace feedbench {
namespace {

void append_words(Strings& words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
}

std::string model_of(const DriverRun& run) { return split(run.workload, "_").front(); }

/// The flags that the drivers of all editions have.
Strings common_flags(const DriverRun& run) {
  return {"--accelerator-type", split(run.workload, "_").back(),
          "--num-accelerators", std::to_string(run.accelerators),
          "--results-dir",      "results"};
}

/// The flags that mlpstorage has added.
Strings mlpstorage_flags(const DriverRun& run) {
  const double host_gib = run.client_memory_gib / static_cast<double>(run.hosts.size());
  return {"--num-client-hosts",
          std::to_string(run.hosts.size()),
          "--client-host-memory-in-gb",
          fmt::format("{:.0f}", host_gib),
          "--data-dir",
          run.data_folder};
}

Strings v1_words(const DriverRun& run) {
  Strings words{"./benchmark.sh", "run", "--hosts", join(run.hosts, ","), "--workload", model_of(run)};
  append_words(words, common_flags(run));
  append_words(words, {"--param", "dataset.data_folder=" + run.data_folder});
  for (const auto& param : run.params) append_words(words, {"--param", param});
  return words;
}

Strings v2_words(const DriverRun& run) {
  Strings words{"mlpstorage", "training", "run", "--hosts", join(run.hosts, ","), "--model", model_of(run)};
  append_words(words, common_flags(run));
  append_words(words, mlpstorage_flags(run));
  for (const auto& param : run.params) append_words(words, {"--param", param});
  return words;
}

Strings v3_words(const DriverRun& run) {
  const char* protocol = is_url(run.data_folder) ? "object" : "file";
  Strings words{"mlpstorage", "closed", "training", model_of(run), "run", protocol, "--hosts"};
  append_words(words, run.hosts);
  append_words(words, common_flags(run));
  append_words(words, mlpstorage_flags(run));
  append_words(words, {"--systemname", "system", "--params"});
  append_words(words, run.params);
  return words;
}

}  // namespace

std::string driver_command(const Edition& edition, const DriverRun& run) {
  if (edition.name == "v1.0") return shell_line(v1_words(run));
  if (edition.name == "v2.0") return shell_line(v2_words(run));
  return shell_line(v3_words(run));
}

}  // namespace feedbench
