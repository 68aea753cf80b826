#!/bin/bash -l
#SBATCH -J md
#SBATCH -N 2
#SBATCH --ntasks-per-node=64
#SBATCH --mem-per-cpu=1G
#SBATCH -t 6:00:00
#SBATCH -o %x-%j.out

module load gromacs

# -cpi resumes from the checkpoint after a requeue, and -maxh writes one just before the limit.
mpirun gmx_mpi mdrun -deffnm production -cpi production.cpt -maxh 5.9
