#include "mlperf/dlio_files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json.hpp"

namespace feedbench {
namespace {

constexpr const char* kPerEpochFile = "per_epoch_stats.json";

Json object_of(const Properties& properties) {
  Json json = Json::object();
  for (const auto& [name, value] : properties) json[name] = value;
  return json;
}

Json period_object(const Period& period) {
  return {{"start", timestamp(period.start)},
          {"end", timestamp(period.start + period.seconds)},
          {"duration", fmt::format("{:.2f}", period.seconds)}};
}

void add_transfers(Json& json, const char* stem, const std::vector<Transfer>& transfers) {
  for (size_t i = 0; i < transfers.size(); ++i) {
    Json entry = period_object(transfers[i].period);
    // Here, and nowhere else in the file, DLIO writes the duration as a number.
    entry.update({{"duration", transfers[i].period.seconds}, {"throughput", transfers[i].gib_per_second()}});
    json[fmt::format("{}{}", stem, i + 1)] = std::move(entry);
  }
}

/// To the nanosecond, and always as a float.
std::string series(const Block& block, bool load, bool compute) {
  std::string out = "[";
  for (size_t i = 0; i < block.load.size(); ++i) {
    fmt::format_to(std::back_inserter(out), "{}{:.9f}", i > 0 ? ", " : "",
                   (load ? block.load[i] : 0) + (compute ? block.compute[i] : 0));
    out.resize(std::max(out.find_last_not_of('0') + 1, out.rfind('.') + 2));
  }
  return out + "]";
}

std::string epoch_entry(const StepCounting& counting, const StepRecords& steps) {
  const auto figures = [&](const Block& block) {
    const uint64_t batch = block.name == "eval" ? counting.eval_batch_size : counting.batch_size;
    return figures_of({&block, 1}, batch, counting.excluded);
  };
  Strings members;
  const auto add = [&](std::string_view key, const std::function<std::string(const Block&)>& value) {
    Strings entries;
    const auto entry = [&](const Block& block) {
      entries.push_back(fmt::format("\"{}\": {}", block.name, value(block)));
    };
    std::ranges::for_each(steps.blocks, entry);
    if (steps.evaluation) entry(*steps.evaluation);
    members.push_back(fmt::format("        \"{}\": {{{}}}", key, join(entries, ", ")));
  };
  add("load", [](const Block& block) { return series(block, true, false); });
  add("proc", [](const Block& block) { return series(block, true, true); });
  add("compute", [](const Block& block) { return series(block, false, true); });
  add("duration", [](const Block& block) { return Json(block.seconds).dump(); });
  add("throughput", [&](const Block& block) { return Json(figures(block).samples_per_second).dump(); });
  add("au", [&](const Block& block) { return Json(figures(block).au).dump(); });
  members.push_back("        \"host_meminfo\": " + object_of(steps.meminfo).dump());
  return fmt::format("\"{}\": {{\n{}\n    }}", steps.epoch, join(members, ",\n"));
}

std::string rank_head(const HostRanks& host, int potential_caching) {
  return text_of({{"hostname", host.facts.hostname},
                  {"host_memory_GB", static_cast<double>(host.facts.memory_bytes) / kGiB},
                  {"host_cpu_count", host.facts.cpus},
                  {"host_processor_name", host.facts.processor},
                  {"potential_caching", potential_caching},
                  {"host_cpuinfo", object_of(host.facts.cpuinfo)},
                  {"host_meminfo", object_of(host.facts.meminfo)}});
}

}  // namespace

ResultFiles epoch_files(const std::vector<EpochTimes>& epochs) {
  Json json = Json::object();
  for (const EpochTimes& epoch : epochs) {
    Json entry = period_object(epoch.whole);
    for (const Period& part : epoch.parts) entry[part.name] = period_object(part);
    json[epoch.whole.name] = std::move(entry);
  }
  return {{kPerEpochFile, text_of(json)}};
}

ResultFiles checkpoint_files(const Period& whole, const CheckpointHistory& history) {
  Json entry = period_object(whole);
  add_transfers(entry, "save_ckpt", history.saves);
  add_transfers(entry, "load_ckpt", history.loads);
  const std::string text = text_of({{"1", entry}});
  return {{kPerEpochFile, text}, {std::string("0_") + kPerEpochFile, text}};
}

FileEntry rank_file_entry(const Joined& world, const StatedWorkload& workload, const StepCounting& counting,
                          const StepRecords& steps) {
  FileEntry entry{.file = fmt::format("{}_output.json", steps.rank), .member = epoch_entry(counting, steps)};
  if (steps.epoch > 1) return entry;
  const HostRanks& host = world.host_of(steps.rank);
  entry.head = rank_head(host, workload.potential_caching(host, world.ranks()));
  return entry;
}

}  // namespace feedbench
