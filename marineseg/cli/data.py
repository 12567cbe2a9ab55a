"""The commands that prepare data."""

from pathlib import Path
from typing import Annotated

from typer import Option

import marineseg
from data_tools import InputError
from marineseg.cli.options import Classes, Roles, argument, parse_pairs
from marineseg.inference.frames import refuse_unread


def frames(
    inputs: Annotated[list[str], argument("INPUT")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the frames.")],
    count: Annotated[int, Option(metavar="N", help="How many to pick.")] = 16,
) -> None:
    """Pick the frames most worth labelling. It needs no model.

    An INPUT is a video, an image or a folder of them.
    """
    picked = marineseg.frames(inputs, out, count=count)
    print(picked)
    refuse_unread(picked.failures)


def inspect(
    data: Annotated[list[Path], argument("DATA")],
    masks: Annotated[
        Path | None, Option(metavar="DIR", help="Write the labels here, as training reads them.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("inspect.html"),
    seed: Annotated[int, Option(min=0, metavar="N", help="The seed of the split to show.")] = 0,
    classes: Classes = None,
    roles: Roles = None,
) -> None:
    """Show what a data set holds, and what is wrong with it.

    DATA is a folder or a zip archive of labelled frames.
    """
    inspection = marineseg.inspect(
        data,
        out=out,
        masks=masks,
        seed=seed,
        classes=parse_pairs(classes, "--class OLD=NEW"),
        roles=parse_pairs(roles, "--role CLASS=ROLE"),
    )
    print(inspection)
    if inspection.problems:
        raise InputError("\n  ".join(["These files would stop training:", *inspection.problems]))


def download(
    name: Annotated[str, argument("NAME")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for its archives.")] = Path(
        "massmind"
    ),
) -> None:
    """Fetch a public data set. NAME is massmind."""
    from data_tools import massmind

    if name.lower() != "massmind":
        raise InputError(f"There is no data set {name!r} to download. The one known is massmind.")
    print(massmind.LICENCE)
    massmind.download(out)
    print(f"Train on it with: marineseg train --model cgsegnet --data {out}")
