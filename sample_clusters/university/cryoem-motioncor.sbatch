#!/bin/bash
#SBATCH --job-name=motioncor
#SBATCH --partition=gpu
#SBATCH --array=1-12             # One task for each grid square.
#SBATCH --gres=gpu:l40s:1
#SBATCH --cpus-per-task=6
#SBATCH --mem=48G
#SBATCH --time=1:15:00
#SBATCH --output=logs/motioncor-%A_%a.out

module load motioncor2

square=square_$SLURM_ARRAY_TASK_ID
MotionCor2 -InTiff "Movies/$square/" -OutMrc "Corrected/$square/" -Serial 1 \
    -Gain gain.mrc -Patch 5 5 -PixSize 0.83 -kV 300 -FmDose 1.2 -Gpu 0
