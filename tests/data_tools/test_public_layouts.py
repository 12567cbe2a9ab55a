"""Mask data sets as their makers and tools lay them out."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from data_tools import InputError, open_dataset
from data_tools.formats.labelme.shapes import rasterise
from tests.support import save, scene, shape

MASK = scene(0)[1]
COLOURS = np.array([(240, 190, 20), (0, 114, 178), (0, 0, 0)], np.uint8)
SEA = ("obstacle", "water", "sky")
NUMBERED = ("class 0", "class 1", "class 2")
CITY = "gtFine/train/port/port_{}_gtFine_"


@pytest.mark.parametrize(
    ("image", "mask", "others", "classes"),
    [
        (
            "lars_v1.0.0_images/train/images/{}.jpg",
            "lars_v1.0.0_annotations/train/semantic_masks/{}.png",
            ["lars_v1.0.0_annotations/train/panoptic_masks/{}.png"],
            SEA,
        ),
        (
            "MaSTr1325_images_512x384/{}.jpg",
            "MaSTr1325_masks_512x384/{}m.png",
            ["MaSTr1325_imus_512x384/{}.png"],
            SEA,
        ),
        (
            "leftImg8bit/train/port/port_{}_leftImg8bit.png",
            CITY + "labelTrainIds.png",
            [CITY + end for end in ("color.png", "labelIds.png", "instanceIds.png")],
            NUMBERED,
        ),
        ("images/Misc_{}.png", "masks/Misc_{}_pixels0.png", [], NUMBERED),
        ("img_dir/train/{}.png", "ann_dir/train/{}.png", [], NUMBERED),
        ("IRSTD1k_Img/{}.png", "IRSTD1k_Label/{}.png", [], NUMBERED),
        ("train/{}.png", "train_labels/{}.png", [], NUMBERED),
        ("JPEGImages/{}.jpg", "SegmentationClassPNG/{}.png", [], NUMBERED),
        ("fotos/{}.png", "karten/{}.png", [], NUMBERED),
        ("my_labels/{}.png", "my_labels/{}_mask.png", [], NUMBERED),
    ],
)
def test_a_layout(image, mask, others, classes):
    for number in range(3):
        save(Path("data", image.format(number)), scene(number)[0])
        save(Path("data", mask.format(number)), scene(number)[1])
        for other in others:
            save(Path("data", other.format(number)), scene(9)[1])
    dataset = open_dataset("data")
    assert dataset.classes == classes and not dataset.findings.warnings
    assert np.array_equal([mask for _, mask in dataset], [scene(n)[1] for n in range(3)])


def pair(mask, name=None, text=""):
    save(Path("data/JPEGImages/1.png"), scene(0)[0])
    save(Path("data/SegmentationClass/1.png"), mask)
    if name:
        Path("data", name).write_text(text)
    return open_dataset("data")


LABELMAP = (
    "# label:color_rgb:parts:actions\nobstacle:240,190,20::\nwater:0,114,178::\nsky:0,0,0::\n"
)


@pytest.mark.parametrize(
    ("name", "text", "mask"),
    [
        ("labelmap.txt", LABELMAP, COLOURS[MASK]),
        ("_classes.csv", "Pixel Value, Class\n0, obstacle\n1, water\n2, sky", MASK),
        ("class_names.txt", "obstacle\nwater\nsky", MASK),
    ],
)
def test_the_class_files_of_other_tools(name, text, mask):
    dataset = pair(mask, name, text)
    assert dataset.classes == SEA and np.array_equal(dataset[0][1], MASK)


@pytest.mark.parametrize("method", [cv2.INTER_LINEAR, cv2.INTER_LANCZOS4])
@pytest.mark.parametrize("binary", [False, True])
def test_blended_pixels_are_ignored_and_counted(method, binary):
    small = scene(0, (40, 60))[1]
    small = (small == 0).astype(np.uint8) if binary else small
    soft = cv2.resize(255 * small if binary else COLOURS[small], (96, 64), interpolation=method)
    dataset = pair(soft) if binary else pair(soft, "labelmap.txt", LABELMAP)
    mask, hard = dataset[0][1], cv2.resize(small, (96, 64), interpolation=cv2.INTER_NEAREST_EXACT)
    assert np.array_equal(mask[mask != 255], hard[mask != 255]) and 0 < np.mean(mask == 255) < 0.4
    assert f"{np.sum(mask == 255):,} blended pixels" in dataset.findings.warnings[0]


def test_an_unknown_layout_says_what_was_found_and_what_to_do():
    save(Path("data/JPEGImages/1.jpg"), scene(0)[0])
    Path("data/1.xml").write_text("<annotation/>")
    with pytest.raises(InputError, match=r"(?s)1 \.jpg in JPEGImages/.*Export them as COCO"):
        open_dataset("data")


def test_x_anylabelings_shapes_have_their_areas():
    corners = [[100, 20], [180, 80], [150, 120], [70, 60]]
    front = [[20, 20], [120, 20], [120, 70], [20, 70]]
    cuboid = front + (np.array(front) + 30).tolist()
    for kind, points, area in (
        ("quadrilateral", corners, 100 * 50),
        ("ellipse", corners, np.pi * 50 * 25),
        ("cuboid", cuboid, 130 * 80 - 30 * 30),
    ):
        drawn = rasterise([shape("a", points, kind)], (200, 200)).pixels.sum()
        assert int(drawn) == pytest.approx(area, rel=0.04)
