"""Finding and reading GPUs, in a child process, since a driver can hang or crash its caller."""
