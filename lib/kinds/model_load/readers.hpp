#pragma once

// The calls with which one rank of a serving stack reads a model. Nothing is kept, and no GPU is emulated.

#include "checked_input.hpp"
#include "settings.hpp"

namespace feedbench::model_load {

/// The bytes that one replica reads.
struct ReplicaBytes {
  uint64_t common = 0;   ///< Each of its ranks reads these.
  uint64_t divided = 0;  ///< Just one of its ranks reads each of these.

  /// What the reader must read of the model.
  static ReplicaBytes of(const StoredModel& model, const LoadSettings& settings);
};

/// Reads what one rank needs of the model, beginning with the index. `place` is the rank's among those of
/// its replica. Throws for the first file that is missing or damaged.
void load_model(ModelSource& source, const StoredModel& model, const LoadSettings& settings, uint64_t place);

}  // namespace feedbench::model_load
