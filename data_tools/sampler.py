"""Decides what each training batch holds, as a pure function of the seed and the step."""

from functools import lru_cache

import numpy as np

from data_tools.augment import Augmentation, random_view
from data_tools.cache import FrameCache
from data_tools.images import Size
from data_tools.survey import Box


class Sampler:
    """Walks the frames in a new order each epoch.

    A share `focus` of the crops is instead aimed at a labelled object: first a class is drawn,
    rare ones more often, then any one of its objects, so small ones count as much as large.
    """

    def __init__(
        self,
        cache: FrameCache,
        crop: Size,
        batch_size: int,
        augmentation: Augmentation,
        focus: float,
        seed: int,
    ) -> None:
        self.cache = cache
        self.crop = crop
        self.batch_size = batch_size
        self.augmentation = augmentation
        self.seed = seed
        dataset = cache.dataset
        self._objects: list[list[tuple[int, Box]]] = [[] for _ in dataset.classes]
        for index, frame in enumerate(cache.frames):
            for class_id, box in dataset.boxes(frame):
                self._objects[class_id].append((index, box))
        has_objects = np.array([bool(objects) for objects in self._objects])
        rarity = has_objects / np.sqrt(dataset.class_pixels(cache.frames) + 1)
        self.focus = focus if has_objects.any() else 0.0
        self._class_chances = rarity / (rarity.sum() or 1)

    def batch(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        first = int(step) * self.batch_size
        images, masks = zip(*map(self._view, range(first, first + self.batch_size)), strict=True)
        return np.stack(images), np.stack(masks)

    def _view(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng([self.seed, number])
        if random.random() >= self.focus:
            epoch, position = divmod(number, len(self.cache))
            image, mask = self.cache[_order(self.seed, epoch, len(self.cache))[position]]
            return random_view(image, mask, self.crop, self.augmentation, random)
        objects = self._objects[random.choice(len(self._objects), p=self._class_chances)]
        index, (x, y, width, height) = objects[random.integers(len(objects))]
        image, mask = self.cache[index]
        scale = mask.shape[1] / self.cache.frames[index].size[1]
        point = scale * random.uniform(x, x + width), scale * random.uniform(y, y + height)
        return random_view(image, mask, self.crop, self.augmentation, random, point)


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, frames: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, frames]).permutation(frames)
