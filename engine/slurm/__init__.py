"""Slurm's syntax: job scripts, options, host lists and units."""
