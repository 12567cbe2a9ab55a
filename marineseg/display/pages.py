"""HTML pages that are one file each and work offline."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from data_tools.storage import atomic


def write_page(path: Path, template: str, **values: Any) -> None:
    loader = jinja2.PackageLoader("marineseg.display")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    with atomic(path) as scratch:
        scratch.write_text(pages.get_template(template).render(values), "utf-8", "replace")


def picture_uri(picture: np.ndarray) -> str:
    content = io.BytesIO()
    Image.fromarray(picture).save(content, "JPEG", quality=85, subsampling=0)
    return _uri("image/jpeg", content)


def figure_uri(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="svg")
    return _uri("image/svg+xml", content)


def _uri(media_type: str, content: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content.getvalue()).decode()}"
