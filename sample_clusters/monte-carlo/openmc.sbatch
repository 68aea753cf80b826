#!/bin/bash
#SBATCH --job-name=openmc-core
#SBATCH --nodes=8
#SBATCH --ntasks-per-node=2      # One for each socket.
#SBATCH --cpus-per-task=16
#SBATCH --mem=100G
#SBATCH --time=2:00:00

module load openmc
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK

mpirun --map-by socket:PE=16 openmc
