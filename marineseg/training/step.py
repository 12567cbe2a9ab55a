"""One step of learning, on one device or on many."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from blocks_tf.losses import PartialLabel, SegmentationLoss, as_outlines, distillation_loss
from blocks_tf.side_outputs import SideOutput
from blocks_tf.simplify import cut_at
from data_tools.sampling.box_targets import MASK
from marineseg.config.recipes import Recipe
from marineseg.models.dinov2 import ALIGNED, DROPOUT, PROJECTION
from marineseg.runtime.startup import has_gpu
from marineseg.training import hardware
from marineseg.training.box_loss import box_loss
from marineseg.training.features import resampled
from marineseg.training.kernels import with_fused_kernels
from marineseg.training.replicas import total


def side_outputs(network: keras.Model) -> list[SideOutput]:
    return [layer for layer in network.layers if isinstance(layer, SideOutput)]


def with_side_outputs(network: keras.Model) -> keras.Model:
    """The same network, which returns its logits and then those of each side output."""
    sides = [layer.input[1] for layer in side_outputs(network)]
    return keras.Model(network.input, [network.output, *sides])


def make_step(
    network: keras.Model,
    optimizer: keras.optimizers.Optimizer,
    recipe: Recipe,
    teacher: keras.Model | None = None,
    partial: Sequence[PartialLabel] = (),
    from_features: bool = False,
) -> Callable[..., tf.Tensor]:
    """A compiled function that learns from one batch and returns its loss.

    Made in a strategy's scope, it takes each device's share of the batch. With `from_features`,
    the batch has guides, which stand in for the network's frozen encoder.
    """
    strategy = tf.distribute.get_strategy()
    is_alone, xla = strategy.num_replicas_in_sync == 1, hardware.uses_xla(recipe, network)
    forward = with_side_outputs(network)
    if not xla and not has_gpu():
        forward = with_fused_kernels(forward)
    if from_features:
        _, forward = cut_at(forward, ALIGNED)
    variables = network.trainable_variables
    loss_of = SegmentationLoss(recipe.dice, recipe.local_dice, recipe.focal).call

    def outputs(images: tf.Tensor, *guides: tf.Tensor) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        inputs = images
        if from_features:
            kept = network.get_layer(DROPOUT)(guides[0], training=True)
            inputs = [images, resampled(network.get_layer(PROJECTION)(kept), *guides[1:])]
        # A model of the user's own may have regularisers.
        return tf.nest.flatten(forward(inputs, training=True)), forward.losses

    # XLA cannot compile the sums over several devices, so it then gets the network alone.
    run = (
        tf.function(outputs, autograph=False, jit_compile=True) if xla and not is_alone else outputs
    )

    def total_loss(
        images: tf.Tensor, masks: tf.Tensor, guides: Sequence[tf.Tensor], taught: tf.Tensor | None
    ) -> tf.Tensor:
        (logits, *sides), penalties = run(images, *guides)
        loss = 0.0
        if masks.shape.rank == 4:
            loss, masks = box_loss(masks, images, logits, recipe.box_fill), masks[..., MASK]
        loss += loss_of(masks, logits, partial, total)
        for layer, side in zip(side_outputs(network), sides, strict=True):
            loss += layer.weight * (
                loss_of(*as_outlines(masks, side), (), total)
                if layer.outline
                else loss_of(masks, side, partial, total)
            )
        if teacher:
            loss += recipe.distillation * distillation_loss(taught, logits, total)
        for penalty in penalties:
            loss += total(tf.cast(penalty, tf.float32)) / strategy.num_replicas_in_sync
        return loss

    def learn(images: tf.Tensor, masks: tf.Tensor, *guides: tf.Tensor) -> tf.Tensor:
        taught = teacher(images, training=False) if teacher else None
        with tf.GradientTape() as tape:
            loss = total_loss(images, masks, guides, taught)
            scaled = optimizer.scale_loss(loss)
        parts = tape.gradient(scaled, variables, unconnected_gradients="zero")
        dense = list(map(tf.convert_to_tensor, parts))
        optimizer.apply(tf.distribute.get_replica_context().all_reduce("SUM", dense), variables)
        return loss

    def step(*batch: tf.Tensor) -> tf.Tensor:
        return strategy.experimental_local_results(strategy.run(on_device, batch))[0]

    on_device = tf.autograph.experimental.do_not_convert(learn)
    return tf.function(step, autograph=False, jit_compile=xla and is_alone)
