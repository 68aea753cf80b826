#!/bin/bash
#SBATCH --job-name=tokenize
#SBATCH --partition=eval
#SBATCH --cpus-per-task=32
#SBATCH --mem=128G
#SBATCH --time=2:00:00

source .venv/bin/activate
python preprocess_data.py --input corpus/web.jsonl --output-prefix tokens/web \
    --append-eod --workers "$SLURM_CPUS_PER_TASK"
