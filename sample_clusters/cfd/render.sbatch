#!/bin/bash -l
#SBATCH --job-name=render-wake
#SBATCH --partition=prepost
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=12
#SBATCH --mem=120G
#SBATCH --time=2:00:00

module load paraview

pvbatch --force-offscreen-rendering q_criterion.py case.foam frames/
