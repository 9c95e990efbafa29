# The rules of MLPerf Storage v1.0, as far as they bear on a run. docs/rules.md explains the keys.
workloads: [unet3d_a100, unet3d_h100, resnet50_a100, resnet50_h100, cosmoflow_a100, cosmoflow_h100]
closed:
  - dataset.num_files_train
  - dataset.num_subfolders_train
  - dataset.data_folder
  - reader.read_threads
  - reader.computation_threads
  - reader.transfer_size
  - reader.prefetch_size
  - checkpoint.checkpoint_folder
  - storage.storage_type
  - storage.storage_root
closed_for: {}
open: [framework, dataset.format, dataset.num_samples_per_file, reader.data_loader]
most_closed_prefetch: 2
warm_up_runs: 0
runs: 5
seed_changes: false
gaps_shorter_than_runs: false
most_seconds_before_loads: 0
clear_caches: run
