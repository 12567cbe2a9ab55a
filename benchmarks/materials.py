"""Makes what the cases need: simulated inputs, short runs and exports. Each fills `out`."""

import itertools
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
from PIL import Image

import marineseg
from benchmarks.inputs import DIM, image_files, input_path, mask_file
from benchmarks.product_cases import photograph, serving
from data_tools import open_dataset
from data_tools.images import read_image, resize
from data_tools.levels import conform
from data_tools.simulate import scenario_folder
from data_tools.splitting.splits import split_dataset
from data_tools.storage import write_json
from marineseg.exporting.parity import spread
from marineseg.metrics.pixels import confusion, pixel_scores
from marineseg.models.registry import STUDENT
from marineseg.runs.folder import Run
from marineseg.runtime.startup import muted, start_tensorflow

RUN_MINUTES = 0.5
PAN_PIXELS = 2


def labelled(out: str, scenario: str, size: list[int], count: int) -> None:
    dataset, (height, width) = open_dataset(scenario_folder(scenario)), size
    for folder in ("images", "masks"):
        Path(out, folder).mkdir()
    Path(out, "classes.txt").write_text("\n".join(dataset.classes))
    for index, frame in enumerate(dataset.frames[:: len(dataset) // count][:count]):
        file = Path(out, "images", f"{index:03d}.jpg")
        image = resize(dataset.image(frame), (height, width))
        Image.fromarray(image.squeeze()).save(file, quality=92)
        Image.fromarray(resize(dataset.mask(frame), (height, width), labels=True)).save(
            mask_file(file)
        )


def video(out: str, source: str, count: int) -> None:
    """H.264 as a camera writes it: a slow pan, with a new scene each second."""
    _pan(out, map(read_image, image_files(source)), count)


def test_video(out: str, folder: str, count: int) -> None:
    """The same, of a run's test frames."""
    trained = Run.open(folder)
    dataset = trained.dataset()
    _pan(out, map(dataset.image, spread(trained.split(dataset)["test"], -(-count // 30))), count)


def copied_run(out: str, folder: str) -> None:
    marineseg.load(shutil.copytree(folder, Path(out, "model")))


def _pan(out: str, images: Iterable[np.ndarray], count: int) -> None:
    scenes = [conform(image, 3, 8) for image in itertools.islice(images, -(-count // 30))]
    pans = (np.roll(scene, PAN_PIXELS * step, axis=1) for scene in scenes for step in range(30))
    with av.open(input_path(out, "video"), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast"})
        codec = stream.codec_context
        codec.height, codec.width = scenes[0].shape[:2]
        for pixels in itertools.islice(pans, count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def run(out: str, model: str, data: str, size: list[int]) -> None:
    """Trained just enough that its masks cost what real ones do to write."""
    options: dict = {"minutes": RUN_MINUTES, "size": size, "pretrained": model == STUDENT}
    marineseg.load(marineseg.train(model, data, out=Path(out, "model"), **options))


def mask_folders(out: str, data: str, labels: int | None) -> None:
    """Any data set as images and masks, with `labels` evenly spaced training masks, or all."""
    dataset = open_dataset(data)
    Path(out, "classes.txt").write_text("\n".join(dataset.classes))
    for part, frames in split_dataset(dataset).items():
        count = labels if labels and part == "train" else len(frames)
        kept = spread(range(len(frames)), count)
        images, masks = (Path(out, kind, part) for kind in ("images", "masks"))
        for folder in (images, masks):
            folder.mkdir(parents=True)
        for index, frame in enumerate(frames):
            file = Path(shutil.copy(frame.source.image, images))
            if index in kept:
                Image.fromarray(dataset.mask(frame)).save(masks / f"{file.stem}.png")


def scored(out: str, data: str, minutes: float, options: str, *others: str) -> None:
    """Trains by the command and with empty caches, so that the time includes all of its start-up.

    The score is the ship IoU where there are ships, and else the mean IoU.
    """
    folder, started = Path(out, "model"), time.monotonic()
    words = [sys.executable, "train.py", f"--data={data}", f"--out={folder}", *options.split()]
    variables = os.environ | {"MARINESEG_CACHE": str(Path(out, "cache"))}
    subprocess.run([*words, f"--minutes={minutes}"], check=True, env=variables, stdout=sys.stderr)
    seconds, trained = time.monotonic() - started, Run(folder)
    shutil.rmtree(Path(out, "cache"))
    best = max(trained.history, key=lambda point: point["val_score"])
    scores = {
        "seconds": seconds,
        "val": best.get("val_iou/ship", best["val_miou"]),
        "test": trained.metrics["iou"].get("ship", trained.metrics["miou"]),
        "dim": _dimmed_score(trained),
    }
    for other in map(Path, others):
        scores[other.name] = marineseg.evaluate(trained, other, out=Path(out, other.name))["miou"]
    write_json(Path(out, "scores.json"), scores)


def _dimmed_score(trained: Run) -> float:
    predictor, dataset = marineseg.load(trained), trained.dataset()
    matrix = np.zeros((len(dataset.classes),) * 2, np.int64)
    for frame in trained.split(dataset)["test"]:
        mask = predictor.predict((DIM * dataset.image(frame)).astype(np.uint8)).mask
        matrix += confusion(dataset.mask(frame), mask, len(matrix))
    scores = pixel_scores(matrix, dataset.classes)
    return scores["iou"].get("ship", scores["miou"])


def exported_run(out: str, source: str, kind: str) -> None:
    format, _, int8 = kind.partition(" ")
    marineseg.export(Path(source, "model"), format, Path(out, "model"), int8=bool(int8))


def export(out: str, model: str, size: list[int], channels: int, classes: int, int8: bool) -> None:
    """An OpenVINO export with random weights, which do not change its time."""
    start_tensorflow()
    from marineseg.exporting.converters import write_openvino

    calibration = [photograph(size[0], size[1], channels)[None]] * int8
    with muted():
        write_openvino(serving(model, size, channels, classes, batch=1), Path(out), calibration)
