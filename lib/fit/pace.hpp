#pragma once

// Fits the loader's keys and the training's: from the Python hook where it has seen the job's steps, and
// otherwise from the calls alone.

#include "fit/step_time.hpp"
#include "saves.hpp"

namespace feedbench::fit {

struct Pace {
  Stepping stepping;
  std::optional<StepTime> step_time;  ///< Where the hook has seen steps.
  std::vector<LoopTurn> turns;        ///< That it was taken from.
  bool reads_side_by_side = false;    ///< A worker has several reads under way, which the twin's do not.
};

Pace fit_pace(const Evidence& job, const DataModel& data, const Saves& saves, Draft& draft);

}  // namespace feedbench::fit
