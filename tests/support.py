"""Small data sets and shortcuts that many tests use."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import marineseg
from data_tools.classes import class_colours
from data_tools.sampling.augment import random_transform, random_view
from marineseg.config.settings import as_text
from marineseg.models.registry import MODELS
from marineseg.runs.card import Card
from marineseg.runs.folder import Run

ROOT = Path(__file__).parent.parent
TINY = {
    "width": 8,
    "stem_width": 8,
    "head_width": 8,
    "modules": (1, 1, 1),
    "patches": 24,
    "blocks": 1,
    "depth": 1,
    "depths": (2, 1, 1, 1),
    "local_depths": (1, 1, 1, 1),
    "global_depths": (1, 1, 1, 1),
}


def tiny(model):
    return {key: TINY[key] for key, _ in MODELS[model].settings if key in TINY}


def card(classes, size, **changes):
    fields = {"channels": 3, "bits": 8, "tile": 1280, "simulated": False, "seed": 0, **changes}
    colours = class_colours(classes)
    return Card(
        model="", classes=classes, colours=colours, size=size, data_fingerprint="", **fields
    )


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"needs {name}")
    return path


def save(path, array, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(path, **options)
    return path


def scene(seed, size=(64, 96)):
    """Sky (2), water (1) and one bright obstacle (0)."""
    random = np.random.default_rng(seed)
    height, width = size
    mask = np.ones(size, np.uint8)
    mask[: int(random.uniform(0.2, 0.5) * height)] = 2
    top, left = int(random.uniform(0.3, 0.6) * height), int(random.uniform(0, 0.6) * width)
    mask[top : top + height // 3, left : left + width // 3] = 0
    image = np.array([(240, 200, 60), (20, 50, 110), (130, 160, 220)])[mask]
    return (image + random.integers(-15, 15, image.shape)).astype(np.uint8), mask


def view_of(image, mask, crop, augmentation, seed, boxes=None):
    random = np.random.default_rng(seed)
    transform = random_transform(mask.shape, crop, augmentation, random)
    return random_view(image, mask, crop, augmentation, random, transform, boxes)


def write_dinov2(path, width=8, depth=2):
    """Random weights in the published layout."""
    from blocks_tf.dinov2 import DINOv2Encoder

    encoder, random, state = DINOv2Encoder(width, depth), np.random.default_rng(0), {}
    encoder.build((None, None, None, 3))
    for name, weight in zip(encoder.names, encoder.weights, strict=True):
        shape = tuple(weight.shape)
        shape = {2: shape[::-1], 4: (width, 3, 14, 14)}.get(len(shape), shape)
        is_gain = len(shape) == 1 and not name.endswith("bias")
        state[name] = (is_gain + random.normal(0, 0.05, shape)).astype(np.float32)
    safetensors.numpy.save_file(state, path)
    return path


def write_harbour(folder, frames=24, thermal=False):
    for index in range(frames):
        image, mask = scene(index)
        if thermal:
            image = (7000 + 500 * (index % 3) + image[..., 0].astype(int)).astype(np.uint16)
        split = {0: "val", 1: "test"}.get(index % 6, "train")
        save(folder / "images" / split / f"{index}.png", image)
        save(folder / "masks" / split / f"{index}.png", mask)
    (folder / "classes.txt").write_text("obstacle\nwater\nsky\n")
    return folder


def shape(label, points, kind="polygon", **more):
    return {"label": label, "points": points, "shape_type": kind, **more}


SHIP = shape("ship", [[10, 10], [40, 12], [30, 30]])


def write_labelme(path, shapes=(SHIP,), image=None, encoding="utf-8", **fields):
    image = scene(0)[0] if image is None else image
    save(path.with_suffix(".png"), image)
    document = {"shapes": list(shapes), "imagePath": f"{path.stem}.png", **fields}
    path.write_bytes(json.dumps(document, ensure_ascii=False, indent=1).encode(encoding))
    return path


def write_coco(path, frames, categories=({"id": 1, "name": "ship"},)):
    """`frames` holds each image's annotations by its file name."""
    document = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(frames)],
        "annotations": [
            {"image_id": n, "category_id": 1, **one}
            for n, own in enumerate(frames.values())
            for one in own
        ],
        "categories": categories,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))


def train_tiny(data, out, model="ca2hrnet", **options):
    quick = {"epochs": 2, "batch_size": 4, "learning_rate": 0.01, "precision": "float32"}
    return marineseg.train(model, data, out=out, **{**tiny(model), **quick, **options})


def environment(**more):
    return {**os.environ, "PYTHONPATH": str(ROOT), **more}


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment(**variables))


def start(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, env=environment(**variables), **pipes)


def read_until(process, text, seconds=240):
    """A process that has not printed `text` by then is killed, which fails the test."""
    watchdog, seen = threading.Timer(seconds, process.kill), ""
    watchdog.start()
    try:
        while text not in (line := process.stdout.readline()):
            assert line, seen
            seen += line
    finally:
        watchdog.cancel()


def train_command(data, out, model="ca2hrnet-lite", **settings):
    changes = tiny(model) | {"batch_size": 4, "precision": "float32"} | settings
    options = [f"--set={key}={as_text(value)}" for key, value in changes.items()]
    return [
        "-m",
        "marineseg",
        "train",
        f"--model={model}",
        f"--data={data}",
        f"--out={out}",
        *options,
    ]


def checkpoint(run):
    stored = safetensors.numpy.load_file(Run.open(run).checkpoint_file)
    return [stored[str(index)] for index in range(len(stored))]


def write_video(
    path, frames, times=None, rate=10, codec="libx264", encoder=None, prepare=None, **options
):
    """`prepare(container, stream)` runs before the first frame. `options` go to `av.open`."""
    from fractions import Fraction

    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path.absolute(), "w", **options) as container:
        settings = {"bf": "0", "g": "5", "crf": "12", **(encoder or {})}
        stream = container.add_stream(codec, rate, settings)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        tick = Fraction(1, 1000 if times else rate)
        stream.time_base = stream.codec_context.time_base = tick
        if prepare:
            prepare(container, stream)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = round(times[index] / tick) if times else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
