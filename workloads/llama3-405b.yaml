# Checkpoints of a Llama 3 model with 405B parameters.
model:
  name: llama3-405b
  type: transformer
  num_layers: 126
  model_datatype: fp16
  optimizer_datatype: fp32
  parallelism: {tensor: 8, pipeline: 32, zero_stage: 1}
  transformer:
    vocab_size: 128256
    hidden_size: 16384
    ffn_hidden_size: 53248
    num_attention_heads: 128
    num_kv_heads: 8
framework: pytorch
workflow: {generate_data: false, train: false, checkpoint: true}
checkpoint:
  checkpoint_folder: checkpoints/llama3-405b
  num_checkpoints_write: 10
  num_checkpoints_read: 10
  time_between_checkpoints: 5
  fsync: true
