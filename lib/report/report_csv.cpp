#include "report_csv.hpp"

#include <fmt/format.h>

#include <array>

#include "report/csv.hpp"

namespace feedbench {
namespace {

/// The columns of every report, in the order in which `csv_row` fills them.
constexpr const char* kFixedColumns =
    "result,run,model,accelerator,num_accelerators,num_hosts,num_files_train,edition,division,met_au_target,"
    "au_percentage,samples_per_second,MB_per_second,save_GB_per_second,load_GB_per_second,"
    "bottleneck,first_host";

/// The figures that have a column in every report, under MLPerf's names.
constexpr std::array kFixedFigures{kAuFigure, kSampleRateFigure, kDerivedRateFigure, kSaveRateFigure,
                                   kLoadRateFigure};

/// The keys of other kinds' headline figures, which get a column each at the end.
Strings extra_figure_keys(const std::vector<Result>& results) {
  Strings taken(kFixedFigures.begin(), kFixedFigures.end());
  taken.emplace_back(kCheckpointSizeFigure);
  Strings keys;
  for (const Result& result : results) {
    for (const Figure& figure : result.figures) {
      if (!figure.label.empty() && !has(taken, figure.key) && !has(keys, figure.key))
        keys.push_back(figure.key);
    }
  }
  return keys;
}

std::string csv_row(size_t result_number, const Result& result, const StoredRun& run,
                    const Strings& extra_keys) {
  const Summary& summary = run.summary;
  const auto cell = [&](std::string_view key) {
    const auto value = value_of(summary.figures, key);
    const bool means_nothing = key == kAuFigure && run.is_flat_out();
    return value && !means_nothing ? fmt::format("{}", *value) : "";
  };
  Strings cells{std::to_string(result_number),
                csv_text(run.name),
                csv_text(run.model()),
                csv_text(run.accelerator()),
                std::to_string(summary.ranks),
                std::to_string(summary.host_count),
                run.dataset.files > 0 ? std::to_string(run.dataset.files) : "",
                result.rules.edition,
                result.rules.division.spelling,
                summary.goal ? fmt::format("{}", summary.met_goal) : ""};
  for (const char* key : kFixedFigures) cells.push_back(cell(key));
  cells.push_back(csv_text(summary.verdict.bottleneck));
  cells.push_back(csv_text(summary.hosts.empty() ? "" : summary.hosts.front().hostname));
  for (const auto& key : extra_keys) cells.push_back(cell(key));
  return join(cells, ",");
}

}  // namespace

std::string report_csv(const std::vector<Result>& results) {
  const Strings extra_keys = extra_figure_keys(results);
  std::string out = kFixedColumns;
  for (const auto& key : extra_keys) out += "," + csv_text(key);
  LabelColumns labels;
  for (const Result& result : results) labels.add(result.identity.labels);
  out += labels.heading() + "\r\n";
  for (size_t index = 0; index < results.size(); ++index) {
    for (const StoredRun& run : results[index].runs)
      out += csv_row(index + 1, results[index], run, extra_keys) + labels.cells(run.summary.labels) + "\r\n";
  }
  return out;
}

}  // namespace feedbench
