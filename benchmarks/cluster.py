"""Two Dask workers on this machine beside two local processes, and the scheduler's cost a file."""

import statistics
import time

import folders
import harness
import runs
from distributed import LocalCluster


def main() -> None:
    parser = folders.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=1, help="report the median of this many")
    options = parser.parse_args()
    report, count = harness.Report(options), 20 if options.tiny else 10_000
    with (
        folders.scratch(options) as scratch,
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
    ):
        for command in ("euler", "segment"):
            if not report.wants(name := f"{command}, {count}×1024², two workers"):
                continue
            inputs = scratch.made("blobs", 1024, count)
            arguments = (command, inputs, scratch, "--device", "cpu")
            rounds = []
            for _ in range(1 + options.repeats):
                # The scheduler runs in the other threads of this process.
                before = time.process_time() - time.thread_time()
                remote = runs.ours(*arguments, "--cluster", cluster.scheduler_address)
                scheduler = time.process_time() - time.thread_time() - before
                local = runs.ours(*arguments, "--workers", 2)
                runs.require_same(name, remote, local)
                rounds.append((remote.seconds, local.seconds, scheduler))
            # The first round starts the workers' compiled loops, and is not counted.
            seconds, local_seconds, scheduler = map(
                statistics.median, zip(*rounds[1:], strict=True)
            )
            report.add(
                name, seconds, {"local": local_seconds}, scheduler_µs_a_file=scheduler / count * 1e6
            )


if __name__ == "__main__":
    main()
