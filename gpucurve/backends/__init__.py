"""The primitives, once for the CPU and once for CUDA."""
