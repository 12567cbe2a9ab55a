"""The roll, pitch and yaw of a camera from one frame to the next, by sparse optical flow."""

import cv2
import numpy as np

from data_tools.levels import conform

SEEN_WIDTH = 480
MOST_CORNERS, LEAST_CORNERS = 80, 8
# Corners are followed from frame to frame, and sought again when this share of them is left.
RENEWED_AT = 0.6
STILL = np.eye(2, 3)


class CameraMotion:
    def __init__(self) -> None:
        self._last = np.zeros((0, 0), np.uint8)
        self._corners: np.ndarray = np.zeros((0, 1, 2), np.float32)
        self._found = 0

    def since_last(self, frame: np.ndarray) -> np.ndarray:
        """The 2×3 matrix that takes the last frame's pixels to this one's."""
        step = -(-frame.shape[1] // SEEN_WIDTH)
        size = frame.shape[1] // step, max(len(frame) // step, 1)
        last, grey = self._last, conform(cv2.resize(frame, size), 1, 8)[..., 0]
        self._last = grey
        if last.shape != grey.shape:
            self._corners = self._corners[:0]
            return STILL
        if len(self._corners) <= max(RENEWED_AT * self._found, LEAST_CORNERS):
            corners = cv2.goodFeaturesToTrack(last, MOST_CORNERS, 0.01, size[0] / 20)
            if corners is None or len(corners) < LEAST_CORNERS:
                return STILL
            self._corners, self._found = corners.reshape(-1, 1, 2), len(corners)
        before = self._corners
        after, *_ = cv2.calcOpticalFlowPyrLK(last, grey, before, before.copy(), winSize=(15, 15))
        motion, agree = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=1)
        self._corners = after[agree.ravel() > 0] if motion is not None else after[:0]
        if len(self._corners) < LEAST_CORNERS:
            return STILL
        return motion * (1, 1, step)
