"""The daemon: socket server, links to the nodes, timers."""
