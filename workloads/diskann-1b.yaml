# Vector search in a billion small vectors, of the shape of the SIFT1B dataset, as one DiskANN index.
kind: vector_search
model:
  name: diskann-1b
vector:
  points: 1000000000
  dimension: 128
  element_type: uint8
  degree: 64
  segments: 1
  search_list: 100
  beam_width: 4
dataset:
  data_folder: indexes/diskann-1b
