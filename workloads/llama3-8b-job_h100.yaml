# 39 minutes of pretraining Llama 3.1 8B as torchtitan does it: token reads, steps, and saves in the background.
# It is no MLPerf workload. The step is derived from torchtitan's docs/performance.md of December 2024:
# 6,667 tokens/s for each of 8 H100s, with FSDP and torch.compile, and 16 sequences a step.
model:
  name: llama3-8b-job
  type: transformer
  num_layers: 32
  model_datatype: fp32          # FSDP keeps and saves its shards in full precision
  optimizer_datatype: fp32
  parallelism: {tensor: 1, pipeline: 1, zero_stage: 3}
  transformer:
    vocab_size: 128256
    hidden_size: 4096
    ffn_hidden_size: 14336
    num_attention_heads: 32
    num_kv_heads: 8
framework: pytorch
workflow: {generate_data: false, train: true, checkpoint: true}
dataset:
  data_folder: data/llama3-8b-job
  format: tokens
  sequence_length: 8192
  token_type: int32
  num_files_train: 64           # assumed: 17 billion tokens in files of 1 GiB
  num_samples_per_file: 32768
reader:
  data_loader: pytorch
  access: mmap
  read_type: memory
  batch_size: 2
  read_threads: 2
  prefetch_size: 0
  sample_shuffle: seed
train:
  epochs: 1
  total_training_steps: 950
  computation_time: 2.457       # 2 × 8192 tokens at 6,667 a second
checkpoint:
  checkpoint_folder: checkpoints/llama3-8b-job
  layout: dcp
  async: true
  interval: 10m                 # assumed
  keep_last: 2
  fsync: true
metric: {au: 0.90, goodput: 0.95}   # assumed
