"""Pixel levels: conversion between bit depths, and the standardisation that networks see."""

from typing import Any

import cv2
import numpy as np

# ImageNet's statistics, alike for all channels.
MEAN_LEVEL = 115.0
LEVEL_SPREAD = 58.0
# A thermal pixel this many standard deviations from the mean is a hot spot or a dead pixel.
OUTLIER_DEVIATIONS = 6.0
# Each round sets aside outliers that those of the round before had hidden.
CLIPPING_ROUNDS = 3
CLIPPING_STRIDE = 3
COLOUR_DEPTHS = (8, 10, 12, 14, 16)


def conform(frame: np.ndarray, channels: int, bits: int) -> np.ndarray:
    """A grey, RGB or RGBA frame of either depth, with the given channels and depth."""
    frame = np.atleast_3d(frame)
    if frame.shape[2] == 4:
        frame = cv2.cvtColor(frame, cv2.COLOR_RGBA2RGB)
    if frame.dtype == np.uint16 and bits == 8:
        frame = _stretch(frame[..., :1]) if is_grey(frame) else _drop_low_bits(frame)
    if frame.shape[2] != channels:
        frame = cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB if channels == 3 else cv2.COLOR_RGB2GRAY)
    return np.ascontiguousarray(np.atleast_3d(frame), dtype=f"uint{bits}")


def is_grey(frame: np.ndarray) -> bool:
    return bool((frame[..., 1:] == frame[..., :1]).all())


def to_uint16(frame: np.ndarray) -> np.ndarray:
    """A signed, 32-bit or floating-point frame, with its own range in the middle of 16 bits."""
    known = np.isfinite(frame)
    if frame.dtype.kind != "f" and frame.min() >= 0 and frame.max() < 2**16:
        return frame.astype(np.uint16)
    values = np.where(known, frame, np.median(frame[known]) if known.any() else 0).astype(float)
    low, high = _usual_range(values)
    levels = (values - (low + high) / 2) * (2**14 / (high - low or 1)) + 2**15
    return levels.round().clip(0, 2**16 - 1).astype(np.uint16)


def _stretch(frame: np.ndarray) -> np.ndarray:
    low, high = _usual_range(frame.astype(np.float32))
    return ((frame - low) * (255 / max(high - low, 1))).round().clip(0, 255).astype(np.uint8)


def _drop_low_bits(frame: np.ndarray) -> np.ndarray:
    """Cameras store 10, 12 or 14 bits in 16, and the file does not say which."""
    brightest = _usual_range(frame[::4, ::4].max(axis=2, keepdims=True).astype(np.float32))[1]
    depth = next(depth for depth in COLOUR_DEPTHS if brightest < 2**depth)
    return np.minimum(frame >> (depth - 8), 255).astype(np.uint8)


def _usual_range(levels: np.ndarray) -> tuple[float, float]:
    """The lowest and highest levels, less outliers, unless the frame is flat without them."""
    usual = levels[_inliers(levels, np, least_spread=0) > 0]
    low, high = np.percentile(usual if usual.size and np.ptp(usual) else levels, (0.02, 99.98))
    return float(low), float(high)


def standardise(levels: Any, bits: int, ops: Any = np) -> Any:
    """What a network sees of float32 frames shaped [..., height, width, channels].

    A 16-bit frame is scaled by its own mean and spread, which outliers take no part in. They are
    compressed, and keep their order. `ops` is NumPy, or `keras.ops` inside an exported graph.
    """
    if bits == 8:
        scores = levels - MEAN_LEVEL
        scores *= 1 / LEVEL_SPREAD
        return scores
    mean, spread = _moments(levels, _inliers(levels, ops), ops)
    scores = (levels - mean) / ops.maximum(spread, 1.0)
    usual = ops.clip(scores, -OUTLIER_DEVIATIONS, OUTLIER_DEVIATIONS)
    excess = scores - usual
    return usual + ops.log(1 + ops.maximum(excess, 0.0)) - ops.log(1 - ops.minimum(excess, 0.0))


def to_levels(frame: np.ndarray) -> np.ndarray:
    """An 8-bit frame as it is, and a 16-bit one standardised onto the same scale."""
    if frame.dtype == np.uint8:
        return frame
    return standardise(frame.astype(np.float32), 16) * LEVEL_SPREAD + MEAN_LEVEL


def _inliers(levels: Any, ops: Any, least_spread: float = 1.0) -> Any:
    """Ones where a pixel is no outlier, by sigma clipping on a sample of the frame."""
    sample = levels[..., ::CLIPPING_STRIDE, ::CLIPPING_STRIDE, :]
    mean = _mean(sample, ops)
    spread = ops.sqrt(_mean((sample - mean) * (sample - mean), ops))

    def within_reach(values: Any) -> Any:
        reach = OUTLIER_DEVIATIONS * ops.maximum(spread, least_spread)
        return ops.where(ops.abs(values - mean) <= reach, np.float32(1), np.float32(0))

    for _ in range(CLIPPING_ROUNDS):
        mean, spread = _moments(sample, within_reach(sample), ops)
    return within_reach(levels)


def _moments(levels: Any, weights: Any, ops: Any) -> tuple[Any, Any]:
    share = _mean(weights, ops)
    mean = _mean(levels * weights, ops) / share
    centred = (levels - mean) * weights
    return mean, ops.sqrt(_mean(centred * centred, ops) / share)


def _mean(frames: Any, ops: Any) -> Any:
    """Along rows first, since one long float32 sum of 16-bit levels drifts."""
    return ops.mean(ops.mean(frames, axis=-2, keepdims=True), axis=-3, keepdims=True)
