"""Keras blocks and encoders that more than one model uses. This file loads no Keras."""

# The coarsest map of every encoder is this many times smaller than the frame.
MAX_STRIDE = 32
# The value in a mask of a pixel that has no label.
IGNORE = 255


def padded_side(side: int) -> int:
    """The length of a frame's side as an encoder sees it."""
    return side + -side % MAX_STRIDE
