#!/bin/bash
#SBATCH --job-name=refine3d
#SBATCH --partition=gpu
#SBATCH --nodes=1
#SBATCH --ntasks=5               # A leader, and a worker for each GPU.
#SBATCH --cpus-per-task=8
#SBATCH --gres=gpu:a100:4
#SBATCH --mem=360G
#SBATCH --time=5:00:00

module load relion

mpirun -n "$SLURM_NTASKS" relion_refine_mpi --auto_refine --split_random_halves \
    --i Select/job031/particles.star --o Refine3D/job032/run --ref class001.mrc --ini_high 30 \
    --ctf --particle_diameter 280 --scratch_dir "$TMPDIR" --j "$SLURM_CPUS_PER_TASK" --gpu ""
