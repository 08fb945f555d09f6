"""Each algorithm as its paper states it.

Each is a generator of (error, coefficient, hypothesis). A hypothesis maps rows to (rows, scores).
`y` holds class numbers, and `w` adds up to 1.
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.special import erfcinv, softmax

from tests.reference.trees import by_label, squared


def signs_of(y):
    """-1 or +1 for each (row, score). Two classes share one score."""
    if y.ndim == 2:
        return 2.0 * y - 1
    return (2 * np.eye(y.max() + 1)[y] - 1)[:, int(y.max() == 1) :]


def sides(Y, W):
    return np.stack([W * (Y < 0), W * (Y > 0)], axis=2).reshape(len(Y), -1)


def leaves_by_label(trees, X, Y, W, rule):
    tree = trees.fit(X, sides(Y, W), by_label(trees.criterion))
    return lambda X: rule(tree.predict(X)[:, 1::2], tree.predict(X)[:, ::2])


def least_squares(trees, X, z, w):
    tree = trees.fit(X, np.column_stack([w, w * z, w * z * z]), squared)
    return lambda X: tree.predict(X)[:, 1] / tree.predict(X)[:, 0]


def discrete(X, y, w, trees, rate=1.0, m1=False):
    """Freund and Schapire 1997; SAMME is Zhu, Zou, Rosset and Hastie 2009."""
    K = y.max() + 1
    outputs = signs_of(np.arange(2)) if K == 2 else np.eye(K)
    while True:
        tree = trees.fit(X, w[:, None] * np.eye(K)[y])
        wrong = tree.predict(X).argmax(1) != y
        e = w[wrong].sum()
        alpha = rate * (np.log((1 - e) / e) + (0 if m1 else np.log(K - 1)))
        w = w * np.exp(alpha * wrong)
        w /= w.sum()
        yield e, alpha / 2, lambda X, tree=tree: outputs[tree.predict(X).argmax(1)]


def half_log_odds(positive, negative):
    """Real AdaBoost's leaf (Schapire and Singer 1999)."""
    s = 0.01 * (positive + negative)
    return np.log((positive + s) / (negative + s)) / 2


def weighted_mean(positive, negative):
    """Gentle AdaBoost's leaf (Friedman, Hastie and Tibshirani 2000)."""
    return (positive - negative) / (positive + negative)


def confidence_rated(X, y, w, trees, rule, rate=1.0):
    Y = signs_of(y)
    W = w[:, None] * np.ones_like(Y) / Y.shape[1]
    while True:
        f = leaves_by_label(trees, X, Y, W, rule)
        e = W[Y * f(X) <= 0].sum()
        W = W * np.exp(-Y * rate * f(X))
        W /= W.sum()
        yield e, rate, f


def first_label_weights(y, w):
    Y = signs_of(y)
    if y.ndim == 2 or Y.shape[1] == 1:
        return Y, w[:, None] * np.ones_like(Y) / Y.shape[1]
    return Y, w[:, None] * np.where(Y > 0, 1 / 2, 1 / (2 * (Y.shape[1] - 1)))


def mh(X, y, w, trees, rate=1.0):
    """Schapire and Singer 1999, with the first weights and the trees of Kégl 2014."""
    Y, W = first_label_weights(y, w)
    while True:
        h = trees.fit_hamming(X, W * Y).predict
        edge = (W * Y * h(X)).sum()
        alpha = rate * np.log((1 + edge) / (1 - edge)) / 2
        W = W * np.exp(-alpha * Y * h(X))
        W /= W.sum()
        yield (1 - edge) / 2, alpha, h


def logit(X, y, w, trees, rate=1.0, cap=4.0):
    """Friedman, Hastie and Tibshirani 2000, algorithms 3 and 6."""
    is_class = signs_of(y) > 0
    F, J = np.zeros(is_class.shape), is_class.shape[1]
    while True:
        p = np.exp(F) / (np.exp(F) + np.exp(-F)) if J == 1 else softmax(F, axis=1)
        z = np.clip((is_class - p) / (p * (1 - p)), -cap, cap)
        fits = [least_squares(trees, X, z[:, j], w * (p * (1 - p))[:, j]) for j in range(J)]

        def h(X, fits=fits):
            f = np.column_stack([fit(X) for fit in fits])
            return f / 2 if J == 1 else f - f.mean(1, keepdims=True)

        coefficient = rate * ((J - 1) / J or 1)
        F += coefficient * h(X)
        yield w[(F[:, 0] > 0 if J == 1 else F.argmax(1)) != y].sum(), coefficient, h


def modified_huber(X, y, w, trees, rate=1.0):
    """Gradient steps on Zhang's loss, whose curvature is at most 2."""
    Y = signs_of(y)
    F = np.zeros(Y.shape)
    while True:
        m = Y * F
        slopes = np.where(m < -1, -4, np.where(m < 1, 2 * (m - 1), 0))
        fits = [least_squares(trees, X, z, w) for z in (-Y * slopes / 2).T]

        def h(X, fits=fits):
            return np.column_stack([fit(X) for fit in fits])

        F += rate * h(X)
        yield w[(F[:, 0] > 0 if Y.shape[1] == 1 else F.argmax(1)) != y].sum(), rate, h


def brown(X, y, w, trees, target_error):
    """Freund 2001: each round follows dt / d alpha = the edge, until that or the time is gone."""
    Y, W = first_label_weights(y, w)
    c = s = erfcinv(2 * target_error) ** 2
    r = np.zeros(Y.shape)
    while s > 1e-9:
        weights = W * np.exp(-((r + s) ** 2) / c)
        h = leaves_by_label(trees, X, Y, weights, lambda a, b: np.sign(a - b))
        b = Y * h(X)

        def edge(alpha, t, r=r, s=s, b=b):
            moved = W * np.exp(-((r + alpha * b + s - t[0]) ** 2) / c)
            return (moved * b).sum() / moved.sum()

        def time_left(alpha, t, s=s):
            return s - t[0]

        edge.terminal = time_left.terminal = True
        path = solve_ivp(
            edge, (0, 50), [0.0], "DOP853", events=[edge, time_left], rtol=1e-12, atol=1e-14
        )
        r, s = r + path.t[-1] * b, s - path.y[0, -1]
        yield weights[b < 0].sum() / weights.sum(), path.t[-1], h


def r2(X, y, w, trees, loss, rate=1.0):
    """Drucker 1997, fitting to the weights."""
    while True:
        h = least_squares(trees, X, y, w)
        L = np.abs(h(X) - y) / np.abs(h(X) - y).max()
        L = {"linear": L, "square": L**2, "exponential": 1 - np.exp(-L)}[loss]
        e = w @ L
        if e >= 0.5:
            return
        beta = e / (1 - e)
        w = w * beta ** (rate * (1 - L))
        w /= w.sum()
        yield e, rate * np.log(1 / beta) / 2, h


def weighted_median(outputs, weights):
    """The least output that has half of the weight at or below it."""
    return min(v for v in outputs if weights[outputs <= v].sum() >= weights.sum() / 2)
