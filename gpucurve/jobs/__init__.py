"""Each command's operation: from a batch on a device to columns and outputs."""
