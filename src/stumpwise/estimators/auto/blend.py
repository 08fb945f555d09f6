"""Weights for the trials' scores, and the one ensemble that their weighted sum is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from stumpwise.boosting.rows import Rows
from stumpwise.model.ensemble import Ensemble
from stumpwise.runtime.arrays import Floats

_PULL = 10.0  # towards equal weights, in units of one row's log loss


def blend_weights(scores: Sequence[Floats], held_out: Rows) -> tuple[Floats, float]:
    """Return the weights, none negative, with the least log loss for calibrated scores, and it."""
    logits = 2 * np.stack([each.T for each in scores])
    if held_out.n_classes == 2:
        logits = np.concatenate([np.zeros_like(logits), logits], axis=1)
    truth = (held_out.y == np.arange(held_out.n_classes)[:, None]) * held_out.weights
    equal, pull = np.full(len(scores), 1 / len(scores)), _PULL / len(held_out)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.einsum("c,cki->ki", weights, logits), axis=0)
        slopes = np.einsum("cki,ki", logits, np.exp(logs) * held_out.weights - truth)
        away = weights - equal
        return pull * away @ away / 2 - (truth * logs).sum(), slopes + pull * away

    best = minimize(loss, equal, jac=True, bounds=[(0, None)] * len(scores))
    return best.x, float(best.fun)


def weighted_sum(ensembles: Sequence[Ensemble], factors: Sequence[float]) -> Ensemble:
    """The members take turns, so that the first part of the sum is a rough copy of the whole."""
    trees, coefs, places = [], [], []
    for ensemble, factor in zip(ensembles, factors, strict=True):
        trees += [ensemble.member(t) for t in range(len(ensemble))]
        coefs += (factor * ensemble.coefs).tolist()
        places += np.linspace(0, 1, len(ensemble), endpoint=False).tolist()
    intercept = sum(f * each.intercept for each, f in zip(ensembles, factors, strict=True))
    order = np.argsort(places, kind="stable")
    return Ensemble.of([trees[t] for t in order], np.array(coefs)[order], intercept)


def with_share_of_gains(ensemble: Ensemble, share: float) -> Ensemble:
    """Make the gains add up to `share`, so that importances follow the blend."""
    nodes = ensemble.nodes.copy()
    nodes["gain"] *= share / (nodes["gain"].sum() or 1)
    return replace(ensemble, nodes=nodes)
