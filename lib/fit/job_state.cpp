#include "job_state.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "file_names.hpp"

namespace feedbench::fit {

JobProcess& JobState::process(uint32_t id) { return bounded_entry(processes_, id, kMostProcesses); }

OpenFile* JobState::open(const Event& event) {
  constexpr size_t kMostOpenFiles = 100'000;
  constexpr size_t kLongestKeptPath = 512;
  const auto opening = event.as<trace::Opening>();
  if (opening.handle == 0) return nullptr;
  std::shared_ptr<OpenFile>& file = bounded_entry(files_, opening.handle, kMostOpenFiles);
  uint64_t& latest_handle = bounded_entry(latest_handles_, event.thread, kMostProcesses);
  // NumPy and others copy the descriptor that they have just opened. A link may give the copy another path.
  const auto original =
      (opening.flags & trace::kOpenInherited) != 0 ? files_.find(latest_handle) : files_.end();
  if (original != files_.end() && original->second && original->second->opening.size == opening.size) {
    file = original->second;
    return nullptr;
  }
  latest_handle = opening.handle;
  const std::string_view path =
      event.text.substr(event.text.size() - std::min(event.text.size(), kLongestKeptPath));
  file = std::make_shared<OpenFile>(OpenFile{.path = std::string(path),
                                             .is_system = is_system_file(event.text),
                                             .opening = opening,
                                             .opened_at = event.start,
                                             .open_nanoseconds = event.duration});
  return file.get();
}

OpenFile* JobState::use(const Event& event) {
  const auto found = files_.find(event.as<trace::OnFile>().handle);
  if (found == files_.end()) return nullptr;
  OpenFile& file = *found->second;
  const uint64_t bytes = event.as<trace::Transfer>().bytes;
  if (event.kind == EventKind::kRead) file.bytes_read += bytes;
  if (event.kind == EventKind::kMap) file.bytes_mapped += bytes;
  if (event.kind == EventKind::kWrite) file.bytes_written += bytes;
  if (event.kind == EventKind::kSync) file.is_synced = true;
  if (event.kind == EventKind::kBuffered) file.is_buffered = true;
  if (event.kind != EventKind::kClose) return &file;
  just_closed_ = std::move(found->second);
  files_.erase(found);
  return just_closed_.use_count() == 1 ? just_closed_.get() : nullptr;
}

uint64_t JobState::loader_of_ancestors(uint32_t id) {
  constexpr int kMostGenerations = 8;
  for (int generation = 0; generation < kMostGenerations; ++generation) {
    const JobProcess& ancestor = process(id);
    if (ancestor.own_loader != 0) return ancestor.own_loader;
    id = ancestor.parent;
  }
  return 0;
}

void JobState::note_loader(const Event& event) {
  constexpr size_t kMostLiveLoaders = 8;
  const auto step = event.as<trace::Step>();
  JobProcess& asking = process(event.process);
  if (event.kind == EventKind::kPass) asking.reads_in_background = contains(event.text, "tensorflow");
  if (event.kind != EventKind::kDropped) asking.own_loader = step.loader;
  // PyTorch's training process reads for a loader only within a fetch, and its workers do nothing else.
  asking.reads_for = 0;
  if (!asking.reads_in_background) return;

  // A new pass often begins before the last one's iterator is dropped.
  std::vector<uint64_t>& live = asking.live_loaders;
  const auto earlier = std::ranges::find(live, step.loader);
  if (event.kind != EventKind::kPass && earlier != live.end()) live.erase(earlier);
  if (event.kind != EventKind::kDropped) live.push_back(step.loader);
  if (live.size() > kMostLiveLoaders) live.erase(live.begin());
  if (!live.empty()) asking.reads_for = live.back();
}

OpenFile* JobState::apply(const Event& event) {
  if (event.kind == EventKind::kOpen) return open(event);
  if (event.kind >= EventKind::kClose && event.kind <= EventKind::kTfRecord) return use(event);
  if (event.kind == EventKind::kProcess) {
    const auto start = event.as<trace::ProcessStart>();
    process(event.process) = {.parent = static_cast<uint32_t>(start.parent), .rank = start.rank};
  } else if (event.kind == EventKind::kPass || event.kind == EventKind::kStep ||
             event.kind == EventKind::kDropped) {
    note_loader(event);
  } else if (event.kind == EventKind::kFetching) {
    const uint64_t named = event.as<trace::FetchStart>().loader;
    const uint64_t known = named != 0 ? named : process(event.process).reads_for;
    const uint64_t loader = known != 0 ? known : loader_of_ancestors(event.process);
    process(event.process).reads_for = loader;
  }
  return nullptr;
}

}  // namespace feedbench::fit
