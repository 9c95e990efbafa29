#!/usr/bin/env bash
#SBATCH --job-name=feedbench
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=16
#SBATCH --exclusive
#SBATCH --time=02:00:00

# Each Slurm task is one emulated accelerator, and feedbench takes the hosts and the number of tasks from Slurm.
# The arguments of this script are passed on to `feedbench run`. Generate the dataset first, and then:
#   sbatch configs/resnet50.sbatch -p dataset.data_folder=/mnt/data -p dataset.num_files_train=5115
# The program is $FEEDBENCH, or else that of a checkout in the current folder, or else the one on PATH.
PATH=build/bin:$PATH
exec "${FEEDBENCH:-feedbench}" run --workload resnet50 --accelerator-type h100 "$@"
