"""Reading the cluster file."""
