#!/bin/bash
#SBATCH --job-name=train
#SBATCH --gpus=2
#SBATCH --nodes=1
#SBATCH --cpus-per-task=14
#SBATCH --mem=64G
#SBATCH --time=3:00:00
#SBATCH --output=logs/%x-%j.out

source .venv/bin/activate
torchrun --standalone --nproc-per-node=2 train.py --config "configs/$SLURM_JOB_NAME.yaml" --resume
