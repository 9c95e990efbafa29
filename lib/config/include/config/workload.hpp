#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/random.hpp"

namespace feedbench {

/// A time in seconds that is fixed, or drawn from a distribution.
struct TimeModel {
  std::string type;  ///< normal, uniform, gamma, exponential or poisson
  double mean = 0;
  double stdev = 0;
  double min = 0;
  double max = 0;
  double shape = 0;
  double scale = 0;
  double lam = 0;

  /// Never negative.
  double draw(Random& random) const;
  [[nodiscard]] double expected() const;
};

/// Everything that describes a job, checked and typed. The key table holds each field's name, range and
/// default, so a usable Workload comes from `Settings::resolve`.
struct Workload {
  std::string framework;
  double au_target = 0;

  struct Workflow {
    bool generate_data = false;
    bool train = false;
    bool evaluation = false;
    bool checkpoint = false;
  } workflow;

  struct Dataset {
    std::string folder;  ///< Absolute, with the storage root in front.
    std::string format;
    std::string prefix;
    std::string compression;
    uint64_t train_files = 0;
    uint64_t eval_files = 0;
    uint64_t samples_per_file = 0;
    uint64_t train_subfolders = 0;
    uint64_t eval_subfolders = 0;
    double record_length = 0;
    double record_length_stdev = 0;
    uint64_t compression_level = 0;
    std::vector<uint64_t> dims;
    std::string element_type;
    bool chunking = false;
    uint64_t chunk_size = 0;
    std::vector<uint64_t> chunk_dims;
    std::vector<uint64_t> max_shape;  ///< 0 is unlimited.
    uint64_t datasets_per_record = 0;
    std::string image_encoding;
    std::string file_list;
    bool keep_files = false;

    [[nodiscard]] bool is_image() const { return format == "jpeg" || format == "png"; }
  } dataset;

  struct Reader {
    std::string loader;
    uint64_t batch_size = 0;
    uint64_t eval_batch_size = 0;
    uint64_t read_threads = 0;
    uint64_t computation_threads = 0;
    uint64_t prefetch_size = 0;
    uint64_t transfer_size = 0;
    std::string file_shuffle;
    std::string sample_shuffle;
    uint64_t shuffle_size = 0;
    TimeModel preprocess_time;
    bool direct = false;
    uint64_t io_depth = 0;
    bool checksums = false;
    std::string read_type;
    std::string version;
    bool one_pass =
        false;  ///< A file that is read whole is read from start to end, with no look at its end first.
    uint64_t window = 0;  ///< Files in flight for each pytorch worker.
  } reader;

  struct Train {
    uint64_t epochs = 0;
    TimeModel computation_time;
    uint64_t step_limit = 0;  ///< 0 is no limit.
    uint64_t seed = 0;
    bool seed_changes = false;
  } train;

  struct Evaluation {
    TimeModel time;
    uint64_t after_epoch = 0;
    uint64_t epochs_between = 0;
  } evaluation;

  struct Checkpoint {
    std::string folder;  ///< Absolute.
    uint64_t after_epoch = 0;
    uint64_t epochs_between = 0;
    uint64_t steps_between = 0;  ///< 0 saves by epoch instead.
    uint64_t saves = 0;          ///< This and the next two are for a run without training.
    uint64_t loads = 0;
    double seconds_between = 0;
    uint64_t keep_last = 0;  ///< 0 keeps all.
    bool fsync = false;
    bool rank_shift = false;
    std::string mode;
    std::string type;
  } checkpoint;

  struct Model {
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
  } model;

  struct Storage {
    std::string type;
    std::string root;
    std::string library;
    double bandwidth = 0;
    double read_latency = 0;
    double open_latency = 0;
    std::string endpoints;
    std::string region;
    std::string key_id;
    std::string secret;
    std::string path_style;
    std::string ca_file;
    uint64_t attempts = 0;
  } storage;

  struct Output {
    std::string folder;
    std::string log_file;
    uint64_t exclude_start_steps = 0;
    uint64_t exclude_end_steps = 0;
  } output;

  [[nodiscard]] bool checkpoints_only() const {
    return workflow.checkpoint && !workflow.train && !workflow.generate_data;
  }
  [[nodiscard]] bool simulated() const { return storage.type == "simulated"; }
  [[nodiscard]] bool synthetic() const { return dataset.format == "synthetic"; }
  /// Whether a dataset lies on real storage.
  [[nodiscard]] bool has_files() const { return !simulated() && !synthetic() && !checkpoints_only(); }
  /// The folder that a job measures.
  [[nodiscard]] const std::string& main_folder() const {
    return checkpoints_only() ? checkpoint.folder : dataset.folder;
  }
  [[nodiscard]] bool uses_s3() const;
};

}  // namespace feedbench
