"""Volumes, one file a format. Each format's library is imported only when a file needs it."""
