"""A frozen DINOv2 that says what each part of a scene is, under a decoder that finds its edges."""

import keras
from keras import layers

from blocks_tf.conv import conv_norm, normalise
from blocks_tf.dinov2 import DINOv2Encoder, PatchGrid
from blocks_tf.layer import Shape
from blocks_tf.lite import halve, merge
from blocks_tf.resize import (
    CLASSIFIER,
    LOGITS,
    ResizeLike,
    Upsample,
    at_image_size,
    class_scores,
    padded_input,
)
from blocks_tf.side_outputs import AUXILIARY_WEIGHT, SideOutput

# Training stores the first layer's output, runs the next two on it, and lays the result on a crop
# in place of the last one's.
ENCODER, DROPOUT, PROJECTION, ALIGNED = (
    "frozen_encoder",
    "feature_dropout",
    "feature_projection",
    "aligned_features",
)
ALIGNED_STRIDE = 8
# A decoder that cannot lean on a few channels does better in new places.
DROPPED_CHANNELS = 0.25


def DINOv2(
    num_classes: int,
    input_shape: Shape,
    *,
    width: int,
    depth: int,
    patches: int,
    head_width: int,
    name: str,
) -> keras.Model:
    image, padded = padded_input(input_shape)
    half = halve(padded, head_width // 4)
    quarter = halve(half, head_width // 2)
    eighth = halve(quarter, head_width // 2)
    features = DINOv2Encoder(width, depth, name=ENCODER)(PatchGrid(patches)(padded))
    features = layers.SpatialDropout2D(DROPPED_CHANNELS, name=DROPOUT)(features)
    # Linear, so that it makes no difference whether features are resampled before it or after.
    projected = layers.Conv2D(head_width, 1, use_bias=False, name=PROJECTION)(features)
    meaning = normalise(ResizeLike(name=ALIGNED)([projected, eighth]))
    meaning = conv_norm(meaning, head_width, 1)
    # The decoder only corrects these scores, so that it does not learn one place's colours.
    coarse = class_scores(meaning, num_classes, f"{CLASSIFIER}_coarse")
    x = conv_norm(layers.Concatenate()([meaning, eighth]), head_width // 2, 3)
    x = merge(merge(x, quarter, head_width // 2), half, head_width // 4)
    enlarged = Upsample(ALIGNED_STRIDE // 2, dtype="float32")(coarse)
    scores = layers.Add(dtype="float32")([class_scores(x, num_classes), enlarged])
    ends = at_image_size(scores, image, 2, LOGITS), at_image_size(coarse, image, ALIGNED_STRIDE)
    return keras.Model(image, SideOutput(AUXILIARY_WEIGHT)(list(ends)), name=name)
