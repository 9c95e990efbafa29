#pragma once

#include "checkpoint/settings.hpp"

namespace feedbench {

/// The model with about `factor` times its parameters. A transformer gets more or fewer layers, and narrower
/// ones where only a few are left. A model that lists the sizes of its parts stays as it is.
ModelSettings resized_model(ModelSettings model, double factor);

/// KEY=VALUE for each size that `resized_model` may change.
Strings size_overrides(const ModelSettings& model);

}  // namespace feedbench
