"""The soft-margin program and total correction, written out in full."""

import numpy as np
from scipy.optimize import linprog


def all_stumps(X):
    """Return every stump's votes, both ways round, and the two constants: (stumps, rows)."""
    votes = [np.ones(len(X))]
    for column in X.T:
        votes += [np.where(column > cut, 1.0, -1.0) for cut in np.unique(column)[:-1]]
    return np.concatenate([votes, np.negative(votes)])


def member_margins(model, X, y):
    return np.array([member.decision_function(X) for member in model.estimators_]) * (2 * y - 1)


def largest_soft_margin(margins, nu, weights=None):
    """The primal program, over the coefficients, a slack for each row, and rho."""
    n_members, n_rows = margins.shape
    weights = np.ones(n_rows) if weights is None else weights
    best = linprog(
        np.concatenate([np.zeros(n_members), weights / weights.sum() / nu, [-1]]),
        A_ub=np.hstack([-margins.T, -np.eye(n_rows), np.ones((n_rows, 1))]),
        b_ub=np.zeros(n_rows),
        A_eq=[[1] * n_members + [0] * (n_rows + 1)],
        b_eq=[1],
        bounds=[(0, None)] * (n_members + n_rows) + [(None, None)],
    )
    return -best.fun


def soft_margin(margins, nu, weights=None):
    losses = np.maximum(margins[:, None] - margins, 0)
    return (margins - np.average(losses, axis=1, weights=weights) / nu).max()


def corrected(margins, n_steps=20_000):
    """Šochman and Matas: keep taking AdaBoost's step on the member furthest from error 1/2."""
    coefs = np.zeros(len(margins))
    for _ in range(n_steps):
        weights = np.exp(-coefs @ margins)
        errors = (margins < 0) @ weights / weights.sum()
        steps = np.maximum(np.log((1 - errors) / errors) / 2, -coefs)
        worst = np.abs(steps).argmax()
        coefs[worst] += steps[worst]
        if abs(steps[worst]) < 1e-10:
            break
    return coefs
