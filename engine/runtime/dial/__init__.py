"""Reaching a node's agent, over SSH or on this machine."""
