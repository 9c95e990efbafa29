# Vector search in MLPerf Storage v3.0's ten million vectors. Seven segments give the reads of a published result.
kind: vector_search
model:
  name: diskann-10m
vector:
  points: 10000000
  dimension: 1536
  element_type: float32
  degree: 64
  segments: 7
  search_list: 200
  beam_width: 8
dataset:
  data_folder: indexes/diskann-10m
