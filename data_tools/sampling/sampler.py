"""Decides what each training batch holds, as a pure function of the seed and the step."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import cv2
import numpy as np

from data_tools.images import Size
from data_tools.sampling.augment import Augmentation, random_transform, random_view
from data_tools.sampling.box_targets import number_bags_apart
from data_tools.sampling.cache import FrameCache
from data_tools.sampling.guides import Guides, Placed

# The search for clutter compares this many patches, of this side.
CLUTTER_TRIES = 24
CLUTTER_PATCH = 24
TURNS_A_SET = 16


@dataclass(frozen=True)
class _Pool:
    """One set's frames, and its objects by class, as indices into the cache."""

    frames: list[int]
    objects: list[list[tuple[int, Sequence[float]]]]
    class_probabilities: np.ndarray

    @classmethod
    def of(cls, cache: FrameCache, frames: list[int]) -> Self:
        dataset = cache.dataset
        objects: list[list[tuple[int, Sequence[float]]]] = [[] for _ in dataset.classes]
        for index in frames:
            for class_id, box in dataset.boxes(cache.frames[index]):
                objects[class_id].append((index, box))
        pixels = dataset.class_pixels([cache.frames[index] for index in frames])
        rarity = np.array(list(map(bool, objects))) / np.sqrt(pixels + 1)
        return cls(frames, objects, rarity / (rarity.sum() or 1))


class Sampler:
    """Walks the frames in a new order each epoch.

    Each set's share of the crops goes by the square root of its size, so that a small set is
    neither drowned out nor learnt by heart.

    A share `focus` of the crops is instead aimed at a labelled object: first a class is drawn,
    rare ones more often, then any one of its objects, so small ones count as much as large.
    A share `clutter` is aimed at what passes for objects: glitter, reflections and houses.

    About `mosaic` crops are laid side by side as one image. On a lone crop, global pooling
    learns "there is a ship here", which on a whole frame is true of every pixel.
    """

    def __init__(
        self,
        cache: FrameCache,
        crop: Size,
        batch_size: int,
        augmentation: Augmentation,
        *,
        seed: int = 0,
        focus: float = 0.0,
        clutter: float = 0.0,
        mosaic: int = 1,
        guides: Guides | None = None,
    ) -> None:
        pieces = mosaic_pieces(mosaic, batch_size)
        rows = min(_divisors(pieces), key=lambda n: max(n * crop[0], pieces // n * crop[1]))
        self._grid = rows, pieces // rows
        self.shape = batch_size // pieces, rows * crop[0], pieces // rows * crop[1]
        self.cache = cache
        self.crop = crop
        self.batch_size = batch_size
        self.augmentation = augmentation
        self.seed = seed
        self.clutter = clutter
        self.focus = focus
        self.guides = guides
        self.has_boxes = any(frame.statistics.weak_boxes for frame in cache.frames)
        by_set = defaultdict(list)
        for index, frame in enumerate(cache.frames):
            by_set[frame.set_id].append(index)
        self._pools = [_Pool.of(cache, indices) for indices in by_set.values()]
        self._turns = _turns([len(pool.frames) for pool in self._pools])

    def share(self, device: int, devices: int) -> range:
        """The images of each batch that go to one device. Shares differ by at most one."""
        return range(device, self.shape[0], devices)

    def batch(self, step: int, share: range | None = None) -> tuple[np.ndarray, ...]:
        """Images and masks, and then the arrays of the `guides`, if there are any."""
        first, pieces = int(step) * self.batch_size, math.prod(self._grid)
        numbers = [
            first + image * pieces + piece
            for image in share or range(self.shape[0])
            for piece in range(pieces)
        ]
        images, masks, crops = zip(*map(self._view, numbers), strict=True)
        labels = np.stack(masks)
        if self.has_boxes:
            number_bags_apart(labels)
        guides = self.guides.batch(crops, self._grid, self.crop) if self.guides else ()
        return self._assemble(np.stack(images)), self._assemble(labels), *guides

    def _assemble(self, crops: np.ndarray) -> np.ndarray:
        grid = crops.reshape(-1, *self._grid, *crops.shape[1:])
        return grid.swapaxes(2, 3).reshape(-1, *self.shape[1:], *crops.shape[3:])

    def _view(self, number: int) -> tuple[np.ndarray, np.ndarray, Placed]:
        random = np.random.default_rng([self.seed, number])
        rounds, turn = divmod(number, len(self._turns))
        owner = self._turns[turn]
        pool, draw = self._pools[owner], random.random()
        focus = self.focus if pool.class_probabilities.any() else 0.0
        point = None
        if draw >= focus:
            drawn = rounds * self._turns.count(owner) + self._turns[:turn].count(owner)
            epoch, position = divmod(drawn, len(pool.frames))
            index = pool.frames[_order(self.seed, epoch, len(pool.frames))[position]]
        else:
            objects = pool.objects[random.choice(len(pool.objects), p=pool.class_probabilities)]
            index, (x, y, width, height) = objects[random.integers(len(objects))]
            point = random.uniform(x, x + width), random.uniform(y, y + height)
        (image, mask), frame = self.cache[index], self.cache.frames[index]
        scale = np.divide(mask.shape, frame.size)[::-1]
        if point:
            point = scale[0] * point[0], scale[1] * point[1]
        elif draw < focus + self.clutter and np.greater(mask.shape, self.crop).any():
            point = _busiest_spot(image, mask, random)
        weak = self.cache.dataset.weak_boxes(frame)
        boxes = (
            [(class_id, np.tile(scale, 2) * box) for class_id, box in weak]
            if self.has_boxes
            else None
        )
        # Prediction fills the canvas around a frame of another shape in the same way.
        is_padded = mask.shape != self.cache.size
        transform = random_transform(mask.shape, self.crop, self.augmentation, random, point)
        view = random_view(
            image, mask, self.crop, self.augmentation, random, transform, boxes, is_padded
        )
        return *view, Placed(index, mask.shape, transform)


def mosaic_pieces(mosaic: int, batch_size: int) -> int:
    """The crops in each image: the divisor of the batch that is nearest to `mosaic`."""
    return min(_divisors(batch_size), key=lambda n: max(n / mosaic, mosaic / n))


def _divisors(number: int) -> list[int]:
    return [n for n in range(1, number + 1) if number % n == 0]


def _turns(sizes: Sequence[int]) -> list[int]:
    """The set of each crop in one round, evenly mixed."""
    shares = np.sqrt(sizes) / np.sqrt(sizes).sum()
    counts = np.maximum((shares * TURNS_A_SET * len(sizes)).round(), 1).astype(int).tolist()
    moments = [((n + 0.5) / count, own) for own, count in enumerate(counts) for n in range(count)]
    return [own for _, own in sorted(moments)]


@lru_cache(maxsize=64)
def _order(seed: int, epoch: int, frames: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, frames]).permutation(frames)


def _busiest_spot(
    image: np.ndarray, mask: np.ndarray, random: np.random.Generator
) -> tuple[float, float]:
    """The centre of the most textured of some random patches that hold one class only."""

    def texture(corner: list[int]) -> float:
        patch = np.s_[corner[1] : corner[1] + CLUTTER_PATCH, corner[0] : corner[0] + CLUTTER_PATCH]
        lowest, highest, _, _ = cv2.minMaxLoc(mask[patch])
        if lowest != highest:
            return 0
        return cv2.norm(cv2.Laplacian(image[patch], cv2.CV_32F, ksize=3), cv2.NORM_L1)

    room = np.maximum(np.array(mask.shape[::-1]) - CLUTTER_PATCH, 1)
    x, y = max(random.integers(room, size=(CLUTTER_TRIES, 2)).tolist(), key=texture)
    return x + CLUTTER_PATCH / 2, y + CLUTTER_PATCH / 2
