#!/usr/bin/env bash
#SBATCH --job-name=feedbench
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=16
#SBATCH --exclusive
#SBATCH --time=02:00:00

# Each Slurm task is one emulated accelerator, in a container of its own. `srun --mpi=list` must show pmix.
# STORAGE is the mount under test, and the arguments are passed on to `feedbench run`. Generate the dataset first, and then:
#   IMAGE=feedbench.sif STORAGE=/mnt/data sbatch configs/apptainer.sbatch -p dataset.data_folder=/mnt/data/resnet50
export OMPI_MCA_smsc=^cma  # One container may not read another's memory.
exec srun --mpi=pmix --cpu-bind=none apptainer exec --bind "${STORAGE:?}" "${IMAGE:?}" \
  feedbench run --workload resnet50 --accelerator-type h100 "$@"
