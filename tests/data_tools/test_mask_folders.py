import shutil

import numpy as np
import pytest
from PIL import Image

from data_tools import InputError, open_dataset
from data_tools.classes import MASSMIND_CLASSES
from data_tools.images import read_image
from tests.support import save, scene

IMAGE, MASK = scene(0)
BINARY = (MASK == 0).astype(np.uint8)
COLOURS = np.array([(200, 0, 0), (0, 0, 200), (9, 9, 9)], np.uint8)


def pair(folder, mask, name="1.png"):
    save(folder / "images" / "1.png", IMAGE)
    return save(folder / "masks" / name, mask)


def with_palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.asarray(colours, np.uint8).tobytes())
    return image


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/1.png", "labels/1.png"),
        ("images/val/1.png", "annotations/val/1.png"),
        ("train/images/1.png", "train/masks/1.png"),
        ("JPEGImages/1.PNG", "SegmentationClass/1.png"),
        ("images/0001.png", "masks/0001m.png"),
        ("1.png", "1_mask.png"),
        ("a/1.png", "b/1-annotation.png"),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_layouts(image, mask, zipped, tmp_path):
    folder = tmp_path / "data"
    save(folder / image, IMAGE)
    save(folder / mask, MASK)
    dataset = open_dataset(shutil.make_archive("data", "zip", folder) if zipped else folder)
    assert len(dataset) == 1
    assert np.array_equal(dataset[0][0], IMAGE) and np.array_equal(dataset[0][1], MASK)


def test_massmind_as_its_two_archives(tmp_path):
    for name, pixels in (("Images", IMAGE[..., 0]), ("Segmentation_Masks", MASK)):
        save(tmp_path / "loose" / name / "a001.png", pixels)
        shutil.make_archive(tmp_path / "zips" / name, "zip", tmp_path / "loose", name)
    dataset = open_dataset(tmp_path / "zips")
    assert (dataset.classes, dataset.channels) == (MASSMIND_CLASSES, 1)
    assert np.array_equal(dataset[0][1], MASK)


@pytest.mark.parametrize(
    "mask",
    [
        BINARY,
        BINARY * 255,
        BINARY.astype(bool),
        np.dstack([BINARY * 255] * 3),
        BINARY.astype(np.uint16),
        with_palette(BINARY, COLOURS),
        with_palette(1 - BINARY, [(255, 255, 255), (0, 0, 0)]),
    ],
    ids=["0/1", "0/255", "1-bit", "rgb", "16-bit", "palette", "optimised palette"],
)
def test_binary_encodings(mask, tmp_path):
    pair(tmp_path, mask)
    assert np.array_equal(open_dataset(tmp_path)[0][1], BINARY)


def test_colour_masks_need_a_table(tmp_path):
    pair(tmp_path, COLOURS[MASK])
    with pytest.raises(InputError, match="#0000c8, #090909, #c80000"):
        open_dataset(tmp_path)
    (tmp_path / "classes.txt").write_text(
        "Big Ship 200 0 0\r\nwater #0000C8\r\nsky, 9, 9, 9\r\n", "utf-16"
    )
    dataset = open_dataset(tmp_path)
    assert dataset.classes == ("big ship", "water", "sky") and np.array_equal(dataset[0][1], MASK)


@pytest.mark.parametrize(
    ("mask", "name", "cause"),
    [
        (BINARY * 255, "1.jpg", "JPEG"),
        (MASK * 100, "1.png", "stray values: 100, 200"),
        (MASK[1:], "1.png", "96×63"),
        (MASK, "other.png", "no image"),
    ],
)
def test_bad_masks_are_refused(mask, name, cause, tmp_path):
    pair(tmp_path, mask, name)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        open_dataset(tmp_path)


def test_two_masks_for_one_image_are_refused(tmp_path):
    pair(tmp_path, MASK)
    pair(tmp_path, MASK, "1_mask.png")
    with pytest.raises(InputError, match="two masks"):
        open_dataset(tmp_path)


def test_classes_are_matched_to_a_models_by_name(harbour):
    dataset = open_dataset(harbour)
    assert np.array_equal(
        dataset.with_classes(("sky", "water", "obstacle"))[0][1], 2 - dataset[0][1]
    )
    with pytest.raises(InputError, match="lacks: obstacle"):
        dataset.with_classes(("sky", "water", "ship"))


def test_changed_files_are_read_again(tmp_path):
    pair(tmp_path, BINARY)
    assert len(open_dataset(tmp_path).classes) == 2
    pair(tmp_path, MASK)
    assert len(open_dataset(tmp_path).classes) == 3


@pytest.mark.parametrize(
    ("mode", "name"), [("RGBA", "a.png"), ("CMYK", "a.tif"), ("RGB", "a.BMP"), ("P", "a.png")]
)
def test_image_modes(mode, name, tmp_path):
    picture = Image.fromarray(COLOURS[MASK])
    path = save(tmp_path / name, picture.quantize() if mode == "P" else picture.convert(mode))
    assert np.array_equal(read_image(path), picture)
