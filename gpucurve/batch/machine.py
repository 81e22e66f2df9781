"""How many cores and how much memory this process may use, in a container or under Slurm too."""

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path, PurePosixPath

OWN_GROUPS, ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_SLURM_SIZE = re.compile(r"(?i)(\d+\.?\d*)([KMGT]?)i?B?")
_SLURM_UNITS = {"K": 2**10, "": 2**20, "M": 2**20, "G": 2**30, "T": 2**40}


@cache
def usable_cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for name in ("SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK"):
        with suppress(ValueError):
            limits.append(int(os.getenv(name, "")))
    for quota, period in (*_limits("cpu.max"), *_limits("cpu.cfs_quota_us", "cpu.cfs_period_us")):
        limits.append(math.ceil(quota / period))
    return min(limit for limit in limits if limit > 0)


@cache
def usable_memory() -> int:
    import psutil

    limits: list[int] = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory.limit_in_bytes"):
        limits += (size for (size,) in _limits(name))
    for name, times in (("SLURM_MEM_PER_NODE", 1), ("SLURM_MEM_PER_CPU", usable_cores())):
        if size := _SLURM_SIZE.fullmatch(os.getenv(name, "")):
            limits.append(int(float(size[1]) * _SLURM_UNITS[size[2].upper()]) * times)
    # To Slurm, 0 is the whole node.
    return min(limit for limit in limits if limit > 0)


def _limits(*names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each control group of this process and each one above it.

    Version 1 has a tree of groups for each controller, and version 2 one tree with no name.
    """
    with suppress(OSError):
        for line in OWN_GROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = PurePosixPath(path.lstrip("/"))
            # Some systems list "cpuacct,cpu" and mount it as "cpu".
            for tree, group in product({controllers, *controllers.split(",")}, (own, *own.parents)):
                folder = ALL_GROUPS / tree / group
                with suppress(OSError, ValueError):  # "max" is no limit.
                    texts = [(folder / name).read_text() for name in names]
                    yield list(map(int, " ".join(texts).split()))
