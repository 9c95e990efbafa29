# RetinaNet, object detection, as MLPerf Storage v3.0 runs it: one small file a sample.
model: retinanet
framework: pytorch
workflow: {generate_data: false, train: true}
dataset:
  data_folder: data/retinanet
  format: jpeg
  image_encoding: raw
  num_files_train: 1170301
  num_samples_per_file: 1
  record_length: 322957
reader:
  data_loader: pytorch
  loader_version: v3.0
  batch_size: 24
  read_threads: 8
  file_shuffle: seed
  sample_shuffle: seed
train: {epochs: 8, computation_time: 0.04755}
metric: {au: 0.85}
