"""Choosing a cascade's operating points together (McCane, Novins and Albert 2005).

Each stage may be left out or cut short, and spends a part of the recall that may be lost. A
threshold at the k-th lowest of n held-out positives spends k of n + 1 equally likely blocks of new
positives, and the blocks that all stages spend hold a share with a known Beta distribution (Tukey
1947). That makes a budget, and a dynamic program finds the cheapest way to spend it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from stumpwise.boosting.cascade import threshold_keeping
from stumpwise.runtime.arrays import Floats, Integers

CONFIDENCE = 0.9  # that the recall on new rows is at least the one asked for
_BEFORE_CHOOSING = 0.98  # the best of many plans is partly the luckiest, which costs the difference
_MOST_PLANS = 48  # that go on from each stage
_SLACK = 1.1  # with no target, the false positives allowed for each one of the best plan's


class Candidate(NamedTuple):
    """The first `size` members of a stage, and their scores for the held-out rows."""

    stage: int
    size: int
    positives: Floats
    negatives: Floats
    floor: float  # the lowest score of any positive that it was fitted on


class Plan(NamedTuple):
    points: tuple[tuple[Candidate, float], ...]  # each with its threshold
    spent: float
    cost: float  # members evaluated for a row
    n_false: int


def budget_for(n_positives: int, recall: float, held_share: float) -> float:
    """Return the blocks to spend: one at least, and enough for two stages if that is safe."""
    for_two = min(blocks_allowed(n_positives, recall), 1 + held_share)
    return max(1, for_two, blocks_allowed(n_positives, recall, _BEFORE_CHOOSING))


def blocks_allowed(n_positives: int, recall: float, confidence: float = CONFIDENCE) -> float:
    """Below 1, there are too few positives to be that sure of that recall."""
    blocks = np.arange(0.05, n_positives * (1 - recall) + 1, 0.05)
    is_safe = betainc(blocks, n_positives + 1 - blocks, 1 - recall) >= confidence
    return round(float(blocks[is_safe].max(initial=0)), 2)


def cheapest_plan(
    stages: Sequence[Sequence[Candidate]],
    budget: float,
    held_share: float,
    positive_share: float,
    max_false_positive_rate: float | None,
) -> Plan:
    """Return the cheapest plan that meets the rate, or else the one that comes nearest to it.

    `held_share` of all positives are held out, and `positive_share` of all rows are positives.
    """
    open_plans, finished = [Plan((), 0.0, 0.0, len(stages[0][0].negatives))], []
    for candidates in stages:
        longer = []
        for plan in open_plans:
            for candidate in candidates:
                options = list(_extended(plan, candidate, budget, held_share, positive_share))
                longer += [option for option in options if option.spent + held_share <= budget]
                finished += options[-1:]
        open_plans = [open_plans[0], *_frontier(open_plans[1:] + longer)]
    fewest = min(plan.n_false for plan in finished)
    allowed = _SLACK * fewest
    if max_false_positive_rate is not None:
        allowed = max(fewest, max_false_positive_rate * open_plans[0].n_false)
    best = min((p for p in finished if p.n_false <= allowed), key=lambda p: (p.cost, p.n_false))
    return _with_room(best)


def survivors(
    points: Sequence[tuple[Candidate, float]], like: Candidate
) -> tuple[Integers, Integers]:
    """Return the held-out positives and negatives that pass, of those that `like` scores."""
    positives, negatives = np.ones(len(like.positives), bool), np.ones(len(like.negatives), bool)
    for candidate, threshold in points:
        positives &= candidate.positives >= threshold
        negatives &= candidate.negatives >= threshold
    return positives.nonzero()[0], negatives.nonzero()[0]


def _extended(
    plan: Plan, candidate: Candidate, budget: float, held_share: float, positive_share: float
) -> Iterator[Plan]:
    """Yield the plan with one more stage, spending ever more, and last all that is left."""
    alive = survivors(plan.points, candidate)
    positives, negatives = np.sort(candidate.positives[alive[0]]), candidate.negatives[alive[1]]
    reaching = positive_share * len(positives) / len(candidate.positives)
    reaching += (1 - positive_share) * len(negatives) / len(candidate.negatives)
    left = min(int(budget - plan.spent + 1e-9), len(positives))
    cuts = np.unique(np.geomspace(1, left, 6).round().astype(int)) if left else ()
    offers = [(float(cut), positives[cut - 1]) for cut in cuts]
    # Below every fitted positive too, a threshold spends only a part of a block.
    if candidate.floor < positives[0] and plan.spent + held_share <= budget:
        offers.insert(0, (held_share, candidate.floor))
    for price, lowest in offers:
        threshold = float(lowest) - 1e-9
        yield Plan(
            (*plan.points, (candidate, threshold)),
            plan.spent + price,
            plan.cost + reaching * candidate.size,
            int(np.count_nonzero(negatives >= threshold)),
        )


def _frontier(plans: list[Plan]) -> list[Plan]:
    """Return an even spread of the plans that no other matches in every respect."""
    plans = sorted(plans, key=lambda plan: plan[1:])
    figures = np.array([plan[1:] for plan in plans]).reshape(-1, 3)
    kept = [p for i, p in enumerate(plans) if not (figures[:i] <= figures[i]).all(axis=1).any()]
    if len(kept) <= _MOST_PLANS:
        return kept
    return [kept[i] for i in np.linspace(0, len(kept) - 1, _MOST_PLANS).astype(int)]


def _with_room(plan: Plan) -> Plan:
    """Lower each threshold halfway to the best negative that it stops."""
    points: list[tuple[Candidate, float]] = []
    for candidate, threshold in plan.points:
        negatives = candidate.negatives[survivors(points, candidate)[1]]
        points.append((candidate, threshold_keeping(1, np.array([threshold]), negatives)))
    return plan._replace(points=tuple(points))
