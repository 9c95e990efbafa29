# Vector search in a hundred million text embeddings, as one DiskANN index.
kind: vector_search
model:
  name: diskann-100m
vector:
  points: 100000000
  dimension: 768
  element_type: float32
  degree: 64
  segments: 1
  search_list: 100
  beam_width: 4
dataset:
  data_folder: indexes/diskann-100m
