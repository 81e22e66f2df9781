"""Measure volumes slab by slab, and grey values at every threshold."""
