"""Decides what each training batch holds, as a pure function of the seed and the step."""

import math
from functools import lru_cache

import cv2
import numpy as np

from data_tools.images import Size
from data_tools.sampling.augment import Augmentation, random_view
from data_tools.sampling.cache import FrameCache
from data_tools.statistics import Box

# The search for clutter compares this many patches, of this side.
CLUTTER_TRIES = 24
CLUTTER_PATCH = 24


class Sampler:
    """Walks the frames in a new order each epoch.

    A share `focus` of the crops is instead aimed at a labelled object: first a class is drawn,
    rare ones more often, then any one of its objects, so small ones count as much as large.
    A share `clutter` is aimed at what passes for objects: glitter, reflections and houses.

    Up to `mosaic` crops are laid side by side as one image. On a lone crop, global pooling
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
    ) -> None:
        pieces = math.gcd(mosaic, batch_size)
        divisors = (n for n in range(1, pieces + 1) if pieces % n == 0)
        rows = min(divisors, key=lambda n: max(n * crop[0], pieces // n * crop[1]))
        self._grid = rows, pieces // rows
        self.shape = batch_size // pieces, rows * crop[0], pieces // rows * crop[1]
        self.cache = cache
        self.crop = crop
        self.batch_size = batch_size
        self.augmentation = augmentation
        self.seed = seed
        self.clutter = clutter
        dataset = cache.dataset
        self._objects: list[list[tuple[int, Box]]] = [[] for _ in dataset.classes]
        for index, frame in enumerate(cache.frames):
            for class_id, box in dataset.boxes(frame):
                self._objects[class_id].append((index, box))
        has_objects = np.array([bool(objects) for objects in self._objects])
        rarity = has_objects / np.sqrt(dataset.class_pixels(cache.frames) + 1)
        self.focus = focus if has_objects.any() else 0.0
        self._class_probabilities = rarity / (rarity.sum() or 1)

    def share(self, device: int, devices: int) -> range:
        """The images of each batch that go to one device. Shares differ by at most one."""
        return range(device, self.shape[0], devices)

    def batch(self, step: int, share: range | None = None) -> tuple[np.ndarray, np.ndarray]:
        first, pieces = int(step) * self.batch_size, math.prod(self._grid)
        numbers = [
            first + image * pieces + piece
            for image in share or range(self.shape[0])
            for piece in range(pieces)
        ]
        images, masks = zip(*map(self._view, numbers), strict=True)
        return self._assemble(np.stack(images)), self._assemble(np.stack(masks))

    def _assemble(self, crops: np.ndarray) -> np.ndarray:
        grid = crops.reshape(-1, *self._grid, *crops.shape[1:])
        return grid.swapaxes(2, 3).reshape(-1, *self.shape[1:], *crops.shape[3:])

    def _view(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng([self.seed, number])
        draw = random.random()
        if draw >= self.focus:
            epoch, position = divmod(number, len(self.cache))
            image, mask = self.cache[_order(self.seed, epoch, len(self.cache))[position]]
            has_choice = mask.shape[0] > self.crop[0] or mask.shape[1] > self.crop[1]
            aimed = has_choice and draw < self.focus + self.clutter
            busy = _busiest_spot(image, mask, random) if aimed else None
            return random_view(image, mask, self.crop, self.augmentation, random, busy)
        objects = self._objects[random.choice(len(self._objects), p=self._class_probabilities)]
        index, (x, y, width, height) = objects[random.integers(len(objects))]
        image, mask = self.cache[index]
        scale = mask.shape[1] / self.cache.frames[index].size[1]
        point = scale * random.uniform(x, x + width), scale * random.uniform(y, y + height)
        return random_view(image, mask, self.crop, self.augmentation, random, point)


@lru_cache(maxsize=4)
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
