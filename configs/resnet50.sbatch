#!/usr/bin/env bash
#SBATCH --job-name=feedbench
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=16
#SBATCH --exclusive
#SBATCH --time=02:00:00

# One task is one accelerator, and feedbench takes both the hosts and that count from Slurm. Arguments pass through:
#   sbatch configs/resnet50.sbatch -p dataset.data_folder=/mnt/data -p dataset.num_files_train=5115
exec "${FEEDBENCH:-build/bin/feedbench}" run --workload resnet50 --accelerator-type h100 "$@"
