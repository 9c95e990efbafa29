# How to describe a training job of your own. This one is made up: weather fields in HDF5.
# Copy the file, change the figures, and pass it to datagen and run with -w.
model:
  name: hdf5-example
  model_size_bytes: 256MiB        # the size of one of your checkpoints
framework: pytorch
workflow: {generate_data: false, train: true, evaluation: true, checkpoint: true}
dataset:
  data_folder: data/hdf5-example
  format: hdf5
  num_files_train: 256
  num_files_eval: 16
  num_samples_per_file: 16
  record_dims: [8, 256, 256]      # one sample, as h5py shows it without the first axis
  record_element_type: float32
  hdf5:
    chunk_dims: [1, 8, 256, 256]  # dataset.chunks in h5py; leave it out for contiguous data
reader:
  data_loader: pytorch
  batch_size: 8                   # of one accelerator
  batch_size_eval: 8
  read_threads: 4                 # the DataLoader's num_workers
  prefetch_size: 8                # its prefetch_factor times num_workers
  preprocess_time: 2ms            # what a worker does with a sample once it is read
  sample_shuffle: seed
train:
  epochs: 3
  computation_time: {mean: 120ms, stdev: 5ms}  # time a step on data that is already in memory
evaluation: {eval_time: 40ms}
checkpoint: {checkpoint_folder: checkpoints/hdf5-example}
metric: {au: 0.90}                # the utilization that you would accept
