# Eight files of 4,101 bytes each, and a budget for reading them all five times.
kind: browse
dataset:
  data_folder: shelf://top/data
  format: labelled
  label: mine
  num_files_train: 8
  record_length: 4096
browse:
  budget: 170000
