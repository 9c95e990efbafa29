// The needs as text and as JSON.

#include <fmt/format.h>

#include "base/json.hpp"
#include "needs.hpp"
#include "units.hpp"

namespace feedbench {
namespace {

std::string capacity_lines(const SizedJob& sized, const StorageNeeds& needs) {
  const Demand& demand = sized.demand;
  std::string lines;
  if (demand.dataset_bytes > 0) {
    const std::string files = demand.reads ? " in " + counted(demand.reads->files, "file") : "";
    lines += fmt::format("Dataset:    {}{}\n", format_both(demand.dataset_bytes), files);
  }
  if (demand.saves) {
    lines += fmt::format("Checkpoint: {} of {}, after every {} of training\n",
                         format_both(static_cast<double>(demand.saves->bytes)), sized.model,
                         format_duration(demand.saves->training_seconds));
  }
  lines += "Capacity:   " + format_both(needs.capacity_bytes);
  if (demand.saves) {
    lines += fmt::format(", with {} for {} and the one being written", format_decimal(needs.checkpoint_bytes),
                         counted(needs.checkpoints_kept, "checkpoint"));
  }
  return lines + "\n";
}

std::string table_of_rates(const Demand& demand, const StorageNeeds& needs) {
  std::vector<Strings> rows{{"", "The job", "Each host"}};
  const auto add_row = [&](const std::string& name, const auto& cell) {
    rows.push_back({name, cell(needs.job), cell(needs.host)});
  };
  const auto add_bytes = [&](const std::string& name, double NeededRates::* rate) {
    add_row(name, [&](const NeededRates& rates) { return format_both(rates.*rate, "/s"); });
  };
  const auto add_calls = [&](const std::string& name, double NeededRates::* rate) {
    add_row(name, [&](const NeededRates& rates) { return format_amount(rates.*rate); });
  };

  if (demand.reads) {
    add_bytes("Reads for 100% AU", &NeededRates::read_bytes);
    add_bytes(fmt::format("  for the target of {:g}%", 100 * demand.reads->au_target),
              &NeededRates::read_bytes_at_target);
    add_calls("  opens a second", &NeededRates::opens);
    add_calls("  reads a second", &NeededRates::reads);
  }
  if (demand.saves) {
    add_bytes("Writes during a save", &NeededRates::write_bytes);
    add_bytes("  mean over all the time", &NeededRates::mean_write_bytes);
    add_calls("  writes a second", &NeededRates::writes);
  }
  if (demand.reads && demand.saves) add_bytes("Both at their peak", &NeededRates::peak_bytes);
  add_row("Link",
          [](const NeededRates& rates) { return format_amount(to_gbit(rates.link_bytes())) + " Gbit/s"; });
  add_row("  Ethernet",
          [](const NeededRates& rates) { return Links::ethernet_for(rates.link_bytes()).describe(); });
  add_row("  InfiniBand",
          [](const NeededRates& rates) { return Links::infiniband_for(rates.link_bytes()).describe(); });
  return format_table(rows);
}

Json links_json(const Links& links) {
  return {{"links", whole_json(links.count)}, {"gbit_per_second", links.gbit_per_second}};
}

Json rates_json(const NeededRates& rates) {
  return {{"accelerators", rates.accelerators},
          {"read_bytes_per_second", rates.read_bytes},
          {"read_bytes_per_second_at_target", rates.read_bytes_at_target},
          {"opens_per_second", rates.opens},
          {"reads_per_second", rates.reads},
          {"write_bytes_per_second", rates.write_bytes},
          {"mean_write_bytes_per_second", rates.mean_write_bytes},
          {"writes_per_second", rates.writes},
          {"peak_bytes_per_second", rates.peak_bytes},
          {"link_gbit_per_second", to_gbit(rates.link_bytes())},
          {"ethernet", links_json(Links::ethernet_for(rates.link_bytes()))},
          {"infiniband", links_json(Links::infiniband_for(rates.link_bytes()))}};
}

Json reads_json(const ReadDemand& reads) {
  return {{"num_files_train", reads.files},
          {"au_target_percentage", 100 * reads.au_target},
          {"samples_per_second_per_accelerator", reads.samples_per_second},
          {"bytes_per_sample", reads.sample.bytes},
          {"opens_per_sample", reads.sample.opens},
          {"reads_per_sample", reads.sample.reads},
          {"calls", reads.sample.is_counted ? "counted" : "estimated"}};
}

Json saves_json(const std::string& model, const SaveDemand& saves, const StorageNeeds& needs) {
  return {{"model", model},
          {"bytes", saves.bytes},
          {"bytes_per_host", saves.host_bytes},
          {"kept", needs.checkpoints_kept},
          {"bytes_on_disk", whole_json(needs.checkpoint_bytes)},
          {"async", saves.in_background},
          {"goodput_target_percentage", 100 * saves.goodput_target},
          {"interval_seconds", saves.training_seconds},
          {"snapshot_seconds", saves.snapshot_seconds},
          {"save_seconds", saves.save_seconds},
          {"restart_bytes", whole_json(saves.restart_bytes)},
          {"restart_seconds", needs.restart_seconds}};
}

}  // namespace

std::string needs_text(const SizedJob& sized, const StorageNeeds& needs) {
  const Demand& demand = sized.demand;
  std::string text =
      fmt::format("Job:        {}, {} on {}\n", sized.workload, counted(sized.scale.ranks, "accelerator"),
                  counted(sized.scale.hosts, "host"));
  text += capacity_lines(sized, needs);
  if (demand.saves) {
    text += fmt::format("Save:       {} at most, for a goodput of {:g}%\n",
                        format_duration(demand.saves->save_seconds), 100 * demand.saves->goodput_target);
    text += fmt::format("Restart:    loads {}, which takes {} at {}/s\n",
                        format_decimal(demand.saves->restart_bytes), format_duration(needs.restart_seconds),
                        format_decimal(needs.job.link_bytes()));
  }
  return text + "\n" + table_of_rates(demand, needs);
}

Json needs_json(const SizedJob& sized, const StorageNeeds& needs) {
  const Demand& demand = sized.demand;
  return {{"workload", sized.workload},
          {"hosts", sized.scale.hosts},
          {"capacity_bytes", whole_json(needs.capacity_bytes)},
          {"dataset_bytes", whole_json(demand.dataset_bytes)},
          {"training", demand.reads ? reads_json(*demand.reads) : Json()},
          {"checkpoint", demand.saves ? saves_json(sized.model, *demand.saves, needs) : Json()},
          {"job", rates_json(needs.job)},
          {"host", rates_json(needs.host)}};
}

}  // namespace feedbench
