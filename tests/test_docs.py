"""The docs stay true: generated pages are current, examples run, and links lead somewhere."""

import doctest
import inspect
import re
import shutil
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

import ca2hrnet_tf
import cgsegnet_tf
import data_tools
import marineseg
from docs.generate import PAGES, public_objects
from tests.support import ROOT, scene, write_video

PUBLIC = dict(public_objects())
NEEDS_EXAMPLE = [
    name
    for name, found in PUBLIC.items()
    if ">>>" in inspect.getdoc(found)
    or (inspect.isfunction(found) and not isinstance(found, cached_property))
]


@pytest.mark.parametrize("name", PAGES)
def test_a_generated_page_is_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == PAGES[name](), "run `make docs`"


@pytest.mark.parametrize("name", NEEDS_EXAMPLE)
def test_the_example_runs(name, run, harbour, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    shutil.copytree(harbour, "frames")
    shutil.copytree(run, "runs/first")
    write_video(Path("harbour.mp4"), [scene(seed)[0] for seed in range(10)])
    names = {one.__name__: one for one in (marineseg, data_tools, ca2hrnet_tf, cgsegnet_tf)}
    text = inspect.getdoc(PUBLIC[name])
    example = doctest.DocTestParser().get_doctest(text, names | {"np": np}, name, None, None)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        prose = re.sub("```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in titles]
                assert anchor in anchors, f"{page.name}: {file}#{anchor}"
