"""Two Dask workers on this machine beside two local processes, and the scheduler's cost a task."""

import statistics
import tempfile
import time
from pathlib import Path

import folders
import harness
from distributed import Client, LocalCluster

from gpucurve.batch.job import Setting
from gpucurve.batch.task import run_chunk
from gpucurve.jobs.counts import EulerJob

TASKS, FILES_A_TASK = 300, 1024


def task_cost(cluster: LocalCluster) -> float:
    """The processor time that scheduler and client, both in this process, spend on a full chunk."""
    job = EulerJob(conn=8, formula=None, quads=False)
    chunk = [(f"masks/{index:08}.png", None, "left unread") for index in range(FILES_A_TASK)]
    with Client(cluster) as client:
        executor, before = client.get_executor(pure=False), time.process_time()
        for _ in range(TASKS // 10):
            for future in [executor.submit(run_chunk, job, Setting(), chunk) for _ in range(10)]:
                future.result()
        return (time.process_time() - before) / TASKS


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    report, count = harness.Report(options), 20 if options.tiny else 10_000
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
    ):
        inputs = folders.write_folder(
            Path(scratch, "in"), "blobs", 1024, count, "Pillow", options.seed
        )
        places = {"cluster": ("--cluster", cluster.scheduler_address), "local": ("--workers", 2)}
        for command in ("euler", "segment"):
            times: dict[str, list[float]] = {place: [] for place in places}
            rows = set()
            # The first round starts the workers' compiled loops, and is not counted.
            for place in list(places) * 4:
                output = tempfile.mkdtemp(dir=scratch)
                arguments = (command, inputs, "--device", "cpu", *places[place])
                folders.settle(inputs)
                start = time.perf_counter()
                result = folders.run(
                    *folders.GPUCURVE, *arguments, *["-o", output] * (command == "segment")
                )
                times[place].append(time.perf_counter() - start)
                rows.add(result.stdout.replace(output, ""))
            harness.require_agreement(command, len(rows) == 1)
            remote, local = (statistics.median(each[1:]) for each in times.values())
            report.add(
                f"{command}, {count}×1024², two workers",
                remote,
                {"local": local},
                share=local / remote,
            )
        report.add(f"scheduler and client, a task of {FILES_A_TASK} files", task_cost(cluster), {})


if __name__ == "__main__":
    main()
