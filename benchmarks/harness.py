"""Timing, tables and JSON, for all the benchmarks."""

import argparse
import json
import os
import platform
import re
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

PACKAGES = (
    *("numpy", "numba", "pillow", "imagecodecs", "isal", "scipy", "scikit-image", "fill-voids"),
    *("opencv-python-headless", "connected-components-3d", "nibabel", "distributed"),
    *("cupy-cuda12x", "cupy-cuda13x", "cucim-cu12", "cucim-cu13"),
)


def parser(description: str | None) -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(description=description)
    common.add_argument("--seed", type=int, default=0)
    common.add_argument("--json", type=Path, help="also write the figures to this file")
    common.add_argument("--only", default="", help="run the cases whose name matches this regex")
    common.add_argument("--tiny", action="store_true", help="rehearse on tiny inputs")
    return common


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def wall_seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(
    work: Callable[[], object],
    clock: Callable[[Callable[[], object]], float] = wall_seconds,
    budget: float = 0.3,
) -> float:
    """The median of up to 25 runs, or of as many as fit the budget. The caller warms up."""
    times = [clock(work)]
    # One interruption must not become the figure, so quick work runs at least three times.
    while len(times) < 25 and sum(times) < (budget if len(times) >= 3 else max(budget, 0.6)):
        times.append(clock(work))
    return statistics.median(times)


def require_agreement(name: str, agrees: object) -> None:
    if not agrees:
        raise RuntimeError(f"{name}: the results differ, so no time is reported")


class Report:
    """Prints each row as it comes, and keeps the JSON file current."""

    def __init__(self, options: argparse.Namespace, **hardware: object) -> None:
        self.path: Path | None = options.json
        self.only: str = options.only
        self.rows: list[dict[str, Any]] = []
        self.failed: list[str] = []
        self.setup = {"seed": options.seed, "cpu": _processor(), "cores": cores(), **hardware}
        if options.tiny:
            self.setup["rehearsal"] = "on tiny inputs, whatever the names say"
        self.setup["python"] = platform.python_version()
        installed = {each.name.lower().replace("_", "-"): each for each in metadata.distributions()}
        self.setup |= {name: installed[name].version for name in PACKAGES if name in installed}
        print(", ".join(f"{key} {value}" for key, value in self.setup.items()), flush=True)

    def wants(self, name: str) -> bool:
        return re.search(self.only, name) is not None

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """A case that fails gets no row, and the others go on. `finish` then fails the run."""
        try:
            yield
        except Exception:
            print(f"{name}: FAILED\n{traceback.format_exc(limit=-3)}", flush=True)
            self.failed.append(name)

    def finish(self) -> None:
        if self.failed:
            sys.exit("failed: " + "; ".join(self.failed))

    def add(self, name: str, seconds: float, peers: dict[str, float], **more: object) -> None:
        row = {"name": name, "seconds": seconds, "peers": peers, **more}
        line = f"{name:56}{_duration(seconds):>10}"
        if peers:
            fastest = min(peers, key=peers.__getitem__)
            row["ratio"] = peers[fastest] / seconds
            line += f"{row['ratio']:8.1f}× {fastest} ({_duration(peers[fastest])})"
        for key, value in more.items():
            line += f"  {key} {value:.3g}" if isinstance(value, float) else f"  {key} {value}"
        print(line, flush=True)
        self.rows.append(row)
        if self.path:
            self.path.write_text(json.dumps({"setup": self.setup, "rows": self.rows}, indent=1))


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()
