# What MLPerf Storage v3.0 changes.
extends: v2.0
workloads: [unet3d_b200, retinanet_b200, retinanet_mi355, llama3-8b, llama3-70b, llama3-405b, llama3-1t]
closed_for:
  all: [reader.odirect, storage.storage_options.prefetch_window]
gaps_shorter_than_runs: true
most_seconds_before_loads: 30
clear_caches: epoch
