"""Topology of binary images in bulk."""

__version__ = "0.1.0"
