"""The agent: the one process on a node that the engine talks to. It may be killed at any time."""
