"""How many cores and how much memory this process may use, in a container or under Slurm too."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

# Where a container's limit shows, in control groups of version 2 and 1.
MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def usable_cores() -> int:
    import loky

    cores: int = loky.cpu_count()
    return min(cores, int(os.getenv("SLURM_CPUS_ON_NODE") or cores))


@cache
def usable_memory() -> int:
    import psutil

    limits: list[int] = [psutil.virtual_memory().total]
    for path in MEMORY_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    # Slurm gives MiB, and 0 for the whole node.
    for name, times in (("SLURM_MEM_PER_NODE", 1), ("SLURM_MEM_PER_CPU", usable_cores())):
        if mebibytes := int(os.getenv(name) or 0):
            limits.append(mebibytes * times * 2**20)
    return min(limits)
