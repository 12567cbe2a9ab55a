"""The tables that can be reproduced, with their published figures."""

import tomllib
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

from marineseg.models.registry import MODELS, TEACHER


@dataclass(frozen=True)
class Row:
    name: str
    model: str
    settings: dict[str, Any] = field(default_factory=dict)
    paper: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class PaperTable:
    """`lead` is the paper's own model, which every other row is compared with."""

    title: str
    lead: str
    scenario: str
    columns: list[str]
    published: list[str]
    rows: list[Row]


def _table(rows: dict[str, dict[str, Any]], published: list[str], **rest: Any) -> PaperTable:
    def row(name: str, paper: list[float], model: str = "", **settings: Any) -> Row:
        return Row(name, model or name, settings, dict(zip(published, paper, strict=True)))

    return PaperTable(published=published, rows=[row(name, **rows[name]) for name in rows], **rest)


_PAPERS = tomllib.loads(resources.files(__package__).joinpath("tables.toml").read_text("utf-8"))
TABLES = {name: _table(**table) for name, table in _PAPERS.items()} | {
    "all": PaperTable(
        "Every model that learns from random weights",
        lead="cgsegnet",
        scenario="night",
        columns=["miou", "object_f1", "millions", "fps"],
        published=[],
        rows=[Row(name, name) for name in MODELS if name != TEACHER],
    )
}
