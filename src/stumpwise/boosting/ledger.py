"""The rounds of a fit, and the arrays in which a model remembers them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from stumpwise.boosting.booster import Round
from stumpwise.boosting.learner import Member
from stumpwise.inputs.table import Table
from stumpwise.model.model import Model
from stumpwise.runtime.arrays import Array, Floats

_HISTORY = "history."


class Ledger:
    def __init__(self) -> None:
        self.rounds: list[Round] = []
        self.validation_losses: list[float] = []

    @classmethod
    def of(cls, model: Model) -> Self:
        ledger, history, start = cls(), history_of(model), 0
        if "loss" not in history:
            raise ValueError("warm_start cannot go on from a pruned or refitted model")
        columns = (history[name].tolist() for name in ("error", "normaliser", "loss"))
        for stop, coefs, *figures in zip(*_round_ends(model), *columns, strict=True):
            members = [model.ensemble.member(t) for t in range(start, stop)]
            ledger.rounds.append(Round(members, coefs, *figures))
            start = stop
        return ledger

    def __len__(self) -> int:
        return len(self.rounds)

    def keep_first(self, n_rounds: int) -> None:
        del self.rounds[n_rounds:], self.validation_losses[n_rounds:]

    def members(self) -> list[Member]:
        return [member for done in self.rounds for member in done.members]

    def coefs(self) -> list[float]:
        coefs: list[float] = []
        for done in self.rounds:
            coefs[len(coefs) + len(done.members) - len(done.coefs) :] = done.coefs
        return coefs

    def history(self) -> dict[str, Floats]:
        table = [(done.error, done.coefs[-1], done.normaliser, done.loss) for done in self.rounds]
        columns = np.array(table, np.float64).reshape(-1, 4).T.copy()
        history = dict(zip(("error", "alpha", "normaliser", "loss"), columns, strict=True))
        if self.validation_losses:
            history["validation_loss"] = np.array(self.validation_losses)
        return history

    def records(self) -> dict[str, Array]:
        records = {_HISTORY + name: column for name, column in self.history().items()}
        records["round_sizes"] = np.array([len(done.members) for done in self.rounds], np.int64)
        if any(len(done.coefs) != len(done.members) for done in self.rounds):
            records["round_coef_counts"] = np.array([len(done.coefs) for done in self.rounds])
            records["round_coefs"] = np.concatenate([done.coefs for done in self.rounds])
        return records


def history_of(model: Model) -> dict[str, Floats]:
    records = model.records.items()
    return {name.removeprefix(_HISTORY): array for name, array in records if _HISTORY in name}


def round_sizes(model: Model) -> Array:
    """Return the members that each round added. A model with no record of it has one a round."""
    return model.records.get("round_sizes", np.ones(len(model.ensemble), np.int64))


def model_after(model: Model, n_rounds: int | None) -> Model:
    """Return the model as it stood after that many rounds, at the final temperature.

    Where rounds revise earlier coefficients, that is more than a prefix of it.
    """
    stops, revisions = _round_ends(model)
    if n_rounds is None or n_rounds == len(stops):
        return model
    if not 0 <= n_rounds <= len(stops):
        raise ValueError(f"n_rounds must be from 0 to {len(stops)}; got {n_rounds}")
    if model.cascade is not None and n_rounds:  # its rounds are its stages
        cascade = model.cascade.first(n_rounds)
        return replace(model, ensemble=cascade.ensemble, records={}, cascade=cascade)
    coefs = np.zeros(stops[n_rounds - 1] if n_rounds else 0)
    for stop, revised in zip(stops[:n_rounds], revisions, strict=False):
        coefs[stop - len(revised) : stop] = revised
    history = {_HISTORY + name: column[:n_rounds] for name, column in history_of(model).items()}
    ensemble = model.ensemble.part(0, len(coefs)).with_coefs(coefs)
    return Model(model.schema, model.target, ensemble, model.link, model.notes, history)


def staged_scores(model: Model, table: Table, n_threads: int) -> Iterator[Floats]:
    """Yield the scores after each round."""
    stops = round_sizes(model).cumsum().tolist()
    if "round_coefs" not in model.records and model.cascade is None:
        return model.ensemble.staged_scores(table, stops, n_threads)
    return (model_after(model, t + 1).scores(table, n_threads) for t in range(len(stops)))


def check_records(model: Model) -> None:
    """Raise a ValueError unless a loaded model's records describe its members."""
    sizes = round_sizes(model)
    counts = model.records.get("round_coef_counts", sizes)
    n_coefs = len(model.records.get("round_coefs", model.ensemble.coefs))
    if not (
        all(array.shape == (len(sizes),) for array in (sizes, counts, *history_of(model).values()))
        and sizes.dtype.kind == counts.dtype.kind == "i"
        and sizes.sum() == len(model.ensemble)
        and counts.sum() == n_coefs
        and ((sizes >= 0) & (sizes <= counts) & (counts <= sizes.cumsum())).all()
    ):
        raise ValueError("its history does not match its trees")


def _round_ends(model: Model) -> tuple[list[int], list[Floats]]:
    """Return the number of members after each round, and the coefficients that it set."""
    sizes = round_sizes(model)
    counts = model.records.get("round_coef_counts", sizes)
    coefs = model.records.get("round_coefs", model.ensemble.coefs)
    return sizes.cumsum().tolist(), np.split(coefs, counts.cumsum())[:-1]
