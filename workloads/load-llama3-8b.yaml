# Replicas of a Llama 3 model with 8B parameters start at once, and load its weights. Each has one accelerator.
kind: model_load
model:
  name: load-llama3-8b
  num_layers: 32
  model_datatype: bf16
  parallelism: {tensor: 1}
  transformer:
    vocab_size: 128256
    hidden_size: 4096
    ffn_hidden_size: 14336
    num_attention_heads: 32
    num_kv_heads: 8
dataset:
  data_folder: models/llama3-8b
