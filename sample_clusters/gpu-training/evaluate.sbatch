#!/bin/bash
#SBATCH --job-name=lm-eval
#SBATCH --partition=eval
#SBATCH --gres=gpu:l40s:2
#SBATCH --cpus-per-task=12
#SBATCH --mem=96G
#SBATCH --time=1:00:00

source .venv/bin/activate
lm_eval --model hf --model_args pretrained=checkpoints/latest,parallelize=True \
    --tasks hellaswag,arc_challenge,mmlu --batch_size auto --output_path "results/$SLURM_JOB_ID"
