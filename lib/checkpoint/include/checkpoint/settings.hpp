#pragma once

#include "config/values.hpp"

namespace feedbench {

constexpr const char* kCheckpointFolderKey = "checkpoint.checkpoint_folder";

/// The model whose state is saved.
struct ModelSettings {
  std::string name;
  std::string type;
  uint64_t size_bytes = 0;
  uint64_t layers = 0;
  uint64_t vocabulary = 0;
  uint64_t hidden = 0;
  uint64_t ffn = 0;
  uint64_t heads = 0;
  uint64_t kv_heads = 0;
  std::string weight_type;
  std::string optimizer_type;
  std::vector<uint64_t> layer_parameters;
  std::vector<uint64_t> optimization_groups;
  uint64_t tensor = 0;
  uint64_t pipeline = 0;
  uint64_t data = 0;  ///< 0 follows from the number of ranks.
  uint64_t zero_stage = 0;

  Keys keys();
};

/// What a checkpoint holds and how it is saved. When it is saved is up to the kind of benchmark.
struct CheckpointSettings {
  ModelSettings model;
  std::string folder;
  uint64_t keep_last = 0;  ///< 0 keeps all.
  bool fsync = false;
  std::string mode;
  std::string type;

  Keys keys();
  /// Throws a usage error when the model is not fully described.
  static CheckpointSettings of(const Values& values);
};

/// How many checkpoints a job without training saves and loads. Other jobs refuse these keys.
struct CheckpointCounts {
  uint64_t saves = 0;
  uint64_t loads = 0;

  Keys keys();
  /// For a job that generates or trains: throws a usage error if any are asked for.
  void check_none() const;
};

/// How such a job spaces and loads them.
struct CheckpointPacing {
  double seconds_between = 0;
  bool rank_shift = false;

  Keys keys();
};

}  // namespace feedbench
