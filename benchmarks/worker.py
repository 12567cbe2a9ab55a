"""Sets up one case, then times it once for each line that arrives. Needs only Python itself."""

import json
import os
import pkgutil
import resource
import sys
import time

REPEAT_SECONDS = 0.3


def main() -> None:
    # Libraries print as they please; only this copy of the stream carries answers.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    work = pkgutil.resolve_name(sys.argv[1])(*json.loads(sys.argv[2]))
    if work is None:
        return
    work()
    print("ready", file=answers)
    for _ in sys.stdin:
        started, calls = time.perf_counter(), 0
        while (spent := time.perf_counter() - started) < REPEAT_SECONDS:
            work()
            calls += 1
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        peak = max(usage.ru_maxrss for usage in usages) / 1e6
        print(json.dumps([1000 * spent / calls, peak]), file=answers)


if __name__ == "__main__":
    main()
