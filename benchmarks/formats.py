"""Time and memory to open and split COCO and YOLO data, of the usual size and of ten times that.

python -m benchmarks.formats
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

HEIGHT, WIDTH = 480, 640
A_FRAME, CORNERS = 10, 16
FRAMES = (1_000, 10_000)
HEADER = "| Labels | Annotations | Frames | First, s | Again, s | Peak GB | pycocotools alone, s |"


def write_frames(folder: Path, frames: int) -> None:
    """The same random polygons as `coco/` and as `yolo/`, on distinct synthetic JPEG frames."""
    random, images = np.random.default_rng(0), []
    annotations: list[dict] = []
    for name in ("coco", "yolo/images", "yolo/labels"):
        (folder / name).mkdir(parents=True)
    angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for number in range(frames):
        image = folder / "coco" / f"{number}.jpg"
        cv2.imwrite(
            str(image), cv2.resize(random.integers(0, 255, (12, 16, 3), np.uint8), (WIDTH, HEIGHT))
        )
        (folder / "yolo/images" / image.name).hardlink_to(image)
        images.append({"id": number, "file_name": image.name, "height": HEIGHT, "width": WIDTH})
        centres = random.uniform(40, (WIDTH - 40, HEIGHT - 40), (A_FRAME, 1, 2))
        polygons = (centres + random.uniform(5, 40, (A_FRAME, 1, 2)) * circle).round(2)
        for points in polygons:
            own = {"id": len(annotations), "image_id": number, "category_id": 1}
            annotations.append(own | {"segmentation": [points.ravel().tolist()]})
        rows = np.insert((polygons / (WIDTH, HEIGHT)).reshape(A_FRAME, -1), 0, 0, axis=1)
        np.savetxt(folder / "yolo/labels" / f"{number}.txt", rows, "%.5g")
    document = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "name": "ship"}],
    }
    (folder / "coco/instances.json").write_text(json.dumps(document))
    (folder / "yolo/data.yaml").write_text("names: [ship]")


def ours(folder: str) -> None:
    from data_tools import open_dataset
    from data_tools.splitting.splits import split_dataset

    split_dataset(open_dataset(folder))


def peer(folder: str) -> None:
    """It reads no image, and only draws each frame's mask."""
    from pycocotools.coco import COCO

    coco = COCO(f"{folder}/instances.json")
    for annotations in coco.imgToAnns.values():
        np.max([coco.annToMask(one) for one in annotations], axis=0)


def _measure(function: str, folder: Path, cache: Path) -> tuple[float, float]:
    started, variables = time.perf_counter(), os.environ | {"MARINESEG_CACHE": str(cache)}
    command = [sys.executable, "-W", "ignore", "-m", __spec__.name, function, str(folder)]
    peak = subprocess.check_output(command, env=variables).split()[-1]
    return time.perf_counter() - started, float(peak)


def main() -> None:
    print(HEADER, "| --- " * 7 + "|", sep="\n")
    for frames in FRAMES:
        with tempfile.TemporaryDirectory() as scratch:
            write_frames(Path(scratch), frames)
            for name in ("coco", "yolo"):
                places = Path(scratch, name), Path(scratch, "cache")
                (first, peak), (again, _) = (_measure("ours", *places) for _ in range(2))
                theirs = f"{_measure('peer', *places)[0]:.1f}" if name == "coco" else ""
                sizes = f"{name.upper()} | {A_FRAME * frames:,} | {frames:,}"
                print(
                    f"| {sizes} | {first:.1f} | {again:.1f} | {peak:.2f} | {theirs} |", flush=True
                )


if __name__ == "__main__":
    if sys.argv[1:]:
        {"ours": ours, "peer": peer}[sys.argv[1]](sys.argv[2])
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
    else:
        main()
