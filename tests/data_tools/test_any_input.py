"""Whatever a labelMe file or a class file holds, it gives a result or a clear refusal."""

import json
import tempfile
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from data_tools import InputError, open_dataset
from tests.labelme_shapes import shapes
from tests.support import SHIP, save, scene

TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("\0/\\.:\ud800"), max_size=8)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
SHAPE_KEYS = st.sampled_from(["label", "points", "shape_type", "mask"])
FILE_KEYS = st.sampled_from(["shapes", "imagePath", "imageData", "imageWidth", "flags"])
DOCUMENT = {"shapes": [SHIP], "imagePath": "a.png", "imageHeight": 64, "imageWidth": 96}
many = settings(max_examples=150)


def result_or_refusal(files, with_image=True):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        if with_image:
            save(folder / "a.png", scene(0)[0])
        for name, content in files.items():
            (folder / name).write_bytes(content)
        try:
            dataset = open_dataset(folder)
        except InputError as error:
            assert str(folder) in str(error)
            return
        image, mask = dataset[0]
        assert mask.shape == image.shape[:2]
        assert all(name.encode() for name in dataset.classes)
        assert mask[mask != 255].max(initial=0) < len(dataset.classes)


def check(name, content, with_image=True):
    result_or_refusal({"a.json": json.dumps(DOCUMENT).encode(), name: content}, with_image)


@many
@given(shapes(), st.dictionaries(SHAPE_KEYS, ANY_JSON | st.just("mask"), min_size=1, max_size=2))
@example(SHIP, {"label": "\ud800"})
def test_any_value_in_a_shape(shape, changes):
    check("a.json", json.dumps(DOCUMENT | {"shapes": [shape | changes]}).encode())


@many
@given(st.dictionaries(FILE_KEYS, ANY_JSON, min_size=1, max_size=2), st.booleans())
@example({"imagePath": "\0/a.png"}, True)
@example({"imagePath": 5000 * "a" + ".png"}, True)
def test_any_value_in_a_file(changes, with_image):
    check("a.json", json.dumps(DOCUMENT | changes).encode(), with_image)


@many
@given(st.integers(0, 160), st.integers(0, 9), st.binary(max_size=6))
def test_any_bytes_spliced_into_a_file(place, length, inserted):
    content = json.dumps(DOCUMENT).encode()
    check("a.json", content[:place] + inserted + content[place + length :])


WORDS = st.sampled_from(["ship", "__ignore__", "\n", "\r\n", " ", ",", "#00ff00", "1", "999"])


@many
@given(
    st.binary(max_size=20)
    | st.builds(
        lambda words, encoding: "".join(words).encode(encoding, "surrogatepass"),
        st.lists(WORDS | TEXT, max_size=12),
        st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    )
)
def test_any_class_file(content):
    check("classes.txt", content)
