#!/bin/bash
#SBATCH --job-name=class3d-capsid
#SBATCH --partition=gpu
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=5
#SBATCH --cpus-per-task=8
#SBATCH --gpus-per-node=a100:4
#SBATCH --mem=400G
#SBATCH --time=2:30:00

module load relion

mpirun relion_refine_mpi --i Extract/job018/particles.star --o Class3D/job024/run \
    --ref initial.mrc --ini_high 50 --K 6 --iter 25 --tau2_fudge 4 --sym I1 --ctf \
    --particle_diameter 420 --j "$SLURM_CPUS_PER_TASK" --gpu ""
