"""The commands that take a trained model."""

from pathlib import Path
from typing import Annotated

from typer import Option

import marineseg
from marineseg.cli.options import (
    Classes,
    Data,
    Model,
    ObjectThreshold,
    Roles,
    argument,
    parse_pairs,
)
from marineseg.engines.formats import FORMATS
from marineseg.evaluation.summary import summary
from marineseg.inference.frames import refuse_unread


def evaluate(
    model: Model,
    data: Data = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="train, val, test or all [default: test].")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A folder for the scores, report and masks.")
    ] = None,
    object_threshold: ObjectThreshold = None,
    classes: Classes = None,
    roles: Roles = None,
) -> None:
    """Score a model on labelled frames.

    MODEL is a run folder, or anything that `export` wrote.
    """
    metrics = marineseg.evaluate(
        model,
        data,
        split=split,
        out=out,
        object_threshold=object_threshold,
        classes=parse_pairs(classes, "--class OLD=NEW"),
        roles=parse_pairs(roles, "--role CLASS=ROLE"),
    )
    print(summary(metrics))


def compare(
    runs: Annotated[
        list[Path],
        argument("RUN"),
    ],
) -> None:
    """Tell whether runs differ from the first by more than noise.

    A RUN is a run folder, or a folder that `evaluate` wrote.
    """
    print(marineseg.compare(runs))


def predict(
    model: Model,
    inputs: Annotated[
        list[str],
        argument("INPUT"),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")],
    write: Annotated[
        str | None,
        Option(
            metavar="KIND,...",
            help="Any of masks,overlays,objects,video,labelme,coco,yolo "
            "[default: masks,overlays,objects for images and video,objects for video].",
        ),
    ] = None,
    pick: Annotated[
        int | None,
        Option(metavar="N", help="Pre-label only the N most uncertain, mutually different frames."),
    ] = None,
    every: Annotated[int, Option(metavar="N", help="Take every Nth frame of a video.")] = 1,
    tta: Annotated[bool, Option("--tta", help="Average over flips and scales (slower).")] = False,
    object_threshold: ObjectThreshold = None,
    roles: Roles = None,
    camera: Annotated[
        Path | None,
        Option(metavar="FILE", help="YAML or JSON with `field_of_view` and polygons to `ignore`."),
    ] = None,
    show: Annotated[bool, Option("--show", help="Serve a live view to this machine.")] = False,
) -> None:
    """Segment images, videos, streams or cameras.

    MODEL is a run folder, or anything that `export` wrote. An INPUT is an image, a
    folder, a video, a stream URL or a camera number.
    """
    kinds = None if write is None else write.split(",")
    outcome = marineseg.predict(
        model,
        inputs,
        out,
        write=kinds,
        pick=pick,
        every=every,
        tta=tta,
        object_threshold=object_threshold,
        roles=parse_pairs(roles, "--role CLASS=ROLE"),
        camera=camera,
        show=show,
    )
    print(outcome)
    refuse_unread(outcome.failures)


def export(
    run: Annotated[Path, argument("RUN")],
    format: Annotated[str, Option(metavar="NAME", help=f"One of: {', '.join(FORMATS)}.")],
    out: Annotated[
        Path, Option(metavar="PATH", help="A new file (ONNX, LiteRT) or folder (the others).")
    ],
    int8: Annotated[bool, Option("--int8", help="Quantise, calibrated on the run's data.")] = False,
    data: Annotated[
        list[Path] | None, Option(metavar="PATH", help="The run's data, if it has moved.")
    ] = None,
    size: Annotated[
        str | None, Option(metavar="HxW", help="Fix the graph's shapes for frames of this size.")
    ] = None,
) -> None:
    """Export the run folder RUN, and check the result against the Keras model."""
    print(marineseg.export(run, format, out, int8=int8, data=data, size=size))
