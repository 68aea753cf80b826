#!/bin/bash
#SBATCH --job-name=risk-paths
#SBATCH --partition=gpu
#SBATCH --array=0-11
#SBATCH --gres=gpu:l4:1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --time=1:30:00

source .venv/bin/activate
python paths.py --book "books/$SLURM_ARRAY_TASK_ID.parquet" --paths 100000000
