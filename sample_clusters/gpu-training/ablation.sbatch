#!/bin/bash
#SBATCH --job-name=ablation
#SBATCH --array=0-11
#SBATCH --qos=spot
#SBATCH --gres=gpu:2
#SBATCH --cpus-per-task=24
#SBATCH --mem=240G
#SBATCH --time=1:15:00
#SBATCH --output=logs/%x-%A_%a.out

source .venv/bin/activate
torchrun --standalone --nproc-per-node=2 pretrain.py \
    --config "ablations/$SLURM_JOB_NAME/$SLURM_ARRAY_TASK_ID.yaml"
