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

/// For a name that is new. `operator[]` would search all earlier ones for it.
void append_member(Json& object, std::string name, Json value) {
  object.get_ref<Json::object_t&>().emplace_back(std::move(name), std::move(value));
}

void add_transfers(Json& json, const char* stem, const std::vector<Transfer>& transfers) {
  for (size_t i = 0; i < transfers.size(); ++i) {
    Json entry = period_object(transfers[i].period);
    // Here, and nowhere else in the file, DLIO writes the duration as a number.
    entry.update({{"duration", transfers[i].period.seconds}, {"throughput", transfers[i].gib_per_second()}});
    append_member(json, fmt::format("{}{}", stem, i + 1), std::move(entry));
  }
}

/// Writes one epoch's member of a rank's file, and holds only a little of its text at a time.
class EpochWriter {
 public:
  EpochWriter(const StepCounting& counting, const StepRecords& steps, const FileEntry::Sink& sink)
      : counting_(counting), steps_(steps), sink_(sink) {}

  void write() {
    add(fmt::format("\"{}\": {{\n", steps_.epoch));
    add_by_block("load", [&](const Block& block) { add_series(block, true, false); });
    add_by_block("proc", [&](const Block& block) { add_series(block, true, true); });
    add_by_block("compute", [&](const Block& block) { add_series(block, false, true); });
    add_by_block("duration", [&](const Block& block) { add(Json(block.seconds).dump()); });
    add_by_block("throughput",
                 [&](const Block& block) { add(Json(figures(block).samples_per_second).dump()); });
    add_by_block("au", [&](const Block& block) { add(Json(figures(block).au).dump()); });
    add(fmt::format("        \"host_meminfo\": {}\n    }}", object_of(steps_.meminfo).dump()));
    sink_(text_);
  }

 private:
  [[nodiscard]] StepFigures figures(const Block& block) const {
    const uint64_t batch = block.name == "eval" ? counting_.eval_batch_size : counting_.batch_size;
    return figures_of({&block, 1}, batch, counting_.excluded);
  }

  void add(std::string_view text) {
    constexpr size_t kMostHeld = 256 * kKiB;
    text_ += text;
    if (text_.size() < kMostHeld) return;
    sink_(text_);
    text_.clear();
  }

  void add_by_block(std::string_view key, const std::function<void(const Block&)>& add_value) {
    add(fmt::format("        \"{}\": {{", key));
    std::string_view separator;
    const auto add_block = [&](const Block& block) {
      add(fmt::format("{}\"{}\": ", separator, block.name));
      add_value(block);
      separator = ", ";
    };
    std::ranges::for_each(steps_.blocks, add_block);
    if (steps_.evaluation) add_block(*steps_.evaluation);
    add("},\n");
  }

  /// To the nanosecond, and always as a float.
  void add_series(const Block& block, bool load, bool compute) {
    add("[");
    for (size_t i = 0; i < block.load.size(); ++i) {
      std::string number =
          fmt::format("{:.9f}", (load ? block.load[i] : 0) + (compute ? block.compute[i] : 0));
      number.resize(std::max(number.find_last_not_of('0') + 1, number.rfind('.') + 2));
      if (i > 0) add(", ");
      add(number);
    }
    add("]");
  }

  const StepCounting& counting_;
  const StepRecords& steps_;
  const FileEntry::Sink& sink_;
  std::string text_;
};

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
    for (const Period& part : epoch.parts) append_member(entry, part.name, period_object(part));
    append_member(json, epoch.whole.name, std::move(entry));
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
  const auto write = [counting, &steps](const FileEntry::Sink& sink) {
    EpochWriter(counting, steps, sink).write();
  };
  FileEntry entry{.file = fmt::format("{}_output.json", steps.rank), .write_member = write};
  if (steps.epoch > 1) return entry;
  const HostRanks& host = world.host_of(steps.rank);
  entry.head = rank_head(host, workload.potential_caching(host, world.ranks()));
  return entry;
}

}  // namespace feedbench
