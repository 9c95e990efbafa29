#pragma once

#include "app.hpp"

namespace feedbench {

/// Each returns its exit status, or throws an Error.
int datasize(const Options& options);
int configview(const Options& options);
int datagen(const Options& options);
int run(const Options& options);
int checkpoint(const Options& options);
int doctor(const Options& options);

/// The settings of the checkpoint command, in subset mode where the rules ask for it.
Settings checkpoint_settings(const Options& options, uint64_t ranks);

}  // namespace feedbench
