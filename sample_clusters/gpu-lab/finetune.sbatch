#!/bin/bash
#SBATCH --job-name=finetune-8b
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:a6000:4
#SBATCH --cpus-per-task=32
#SBATCH --mem=200G
#SBATCH --time=2:00:00

source .venv/bin/activate
mpirun -np 8 --map-by ppr:4:node python finetune.py --deepspeed zero3.json --resume
