"""`marineseg.predict`: files, videos and live sources in, result files out."""

import os
import threading
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from data_tools import InputError
from data_tools.files import PathLike
from data_tools.formats.masks.files import check_replaceable
from marineseg.engines.prediction import Prediction
from marineseg.inference.predictor import Predictor, load
from marineseg.metrics.objects import describe_threshold
from marineseg.metrics.roles import describe_roles
from marineseg.runtime.prefetching import prefetch
from marineseg.runtime.signals import caught_signals
from marineseg.runtime.startup import log

if TYPE_CHECKING:
    from marineseg.inference.frames import InputFrame, Source
    from marineseg.inference.outputs.folder import OutputFolder
    from marineseg.inference.outputs.writers import Writer

KINDS = ("masks", "overlays", "labelme", "objects", "video", "coco", "yolo")
FOR_IMAGES = ("masks", "overlays", "objects")
FOR_VIDEO = ("video", "objects")


@dataclass
class Outcome:
    """`failures` names each input that could not be read whole, with the cause."""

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
    object_threshold: float | None = None,
    roles: Mapping[str, str] | None = None,
) -> Outcome:
    """Segments every frame of `inputs`. Decoding, inference and writing overlap.

    Args:
        model: A run folder, or anything that `export` wrote.
        inputs: Images, folders and videos, or one stream URL or camera number.
        out: The folder for the results.
        write: Any of "masks", "overlays", "labelme", "objects", "video", "coco" and "yolo".
        pick: Write labelMe files for only this many frames: uncertain, and unlike each other.
        every: Take every so-many frames of a video.
        tta: Average over flips and scales.
        object_threshold: The confidence that a small object needs to be listed, in place of the
            model's own. Masks do not depend on it.
        roles: The role of some classes by name, in place of the model's own.

    >>> outcome = marineseg.predict("runs/first", "harbour.mp4", "results")
    >>> outcome.frames, outcome.failures
    (10, [])
    """
    from marineseg.inference.inputs import find_sources
    from marineseg.inference.outputs.folder import OutputFolder
    from marineseg.inference.outputs.ledger import reserved_names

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
    folder = OutputFolder(out)
    sources = find_sources([str(entry) for entry in listed], folder)
    asked = [*(write or ()), *(["labelme"] if pick else ())]
    wanted = {
        source: dict.fromkeys(asked or (FOR_VIDEO if source.is_timed else FOR_IMAGES))
        for source in sources
    }
    stills = sum(not source.is_timed for source in sources)
    if "video" in asked and stills == len(sources):
        log.warning("No input is a video, so no overlay video is written")
    elif set(asked) == {"video"} and stills:
        log.warning("--write video writes nothing for the %d images among the inputs", stills)
    for source, kinds in wanted.items():
        if "masks" in kinds:
            check_replaceable(folder.file("masks", source.frame_stem(0)))
    predictor = load(model, object_threshold=object_threshold, roles=roles)
    card = predictor.engine.card
    if any("objects" in kinds for kinds in wanted.values()):
        log.info("%s", describe_roles(card.class_roles.by_name))
        log.info("%s", describe_threshold(card.object_threshold))
    if card.simulated:
        log.warning("This model was trained on simulated frames")
    outcome, started = Outcome(out, predictor.engine.name), time.perf_counter()
    with reserved_names(folder, wanted) as named, caught_signals() as signals, ExitStack() as stack:
        used = {kind for kinds in named.values() for kind in kinds}
        writers = {kind: stack.enter_context(closing(_writer(kind, folder, pick))) for kind in used}
        results = _results(predictor, list(named), every, tta, outcome.failures, signals)
        stack.enter_context(closing(results))
        total = len(sources) if all(source.kind == "image" for source in sources) else None
        for frame, prediction in tqdm(
            results, total=total, unit=" frames", disable=None, leave=False
        ):
            for kind in named[frame.source]:
                writers[kind].write(frame, prediction)
            outcome.frames += 1
    outcome.seconds = time.perf_counter() - started
    return outcome


def _results(
    predictor: Predictor,
    sources: Sequence["Source"],
    every: int,
    tta: bool,
    failures: list[str],
    signals: Sequence[int],
) -> Generator[tuple["InputFrame", Prediction], None, None]:
    """Each frame with its prediction, until the sources end or a signal comes."""
    from marineseg.inference.sources.reading import read_frames

    closed = threading.Event()

    def stopped() -> bool:
        return bool(signals) or closed.is_set()

    frames = prefetch(
        read_frames(sources, every, predictor.engine.card.size, failures, stopped),
        droppable=lambda frame: frame.live and frame.gap is None,
        stopped=stopped,
    )
    results = prefetch((frame, predictor.predict(frame.pixels, tta)) for frame in frames)
    source, live = sources[0], not sources[0].is_file
    with closing(results):
        try:
            for frame, prediction in results:
                source, live = frame.source, frame.live
                yield frame, prediction
        finally:
            closed.set()
    # A signal is how a live source ends, but it leaves a recording unfinished.
    if signals and not live:
        failures.append(f"{source.name}: stopped on request, before any later input.")


def _writer(kind: str, folder: "OutputFolder", pick: int | None) -> "Writer":
    from marineseg.inference.outputs.writers import Masks, Objects, Overlays, Videos

    if kind == "labelme":
        from marineseg.inference.outputs.labelling import LabelMe, PickedLabelMe

        return PickedLabelMe(folder, pick) if pick else LabelMe(folder)
    from marineseg.inference.outputs.data_sets import Coco, Yolo

    writers = {"masks": Masks, "overlays": Overlays, "objects": Objects, "video": Videos}
    return (writers | {"coco": Coco, "yolo": Yolo})[kind](folder)
