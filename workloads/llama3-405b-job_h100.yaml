# 39 minutes of pretraining Llama 3.1 405B as torchtitan does it: token reads, steps, and saves in the background.
# It is no MLPerf workload. The step is derived from torchtitan's docs/performance.md of December 2024:
# 128 tokens/s for each of 512 H100s, with FSDP 8, TP 8, PP 8, Float8 and async TP, and 256 sequences a step.
model:
  name: llama3-405b-job
  type: transformer
  num_layers: 126
  model_datatype: fp32          # FSDP keeps and saves its shards in full precision
  optimizer_datatype: fp32
  parallelism: {tensor: 8, pipeline: 8, zero_stage: 3}
  transformer:
    vocab_size: 128256
    hidden_size: 16384
    ffn_hidden_size: 53248
    num_attention_heads: 128
    num_kv_heads: 8
framework: pytorch
workflow: {generate_data: false, train: true, checkpoint: true}
dataset:
  data_folder: data/llama3-405b-job
  format: tokens
  sequence_length: 4096         # an accelerator's share of the step is half a sequence of 8192
  token_type: int32
  num_files_train: 64           # assumed: 17 billion tokens in files of 1 GiB
  num_samples_per_file: 65536
reader:
  data_loader: pytorch
  access: mmap
  read_type: memory
  batch_size: 1
  read_threads: 2
  prefetch_size: 0
  sample_shuffle: seed
train:
  epochs: 1
  total_training_steps: 73
  computation_time: 32.0        # 4096 tokens at 128 a second
checkpoint:
  checkpoint_folder: checkpoints/llama3-405b-job
  layout: dcp
  async: true
  interval: 10m                 # assumed
  keep_last: 2
  fsync: true
metric: {au: 0.90, goodput: 0.95}   # assumed
