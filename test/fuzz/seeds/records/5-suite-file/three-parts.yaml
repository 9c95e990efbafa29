max_size: 20TiB
parts:
  - unet3d_h100
  - workload: job.yaml
    name: our training
    params: {reader.read_threads: 16}
  - {workload: llama3-70b, name: checkpoints}
