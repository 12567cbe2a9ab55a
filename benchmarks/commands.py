"""Times `predict` from a cold start and in Python, for each model and input given.

`python -m benchmarks.commands --models RUN EXPORT... --inputs IMAGE FOLDER VIDEO...`
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time

from tabulate import tabulate

# It reports from inside, as only the process itself can tell start-up from steady work.
SCRIPT = """
import json, resource, sys, marineseg
outcome = marineseg.predict(*sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
print(json.dumps([outcome.engine, outcome.frames, outcome.frames / outcome.seconds, peak]))
"""


def measure(model: str, source: str) -> list[object]:
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        answer = subprocess.check_output([sys.executable, "-c", SCRIPT, model, source, out])
        seconds = time.perf_counter() - started
    engine, frames, rate, peak = json.loads(answer)
    return [model, engine, source, frames, seconds, rate, peak]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", required=True)
    parser.add_argument("--inputs", nargs="+", required=True)
    options = parser.parse_args()
    rows = [measure(model, source) for source in options.inputs for model in options.models]
    header = [
        "model",
        "engine",
        "input",
        "frames",
        "whole process, s",
        "frames a second",
        "peak GB",
    ]
    print(tabulate(rows, header, "github", floatfmt=".1f"))
