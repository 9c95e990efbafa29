#include "fit/fit.hpp"

#include "base/error.hpp"
#include "page.hpp"
#include "remarks.hpp"

namespace feedbench::fit {
namespace {

void add_lines(Strings& lines, const Strings& more) { lines.insert(lines.end(), more.begin(), more.end()); }

Error no_dataset_error(const Survey& survey) {
  const std::string& path = survey.parts[0].path;
  Strings clues = gaps_in_traces(survey);
  for (std::string& gap : clues) gap = "Also, " + gap.substr(gap.find(':') + 2);
  add_lines(clues, blind_spots(survey));
  for (const std::string& program : survey.unrecorded_programs)
    clues.push_back(program + " was not recorded.");
  const std::string cause =
      survey.loader
          ? path + " shows a loader that reads no files while it trains, as when the data is in memory"
          : path + " shows no dataset: the job read nothing but libraries and system files";
  return failure(cause + ". " + join(clues, " "),
                 "record it for longer, on a dataset that it reads from a mount");
}

/// The visits that the fitters can use: with reads or, for a dataset that is mapped, with a mapping.
Visits usable_visits(const Survey& survey, const Observation& seen) {
  const FileGroup& group = survey.dataset[0];
  Visits visits;
  for (const Visit& visit : seen.visits[0]) {
    if (!visit.reads.empty() || (visit.is_mapped && group.is_mapped())) visits.push_back(&visit);
  }
  return visits;
}

Strings findings_of(const Evidence& job, const DataModel& data, const Strings& remarks, const Draft& draft) {
  const FileGroup& group = job.survey.dataset[0];
  Strings lines{fmt::format(
      "The dataset is taken to lie below {}, where the job has read {}. Its twin has the format {}.",
      group.folder, counted(count_near(job.seen.files.count()), "file"), data.format)};
  add_lines(lines, remarks);
  for (const std::string& program : job.survey.unrecorded_programs)
    lines.push_back(program + " was not recorded.");
  for (const Draft::Entry& entry : draft.entries()) {
    if (entry.basis != Basis::kMeasured)
      lines.push_back(
          fmt::format("{}{}={}. {}", mark_of(entry.basis), entry.key, entry.value[0], entry.comment));
  }
  return lines;
}

}  // namespace

Fit fit_trace(const std::string& path) {
  const Survey survey = survey_traces(path);
  if (survey.dataset.empty()) throw no_dataset_error(survey);
  const Observation seen = observe_traces(survey);
  const Evidence job{.survey = survey,
                     .seen = seen,
                     .visits = usable_visits(survey, seen),
                     .samples = sum_of(numbers_of(seen.batches, &Batch::samples))};
  if (job.visits.empty()) throw no_dataset_error(survey);

  Draft draft;
  draft.set("model.name", "recorded");
  const DataModel data = fit_data(job, draft);
  const Saves saves = find_saves(job);
  const Pace pace = fit_pace(job, data, saves, draft);
  fit_saves(job, data, saves, pace.stepping, draft);

  Strings remarks = summary_of(job, data, pace, saves);
  add_lines(remarks, gaps_in_traces(survey));
  add_lines(remarks, omissions(job, pace));
  add_lines(remarks, blind_spots(survey));
  Strings heading = remarks;
  heading.emplace_back(
      "This file has no name, path or byte of the job's files. To build the twin and to search on it:");
  const char* const for_saves = saves.empty() ? "" : " checkpoint.checkpoint_folder=OTHER_FOLDER";
  heading.emplace_back("feedbench datagen -w THIS_FILE -p dataset.data_folder=FOLDER");
  heading.push_back(
      fmt::format("feedbench find-max -w THIS_FILE -p dataset.data_folder=FOLDER{}", for_saves));
  heading.emplace_back(
      "For N accelerators the twin may have to be larger: feedbench datasize -w THIS_FILE -n N");
  return {.workload = draft.yaml(heading),
          .page = page_of(job, pace, remarks, draft),
          .findings = findings_of(job, data, remarks, draft)};
}

}  // namespace feedbench::fit
