# CosmoFlow, cosmology: one sample a file, and a step every few milliseconds.
model: cosmoflow
framework: tensorflow
workflow: {generate_data: false, train: true}
dataset:
  data_folder: data/cosmoflow
  format: tfrecord
  num_files_train: 524288
  num_samples_per_file: 1
  record_length: 2828486
  record_length_stdev: 71311
reader:
  data_loader: tensorflow
  batch_size: 1
  read_threads: 4
  file_shuffle: seed
  sample_shuffle: seed
  shuffle_size: 2
train: {epochs: 5, computation_time: 0.00551}
metric: {au: 0.70}
