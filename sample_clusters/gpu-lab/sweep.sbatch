#!/bin/bash
#SBATCH --job-name=lr-sweep
#SBATCH --array=0-11%4           # Four at a time leaves GPUs for the others.
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=7
#SBATCH --mem=24G
#SBATCH --time=45
#SBATCH --output=logs/%x-%A_%a.out

rates=(1e-4 3e-4 1e-3 3e-3)
source .venv/bin/activate
python train.py --lr "${rates[SLURM_ARRAY_TASK_ID % 4]}" --seed $((SLURM_ARRAY_TASK_ID / 4))
