#pragma once

// Turns the trace of a real job into a workload. It reads the trace twice, in bounded memory:
//
//   survey.hpp        the first pass adds up what was read, and chooses the loader and the dataset
//   observation.hpp   the second keeps the calls on that dataset, the steps and the written files
//   data_model.hpp    the dataset's keys, and how a sample is read
//   pace.hpp          the loader's keys, and the time of a step
//   saves.hpp         the checkpoints

#include <string>

#include "base/text.hpp"

namespace feedbench::fit {

struct Fit {
  std::string workload;  ///< YAML with comments. It has no name, path or byte of the job's files.
  std::string page;      ///< HTML that draws what the job did. It has none of those either.
  Strings findings;      ///< Lines for the person who has the trace, which do name its folders and programs.
};

/// Fits the trace at `path`, with those of the job's other ranks that lie beside it. A trace that is cut
/// short or damaged gives a partial fit that says so. Throws a usage error for a file that is no trace, and
/// an Error with the likely causes where the trace shows no dataset.
Fit fit_trace(const std::string& path);

}  // namespace feedbench::fit
