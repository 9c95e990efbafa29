# Replicas of a Llama 3 model with 405B parameters start at once, and load its weights. Each has 16 accelerators.
kind: model_load
model:
  name: load-llama3-405b
  num_layers: 126
  model_datatype: bf16
  parallelism: {tensor: 16}
  transformer:
    vocab_size: 128256
    hidden_size: 16384
    ffn_hidden_size: 53248
    num_attention_heads: 128
    num_kv_heads: 8
dataset:
  data_folder: models/llama3-405b
