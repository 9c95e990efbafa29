// RANK_output.json, which grows by an epoch at a time so that nobody holds all steps of all ranks.

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "folder.hpp"
#include "json.hpp"

namespace feedbench {
namespace {

constexpr std::string_view kClosing = "\n}\n";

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

std::string epoch_entry(const Workload& workload, const RankSteps& steps) {
  const auto figures = [&](const Block& block) {
    const uint64_t batch =
        block.name == "eval" ? workload.reader.eval_batch_size : workload.reader.batch_size;
    return figures_of({&block, 1}, batch,
                      {workload.output.exclude_start_steps, workload.output.exclude_end_steps});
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
  return fmt::format(",\n    \"{}\": {{\n{}\n    }}{}", steps.epoch, join(members, ",\n"), kClosing);
}

}  // namespace

void ResultsFolder::add_steps(const RunResult& run, const RankSteps& steps) {
  const std::string path = join_path(path_, fmt::format("{}_output.json", steps.rank));
  Descriptor file = open_file(path, O_WRONLY | O_CREAT);
  if (steps.epoch == 1) write_all(file.get(), rank_header_json(run, run.world.host_of(steps.rank)), path);
  if (lseek(file.get(), -static_cast<off_t>(kClosing.size()), SEEK_END) < 0)
    throw system_failure("add to", path);
  write_all(file.get(), epoch_entry(run.workload, steps), path);
  close_file(std::move(file), path);
}

}  // namespace feedbench
