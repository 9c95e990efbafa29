#pragma once

// The format `pattern`: files of random bytes with no layout, which are read as `reader.calls` says. It
// stands in for any format that feedbench does not know.
//
//   FILE          the room of each sample, end to end
//   FILE.side1 …  one file for each entry of `dataset.side_files`

#include "formats/format.hpp"

namespace feedbench {

/// A read option: the text of `reader.calls`.
constexpr const char* kCallsOption = "calls";
/// A read option: sizes that were drawn from the table of sample sizes. Missing where samples are equal.
constexpr const char* kSampleWeightsOption = "sample_weights";

/// What is added to a file's name for the name of its side file `number`, which counts from 1.
std::string side_file_suffix(uint64_t number);

/// As `Format::read`.
std::unique_ptr<SampleReader> read_by_calls(Input& input, const ReadRequest& request);

}  // namespace feedbench
