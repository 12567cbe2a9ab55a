"""`marineseg.predict`: files, videos and live sources in, result files out."""

import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from data_tools import InputError
from data_tools.files import PathLike
from data_tools.formats.masks.files import check_replaceable
from marineseg.config.camera import Camera
from marineseg.inference.predictor import load
from marineseg.metrics.objects import describe_threshold
from marineseg.metrics.roles import describe_roles
from marineseg.runtime.signals import caught_signals
from marineseg.runtime.startup import log

if TYPE_CHECKING:
    from marineseg.inference.outputs.folder import OutputFolder
    from marineseg.inference.outputs.writers import Writer

KINDS = ("masks", "overlays", "labelme", "objects", "video", "coco", "yolo")
FOR_IMAGES = ("masks", "overlays", "objects")
FOR_VIDEO = ("video", "objects")
TRACKED = ("overlays", "objects", "video")


@dataclass
class Outcome:
    """`failures` names each input that could not be read whole, with the cause.

    `health` counts the frames in each state.
    """

    out: Path
    engine: str
    frames: int = 0
    seconds: float = 0.0
    failures: list[str] = field(default_factory=list)
    health: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        rate = self.frames / max(self.seconds, 1e-9)
        states = ", ".join(f"{count} {state}" for state, count in self.health.most_common())
        speed = f"{self.frames} frames at {rate:.1f} a second on {self.engine}, into {self.out}"
        return f"{speed}\nHealth: {states}" if states else speed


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
    camera: Camera | PathLike | None = None,
    show: bool = False,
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
        camera: A `Camera`, or a YAML or JSON file of one.
        show: Serve a live view to a browser on this machine, at an address that is logged.

    >>> outcome = marineseg.predict("runs/first", "harbour.mp4", "results")
    >>> outcome.frames, outcome.failures
    (10, [])
    """
    from marineseg.inference.inputs import find_sources
    from marineseg.inference.outputs.folder import OutputFolder
    from marineseg.inference.outputs.ledger import reserved_names
    from marineseg.inference.watch import results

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
    predictor = load(model, object_threshold=object_threshold, roles=roles, camera=camera)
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
        view = None
        if show:
            from marineseg.inference.outputs.live_view import live_view

            view = stack.enter_context(live_view())
        tracks = show or not used.isdisjoint(TRACKED)
        pairs = results(predictor, list(named), every, outcome.failures, signals, tracks, tta)
        stack.enter_context(closing(pairs))
        total = len(sources) if all(source.kind == "image" for source in sources) else None
        for frame, prediction in tqdm(
            pairs, total=total, unit=" frames", disable=None, leave=False
        ):
            for kind in named[frame.source]:
                writers[kind].write(frame, prediction)
            if view:
                view.show(prediction)
            outcome.frames += 1
            outcome.health[prediction.health] += 1
    outcome.seconds = time.perf_counter() - started
    return outcome


def _writer(kind: str, folder: "OutputFolder", pick: int | None) -> "Writer":
    from marineseg.inference.outputs.writers import Masks, Objects, Overlays, Videos

    if kind == "labelme":
        from marineseg.inference.outputs.labelling import LabelMe, PickedLabelMe

        return PickedLabelMe(folder, pick) if pick else LabelMe(folder)
    from marineseg.inference.outputs.data_sets import Coco, Yolo

    writers = {"masks": Masks, "overlays": Overlays, "objects": Objects, "video": Videos}
    return (writers | {"coco": Coco, "yolo": Yolo})[kind](folder)
