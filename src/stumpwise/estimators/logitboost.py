"""LogitBoostClassifier."""

from dataclasses import dataclass

from stumpwise.boosters.logit import Logit
from stumpwise.boosters.losses import MarginLoss, ModifiedHuber
from stumpwise.boosting.booster import Booster
from stumpwise.estimators.classifier import BoostingClassifier
from stumpwise.estimators.parameters import POSITIVE, Allowed, one_of, parameter

_LOSSES = {"log": None, "modified_huber": ModifiedHuber()}


@dataclass(eq=False, repr=False)
class LogitBoostClassifier(BoostingClassifier):
    """Newton steps on the log loss, or on another loss of the margin, with regression trees.

    Parameters
    ----------
    loss : "log", "modified_huber" or a MarginLoss
    max_response : float
        The cap on a row's working response, in log-odds. It limits the pull of rows that are badly
        wrong; the paper advises 2 to 4.
    class_weight : dict, "balanced" or None
        A factor on each class's weight.
    """

    loss: str | MarginLoss = parameter(
        "log", one_of(*_LOSSES), Allowed("a MarginLoss", lambda x: isinstance(x, MarginLoss))
    )
    max_response: float = parameter(4.0, POSITIVE)

    def make_booster(self, seed: int) -> Booster:
        if isinstance(self.loss, str) and self.loss not in _LOSSES:
            raise ValueError(f"set `loss` to this model's own MarginLoss again; it is {self.loss}")
        loss = _LOSSES[self.loss] if isinstance(self.loss, str) else self.loss
        return Logit(self.learning_rate, loss, self.max_response)
