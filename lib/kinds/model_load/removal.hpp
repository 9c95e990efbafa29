#pragma once

#include "bench/context.hpp"
#include "storage/removable.hpp"

namespace feedbench::model_load {

/// Collective. What `clean` needs of the model that datagen has written in the folder that `key` names. The
/// context must outlive the result.
std::unique_ptr<Removable> removable_model(RankContext& context, const std::string& key);

}  // namespace feedbench::model_load
