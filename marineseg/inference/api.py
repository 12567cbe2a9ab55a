"""`marineseg.predict`: files, videos and live sources in, result files out."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from data_tools import InputError
from data_tools.masks import check_replaceable
from marineseg.inference.predictor import load
from marineseg.overlap import in_background
from marineseg.run_folder import PathLike
from marineseg.runtime import log
from marineseg.signals import caught_signals

if TYPE_CHECKING:
    from marineseg.inference.sources import Source
    from marineseg.inference.writers import Writer

KINDS = ("masks", "overlays", "labelme", "objects", "video")
FOR_IMAGES = ("masks", "overlays", "objects")
FOR_VIDEO = ("video", "objects")


@dataclass
class Outcome:
    """`failures` names each input that could not be read to its end, with the cause."""

    out: Path
    engine: str
    frames: int = 0
    seconds: float = 0.0
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        rate = self.frames / max(self.seconds, 1e-9)
        return f"{self.frames} frames at {rate:.1f} a second on {self.engine}, into {self.out}"


def predict(
    model: PathLike,
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    write: Sequence[str] | None = None,
    pick: int | None = None,
    every: int = 1,
    tta: bool = False,
) -> Outcome:
    """Segments every frame of `inputs`. Decoding, inference and writing overlap.

    Args:
        model: A run folder, or anything that `export` wrote.
        inputs: Images, folders and videos, or one stream URL or camera number.
        out: The folder for the results.
        write: Any of "masks", "overlays", "labelme", "objects" and "video".
        pick: Write labelMe files for only this many frames: uncertain, and unlike each other.
        every: Take every so-many frames of a video.
        tta: Average over flips and scales.
    """
    from marineseg.inference.sources import find_sources, read_shots
    from marineseg.inference.writers import mask_file

    out = Path(out)
    if unknown := set(write or ()) - set(KINDS):
        raise InputError(
            f"Cannot write {', '.join(map(repr, unknown))}. Choose from {','.join(KINDS)}."
        )
    if every < 1 or (pick is not None and pick < 1):
        raise InputError("--every and --pick take a number from 1 up.")
    if out.is_file():
        raise InputError(f"{out} is a file. Give --out a folder.")
    listed = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    sources = find_sources([str(entry) for entry in listed], out)
    asked = [*(write or ()), *(["labelme"] if pick else ())]
    wanted = {
        source: asked or (FOR_IMAGES if source.kind == "image" else FOR_VIDEO) for source in sources
    }
    if "video" in asked and all(source.kind == "image" for source in sources):
        log.warning("No input is a video, so no overlay video is written")
    for source, kinds in wanted.items():
        if "masks" in kinds:
            check_replaceable(mask_file(out, source.stem))
    predictor = load(model)
    if predictor.engine.card.simulated:
        log.warning("This model was trained on simulated frames")
    out.mkdir(parents=True, exist_ok=True)
    outcome, started = Outcome(out, predictor.engine.name), time.perf_counter()
    live = any(source.live for source in sources)
    with caught_signals() as signals, ExitStack() as stack:
        used = {kind for kinds in wanted.values() for kind in kinds}
        writers = {
            kind: stack.enter_context(closing(_writer(kind, out, sources, pick))) for kind in used
        }
        shots = in_background(read_shots(sources, every, outcome.failures), live)
        results = in_background((shot, predictor.predict(shot.pixels, tta)) for shot in shots)
        total = len(sources) if all(source.kind == "image" for source in sources) else None
        stack.enter_context(closing(results))
        for shot, prediction in tqdm(
            results, total=total, unit=" frames", disable=None, leave=False
        ):
            for kind in dict.fromkeys(wanted[shot.source]):
                writers[kind].write(shot, prediction)
            outcome.frames += 1
            if signals:
                # That is how a live source ends; files are left unfinished.
                outcome.failures += [] if live else [f"{shot.source.name}: stopped on request."]
                break
    outcome.seconds = time.perf_counter() - started
    return outcome


def _writer(kind: str, out: Path, sources: Sequence["Source"], pick: int | None) -> "Writer":
    from marineseg.inference import writers

    if kind == "labelme":
        from marineseg.inference.labelling import LabelMe, PickedLabelMe

        return PickedLabelMe(out, pick) if pick else LabelMe(out)
    if kind == "objects":
        return writers.Objects(out, sources)
    return {"masks": writers.Masks, "overlays": writers.Overlays, "video": writers.Videos}[kind](
        out
    )
