"""Small seeded problems."""

import numpy as np


def table(n_rows=200, n_classes=2, seed=0, gaps=0.0):
    """Return four columns, and noisy classes; or with `n_classes` 0, a noisy number."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    y = X[:, 0] + X[:, 1] * X[:, 2] + 0.6 * rng.normal(size=n_rows)
    if n_classes:
        y = np.quantile(y, np.arange(1, n_classes) / n_classes).searchsorted(y)
    X[rng.random(X.shape) < gaps] = np.nan
    return X, y


def uneven_weights(n_rows, seed=0):
    """With these, no two different splits tie."""
    return np.random.default_rng([seed, 1]).uniform(0.5, 2, n_rows)


def long_servedio(n_rows, rng):
    """A majority vote of the 21 features is always right, but with a small margin on most rows."""
    y, kind = rng.choice([-1, 1], n_rows), rng.integers(4, size=(n_rows, 1))
    puller = np.repeat([1, -1], [11, 10])
    penaliser = np.hstack(
        [
            rng.permuted(np.tile(np.repeat([1, -1], counts), (n_rows, 1)), axis=1)
            for counts in ([5, 6], [6, 4])
        ]
    )
    return np.where(kind == 0, 1.0, np.where(kind == 1, puller, penaliser)) * y[:, None], y
