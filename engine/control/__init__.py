"""The engine without its I/O: what the daemon and the simulator both drive."""
