import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy import ndimage

from data_tools import InputError, open_dataset
from data_tools.formats.labelme.shapes import rasterise
from data_tools.formats.labelme.writer import mask_to_shapes
from tests.labelme_shapes import encoded, shapes
from tests.support import SHIP, save, scene, shape, shared, write_labelme

SIZE = (64, 96)
CLEAN = rasterise([SHIP], SIZE).pixels


@pytest.fixture(scope="module")
def oracle():
    return pytest.importorskip("labelme.utils", exc_type=ImportError).shapes_to_label


@given(drawn=st.lists(shapes(), max_size=5))
def test_random_shapes_are_drawn_as_labelme_draws_them(oracle, drawn):
    ids = {"_background_": 0, "background": 0, "a": 1, "b": 2, "__ignore__": 255}
    assert np.array_equal(rasterise(drawn, SIZE).class_ids(ids), oracle(SIZE, drawn, ids)[0])


def test_mask_shapes_are_drawn_as_labelme_draws_them(oracle):
    stencil = np.random.default_rng(0).random((11, 21)) > 0.5
    drawn = shape("a", [[5.6, 7.2], [25.6, 17.2]], "mask", mask=stencil)
    ours = rasterise([{**drawn, "mask": encoded(stencil.astype(np.uint8))}], SIZE).pixels
    assert np.array_equal(ours, oracle(SIZE, [drawn], {"a": 1})[0])


@pytest.mark.parametrize(("version", "tolerance"), [("v3.16.7", 0.003), ("v5.5.0", 1e-5)])
def test_labelmes_own_examples(version, tolerance):
    folder = shared(f"data/labelme-format/{version}")
    dataset = open_dataset(folder / "annotated")
    assert len(dataset) == 3
    for frame in dataset.frames:
        expected = Image.open(folder / "expected" / frame.name.replace(".jpg", ".png"))
        assert np.mean(dataset.mask(frame) != np.asarray(expected)) <= tolerance


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "utf-8-sig"},
        {"encoding": "utf-16"},
        {"imagePath": "..\\old\\A.JPG"},
        {"imagePath": "/home/someone/else.png"},
        {"imagePath": None},
        {"imageHeight": "64", "imageWidth": 96.0},
        {"imageData": encoded(np.zeros(SIZE, np.uint8)), "unknown": [1]},
        {"shapes": [{"label": " Ship ", "points": SHIP["points"]}]},
        {"shapes": [SHIP, shape("ship", [[1, 1], [50, 50]])]},
    ],
    ids=str,
)
def test_files_as_people_save_them_read_the_same(options, tmp_path):
    write_labelme(tmp_path / "a.json", **options)
    dataset = open_dataset(tmp_path)
    assert dataset.classes == ("background", "ship")
    assert np.array_equal(dataset[0][0], scene(0)[0]) and np.array_equal(dataset[0][1], CLEAN)


def test_an_embedded_image_serves_when_there_is_no_file(tmp_path):
    write_labelme(tmp_path / "a.json", imageData=encoded(scene(0)[0])).with_suffix(".png").unlink()
    assert np.array_equal(open_dataset(tmp_path)[0][0], scene(0)[0])


def test_clutter_and_unlabelled_images_are_left_out(tmp_path):
    write_labelme(tmp_path / "港 1" / "frame10.json", [shape("渔 船", SHIP["points"])])
    write_labelme(tmp_path / "港 1" / "frame2.json", [])
    save(tmp_path / "unlabelled.png", scene(1)[0])
    for name in ("._frame2.json", "Thumbs.db", "settings.json"):
        (tmp_path / name).write_text("{broken")
    dataset = open_dataset(tmp_path)
    assert [frame.name for frame in dataset.frames] == ["港 1/frame2.png", "港 1/frame10.png"]
    assert dataset.classes == ("background", "渔 船") and not dataset[0][1].any()
    assert "1 images have no labels" in dataset.findings.warnings[0]


def test_exif_rotation_is_applied_before_the_shapes(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = save(tmp_path / "a.jpg", scene(0, (96, 64))[0], exif=exif)
    (tmp_path / "a.json").write_text(
        json.dumps({"shapes": [SHIP], "imageHeight": 64, "imageWidth": 96})
    )
    image, mask = open_dataset(tmp_path)[0]
    assert np.array_equal(image, ImageOps.exif_transpose(Image.open(photo))) and np.array_equal(
        mask, CLEAN
    )


def test_every_bad_file_is_named_with_its_cause(tmp_path):
    cut = write_labelme(tmp_path / "cut.json")
    cut.write_bytes(cut.read_bytes()[:50])
    write_labelme(tmp_path / "lost.json").with_suffix(".png").unlink()
    write_labelme(tmp_path / "resized.json", imageHeight=10, imageWidth=10)
    write_labelme(tmp_path / "chinese.json", [shape("渔船舶", SHIP["points"])], encoding="gbk")
    write_labelme(tmp_path / "typo.json", [shape("shpi", SHIP["points"])])
    torn = write_labelme(tmp_path / "torn.json").with_suffix(".png")
    torn.write_bytes(torn.read_bytes()[:500])
    (tmp_path / "labels.txt").write_text("ship\n")
    with pytest.raises(InputError) as error:
        open_dataset(tmp_path)
    causes = {
        "cut": "cut off",
        "lost": "missing",
        "resized": "10×10",
        "chinese": "GBK",
        "typo": "shpi",
        "torn": "truncated",
    }
    for name, cause in causes.items():
        assert any(f"/{name}." in line and cause in line for line in str(error.value).splitlines())


@given(st.integers(0, 10**6), st.sampled_from([0.7, 2, 6]), st.sampled_from(["background", "sky"]))
def test_a_mask_survives_the_trip_through_shapes(seed, smoothness, first):
    noise = np.random.default_rng(seed).normal(size=(3, 48, 64))
    mask = ndimage.gaussian_filter(noise, (0, smoothness, smoothness)).argmax(0).astype(np.uint8)
    classes = (first, "ship", "buoy")
    back = rasterise(mask_to_shapes(mask, classes), (48, 64)).class_ids(
        {name: i for i, name in enumerate(classes)}
    )
    for class_id in np.unique(mask):
        assert ((back == class_id) & (mask == class_id)).sum() >= 0.98 * (
            (back == class_id) | (mask == class_id)
        ).sum()


def test_a_ring_takes_few_points_and_keeps_its_hole():
    distance = np.hypot(*(np.indices((400, 400)) - 200))
    drawn = mask_to_shapes(
        ((distance < 150) & (distance > 50)).astype(np.uint8), ("background", "ship")
    )
    assert [entry["label"] for entry in drawn] == ["ship", "_background_"]
    assert sum(len(entry["points"]) for entry in drawn) < 100


@pytest.mark.parametrize("stale", ["1.png", "../other/2.png"])
def test_an_image_path_that_names_another_frame_is_refused(stale, tmp_path):
    write_labelme(tmp_path / "clip/1.json", image=scene(1)[0])
    write_labelme(tmp_path / "clip/2.json", image=scene(2)[0], imagePath=stale)
    save(tmp_path / "other/2.png", scene(3)[0])
    with pytest.raises(InputError, match="2.json: has the name of .*clip/2.png, but its imagePath"):
        open_dataset(tmp_path)


def test_a_wholly_covered_shape_gets_a_warning():
    def warnings(right):
        return rasterise([SHIP, shape("water", [[0, 0], [right, 50]], "rectangle")], SIZE).warnings

    assert "shape 1 (ship) is wholly covered" in warnings(50)[0] and not warnings(35)
