"""Decides what each training batch holds, as a pure function of the seed and the step."""

import copy
import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from blocks_tf import padded_side
from data_tools.images import Size
from data_tools.sampling.augment import Augmentation, random_transform, random_view
from data_tools.sampling.box_targets import number_bags_apart
from data_tools.sampling.cache import FrameCache
from data_tools.sampling.clutter import busiest_spot
from data_tools.sampling.guides import Guides, Placed

TURNS_A_SET = 16
ALIGNMENT = 64


@dataclass(frozen=True)
class _Pool:
    """One set's frames, and its objects by class, as indices into the cache."""

    frames: list[int]
    objects: list[list[tuple[int, Sequence[float]]]]
    # Each class's weight, added to those before it.
    class_limits: list[float]

    @classmethod
    def of(cls, cache: FrameCache, frames: list[int]) -> Self:
        dataset = cache.dataset
        objects: list[list[tuple[int, Sequence[float]]]] = [[] for _ in dataset.classes]
        for index in frames:
            for class_id, box in dataset.boxes(cache.frames[index]):
                objects[class_id].append((index, box))
        pixels = dataset.class_pixels([cache.frames[index] for index in frames])
        rarity = np.array(list(map(bool, objects))) / np.sqrt(pixels + 1)
        return cls(frames, objects, rarity.cumsum().tolist())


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
        self.cache = cache
        self.crop = crop
        self._lay_out(batch_size, mosaic)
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

    def _lay_out(self, batch_size: int, mosaic: int) -> None:
        pieces, (height, width) = mosaic_pieces(mosaic, batch_size), self.crop
        rows = min(_divisors(pieces), key=lambda n: max(n * height, pieces // n * width))
        self.batch_size, self._grid = batch_size, (rows, pieces // rows)
        self.shape = batch_size // pieces, rows * height, pieces // rows * width

    def with_batch(self, batch_size: int, mosaic: int) -> Self:
        twin = copy.copy(self)
        twin._lay_out(batch_size, mosaic)
        return twin

    def share(self, device: int, devices: int) -> range:
        """The images of each batch that go to one device. Shares differ by at most one."""
        return range(device, self.shape[0], devices)

    def batch(self, step: int, share: range | None = None) -> tuple[np.ndarray, ...]:
        """Images and masks, and then the arrays of the `guides`, if there are any."""
        share, pieces = share or range(self.shape[0]), math.prod(self._grid)
        first, (height, width) = int(step) * self.batch_size, self.crop
        images = _aligned((len(share), *self.shape[1:], self.cache.dataset.channels))
        views = []
        for image, number in zip(images, share, strict=True):
            random = np.random.default_rng([self.seed, first + number * pieces])
            for piece in range(pieces):
                row, column = divmod(piece, self._grid[1])
                place = image[row * height :, column * width :][:height, :width]
                views.append(self._view(first + number * pieces + piece, random, place))
        masks, crops = zip(*views, strict=True)
        labels = np.stack(masks)
        if self.has_boxes:
            number_bags_apart(labels)
        guides = self.guides.batch(crops, self._grid, self.crop) if self.guides else ()
        grid = labels.reshape(-1, *self._grid, *labels.shape[1:]).swapaxes(2, 3)
        return images, grid.reshape(-1, *self.shape[1:], *labels.shape[3:]), *guides

    def _view(
        self, number: int, random: np.random.Generator, out: np.ndarray
    ) -> tuple[np.ndarray, Placed]:
        """Writes the crop into `out`, and gives its labels and its place in its frame."""
        rounds, turn = divmod(number, len(self._turns))
        owner = self._turns[turn]
        pool, draw = self._pools[owner], random.random()
        focus = self.focus if pool.class_limits[-1] else 0.0
        point = None
        if draw >= focus:
            drawn = rounds * self._turns.count(owner) + self._turns[:turn].count(owner)
            epoch, position = divmod(drawn, len(pool.frames))
            index = pool.frames[_order(self.seed, epoch, len(pool.frames))[position]]
        else:
            kind, which, across, down = random.random(4).tolist()
            objects = pool.objects[bisect(pool.class_limits, kind * pool.class_limits[-1])]
            index, (x, y, width, height) = objects[int(which * len(objects))]
            point = x + across * width, y + down * height
        (image, mask, clutter), frame = self.cache[index], self.cache.frames[index]
        rows, columns = mask.shape
        scale = columns / frame.size[1], rows / frame.size[0]
        if point:
            point = scale[0] * point[0], scale[1] * point[1]
        elif draw < focus + self.clutter and (rows > self.crop[0] or columns > self.crop[1]):
            point = busiest_spot(clutter, random)
        boxes = None
        if self.has_boxes:
            weak = self.cache.dataset.weak_boxes(frame)
            boxes = [(class_id, np.multiply(scale * 2, box)) for class_id, box in weak]
        # Prediction fills the canvas around a frame of another shape in the same way.
        is_padded = mask.shape != self.cache.size
        # A network pads a whole frame with a flat bar, which it must learn is no ship.
        sides = zip(mask.shape, self.crop, strict=True)
        reach = tuple(padded_side(own) if own > crop else own for own, crop in sides)
        transform = random_transform(reach, self.crop, self.augmentation, random, point)
        _, labels = random_view(
            image, mask, self.crop, self.augmentation, random, transform, boxes, is_padded, out
        )
        return labels, Placed(index, mask.shape, transform)


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An empty float32 array that TensorFlow takes without a copy."""
    spare = np.empty(4 * math.prod(shape) + ALIGNMENT, np.uint8)
    return np.ndarray(shape, np.float32, spare, -spare.ctypes.data % ALIGNMENT)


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
