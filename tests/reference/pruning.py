"""Margineantu and Dietterich's pruning, on (members, rows, classes) scores."""

from itertools import combinations

import numpy as np
from sklearn.metrics import cohen_kappa_score


def kappa_pairs(votes):
    """Return the pairs of members, from the least agreement to the most."""
    pairs = combinations(range(len(votes)), 2)
    return sorted(pairs, key=lambda pair: cohen_kappa_score(*votes[list(pair)]))


def reduce_error(scores, y, weights, n_members, n_passes):
    def cost(members):
        total, own = scores[members].sum(axis=0), np.eye(scores.shape[2], dtype=bool)[y]
        margins = total[own] - np.where(own, -np.inf, total).max(axis=1)
        return round(
            np.average((margins <= 1e-9) - 1e-7 * margins.clip(max=1), weights=weights), 12
        )

    def best_beside(others):
        return min(sorted(set(range(len(scores))) - set(others)), key=lambda t: cost([*others, t]))

    chosen = []
    for _ in range(n_members):
        chosen.append(best_beside(chosen))
    for place in list(range(n_members)) * n_passes:
        chosen[place] = best_beside(chosen[:place] + chosen[place + 1 :])
    return sorted(chosen)
