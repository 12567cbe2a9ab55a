"""Trains each model and the peer for a fixed time, and plots accuracy against latency."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.groups import theirs
from benchmarks.timing import ROOT, Bench, Call, Case

SIZE = 256, 256
FRAMES = 50
PEER = "unet"
# A model and its minutes of training.
ROWS = ((PEER, 30), ("cgsegnet-lite", 4.5), ("cgsegnet-lite", 29), ("ca2hrnet-lite", 16))
PLOT = ROOT / "docs/accuracy-latency.svg"


def compare(bench: Bench, data: Path) -> None:
    results = [
        json.loads((bench.made(_training(data, *row)) / "scores.json").read_bytes()) for row in ROWS
    ]
    trained = {name: _training(data, name, minutes) for name, minutes in ROWS if name != PEER}
    frames = str(data / "images/val")
    cases = [
        Case(name, Call("product_cases:real_frames", run, frames, FRAMES), FRAMES)
        for name, run in trained.items()
    ]
    timings = bench.measure([theirs(PEER, SIZE, "bf16"), *cases])
    latency = {name: one.median for name, one in zip([PEER, *trained], timings, strict=True) if one}
    print("\n| Model | Training, min | Whole command, min | Validation | Test | ms |")
    print("| --- " * 6 + "|")
    for (name, minutes), scores in zip(ROWS, results, strict=True):
        print(
            f"| {name} | {minutes} | {scores['seconds'] / 60:.1f} | {100 * scores['val']:.2f} "
            f"| {100 * scores['test']:.2f} | {latency[name]:.2f} |"
        )
    plot([100 * scores["test"] for scores in results], latency)


def _training(data: Path, name: str, minutes: float) -> Call:
    if name == PEER:
        return Call("peer_training:scored", str(data), minutes, SIZE[0])
    return Call("materials:scored", str(data), minutes, f"--model {name}")


def plot(scores: list[float], latency: dict[str, float]) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for model, milliseconds in latency.items():
        own = [
            (minutes, score)
            for (name, minutes), score in zip(ROWS, scores, strict=True)
            if name == model
        ]
        label = "U-Net, ImageNet ResNet-18 (peer)" if model == PEER else model
        axes.plot([milliseconds] * len(own), [score for _, score in own], "o:", label=label)
        for minutes, score in own:
            axes.annotate(
                f"{minutes} min",
                (milliseconds, score),
                (6, -3),
                textcoords="offset points",
                fontsize=8,
            )
    axes.set(
        xlim=(0, 1.2 * max(latency.values())),
        xlabel="One 256×256 frame on OpenVINO in bfloat16, ms",
        ylabel="Test mean IoU on MaSTr, %",
    )
    axes.grid(alpha=0.3)
    axes.legend(loc="best")
    figure.savefig(PLOT, metadata={"Date": None})
