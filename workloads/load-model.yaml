# Replicas start at once, and load whichever model lies in dataset.data_folder as safetensors files.
kind: model_load
model:
  name: load-model
dataset:
  data_folder: model
