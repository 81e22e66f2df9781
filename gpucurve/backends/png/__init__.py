"""The PNG codec: what it does (codec.py), and how a CPU and a GPU do it."""
