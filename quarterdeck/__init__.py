"""Quarterdeck turns machines that you can ssh to into a batch cluster."""

__version__ = "0.1.0"
