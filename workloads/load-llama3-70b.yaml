# Replicas of a Llama 3 model with 70B parameters start at once, and load its weights. Each has 8 accelerators.
kind: model_load
model:
  name: load-llama3-70b
  num_layers: 80
  model_datatype: bf16
  parallelism: {tensor: 8}
  transformer:
    vocab_size: 128256
    hidden_size: 8192
    ffn_hidden_size: 28672
    num_attention_heads: 64
    num_kv_heads: 8
dataset:
  data_folder: models/llama3-70b
