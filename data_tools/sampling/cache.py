"""Frames decoded, rasterised and resized once, on disk, and mapped in as they are needed."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from data_tools.dataset import Dataset, Frame
from data_tools.images import Size, fit_within, resize
from data_tools.levels import conform, to_levels
from data_tools.sampling.clutter import cells, clutter_map
from data_tools.statistics import READER_VERSION
from data_tools.storage import atomic, cache_folder, digest, evict, file_sizes, stamp

MAX_CACHE_BYTES = 40 * 10**9
MAX_SHARE_OF_FREE_DISK = 0.5
# Mapping a frame takes longer than cutting a crop from it, so some stay mapped.
MOST_MAPPED_FILES, MOST_MAPPED_BYTES = 128, 2**29


class CachedFrame(NamedTuple):
    image: np.ndarray
    mask: np.ndarray
    clutter: np.ndarray


@lru_cache
def _layout(size: Size, channels: int, bits: int) -> np.dtype:
    """Files have no header: NumPy parses one with `ast`, which threads break in Python 3.11."""
    image = "image", np.uint8 if bits == 8 else np.float32, (*size, channels)
    return np.dtype([image, ("clutter", "f4", cells(size)), ("mask", "u1", size)], align=True)


class FrameCache:
    """Image levels and masks at the working size. Memory use does not grow with their number.

    Frames beyond the disk allowance, or evicted by another process, are decoded when drawn.
    """

    def __init__(
        self, dataset: Dataset, frames: Sequence[Frame], size: Size, stretch: bool = False
    ) -> None:
        self.dataset = dataset
        self.frames = frames
        self.size = size
        self.stretch = stretch
        folder = cache_folder("frames")
        common = READER_VERSION, CachedFrame._fields, size, stretch, dataset.channels, dataset.bits
        groups = {frame.group: dataset.label_ids(frame) for frame in frames}
        forms = {group: digest(common, sorted(ids.items())) for group, ids in groups.items()}
        self._paths = [
            folder / f"{digest(stamp(one.source.image, one.source.label), forms[one.group])}.raw"
            for one in frames
        ]
        self._mapped: dict[int, CachedFrame] = {}
        self._fill(folder)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> CachedFrame:
        if index in self._mapped:
            return self._mapped[index]
        layout = self._layout(index)
        try:
            with self._paths[index].open("rb", buffering=0) as file:
                record = np.frombuffer(mmap(file.fileno(), 0, access=ACCESS_READ), layout, 1)
        except (OSError, ValueError):
            record = self._prepare(index)
        frame = CachedFrame(record["image"][0], record["mask"][0], record["clutter"][0])
        if len(self._mapped) < min(MOST_MAPPED_FILES, MOST_MAPPED_BYTES // layout.itemsize):
            self._mapped[index] = frame
        return frame

    def _layout(self, index: int) -> np.dtype:
        size = fit_within(self.frames[index].size, self.size, self.stretch)
        return _layout(size, self.dataset.channels, self.dataset.bits)

    def _prepare(self, index: int) -> np.ndarray:
        dataset, frame = self.dataset, self.frames[index]
        size = fit_within(frame.size, self.size, self.stretch)
        image = resize(conform(dataset.image(frame), dataset.channels, dataset.bits), size)
        levels, mask = to_levels(image), resize(dataset.mask(frame), size, labels=True)
        return np.array([(levels, clutter_map(levels, mask), mask)], self._layout(index))

    def _store(self, index: int) -> None:
        with atomic(self._paths[index]) as scratch:
            self._prepare(index).tofile(scratch)

    def _fill(self, folder: Path) -> None:
        stored = file_sizes(folder)
        room = shutil.disk_usage(folder).free + sum(stored.values())
        missing = [index for index, path in enumerate(self._paths) if path not in stored]
        own = sum(stored.pop(path, 0) for path in self._paths)
        allowance = min(MAX_CACHE_BYTES, MAX_SHARE_OF_FREE_DISK * room) - own
        frame_bytes = max((self._layout(index).itemsize for index in missing), default=1)
        # With nothing to add, the cache may be read-only.
        others = evict(stored, allowance - len(missing) * frame_bytes) if missing else 0
        missing = missing[: max(int((allowance - others) // frame_bytes), 0)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            done = pool.map(self._store, missing)
            list(tqdm(done, "Caching frames", len(missing), delay=2, disable=None, leave=False))
