"""Bytes to pixels and back, one file a format. Nothing here guesses."""
