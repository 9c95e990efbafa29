# 3D U-Net as MLPerf Storage v3.0 runs it: each file read in one call, and no checkpoint.
model: unet3d
framework: pytorch
workflow: {generate_data: false, train: true, checkpoint: false}
dataset:
  data_folder: data/unet3d
  format: npz
  num_files_train: 7200
  num_samples_per_file: 1
  record_length: 146600628
  record_length_stdev: 68341808
reader:
  data_loader: pytorch
  loader_version: v3.0
  batch_size: 7
  read_threads: 4
  file_shuffle: seed
  sample_shuffle: seed
train: {epochs: 5, computation_time: 0.162}
metric: {au: 0.90}
