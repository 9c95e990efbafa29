#pragma once

// What an event's process and handle stand for at its moment in a trace.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "trace/event.hpp"

namespace feedbench::fit {

using trace::Event;
using trace::EventKind;

/// A file from its open to its close.
struct OpenFile {
  std::string path;
  bool is_system = false;
  trace::Opening opening;
  uint64_t opened_at = 0;
  uint64_t open_nanoseconds = 0;
  bool is_buffered = false;
  bool is_synced = false;
  uint64_t bytes_read = 0;
  uint64_t bytes_mapped = 0;
  uint64_t bytes_written = 0;

  // For the pass over the trace to keep its own place for this file in.
  bool is_placed = false;
  size_t group = SIZE_MAX;
  size_t visit = SIZE_MAX;

  [[nodiscard]] bool has(trace::OpenFlag flag) const { return (opening.flags & flag) != 0; }
};

struct JobProcess {
  uint32_t parent = 0;
  uint64_t rank = 0;
  uint64_t own_loader = 0;  ///< The latest that it has asked for batches, or 0.
  uint64_t reads_for = 0;   ///< The loader that its reads now serve, or 0.
  /// Its loaders read on threads of their own, as those of tf.data do, and mark no fetches.
  bool reads_in_background = false;
  std::vector<uint64_t>
      live_loaders;  ///< Of those, one for each iterator that exists, with the latest used last.
};

/// Follows the events of one trace. It forgets the oldest files and processes where a job leaves too many.
class JobState {
 public:
  /// Takes in the next event. Returns the file that it is about, if any is known, which lasts until the next
  /// call. A close of a descriptor's copy is about none.
  OpenFile* apply(const Event& event);
  /// The result lasts until the next call of either method.
  JobProcess& process(uint32_t id);

 private:
  OpenFile* open(const Event& event);
  OpenFile* use(const Event& event);
  void note_loader(const Event& event);
  uint64_t loader_of_ancestors(uint32_t id);

  std::map<uint64_t, std::shared_ptr<OpenFile>> files_;  ///< By handle. Copies of a descriptor share one.
  std::shared_ptr<OpenFile> just_closed_;
  std::map<uint32_t, uint64_t> latest_handles_;  ///< By thread.
  std::map<uint32_t, JobProcess> processes_;
};

/// The entry of a map that holds at most `most`. A new one pushes out that with the lowest key.
template <class Map>
auto& bounded_entry(Map& map, const typename Map::key_type& key, size_t most) {
  if (map.size() >= most && !map.contains(key)) map.erase(map.begin());
  return map[key];
}

/// The most processes or threads of which a pass keeps anything.
constexpr size_t kMostProcesses = 50'000;

}  // namespace feedbench::fit
