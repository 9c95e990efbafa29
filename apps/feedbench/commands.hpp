#pragma once

#include "app.hpp"

namespace feedbench {

/// Each returns its exit status, or throws an Error.
int datasize(const Options& options);
int datagen(const Options& options);
int verify(const Options& options);
int run(const Options& options);
int checkpoint(const Options& options);
int doctor(const Options& options);
int find_max(const Options& options);
int configview(const Options& options);
int workloads(const Options& options);
int describe(const Options& options);
int reportgen(const Options& options);
int compare(const Options& options);
int bundle(const Options& options);

Settings training_settings(const Options& options);
/// The settings of the checkpoint command, in subset mode where the rules ask for it.
Settings checkpoint_settings(const Options& options, uint64_t ranks);
/// For `verify` and `describe`: the workload if one is named, with the command's folder as its data folder.
Settings folder_settings(const Options& options);

/// Where a command that makes several runs puts them.
std::string results_folder_for(const Options& options, const Job& job);

}  // namespace feedbench
