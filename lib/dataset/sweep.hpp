#pragma once

#include <functional>

#include "cluster/cluster.hpp"
#include "dataset/spec.hpp"

namespace feedbench {

struct SweptFile {
  Split split;
  uint64_t index;
  Shape shape;
};

/// Visits each file of a dataset once, on a few threads of the rank that its number falls to. The ranks meet
/// twice a second, so that one's failure stops all without delay; each then calls `meeting` with the share of
/// its own files that is done.
void sweep(Cluster& cluster, const DatasetSpec& spec, const std::function<void(const SweptFile&)>& visit,
           const std::function<void(double)>& meeting);

/// A data file, then its companions, each with the way to produce it.
struct Part {
  std::string path;
  FileImage (*encode)(const FileContent&);
};
std::vector<Part> parts_of(const Formats& formats, const FileSet& files, uint64_t index);

}  // namespace feedbench
