#include "needs.hpp"

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "units.hpp"

namespace feedbench {
namespace {

/// For a job that would keep all its checkpoints, as no real one does.
constexpr uint64_t kUsualCheckpointsKept = 2;
/// Of each write, as `write_file` makes them.
constexpr double kWriteBytes = 2.0 * kMiB;

/// Of so many accelerators, which write `save_bytes` of each checkpoint.
NeededRates rates_of(const Demand& demand, uint64_t accelerators, uint64_t save_bytes) {
  NeededRates rates{.accelerators = accelerators};
  if (demand.reads) {
    const double samples = static_cast<double>(accelerators) * demand.reads->samples_per_second;
    rates.read_bytes = samples * demand.reads->sample.bytes;
    rates.read_bytes_at_target = rates.read_bytes * demand.reads->au_target;
    rates.opens = samples * demand.reads->sample.opens;
    rates.reads = samples * demand.reads->sample.reads;
  }
  rates.peak_bytes = rates.read_bytes;
  if (!demand.saves) return rates;
  const SaveDemand& saves = *demand.saves;
  rates.write_bytes = static_cast<double>(save_bytes) / saves.save_seconds;
  rates.writes = rates.write_bytes / kWriteBytes;
  rates.mean_write_bytes = static_cast<double>(save_bytes) * saves.goodput_target / saves.training_seconds;
  rates.peak_bytes = saves.in_background ? rates.read_bytes + rates.write_bytes : rates.link_bytes();
  return rates;
}

void remark_on_reads(const SizingRequest& request, const SizedJob& sized, const ReadDemand& reads,
                     SizingRemarks& remarks) {
  Strings& assumptions = remarks.assumptions;
  if (request.dataset_bytes == 0)
    assumptions.emplace_back("The dataset is the workload's own (--dataset-size).");
  assumptions.push_back(fmt::format(
      "An accelerator takes {} samples a second (reader.batch_size, train.computation_time) of {} each "
      "(dataset.record_length_bytes).",
      format_amount(reads.samples_per_second), format_decimal(reads.record_bytes)));
  if (reads.sample.bytes != reads.record_bytes) {
    assumptions.push_back(fmt::format("In this format and with this loader, {} are read for each sample.",
                                      format_decimal(reads.sample.bytes)));
  }
  assumptions.emplace_back("Every sample comes from the storage in every epoch, and none from a cache.");
  assumptions.push_back(fmt::format(
      "Opens and reads are the job's own calls, {} (dataset.format, reader.transfer_size). A file system may "
      "split or join them.",
      reads.sample.is_counted ? "counted on one file in memory" : "estimated from the sizes alone"));

  if (reads.is_mapped) {
    remarks.warnings.emplace_back(
        "the files are mapped, and each page fault reads the mount's whole read-ahead, so the storage may "
        "have "
        "to deliver many times these bytes");
  }
  if (reads.epoch_steps < 1) {
    remarks.warnings.push_back(
        fmt::format("the dataset is too small for one step of {}; give a larger --dataset-size",
                    counted(sized.scale.ranks, "accelerator")));
  }
  const double memory_bytes = request.host_memory_gib * kGiB * static_cast<double>(sized.scale.hosts);
  if (sized.demand.dataset_bytes < memory_bytes) {
    remarks.warnings.push_back(
        fmt::format("the dataset fits in the clients' {} of memory, so their caches may serve reads after "
                    "the first epoch",
                    format_bytes(memory_bytes)));
  }
}

void remark_on_saves(const SaveDemand& saves, const StorageNeeds& needs, Strings& assumptions) {
  const std::string lost = fmt::format("{:g}% of the time, for a goodput of {:g}% (metric.goodput)",
                                       100 - (100 * saves.goodput_target), 100 * saves.goodput_target);
  if (saves.in_background) {
    assumptions.push_back(fmt::format(
        "Saves are written in the background (checkpoint.async), after {} for the copy to host memory "
        "(checkpoint.snapshot_bandwidth). They may cost {}.",
        format_duration(saves.snapshot_seconds), lost));
  } else {
    assumptions.push_back(
        fmt::format("Saves stop the accelerators (checkpoint.async), and may cost {}.", lost));
  }
  assumptions.push_back(
      fmt::format("Older checkpoints are deleted, so that {} stay{} (checkpoint.keep_last).",
                  needs.checkpoints_kept, needs.checkpoints_kept == 1 ? "s" : ""));
}

}  // namespace

StorageNeeds needs_of(const SizedJob& sized) {
  const Demand& demand = sized.demand;
  const auto [ranks, hosts] = sized.scale;
  StorageNeeds needs{
      .capacity_bytes = demand.dataset_bytes,
      .job = rates_of(demand, ranks, demand.saves ? demand.saves->bytes : 0),
      .host = rates_of(demand, divide_up(ranks, hosts), demand.saves ? demand.saves->host_bytes : 0)};
  if (!demand.saves) return needs;
  const SaveDemand& saves = *demand.saves;
  needs.checkpoints_kept = saves.keep_last > 0 ? saves.keep_last : kUsualCheckpointsKept;
  needs.checkpoint_bytes = static_cast<double>(needs.checkpoints_kept + 1) * static_cast<double>(saves.bytes);
  needs.capacity_bytes += needs.checkpoint_bytes;
  needs.restart_seconds = saves.restart_bytes / needs.job.link_bytes();
  return needs;
}

void remark_on_needs(const SizingRequest& request, const SizedJob& sized, const StorageNeeds& needs,
                     SizingRemarks& remarks) {
  if (sized.demand.reads) remark_on_reads(request, sized, *sized.demand.reads, remarks);
  if (sized.demand.saves) remark_on_saves(*sized.demand.saves, needs, remarks.assumptions);
  remarks.assumptions.emplace_back(
      "The capacity is usable space, with nothing added for redundancy or growth, and no data reduction.");
  remarks.assumptions.push_back(fmt::format(
      "A link carries reads and writes in opposite directions, and data at up to {:g}% of its speed.",
      100 * kUsableLinkShare));
}

}  // namespace feedbench
