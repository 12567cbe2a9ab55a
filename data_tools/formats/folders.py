"""What a folder's name says of its content: images, masks, or one split of them."""

import re
from functools import lru_cache

MASSMIND_MASKS = "segmentation_masks"
IMAGE_WORDS = {"images", "image", "imgs", "img", "frames", "jpegimages"}
MASK_WORDS = {"masks", "mask", "labels", "annotations", "gt", "segmentationclass"}
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_FILLERS = {"set", "data", "dataset", "split", "dir", "segmentation"}
_KNOWN = sorted({*IMAGE_WORDS, *MASK_WORDS, *SPLIT_WORDS, *_FILLERS}, key=len, reverse=True)
# A year is a filler too, as in `train2017`. `test1` and `test2` are more likely two trials.
_WORD = re.compile("|".join([*_KNOWN, r"20\d\d"]))


@lru_cache(maxsize=4096)
def _words(name: str) -> frozenset[str]:
    """Those of a name such as `test_images` or `TrainSet`; none if any part is unknown."""
    lower = name.lower()
    return frozenset(() if _WORD.sub("", lower).strip("-_ ") else _WORD.findall(lower))


def split_of(name: str) -> str | None:
    splits = {SPLIT_WORDS[word] for word in _words(name) if word in SPLIT_WORDS}
    return "train" if splits == {"train", "val"} else min(splits, default=None)


def holds_masks(name: str) -> bool:
    return bool(_words(name) & MASK_WORDS)


def is_structural(name: str) -> bool:
    """Whether a folder is a part of one data set's layout, as opposed to a site or a clip."""
    return bool(split_of(name) or _words(name) & (IMAGE_WORDS | MASK_WORDS))


def place_of(name: str) -> str | None:
    """What an image's folder and its mask's have in common, if anything: the split or clip."""
    return split_of(name) if is_structural(name) else name.lower()
