# ResNet-50, image classification: many small images packed into each file.
model: resnet50
framework: tensorflow
workflow: {generate_data: false, train: true}
dataset:
  data_folder: data/resnet50
  format: tfrecord
  num_files_train: 1024
  num_samples_per_file: 1251
  record_length: 114660.07
reader: {data_loader: tensorflow, batch_size: 400, read_threads: 8, computation_threads: 8}
train: {epochs: 5, computation_time: 0.224}
metric: {au: 0.90}
