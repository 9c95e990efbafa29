# Vector search in the million vectors of MLPerf Storage v3.0's vector database benchmark, as one DiskANN index.
kind: vector_search
model:
  name: diskann-1m
vector:
  points: 1000000
  dimension: 1536
  element_type: float32
  degree: 64
  segments: 1
  search_list: 200
  beam_width: 8
dataset:
  data_folder: indexes/diskann-1m
