#pragma once

#include "bench/kind.hpp"

namespace feedbench {

constexpr const char* kModelLoadKind = "model_load";
constexpr const char* kModelDatagenKind = "model_datagen";
constexpr const char* kModelVerifyKind = "model_verify";

/// The table entry for the kind `model_load`, in which many replicas of a serving stack load one model from
/// safetensors files, all at once and with cold caches.
Kind model_load_kind();
/// The kind that `datagen` runs for its workloads. It writes, resumes or repairs a model.
Kind model_datagen_kind();
/// The kind that `verify` runs for them. It reads all of a model, and names each bad file.
Kind model_verify_kind();

}  // namespace feedbench
