"""NumPy forms of the operations that the papers' equations are written in."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def affine(x, weights):
    kernel, bias = map(np.asarray, weights)
    return x @ kernel + bias


def mlp(x, first, second):
    return affine(np.maximum(affine(x, first), 0), second)


def pooled(x, reduce=np.mean):
    return reduce(x, axis=(1, 2), keepdims=True)


def conv(x, kernel, rate=1):
    kernel, (_, height, width, _) = np.asarray(kernel), x.shape
    margin = rate * (len(kernel) // 2)
    padded = np.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)])
    return sum(
        padded[:, rate * i : rate * i + height, rate * j : rate * j + width] @ kernel[i, j]
        for i in range(len(kernel))
        for j in range(len(kernel))
    )


def features(channels=16, seed=0, size=(10, 12)):
    return np.random.default_rng(seed).normal(size=(2, *size, channels)).astype(np.float32)


def with_random_weights(layer, inputs):
    """Builds the layer, and moves every weight off its start, where many are 0 or 1."""
    layer(inputs)
    random = np.random.default_rng(1)
    for weight in layer.weights:
        positive = "variance" in weight.name
        weight.assign(
            random.uniform(0.5, 1.5, weight.shape)
            if positive
            else random.normal(0, 0.2, weight.shape)
        )
    return layer


def assert_close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(np.asarray(actual), expected, atol=tolerance, rtol=tolerance)
