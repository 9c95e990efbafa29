# What MLPerf Storage v3.0 changes.
extends: v2.0
workloads: [unet3d_b200, retinanet_b200, retinanet_mi355, llama3-8b, llama3-70b, llama3-405b, llama3-1t,
            kvcache-options]
signs:
  # Not "dlrm" alone, which DLIO has had since before this edition.
  workloads: [retinanet, "retinanet_*", flux, "flux_*", "dlrm_*", "*_b200", "*_mi355"]
  keys:
    - dataset.skip_listing
    - dataset.listing_validation_interval
    - dataset.num_files_generated
    - storage.storage_options.uri_scheme
  result_files: [.mlps-code-image]
engine_defaults:
  - {key: reader.loader_version, value: v3.0, where: {reader.data_loader: [pytorch]}}
  - {key: dataset.image_encoding, value: raw, where: {dataset.format: [jpeg, png]}}
  # A worker has many files in flight only with direct_fs and on object storage.
  - key: storage.storage_options.prefetch_window
    value: 1
    where:
      reader.data_loader: [pytorch]
      reader.odirect: [true]
      storage.storage_type: [local_fs, parallel_fs]
closed_for:
  all:
    - reader.odirect
    - storage.storage_options.prefetch_window
    # mlpstorage adds these itself.
    - storage.storage_options.storage_library
    - storage.storage_options.uri_scheme
  kvcache-options: [kvcache.cache_dir, reader.checksums]
open_for:
  kvcache-options:
    - kvcache.model
    - kvcache.num_users
    - kvcache.cpu_mem_gb
    - kvcache.generation_mode
    - kvcache.seed
    - kvcache.trials
    - run.duration
closed_values:
  unet3d_b200:
    # MLPerf's file has these, and saves no checkpoint.
    - model.model_size_bytes=499153191
    - checkpoint.checkpoint_after_epoch=5
    - checkpoint.epochs_between_checkpoints=2
    # Accepted results have this, which only adds work.
    - workflow.checkpoint=true
gaps_shorter_than_runs: true
most_seconds_before_loads: 30
clear_caches: epoch
engine_clears_caches: true
rounds_files_up: true
too_few_checkpoint_ranks_per_host: 4
checkpoints_per_run: 10
results_on_other_file_system: true
