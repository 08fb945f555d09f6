"""The one loop that runs every algorithm."""

from collections.abc import Callable, Sequence

from stumpwise.boosting.booster import Rounds, StopReason
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.ledger import Ledger

# Sees the ledger after each round, and returns a reason to stop, if it has one.
Monitor = Callable[[Ledger], StopReason | None]


def boost(
    rounds: Rounds,
    learner: Learner,
    ledger: Ledger,
    n_rounds: int,
    monitors: Sequence[Monitor] = (),
) -> StopReason:
    """Add rounds to the ledger until it has `n_rounds`, or the booster or a monitor stops."""
    while len(ledger) < n_rounds:
        learner.begin_round(len(ledger))
        try:
            ledger.rounds.append(next(rounds))
        except StopIteration as end:
            return end.value
        for monitor in monitors:
            if reason := monitor(ledger):
                return reason
    return StopReason.N_ESTIMATORS
