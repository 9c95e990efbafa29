#pragma once

#include "checkpoint/settings.hpp"

namespace feedbench {

/// The model with about `factor` times its parameters. A transformer gets more or fewer layers, and narrower
/// ones where only a few are left. A model that lists the sizes of its parts stays as it is.
ModelSettings resized_model(ModelSettings model, double factor);

/// For `SizedWorkload::shortcut`: "layers of width 512, not 4096". Empty unless they are much narrower.
std::string describe_narrowing(const ModelSettings& resized, const ModelSettings& real);

/// KEY=VALUE for each size that `resized_model` may change.
Strings size_overrides(const ModelSettings& model);

}  // namespace feedbench
