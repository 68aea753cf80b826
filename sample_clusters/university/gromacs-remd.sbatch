#!/bin/bash -l
#SBATCH --job-name=remd-amyloid
#SBATCH --nodes=16               # One for each temperature.
#SBATCH --ntasks-per-node=64
#SBATCH --exclusive
#SBATCH --mem=120G
#SBATCH --time=3:00:00

module load gromacs

mpirun gmx_mpi mdrun -multidir replica{01..16} -replex 1000 -deffnm remd -cpi -maxh 2.9
