"""Run the CUDA kernels on a CPU, compiled by g++, with every memory access checked.

The threads of a block are fibers that take turns; blocks run one after another.

A launch raises `KernelError` for:

- an access that is out of bounds or misaligned;
- a race on shared memory, or a read of shared memory that the block has not written;
- a race between blocks on global memory, unless `racy_load` or `racy_store` marks it as meant;
- a barrier or warp operation that some of its threads miss (whole warps may return early);
- a shift by the width or more, a signed overflow or a division by zero;
- an endless loop;
- arguments or a launch shape that do not fit the kernel.

Within a block, a race on global memory raises nothing. It gives a wrong result under a random
schedule.

It cannot see weak memory ordering (a missing `volatile` or fence), streams, speed, or a pointer
that strays from one shared array into the next.
"""

from .device import EmulatedDevice
from .errors import KernelError
from .tools import missing_tool, require_tool

__all__ = ["EmulatedDevice", "KernelError", "missing_tool", "require_tool"]
