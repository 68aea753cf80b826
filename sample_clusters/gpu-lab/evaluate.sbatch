#!/bin/bash
#SBATCH -J evaluate
#SBATCH --gres=gpu:1
#SBATCH -c 7
#SBATCH --mem=16G
#SBATCH -t 30

source .venv/bin/activate
python evaluate.py --checkpoint checkpoints/best.pt --split test
