"""What a folder's name says of its content: images, masks, or one split of them."""

import re
from functools import lru_cache

IMAGE_WORDS = {"images", "image", "imgs", "img", "frames", "jpegimages", "leftimg8bit"}
MASK_WORDS = {"masks", "mask", "labels", "annotations", "gt", "segmentationclass", "ann", "gtfine"}
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_FILLERS = {"set", "data", "dataset", "split", "dir", "segmentation", "semantic", "png"}
_KNOWN = sorted({*IMAGE_WORDS, *MASK_WORDS, *SPLIT_WORDS, *_FILLERS}, key=len, reverse=True)
# A year is a filler too, as in `train2017`. `test1` and `test2` are more likely two trials.
_WORD = re.compile("|".join([*_KNOWN, r"20\d\d"]))
_MASK_HINT = re.compile("mask|label|annot|truth|(?<![a-z])(gt|ann|seg)")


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


def suggests_masks(name: str) -> bool:
    """As in `IRSTD1k_Label`, which might also be what someone called a whole project."""
    return bool(_MASK_HINT.search(name.lower()))


def split_in_name(stem: str) -> str | None:
    """The split of a file such as `train_list` or `instances_val2017`."""
    named = {
        SPLIT_WORDS[word] for word in re.findall("[a-z]+", stem.lower()) if word in SPLIT_WORDS
    }
    return "train" if "train" in named else min(named, default=None)


def is_structural(name: str) -> bool:
    """Whether a folder is a part of one data set's layout, as opposed to a site or a clip."""
    return bool(split_of(name) or _words(name) & (IMAGE_WORDS | MASK_WORDS))


def place_of(name: str) -> str | None:
    """What an image's folder and its mask's have in common, if anything: the split or clip."""
    return split_of(name) if is_structural(name) else name.lower()
