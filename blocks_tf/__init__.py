"""Keras blocks and encoders that more than one model uses. This file loads no Keras."""

# The coarsest map of every encoder is this many times smaller than the frame.
MAX_STRIDE = 32
