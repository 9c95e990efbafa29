#pragma once

// The keys that describe a model, and how its checkpoints are saved.
//
// A checkpoint holds a model's weights and the state of its optimizer, which is the algorithm that updates
// the weights. A training job spreads these over its ranks in three ways, and has tensor × pipeline × data
// ranks:
//
//   Tensor parallelism    Each layer is cut into slices, and each slice is on another rank.
//   Pipeline parallelism  The layers are cut into consecutive stages, and each stage is on other ranks.
//   Data parallelism      The tensor × pipeline ranks that hold one copy of the model are repeated, and each
//                         copy trains on other samples.
//
// ZeRO, the Zero Redundancy Optimizer of the DeepSpeed training library, divides among the copies what each
// copy would otherwise hold in full. The ZeRO stage, which has nothing to do with a pipeline stage, says what
// is divided, and so who writes it:
//
//   Stage 0        Nothing. The first copy writes the whole checkpoint.
//   Stages 1 and 2 The optimizer state. Every rank writes its part, and the first copy writes the weights.
//                  Stage 2 also divides the gradients, but those are not saved.
//   Stage 3        The optimizer state and the weights. Every rank writes its part of both.

#include "config/values.hpp"
#include "payload/reduction.hpp"

namespace feedbench {

/// The key of the folder or URL that holds a job's checkpoints.
constexpr const char* kCheckpointFolderKey = "checkpoint.checkpoint_folder";

/// The model whose state is saved. A transformer, the usual form of a language model, is described by its
/// dimensions. Any other model is described by sizes in bytes.
struct ModelSettings {
  /// The type of each number in the weights or in the optimizer state.
  enum class NumberType : uint8_t { kInt8, kUint8, kFp16, kBf16, kFp32, kFp64 };

  std::string name;
  /// Free text. Any type but "transformer" saves model_states files.
  std::string type;
  uint64_t model_states_bytes = 0;  ///< The size of each model_states-RANK.pt.
  uint64_t layers = 0;              ///< Without the embedding, the output head and the final norm.

  uint64_t vocabulary_size = 0;    ///< The number of different tokens.
  uint64_t hidden_size = 0;        ///< The numbers that stand for one token between two layers.
  uint64_t feed_forward_size = 0;  ///< The numbers for one token inside a layer's feed-forward network.
  uint64_t attention_heads = 0;    ///< The query heads of a layer.
  uint64_t key_value_heads = 0;    ///< Fewer than the query heads where those share keys and values.
  NumberType weight_type = NumberType::kFp16;
  NumberType optimizer_type = NumberType::kFp32;

  /// The bytes of each part of one layer. If there are any, they replace the transformer's dimensions.
  std::vector<uint64_t> layer_part_bytes;
  /// The bytes of each group of parameters in a rank's optimizer. If there are any, they replace the
  /// transformer's dimensions.
  std::vector<uint64_t> optimizer_group_bytes;

  uint64_t tensor_parallelism = 0;    ///< The slices of each layer.
  uint64_t pipeline_parallelism = 0;  ///< The pipeline stages.
  uint64_t data_parallelism = 0;      ///< The copies of the model. 0 means as many as the ranks can hold.
  uint64_t zero_stage = 0;            ///< 0 to 3.

  /// Declares the model.* keys. They fill this object, which must outlive them.
  Keys keys();
  /// The number of ranks that together hold one copy of the model.
  [[nodiscard]] uint64_t ranks_per_copy() const { return tensor_parallelism * pipeline_parallelism; }
};

/// What a checkpoint holds and how it is saved. When it is saved is up to the kind of benchmark.
struct CheckpointSettings {
  /// How the job's ranks relate to the training job that they emulate.
  enum class Mode : uint8_t {
    kDefault,  ///< They are all of its ranks.
    kSubset,   ///< They are its first ranks, and write only those ranks' files.
  };
  /// The training library whose files a checkpoint has.
  enum class Layout : uint8_t {
    kDeepSpeed,
    kPyTorch,  ///< torch.distributed.checkpoint, spelled "dcp".
  };
  /// Which ranks save a model_states file under ZeRO stage 0. Under any other stage all ranks do.
  enum class ModelStatesWriters : uint8_t {
    kFirstCopy,  ///< Spelled "rank_zero".
    kAllRanks,
  };

  ModelSettings model;
  std::string folder;      ///< A path or a URL.
  uint64_t keep_last = 0;  ///< How many of this run's newest checkpoints are kept. 0 keeps all.
  bool fsync = false;      ///< A save ends only when its files and their names are durable.
  Mode mode = Mode::kDefault;
  Layout layout = Layout::kDeepSpeed;
  ModelStatesWriters model_states_writers = ModelStatesWriters::kFirstCopy;
  Reduction reduction;  ///< Of the files' bytes.
  /// The saves go by a clock, and so get other names in each run. No key fills this.
  bool saves_by_time = false;

  /// Declares the model's keys and those of these fields. They fill this object, which must outlive them.
  Keys keys();
  /// The mode as workloads and results spell it: "default" or "subset".
  [[nodiscard]] std::string mode_name() const;
  /// Fills the settings from a job's values. Throws a usage error when the model is not fully described.
  static CheckpointSettings of(const Values& values);
};

/// The keys that only a job which trains follows.
struct SavesInTraining {
  bool in_background = false;  ///< The accelerators go on while the bytes are written.
  /// Of each accelerator's copy to host memory, in bytes a second. 0 is no delay.
  double snapshot_bandwidth = 0;
  bool restarts = false;  ///< The job first loads the checkpoint of the highest epoch and step.

  /// Declares the keys of these fields. They fill this object, which must outlive them.
  Keys keys();
  /// How long a save in the background stops an accelerator that has so many bytes to write. 0 for any other.
  [[nodiscard]] double snapshot_seconds(uint64_t bytes) const;
};

/// How many checkpoints a job without training saves and loads. Other jobs refuse these keys.
struct CheckpointCounts {
  uint64_t saves = 0;
  uint64_t loads = 0;

  /// Declares the keys of these fields. They fill this object, which must outlive them.
  Keys keys();
  /// For a job that generates or trains: throws a usage error unless both counts are 0.
  void check_none() const;
};

/// How a job without training spaces its saves and loads, and which files each rank loads.
struct CheckpointPacing {
  double seconds_between = 0;  ///< The pause between two saves, and between two loads.
  /// Each rank loads the files of a rank on the next host, which its own host cannot have cached by writing.
  bool rank_shift = false;

  /// Declares the keys of these fields. They fill this object, which must outlive them.
  Keys keys();
};

}  // namespace feedbench
