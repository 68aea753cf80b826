"""Sample clusters, each with a workload and job scripts."""
