"""What runs on a node. Python 3.8+ and the standard library only."""
