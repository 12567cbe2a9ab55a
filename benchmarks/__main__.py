"""Times marineseg beside its peers, and prints Markdown. See docs/benchmarks.md."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.groups import GROUPS, ON_REQUEST, own_video
from benchmarks.timing import Bench, Case, Timing

HEADER = "| Case | Median ms | Range | A second | Times the first's speed | Peak GB |"


def row(case: Case, timing: Timing | None, first: Timing | None) -> str:
    if not timing:
        return f"| {case.label} | failed | | | | |"
    low, high, median = min(timing.milliseconds), max(timing.milliseconds), timing.median
    digits = (median < 10) + (median < 100)
    ratio = f"{first.median / median:.2f}" if first else ""
    return (
        f"| {case.label} | {median:.{digits}f} | {low:.{digits}f} to {high:.{digits}f} "
        f"| {1000 / median:.1f} | {ratio} | {timing.peak_gb:.2f} |"
    )


def run_groups(bench: Bench, names: list[str]) -> bool:
    """Whether every case ran."""
    complete = True
    for name in names:
        print(f"\n{name}\n\n{HEADER}\n{'| --- ' * 6}|")
        for cases in GROUPS[name]:
            timings = bench.measure(cases)
            complete &= all(timings)
            for case, timing in zip(cases, timings, strict=True):
                print(row(case, timing, timings[0]), flush=True)
    return complete


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of: {', '.join(GROUPS)}")
    parser.add_argument("--accuracy", type=Path, metavar="MASTR", help="train on this data")
    parser.add_argument("--run", type=Path, help="time this run on a video of its test frames")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="keep models and inputs here, and reuse them")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}; choose from {', '.join(GROUPS)}")
    if options.run:
        GROUPS["run"] = [own_video(options.run.resolve())]
        options.groups.append("run")
    usual = [] if options.accuracy else [name for name in GROUPS if name not in ON_REQUEST]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.keep or Path(scratch), options.rounds)
        complete = run_groups(bench, options.groups or usual)
        if options.accuracy:
            from benchmarks.accuracy import compare

            compare(bench, options.accuracy.resolve())
    sys.exit(not complete)


main()
