"""Time a machine's first run, which compiles, beside its second."""

import statistics
import tempfile

import folders
import harness
import runs

CASES = [
    ("objects", 1024, 20),
    ("clean --min-size 20", 1024, 20),
    ("euler", 256, 30_000),
    ("segment", 256, 30_000),
]


def main() -> None:
    parser = folders.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="report the median of this many")
    options = parser.parse_args()
    report = harness.Report(options)
    with folders.scratch(options) as scratch:
        for command, side, count in CASES:
            if not report.wants(name := f"{command}, {count}×{side}² mixed, first run"):
                continue
            with report.attempt(name):
                inputs = scratch.made("mixed", *((32, 4) if options.tiny else (side, count)))
                firsts, seconds = [], []
                for _ in range(options.repeats):
                    with tempfile.TemporaryDirectory() as cache:
                        runs.ENVIRONMENT["NUMBA_CACHE_DIR"] = cache
                        first, second = (runs.ours(command, inputs, scratch) for _ in range(2))
                    runs.require_same(name, first, second)
                    firsts.append(first.seconds)
                    seconds.append(second.seconds)
                report.add(name, statistics.median(firsts), {}, second=statistics.median(seconds))
    report.finish()


if __name__ == "__main__":
    main()
