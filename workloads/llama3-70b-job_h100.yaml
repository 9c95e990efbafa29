# 39 minutes of pretraining Llama 3.1 70B as torchtitan does it: token reads, steps, and saves in the background.
# It is no MLPerf workload. The step is derived from torchtitan's docs/performance.md of December 2024:
# 876 tokens/s for each of 256 H100s, with FSDP 32, TP 8, Float8 and async TP, and 512 sequences a step.
model:
  name: llama3-70b-job
  type: transformer
  num_layers: 80
  model_datatype: fp32          # FSDP keeps and saves its shards in full precision
  optimizer_datatype: fp32
  parallelism: {tensor: 8, pipeline: 1, zero_stage: 3}
  transformer:
    vocab_size: 128256
    hidden_size: 8192
    ffn_hidden_size: 28672
    num_attention_heads: 64
    num_kv_heads: 8
framework: pytorch
workflow: {generate_data: false, train: true, checkpoint: true}
dataset:
  data_folder: data/llama3-70b-job
  format: tokens
  sequence_length: 8192
  token_type: int32
  num_files_train: 64           # assumed: 17 billion tokens in files of 1 GiB
  num_samples_per_file: 32768
reader:
  data_loader: pytorch
  access: mmap
  read_type: memory
  batch_size: 2                 # an accelerator's share of the step's sequences
  read_threads: 2
  prefetch_size: 0
  sample_shuffle: seed
train:
  epochs: 1
  total_training_steps: 125
  computation_time: 18.70       # 2 × 8192 tokens at 876 a second
checkpoint:
  checkpoint_folder: checkpoints/llama3-70b-job
  layout: dcp
  async: true
  interval: 10m                 # assumed
  keep_last: 2
  fsync: true
metric: {au: 0.90, goodput: 0.95}   # assumed
