"""The loss, the optimizer and the schedule."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from blocks_tf.losses import SegmentationLoss, as_outlines, distillation_loss
from marineseg.config.recipes import CGSEGNET_PAPER, Recipe
from marineseg.training import optimizers
from marineseg.training.optimizers import FusedAdamW, FusedSGD, Muon
from marineseg.training.schedule import learning_rate
from tests.equations import assert_close, features, softmax

LOGITS = features(3, size=(40, 50))
MASKS = np.random.default_rng(0).choice(np.array([0, 1, 2, 255], np.uint8), (2, 40, 50))


def loss(masks, logits, **terms):
    return float(SegmentationLoss(**{"dice": 0, "local_dice": 0, **terms})(masks, logits))


@pytest.mark.parametrize("focal", [0, 2])
def test_cross_entropy_and_dice_match_numpy(focal):
    probabilities, truth = softmax(LOGITS)[MASKS != 255], np.eye(3)[MASKS[MASKS != 255]]
    right = (probabilities * truth).sum(1)
    entropy = np.mean(-np.log(right) * (1 - right) ** focal)
    dice = np.mean(
        1 - (2 * (probabilities * truth).sum(0) + 4) / ((probabilities + truth).sum(0) + 4)
    )
    assert loss(MASKS, LOGITS, focal=focal) == pytest.approx(entropy, rel=1e-4)
    assert loss(MASKS, LOGITS, focal=focal, dice=2) == pytest.approx(entropy + 2 * dice, rel=1e-4)


def test_an_ignored_batch_costs_nothing():
    assert loss(np.full_like(MASKS, 255), LOGITS, dice=1, local_dice=1) == 0


def test_local_dice_minds_a_missed_small_ship_more_than_as_many_pixels_of_a_large_one():
    truth = np.zeros((1, 128, 128), np.uint8)
    truth[0, :48, :64] = truth[0, 100:104, 100:108] = 1

    def cost_of_missing(rows, columns):
        predicted = truth.copy()
        predicted[0, rows, columns] = 0
        logits = 10 * np.eye(2, dtype=np.float32)[predicted]
        return loss(truth, logits, local_dice=1) - loss(truth, logits)

    assert cost_of_missing(slice(100, 104), slice(100, 108)) > 20 * cost_of_missing(
        slice(44, 48), slice(8)
    )


def test_fused_adamw_equals_keras_adamw():
    reference = keras.optimizers.AdamW(0.01, 0.1, beta_2=0.99, epsilon=1e-8)
    results = []
    for optimizer in (FusedAdamW(0.01, 0.1), reference):
        variable = keras.Variable(features(4))
        for seed in range(5):
            optimizer.apply([tf.constant(features(4, seed))], [variable])
        results.append(variable.numpy())
    assert_close(*results, 1e-5)


def test_fused_sgd_equals_keras_sgd():
    results = []
    for optimizer in (FusedSGD(0.1, 0.01), keras.optimizers.SGD(0.1, 0.9, weight_decay=0.1)):
        optimizer.build([variable := keras.Variable(features(4))])
        for seed in range(5):
            optimizer.apply([tf.constant(features(4, seed))], [variable])
        # A checkpoint stores the optimizer's variables by their place.
        results.append([variable, *optimizer.variables])
    for ours, theirs in zip(*results, strict=True):
        assert_close(ours, np.asarray(theirs), 1e-5)


def test_the_outline_loss_is_least_for_the_lines_where_classes_meet():
    masks = np.zeros((1, 40, 40), np.uint8)
    masks[:, 20:], masks[:, 30:] = 1, 255

    def cost(*rows):
        logits = np.full((1, 40, 40, 1), -20, np.float32)
        logits[:, rows] = 20
        return float(SegmentationLoss()(*as_outlines(masks, logits)))

    assert cost(19, 20) == cost(19, 20, 29, 30) < 1e-4 < min(cost(19), cost(19, 20, 21))


def newton_schulz(matrix):
    x = matrix / np.linalg.norm(matrix)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x


def test_muon_follows_its_equations_and_leaves_narrow_kernels_to_adamw():
    random = np.random.default_rng(0)
    shapes = [(3, 3, 8, 16), (1, 1, 16, 40), (12, 12), (1, 1, 16, 3), (16,)]
    expected = [random.normal(size=shape) for shape in shapes]
    ours, adam = ([keras.Variable(x, dtype="float32") for x in expected] for _ in range(2))
    muon, reference, means = Muon(0.1, 0.2), FusedAdamW(0.1, 0.2), [0] * 3
    for _ in range(3):
        gradients = [random.normal(size=shape).astype(np.float32) for shape in shapes]
        muon.apply(list(map(tf.constant, gradients)), ours)
        reference.apply(list(map(tf.constant, gradients)), adam)
        for index, gradient in enumerate(gradients[:3]):
            means[index] = 0.9 * means[index] + gradient.astype(float)
            ahead = (0.9 * means[index] + gradient).reshape(-1, gradient.shape[-1])
            step = 0.2 * max(ahead.shape) ** 0.5 * newton_schulz(ahead).reshape(gradient.shape)
            expected[index] = 0.98 * expected[index] - 0.1 * step
    for variable, value in zip(ours, [*expected[:3], *map(np.asarray, adam[3:])], strict=True):
        assert_close(variable, value, 1e-3)


@pytest.mark.parametrize("scale", [0, 1e-12, 1, 1e6])
@pytest.mark.parametrize("side", [8, 128])
def test_muon_takes_a_bounded_step_on_a_gradient_of_rank_one(scale, side):
    random = np.random.default_rng(0)
    gradient = scale * np.outer(random.normal(size=9 * side), random.normal(size=side))
    variable = keras.Variable(np.zeros_like(gradient), dtype="float32")
    Muon(1.0, 0).apply([tf.constant(gradient, tf.float32)], [variable])
    assert np.linalg.norm(variable.numpy(), 2) < 1.3 * 0.2 * (9 * side) ** 0.5


@pytest.mark.parametrize("rank", [1, 4, 999])
@pytest.mark.parametrize("side", [16, 128])
def test_muon_keeps_its_step_when_products_are_rounded_as_in_tf32(side, rank, monkeypatch):
    def rounded(x):
        return tf.bitcast((tf.bitcast(x, tf.int32) + 2**12) & -(2**13), tf.float32)

    def product(a, b, *transposed, exact=tf.matmul):
        return exact(rounded(a), rounded(b), *transposed)

    def step(on_gpu):
        monkeypatch.setattr(optimizers, "has_gpu", lambda: on_gpu)
        stacks = [tf.constant(matrix[None], "float32")]
        return np.asarray(optimizers.orthogonalised(stacks, side))[0, 0]

    random = np.random.default_rng(0)
    matrix = random.normal(size=(9 * side, rank)) @ random.normal(size=(rank, side))
    expected = newton_schulz(matrix)
    assert_close(step(on_gpu=True), expected, 1e-3)
    monkeypatch.setattr(tf, "matmul", product)
    assert np.linalg.norm(step(on_gpu=True), 2) < 1.3
    assert np.linalg.norm(step(on_gpu=True) - expected, 2) < 0.15
    if (side, rank) == (16, 1):
        assert np.linalg.norm(step(on_gpu=False), 2) > 1.3, "the rounding should matter"


def test_distillation_is_the_divergence_of_softened_probabilities():
    taught = 3 * features(3, 1, (40, 50))
    theirs, own = softmax(taught / 2), softmax(LOGITS / 2)
    expected = 4 * np.mean((theirs * np.log(theirs / own)).sum(-1))
    assert float(distillation_loss(taught, LOGITS)) == pytest.approx(expected, rel=1e-4)


def test_schedules():
    assert learning_rate(CGSEGNET_PAPER, 0) == 0.04
    assert learning_rate(CGSEGNET_PAPER, 0.5) == pytest.approx(0.04 * 0.5**0.9)
    start, peak, middle, end = (
        learning_rate(Recipe(learning_rate=1), done) for done in (0, 0.05, 0.5, 1)
    )
    assert (start, middle) == pytest.approx((0.1, 0.5)) and peak > 0.99 and 0 < end < 0.01


def test_muon_takes_a_wide_kernel_in_blocks_of_rows():
    gradient = np.random.default_rng(0).normal(size=(1, 1, 320, 272)).astype(np.float32)
    variable = keras.Variable(np.zeros_like(gradient))
    Muon(1.0, 0).apply([tf.constant(gradient)], [variable])
    blocks = [newton_schulz(block.astype(float)) for block in gradient.reshape(5, 64, 272)]
    assert_close(variable, -0.2 * 272**0.5 * np.reshape(blocks, gradient.shape), 1e-3)


@pytest.mark.parametrize("kind", [FusedAdamW, Muon, FusedSGD])
def test_an_optimizer_comes_back_from_its_config(kind):
    copy = kind.from_config(kind(0.25, 0.5).get_config())
    assert (type(copy), float(copy.learning_rate), copy.decay) == (kind, 0.25, 0.5)
