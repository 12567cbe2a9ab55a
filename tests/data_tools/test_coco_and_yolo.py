import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from skimage.draw import polygon2mask

from data_tools import InputError, open_dataset
from data_tools.formats.coco import read_labels
from data_tools.formats.labels import Source
from data_tools.splitting.splits import split_dataset
from tests.data_tools.test_any_input import ANY_JSON, result_or_refusal
from tests.support import save, scene, shared, write_coco

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

SIZE = (64, 96)
TRIANGLE = {"segmentation": [[10, 10, 40, 12, 30, 30]], "bbox": [10, 10, 30, 20]}
BOX = {"segmentation": [], "bbox": [50.5, 20, 10, 8]}


def drawn(annotation):
    source = Source(Path("a.png"), Path("a.json"), "coco", content=({}, [("ship", annotation)]))
    return read_labels(source, SIZE).class_ids({"background": 0, "ship": 1})


def reference(annotation):
    coco = COCO()
    coco.imgs = {0: {"height": SIZE[0], "width": SIZE[1]}}
    return coco.annToMask({"image_id": 0, **annotation})


points = st.tuples(st.integers(-160, 1700), st.integers(-160, 1200)).map(lambda p: np.divide(p, 16))


@given(st.lists(st.lists(points, min_size=3, max_size=7), min_size=1, max_size=3))
def test_polygons_are_drawn_as_pycocotools_draws_them(rings):
    annotation = {"segmentation": [np.ravel(ring).tolist() for ring in rings]}
    assert np.array_equal(drawn(annotation), reference(annotation))


@given(st.integers(0, 999), st.sampled_from([0, 0.02, 0.5, 1]))
def test_both_kinds_of_run_lengths_match_pycocotools(seed, share):
    blocks = np.random.default_rng(seed).random((16, 8)) < share
    pixels = np.kron(blocks, np.ones((4, 12), np.uint8))
    compressed = rle.encode(np.asfortranarray(pixels))["counts"].decode()
    changes = np.flatnonzero(np.diff(pixels.ravel("F"), prepend=0))
    for counts in (compressed, np.diff([0, *changes, pixels.size]).tolist()):
        crowd = {"segmentation": {"size": list(SIZE), "counts": counts}, "iscrowd": 1}
        assert np.array_equal(drawn(crowd), reference(crowd)) and drawn(crowd).sum() == pixels.sum()


@pytest.mark.parametrize(
    ("label_file", "image", "stated"),
    [
        ("{part}/_annotations.coco.json", "{part}/{n}.png", "{n}.png"),
        ("annotations/instances_{part}.json", "images/{part}/{n}.png", "{n}.png"),
        ("annotations/instances_{part}2017.json", "{part}2017/{n}.png", "{n}.png"),
        ("coco/{part}.json", "frames/{part}{n}.png", "C:\\\\work\\\\frames\\\\{part}{n}.PNG"),
    ],
    ids=["Roboflow", "CVAT", "COCO", "labelme2coco"],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_coco_exports_keep_their_names_and_split(label_file, image, stated, zipped):
    categories = [
        {"id": 0, "name": "project", "supercategory": "none"},
        {"id": 7, "name": "Ship", "supercategory": "project"},
    ]
    for offset, part in enumerate(("train", "valid", "test")):
        for n in range(2):
            save(Path("data", image.format(part=part, n=n)), scene(10 * offset + n)[0])
        frames = {
            stated.format(part=part, n=n): [TRIANGLE | {"category_id": 7}] * n for n in (0, 1)
        }
        write_coco(Path("data", label_file.format(part=part)), frames, categories)
    dataset = open_dataset(shutil.make_archive("data", "zip", "data") if zipped else "data")
    assert dataset.classes == ("background", "ship") and len(dataset.sets) == 1
    for offset, part in enumerate(split_dataset(dataset).values()):
        assert [dataset.mask(frame).sum() for frame in part] == [0, reference(TRIANGLE).sum()]
        assert np.array_equal(dataset.image(part[1]), scene(10 * offset + 1)[0])


def test_a_box_is_no_filled_rectangle_and_water_hides_nothing():
    water = {"category_id": 2, "segmentation": [[0, 0, 96, 0, 96, 64, 0, 64]]}
    save(Path("data/a.png"), scene(0)[0])
    names = [{"id": 1, "name": "ship"}, {"id": 2, "name": "water"}]
    write_coco(Path("data/a.json"), {"a.png": [TRIANGLE, BOX, water]}, names)
    dataset = open_dataset("data")
    expected = np.where(reference(TRIANGLE), 1, 2)
    expected[20:28, 50:61] = 255
    assert np.array_equal(dataset[0][1], expected)
    assert [(n, list(box)) for n, box in dataset.weak_boxes(dataset.frames[0])] == [
        (1, BOX["bbox"])
    ]


def write_yolo(line, project="names: [ship, 'no']", label="labels/a.txt", image="images/a.png"):
    save(Path("data", image), scene(0)[0])
    Path("data", label).parent.mkdir(exist_ok=True, parents=True)
    Path("data", label).write_text(line)
    if project:
        Path("data/data.yaml").write_text(project)
    return "data"


CORNERS = np.array([[10, 10], [80, 12], [50, 55]])
POLYGON = " ".join(map(str, (CORNERS / SIZE[::-1]).ravel()))


@pytest.mark.parametrize("line", [f"1 {POLYGON}", f"\n1.0\t{POLYGON} 0.93\r\n\r\n"])
def test_a_yolo_polygon(line):
    dataset = open_dataset(write_yolo(line))
    inside, mask = polygon2mask(SIZE, CORNERS[:, ::-1] - 0.5), dataset[0][1]
    assert dataset.classes == ("background", "ship", "no")
    assert (mask[inside] == 2).all() and (mask == 2).sum() < 1.1 * inside.sum()


def test_yolo_polygons_match_the_ships_masks():
    dataset, truth = open_dataset(shared("data/ships")), shared("data/ships-truth")
    for frame in split_dataset(dataset)["test"]:
        expected = np.asarray(Image.open(truth / Path(frame.name).with_suffix(".png").name)) > 0
        assert np.mean(dataset.mask(frame) != expected) < 1e-4


def test_yolo_boxes_in_darknets_layout():
    write_yolo("0 0.5 0.5 0.25 0.5", None, "obj_train_data/a.txt", "obj_train_data/a.png")
    Path("data/obj.names").write_text("kayak\n")
    dataset = open_dataset("data")
    ((class_id, box),) = dataset.weak_boxes(dataset.frames[0])
    assert (dataset.classes[class_id], list(box)) == ("kayak", [36, 16, 24, 32])


def test_the_split_of_a_yolo_project_and_its_empty_frames():
    project = "path: /elsewhere\ntrain: ../may/images\nval: [june/images]\nnames:\n  0: ship"
    write_yolo(f"0 {POLYGON}", project, "may/labels/a.txt", "may/images/a.png")
    dataset = open_dataset(write_yolo("", None, "june/labels/a.txt", "june/images/a.png"))
    assert [(f.split, dataset.mask(f).any()) for f in dataset.frames] == [("val", 0), ("train", 1)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2 0.5 0.5 0.1 0.1", "does not name: 2"),
        ("0 48 32 10 10", "outside 0 to 1"),
        ("0 1", "line 1"),
    ],
)
def test_bad_yolo_lines_are_refused(line, cause):
    with pytest.raises(InputError, match=f"a.txt: .*{cause}"):
        open_dataset(write_yolo(line))


def brush(pixels):
    """Label Studio's bit stream, with runs of up to 256 values."""
    values = np.repeat(pixels.ravel(), 4)
    bits = f"{values.size:032b}{7:05b}" + f"{7:04b}" * 4
    for run in np.split(values, np.flatnonzero(np.diff(values)) + 1):
        for piece in np.split(run, range(256, len(run), 256)):
            bits += f"100{len(piece) - 1:08b}{piece[0]:08b}"
    return np.packbits(list(map(int, bits))).tolist()


BOAT = (scene(0)[1] == 0).astype(np.uint8)
REGION = {"original_width": 96, "original_height": 64}
STROKE = {"format": "rle", "rle": brush(BOAT * 255), "brushlabels": ["Boat"]}


def task(*values):
    results = [REGION | {"value": value} for value in values]
    return {
        "data": {"image": "/data/upload/1/0a1b2c3d-a.png"},
        "annotations": [{"result": results}],
    }


def test_label_studio_brushes_polygons_and_rectangles():
    save(Path("data/images/a.png"), scene(0)[0])
    save(Path("data/masks/task-1-annotation-1-by-1-tag-Boat-0.png"), BOAT)
    with pytest.raises(InputError, match="Label Studio brush masks.*Export the project as JSON"):
        open_dataset("data")
    sky = {"points": [[0, 0], [100, 0], [100, 10], [0, 10]], "polygonlabels": ["sky"]}
    buoy = {"x": 75, "y": 87.5, "width": 12.5, "height": 12.5, "rectanglelabels": ["buoy"]}
    Path("data/export.json").write_text(json.dumps([task(STROKE, sky, buoy)]))
    dataset = open_dataset("data")
    mask = dataset[0][1]
    assert dataset.classes == ("background", "boat", "buoy", "sky")
    assert np.array_equal(mask == 1, BOAT) and (mask[:6] == 3).all() and not (mask[8:] == 3).any()
    assert list(dataset.weak_boxes(dataset.frames[0])[0][1]) == [72, 56, 12, 8]


@st.composite
def spoilt(draw, document):
    """The document, with one value at any depth replaced or dropped."""
    if not isinstance(document, dict | list) or not document or draw(st.integers(0, 7)) == 0:
        return draw(ANY_JSON)
    copy = document.copy()
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = draw(spoilt(copy[key]))
    if draw(st.integers(0, 11)) == 0:
        del copy[key]
    return copy


RUNS = {"segmentation": {"size": [64, 96], "counts": rle.encode(BOAT.copy("F"))["counts"].decode()}}
COCO_DOCUMENT = {
    "images": [{"id": 0, "file_name": "a.png", "height": 64, "width": 96}],
    "annotations": [{"image_id": 0, "category_id": 1, **one} for one in (TRIANGLE, BOX, RUNS)],
    "categories": [{"id": 1, "name": "ship", "supercategory": "none"}],
}
TURNED = {"x": 5, "y": 5, "width": 9, "height": 9, "rotation": 30, "rectanglelabels": ["a"]}
OUTLINE = {"points": [[0, 0], [50, 0], [9, 40]], "polygonlabels": ["a"]}
many = settings(max_examples=200)


@many
@given(spoilt(COCO_DOCUMENT) | spoilt([task(STROKE, TURNED, OUTLINE)]))
def test_any_value_in_a_coco_or_label_studio_file(document):
    result_or_refusal({"labels.json": json.dumps(document).encode()})


WORDS = st.sampled_from(["0", "1", "0.5", "-1", "1e999", "nan", "x", "\n", "300", "١", "\0"])


@many
@given(st.lists(WORDS, max_size=14), spoilt({"names": ["a", "b"], "train": ["."], "val": "x/y"}))
def test_any_yolo_line_and_project(words, project):
    result_or_refusal(
        {"a.txt": " ".join(words).encode(), "data.yaml": json.dumps(project).encode()}
    )
