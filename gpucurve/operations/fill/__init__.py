"""The inside of closed curves."""
