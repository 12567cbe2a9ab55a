"""Times the models beside their peers: `python -m benchmarks.models [GROUP...]`.

Each case has its own process. The cases of a group take turns, so drift affects them alike.
"""

import json
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tabulate import tabulate

ROUNDS = 5
HERE = Path(__file__).parent
PEER_PYTHON = HERE / ".peers/bin/python"

# A label, a function as "module:name", and its arguments. The first of a group is the peer.
Case = tuple[str, str, list]
GROUPS: dict[str, list[Case]] = {
    "hog": [
        ("scikit-image HOG, 640×512", "product_cases:scikit_image_hog", [512, 640]),
        ("HOG layer, 640×512", "product_cases:hog", [512, 640]),
        (
            "all of CGSegNet, 640×512, Keras",
            "product_cases:frame",
            ["cgsegnet", 512, 640, 1, "keras"],
        ),
    ],
    "ca2hrnet": [
        ("PyTorch HRNet-W32, 480×480", "peer_cases:frame", ["hrnet", 480]),
        ("CA2HRNet, OpenVINO bf16", "product_cases:frame", ["ca2hrnet", 480, 480, 3, "bf16"]),
    ],
    "cgsegnet": [
        ("PyTorch Swin-T UPerNet, 640×640", "peer_cases:frame", ["upernet", 640]),
        ("CGSegNet, OpenVINO bf16", "product_cases:frame", ["cgsegnet", 640, 640, 3, "bf16"]),
    ],
    "training": [
        ("PyTorch HRNet-W32, step of 2×480×480", "peer_cases:training_step", ["hrnet", 2, 480]),
        ("marineseg HRNet-W32", "product_cases:training_step", ["hrnet", 2, 480]),
    ],
}


def measure(cases: list[Case]) -> list[list[str]]:
    with ExitStack() as stack:
        workers = [stack.enter_context(_start(function, values)) for _, function, values in cases]
        for worker in workers:
            _answer(worker)
        rounds = [
            [json.loads(_answer(worker, "time\n")) for worker in workers] for _ in range(ROUNDS)
        ]
    times = [[milliseconds for milliseconds, _ in case] for case in zip(*rounds, strict=True)]
    medians = [statistics.median(case) for case in times]
    return [
        [
            label,
            f"{median:.1f}",
            f"{min(case):.1f} to {max(case):.1f}",
            f"{medians[0] / median:.2f}",
            f"{peak:.1f}",
        ]
        for (label, _, _), case, median, (_, peak) in zip(
            cases, times, medians, rounds[-1], strict=True
        )
    ]


def _start(function: str, values: list) -> subprocess.Popen:
    python = PEER_PYTHON if function.startswith("peer") else sys.executable
    command = [str(python), "-m", "benchmarks.worker", f"benchmarks.{function}", json.dumps(values)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1, cwd=HERE.parent)


def _answer(worker: subprocess.Popen, question: str = "") -> str:
    assert worker.stdin and worker.stdout
    worker.stdin.write(question)
    return worker.stdout.readline() or sys.exit(f"This case failed: {worker.args!r}")


if __name__ == "__main__":
    rows = [row for group in sys.argv[1:] or GROUPS for row in measure(GROUPS[group])]
    header = ["case", "median ms", "range", "times the peer's speed", "peak GB"]
    print(tabulate(rows, header, "github", disable_numparse=True))
