#include "saves.hpp"

#include <set>

#include "checkpoint/history.hpp"

namespace feedbench {

SaveTally tally_saves(const Run& run) {
  SaveTally tally;
  std::set<std::string> kept;
  // A save is posted after the deletes that belong to it.
  for (const Phase& phase : run.phases) {
    const bool is_of_earlier_run = !kept.contains(phase.subject);
    if (phase.name == kSavePhase) {
      kept.insert(phase.subject);
    } else if (phase.name == kDeletePhase) {
      if (is_of_earlier_run) tally.replacing_seconds += phase.seconds;
      kept.erase(phase.subject);
    } else if (phase.name == kLoadPhase && is_of_earlier_run && !tally.first_earlier_load) {
      tally.first_earlier_load = phase.subject;
    }
  }
  tally.kept.assign(kept.begin(), kept.end());
  return tally;
}

}  // namespace feedbench
