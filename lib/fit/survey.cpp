#include "survey.hpp"

#include <algorithm>
#include <span>

#include "base/json.hpp"
#include "file_names.hpp"
#include "numbers.hpp"

namespace feedbench::fit {
namespace {

constexpr size_t kMostGroups = 1024;
constexpr size_t kMostRanksOfGroup = 2048;
constexpr size_t kMostLoaders = 256;

LoaderFacts loader_in(uint64_t id, std::string_view text) {
  // The settings are flat, and a parser recurses for each bracket.
  constexpr size_t kLongestSettings = 512;
  Json settings = Json::parse(text.substr(0, kLongestSettings), nullptr, /*allow_exceptions=*/false);
  if (!settings.is_object()) settings = Json::object();
  const auto number = [&](const char* key) {
    return settings[key].is_number_integer() ? settings[key].get<int64_t>() : int64_t{-1};
  };
  return {.id = id,
          .framework = settings["framework"] == "tensorflow" ? Framework::kTensorflow : Framework::kPytorch,
          .is_iterable = settings["iterable"] == true,
          .workers = number("workers"),
          .prefetch = number("prefetch"),
          .batch_size = number("batch"),
          .shuffle_buffer = number("shuffle_buffer"),
          .map_calls = number("map_calls"),
          .dataset_samples = number("samples")};
}

/// Shortens a folder, which ends with a slash, until it holds `path`.
void widen_folder(std::string& folder, std::string_view path) {
  folder.resize(std::ranges::mismatch(folder, path).in1 - folder.begin());
  folder.resize(folder.rfind('/') + 1);
}

/// Adds the events of one part to a survey.
class Surveyor {
 public:
  explicit Surveyor(Survey& survey) : survey_(survey) {}

  /// Returns the number of recorders that the part names.
  uint64_t add_part(const std::string& path) {
    state_ = {};
    ranks_ = 1;
    survey_.parts.push_back({.path = path});
    survey_.parts.back().extent = trace::read_trace(path, [this](const Event& event) { add(event); });
    return ranks_;
  }

 private:
  void add(const Event& event) {
    ++survey_.events_by_kind[static_cast<size_t>(event.kind)];
    survey_.nanoseconds = std::max(survey_.nanoseconds, event.end());
    OpenFile* const file = state_.apply(event);
    if (file != nullptr) {
      add_on_file(event, *file);
    } else if (event.kind == EventKind::kPass || event.kind == EventKind::kStep) {
      add_on_loader(event);
    } else {
      add_fact(event);
    }
  }

  void add_fact(const Event& event) {
    constexpr size_t kMostPrograms = 8;
    if (event.kind == EventKind::kRecording) ranks_ = event.as<trace::Recording>().ranks;
    if (event.kind == EventKind::kEnd) survey_.parts.back().ending = event.as<trace::Ending>();
    if (event.kind == EventKind::kLost) survey_.lost_events += event.as<trace::Loss>().events;
    if (event.kind == EventKind::kUnrecorded && survey_.unrecorded_programs.size() < kMostPrograms)
      survey_.unrecorded_programs.emplace(event.text);
    // A program may be found without the library while it is still loading it.
    if (event.kind == EventKind::kProcess) survey_.unrecorded_programs.erase(std::string(event.text));
    if (event.kind == EventKind::kList && !is_system_file(std::string(event.text) + "/"))
      survey_.most_listed_entries = std::max(survey_.most_listed_entries, event.as<trace::Listing>().entries);
  }

  void add_on_file(const Event& event, OpenFile& file) {
    constexpr uint64_t kLeastDataFile = 4096;
    const auto bytes = static_cast<double>(event.as<trace::Transfer>().bytes);
    if (file.is_system) {
      if (event.kind == EventKind::kRead) survey_.system_bytes_read += bytes;
    } else if (event.kind == EventKind::kWrite) {
      survey_.bytes_written += bytes;
    } else if (event.kind == EventKind::kClose) {
      const bool is_unread = file.bytes_read == 0 && file.bytes_mapped == 0 && !file.has(trace::kOpenWrites);
      if (is_unread && file.opening.size >= kLeastDataFile) ++survey_.unread_opens;
    } else if ((event.kind == EventKind::kRead || event.kind == EventKind::kMap) && bytes > 0) {
      add_to_group(event, file, bytes);
    }
  }

  void add_to_group(const Event& event, OpenFile& file, double bytes) {
    if (!file.is_placed) place(event, file);
    if (file.group == SIZE_MAX) return;
    FileGroup& group = survey_.groups[file.group];
    if (event.kind == EventKind::kRead) group.bytes_read += bytes;
    if (event.kind == EventKind::kMap) group.bytes_mapped += bytes;
    group.last_time = std::max(group.last_time, event.end());
  }

  void place(const Event& event, OpenFile& file) {
    file.is_placed = true;
    if (is_shared_memory(file)) return;
    const std::pair key(state_.process(event.process).reads_for, family_of(ending_of(file.path)));
    if (!group_places_.contains(key)) {
      if (survey_.groups.size() == kMostGroups) return;
      group_places_[key] = survey_.groups.size();
      survey_.groups.push_back(
          {.loader = key.first, .families = {key.second}, .folder = file.path, .first_time = event.start});
    }
    file.group = group_places_[key];
    FileGroup& group = survey_.groups[file.group];
    ++group.visits;
    if (group.ranks.size() < kMostRanksOfGroup)
      group.ranks.insert(id_in_job(survey_.parts.size() - 1, state_.process(event.process).rank));
    widen_folder(group.folder, file.path);
  }

  void add_on_loader(const Event& event) {
    const auto step = event.as<trace::Step>();
    auto loader = std::ranges::find(survey_.loaders, step.loader, &LoaderFacts::id);
    if (loader == survey_.loaders.end()) {
      if (event.kind != EventKind::kPass || step.loader == 0 || survey_.loaders.size() == kMostLoaders)
        return;
      loader = survey_.loaders.insert(loader, loader_in(step.loader, event.text));
      loader->first_time = event.start;
    }
    constexpr size_t kMostTrainers = 4096;
    double& steps_of_pass =
        bounded_entry(loader->trainers, id_in_job(survey_.parts.size() - 1, event.process), kMostTrainers);
    loader->last_time = std::max(loader->last_time, event.end());
    if (event.kind == EventKind::kPass) {
      ++loader->passes;
      steps_of_pass = 0;
    } else if (step.samples == 0) {
      ++loader->finished_passes;
    } else {
      ++loader->steps;
      ++steps_of_pass;
      loader->longest_pass = std::max(loader->longest_pass, steps_of_pass);
      loader->samples += static_cast<double>(step.samples);
    }
  }

  Survey& survey_;
  JobState state_;
  uint64_t ranks_ = 1;
  std::map<std::pair<uint64_t, std::string>, size_t> group_places_;
};

double seconds_active(const FileGroup& group) {
  return static_cast<double>(group.last_time - group.first_time) / kNanosecondsPerSecond;
}

/// The group with the highest score above 0.
std::optional<FileGroup> best_group(const Survey& survey,
                                    const std::function<double(const FileGroup&)>& score) {
  const auto best = std::ranges::max_element(survey.groups, {}, score);
  if (best == survey.groups.end() || score(*best) <= 0) return std::nullopt;
  return *best;
}

double bytes_used(const FileGroup& group) { return std::max(group.bytes_read, group.bytes_mapped); }

/// The loader that has given the most samples, unless more was read for one whose steps the hook cannot see.
std::optional<LoaderFacts> choose_loader(const Survey& survey) {
  if (survey.loaders.empty()) return std::nullopt;
  const auto bytes_for = [&](const LoaderFacts& loader) {
    return sum_of(numbers_of(survey.groups, [&](const FileGroup& group) {
      return group.loader == loader.id ? bytes_used(group) : 0;
    }));
  };
  const LoaderFacts& most_used = *std::ranges::max_element(survey.loaders, {}, &LoaderFacts::samples);
  const LoaderFacts& most_read = *std::ranges::max_element(survey.loaders, {}, bytes_for);
  const bool is_hidden = most_read.steps == 0 && bytes_for(most_read) > bytes_for(most_used);
  if (is_hidden) return most_read;
  return most_used.steps > 0 || bytes_for(most_used) > 0 ? std::optional(most_used) : std::nullopt;
}

std::optional<FileGroup> choose_for_loader(const Survey& survey, const LoaderFacts& loader) {
  // Less than a byte for each sample is some setting that a worker has looked up.
  const auto read_for_it = [&](const FileGroup& group) {
    return group.loader == loader.id && bytes_used(group) >= loader.samples ? bytes_used(group) : 0;
  };
  const auto read_meanwhile = [&](const FileGroup& group) {
    const bool lasts =
        group.last_time > (loader.first_time + loader.last_time) / 2 && group.first_time < loader.last_time;
    return group.loader == 0 && lasts && group.visits > 1 && group.bytes_read >= loader.samples
               ? group.bytes_read
               : 0;
  };
  if (auto group = best_group(survey, read_for_it)) return group;
  // A dataset often maps its files once, before the loader begins.
  const auto mapped = [](const FileGroup& group) {
    return has(group.families, "safetensors") ? 0 : group.bytes_mapped;
  };
  if (auto group = best_group(survey, mapped)) return group;
  return best_group(survey, read_meanwhile);
}

std::optional<FileGroup> choose_by_calls(const Survey& survey) {
  // A model's weights may be the larger, but only a dataset is read throughout.
  const double all_seconds = static_cast<double>(survey.nanoseconds) / kNanosecondsPerSecond;
  const auto read_throughout = [&](const FileGroup& group) {
    // Many files that are read in a moment still count for more than settings that are read twice.
    const double least_share = group.visits > 4 ? 0.05 : 0.001;
    const double share_of_time = std::max(ratio(seconds_active(group), all_seconds), least_share);
    return bytes_used(group) * share_of_time;
  };
  std::optional<FileGroup> best = best_group(survey, read_throughout);
  // A job that reads its data unseen has still read its settings.
  constexpr double kLargestSettings = 256 * kKiB;
  const bool is_settings =
      best && bytes_used(*best) < kLargestSettings && survey.unread_opens > 2 * best->visits;
  return is_settings ? std::nullopt : best;
}

/// Whether a group's files are opened often enough to belong to the samples of `main`.
bool is_read_along(const FileGroup& group, const FileGroup& main) {
  if (group.loader != main.loader || group.families == main.families || group.bytes_read == 0) return false;
  const double least_share = main.loader != 0 ? 0.02 : 0.5;
  constexpr double kFewestVisits = 8;
  return group.visits >= std::max(least_share * main.visits, kFewestVisits);
}

/// Makes one group of several where a sample has one file, which may be of any of them.
void join_alternatives(std::vector<FileGroup>& dataset, double samples) {
  FileGroup& main = dataset[0];
  const double all_visits = sum_of(numbers_of(dataset, &FileGroup::visits));
  if (main.visits > 0.9 * samples || all_visits < 0.9 * samples || all_visits > 1.4 * samples) return;
  for (const FileGroup& other : std::span(dataset).subspan(1)) {
    main.families.push_back(other.families[0]);
    widen_folder(main.folder, other.folder);
    main.visits += other.visits;
    main.bytes_read += other.bytes_read;
  }
  dataset.resize(1);
}

void choose_dataset(Survey& survey) {
  constexpr size_t kMostDatasetGroups = 9;
  survey.loader = choose_loader(survey);
  const std::optional<FileGroup> main =
      survey.loader ? choose_for_loader(survey, *survey.loader) : choose_by_calls(survey);
  if (!main) return;
  survey.dataset = {*main};
  for (const FileGroup& group : survey.groups) {
    if (is_read_along(group, *main) && survey.dataset.size() < kMostDatasetGroups)
      survey.dataset.push_back(group);
  }
  if (survey.loader) join_alternatives(survey.dataset, survey.loader->samples);
}

}  // namespace

bool is_shared_memory(const OpenFile& file) {
  return file.bytes_read == 0 && file.has(trace::kOpenWrites) &&
         (file.path.starts_with("/dev/shm/") || file.opening.size < file.bytes_mapped);
}

double Survey::bytes_read() const { return sum_of(numbers_of(groups, &FileGroup::bytes_read)); }

bool Survey::has_seen_whole_job() const {
  return std::ranges::all_of(parts, [](const TracePart& part) {
    return part.ending && part.ending->reason == static_cast<uint64_t>(trace::EndReason::kExit) &&
           part.ending->status == 0;
  });
}

Survey survey_traces(const std::string& path) {
  constexpr uint64_t kMostRanks = 65536;
  Survey survey;
  Surveyor surveyor(survey);
  const uint64_t ranks = std::min(surveyor.add_part(path), kMostRanks);
  for (uint64_t rank = 1; rank < ranks; ++rank) {
    const std::string other = trace::trace_of_rank(path, rank);
    if (trace::is_trace(other)) {
      surveyor.add_part(other);
    } else {
      ++survey.missing_parts;
    }
  }
  choose_dataset(survey);
  return survey;
}

}  // namespace feedbench::fit
