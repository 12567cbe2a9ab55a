"""Label files that disagree with each other are read rightly or named, and change no other."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from data_tools import InputError, open_dataset
from data_tools.formats.masks.files import write_mask
from data_tools.splitting.splits import split_dataset
from tests.data_tools.test_mask_folders import COLOURS, with_palette
from tests.support import save, scene, shape, write_labelme

IMAGE, MASK = scene(0)
BOAT = (MASK == 0).astype(np.uint8)
CLASSES = ("obstacle", "water", "sky")


def write(masks, folder="data", classes=None):
    for index, mask in enumerate(masks):
        save(Path(folder, "images", f"{index}.png"), scene(index)[0])
        save(Path(folder, "masks", f"{index}.png"), mask)
    if classes:
        Path(folder, "classes.txt").write_text(classes)
    return folder


def spotted(mask, value):
    mask = mask.copy()
    mask[0, 0] = value
    return mask


def rgba(colour, alpha):
    return np.dstack([np.broadcast_to(one, MASK.shape) for one in (*[colour] * 3, alpha)]).astype(
        "u1"
    )


@pytest.mark.parametrize("ones", [1, 3, 5])
@pytest.mark.parametrize("classes", [None, "boat", "background\nboat"])
def test_masks_of_0_1_and_of_0_255_mean_the_same(ones, classes):
    dataset = open_dataset(write([BOAT] * ones + [BOAT * 255] * (6 - ones), classes=classes))
    assert all(np.array_equal(mask, BOAT) for _, mask in dataset)


@pytest.mark.parametrize(
    ("usual", "odd", "read"),
    [
        (BOAT * 255, spotted(BOAT * 255, 3), BOAT),
        (BOAT * 255, spotted(BOAT * 255, 1), BOAT),
        (BOAT * 255, spotted(BOAT * 255, 254), BOAT),
        (BOAT * 255, spotted(rgba(BOAT * 255, 255), (40, 160, 40, 255)), BOAT),
        (BOAT * 255, MASK, BOAT),
        (BOAT, spotted(BOAT, 3), BOAT),
        (BOAT, np.full_like(BOAT, 255), BOAT),
        (MASK, BOAT * 255, MASK),
        (MASK, spotted(MASK, 9), MASK),
        (with_palette(MASK, COLOURS), with_palette(2 - MASK, COLOURS[::-1]), MASK),
        (with_palette(BOAT, COLOURS[:2]), with_palette(BOAT, COLOURS[::2]), BOAT),
        (MASK, rgba(MASK, 255 * (MASK != 1)), MASK),
    ],
)
def test_one_odd_mask_is_named_and_changes_no_other(usual, odd, read):
    dataset = open_dataset(write([usual, usual, odd, usual, usual]), strict=False)
    (problem,) = dataset.findings.problems
    assert "masks/2.png" in problem and len(dataset.classes) == read.max() + 1
    assert [np.array_equal(mask, read) for _, mask in dataset] == [True] * 4


@pytest.mark.parametrize(
    ("masks", "classes"),
    [
        ([spotted(BOAT, 255)] * 2, None),
        ([BOAT], "background\nboat\n255 __ignore__"),
        ([MASK], "obstacle\nwater\nsky"),
    ],
)
def test_255_is_ignored_where_the_other_masks_or_the_class_file_say_so(masks, classes):
    dataset = open_dataset(write([BOAT * 255, *masks], classes=classes))
    assert np.array_equal(dataset[0][1], BOAT * 255)
    assert dataset.ignored_share(dataset.frames[:1]) == pytest.approx(BOAT.mean())


@pytest.mark.parametrize(
    "mask",
    [
        rgba(0, BOAT * 255),
        rgba(255, BOAT * 255),
        rgba(255 - BOAT * 255, BOAT * 255),
        rgba(BOAT * 255, BOAT * 255),
        Image.fromarray(rgba(0, BOAT * 255)).convert("LA"),
    ],
)
def test_labels_in_the_alpha_channel(mask):
    dataset = open_dataset(write([mask, rgba(255, 0)]))
    assert np.array_equal(dataset[0][1], BOAT) and not dataset[1][1].any()


def test_reordered_palettes_are_read_by_grey_level_or_by_listed_colour():
    greys = np.repeat(np.arange(3), 3).reshape(3, 3)
    table = "obstacle #c80000\nwater #0000c8\nsky #090909"
    for folder, colours, classes in (("grey", greys, None), ("colour", COLOURS, table)):
        masks = [with_palette(MASK, colours), with_palette(2 - MASK, colours[::-1])]
        assert all(np.array_equal(m, MASK) for _, m in open_dataset(write(masks, folder, classes)))


@pytest.mark.parametrize(
    "text",
    [
        "# one class a line\nobstacle\nwater  # and its wakes\n// none here\nsky\n",
        "class_name\nobstacle\nwater\nsky\n",
        "Harbour classes\n-------\nobstacle\nwater\nsky\n",
        "id,name\n0,obstacle\n1,water\n2,sky\n",
        "2 sky\n0: obstacle\n1\twater\n",
        "obstacle: 0\nwater: 1\nsky: 2\n",
        "name r g b\nobstacle 9 9 0\nwater #0000ff\nsky 1 1 200\n",
    ],
)
def test_comments_headers_and_ids_in_a_class_file(text):
    dataset = open_dataset(write([MASK], classes=text))
    assert sorted(dataset.classes) == sorted(CLASSES)
    assert np.array_equal(dataset.with_classes(CLASSES)[0][1], MASK)


def test_a_number_or_a_short_word_can_be_a_name():
    classes = open_dataset(write([MASK], classes="bg\n2 masted ship\nsky")).classes
    assert classes == ("bg", "2 masted ship", "sky")


def test_an_id_for_unsure_pixels_is_warned_of_and_can_be_ignored():
    unsure = np.where(np.arange(96) < 5, 4, MASK).astype(np.uint8)
    (warning,) = open_dataset(write([unsure])).findings.warnings
    assert "No mask uses id 3" in warning and "`4 __ignore__`" in warning
    dataset = open_dataset(write([], classes="obstacle\nwater\nsky\n4 __ignore__\n"))
    assert dataset.classes == CLASSES
    assert np.array_equal(dataset[0][1], np.where(unsure == 4, 255, MASK))


@pytest.mark.parametrize("given", ["data", ["data/a", "data/b", "data/c"]])
def test_each_folder_is_read_with_its_own_classes_and_none_is_dropped(given):
    write([MASK] * 4, "data/a/train", "obstacle\nwater\nsky")
    write([2 - MASK] * 4, "data/b", "sky\nwater\nobstacle")
    whole = shape("water", [[0, 0], [95, 63]], "rectangle")
    for index in range(4):
        write_labelme(Path(f"data/c/{index}.json"), [whole], scene(20 + index)[0])
    Path("data/c/labels.txt").write_text("water\nkayak")
    dataset = open_dataset(given)
    masks = [mask for _, mask in dataset.with_classes(CLASSES)]
    assert np.array_equal(masks, [MASK] * 8 + [np.ones_like(MASK)] * 4)
    assert len({frame.name for frame in dataset.frames}) == 12
    assert {f.group for part in split_dataset(dataset).values() for f in part} == {0, 1, 2}


def test_masks_with_no_names_beside_named_ones():
    write_labelme(Path("data/a/1.json"))
    dataset = open_dataset(Path(write([BOAT * 255], "data/b")).parent)
    assert dataset.classes == ("background", "ship") and np.array_equal(dataset[1][1], BOAT)
    write([MASK], "data/b")
    with pytest.raises(InputError, match="b/masks have no class names"):
        open_dataset("data")


def test_predicted_masks_beside_labelme_files_are_not_labels():
    write_labelme(Path("data/1.json"))
    save(Path("data/2.png"), IMAGE)
    write_mask(Path("data/masks/2.png"), BOAT, [(0, 0, 0), (255, 0, 0)])
    assert [frame.name for frame in open_dataset("data").frames] == ["1.png"]
