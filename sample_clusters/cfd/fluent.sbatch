#!/bin/bash -l
#SBATCH --job-name=fluent-combustor
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=96
#SBATCH --constraint=ib
#SBATCH --licenses=fluent:1
#SBATCH --mem=240G
#SBATCH --time=2:00:00

module load ansys

scontrol show hostnames "$SLURM_JOB_NODELIST" > hosts
fluent 3ddp -g -t"$SLURM_NTASKS" -cnf=hosts -i solve.jou
