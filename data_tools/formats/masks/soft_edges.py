"""Finds the values that smoothing has left along a mask's outlines."""

import cv2
import numpy as np

# A blend lies within this many pixels of both of its parents.
REACH = 12
# Lanczos and bicubic filters overshoot by up to this many levels.
RINGING = 32
BLENDED_SHARE = 0.8


def blended_codes(pixels: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Those of `codes`, a float32 number for each colour of `pixels`, that are only blends.

    A class fills a 3×3 block somewhere. The other values are blends if most of their pixels lie
    between two classes, both in place and in colour.
    """
    block = np.ones((3, 3), np.uint8)
    is_solid = np.isin(codes, np.unique(codes[cv2.erode(codes, block) == cv2.dilate(codes, block)]))
    if is_solid.all():
        return np.zeros(0)
    around, solid = np.ones((2 * REACH + 1,) * 2, np.uint8), is_solid[..., None]
    lowest = np.atleast_3d(cv2.erode(np.where(solid, pixels, 255), around))[~is_solid].astype(int)
    highest = np.atleast_3d(cv2.dilate(np.where(solid, pixels, 0), around))[~is_solid].astype(int)
    own = pixels[~is_solid]
    between = ((lowest - RINGING <= own) & (own <= highest + RINGING)).all(axis=1)
    is_smoothed = np.mean(between & (lowest < highest).any(axis=1)) >= BLENDED_SHARE
    return np.unique(codes[~is_solid]) if is_smoothed else np.zeros(0)
