"""Finding files, decoding them, choosing the foreground, and writing masks."""
