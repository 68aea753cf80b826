#!/bin/bash -l
#SBATCH --job-name=md-gpu
#SBATCH --partition=gpu
#SBATCH --gres=gpu:a100:1
#SBATCH --cpus-per-task=12
#SBATCH --mem=32G
#SBATCH --time=3:00:00

module load gromacs cuda

gmx mdrun -deffnm md -cpi md.cpt -ntmpi 1 -ntomp "$SLURM_CPUS_PER_TASK" \
    -nb gpu -pme gpu -bonded gpu -update gpu
