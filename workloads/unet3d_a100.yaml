# 3D U-Net, medical image segmentation: one large volume a file.
model: unet3d
framework: pytorch
workflow: {generate_data: false, train: true, checkpoint: true}
dataset:
  data_folder: data/unet3d
  format: npz
  num_files_train: 168
  num_samples_per_file: 1
  record_length: 146600628
  record_length_stdev: 68341808
reader: {data_loader: pytorch, batch_size: 7, read_threads: 4, file_shuffle: seed, sample_shuffle: seed}
train: {epochs: 5, computation_time: 0.636}
checkpoint:
  checkpoint_folder: checkpoints/unet3d
  model_size: 499153191
  checkpoint_after_epoch: 5
  epochs_between_checkpoints: 2
metric: {au: 0.90}
