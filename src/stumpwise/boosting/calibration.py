"""The temperature at which a link's probabilities fit some labelled rows best."""

from dataclasses import replace

import numpy as np

from stumpwise.boosting.rows import Rows
from stumpwise.model.link import Link
from stumpwise.runtime.arrays import Floats

# Training scores are too good to be true, so their labels move this far towards the priors.
TRAINING_SMOOTHING = 0.01


class Calibration:
    """Minimises the log loss over the temperature; for a clipped link, the squared error.

    Each fit starts from the one before.
    """

    def __init__(self, link: Link, rows: Rows, smoothing: float) -> None:
        self.link, self._weights, self._shards = link, np.array(rows.weights), rows.shards
        has_label = rows.signs > 0
        priors = rows.shards.sum(np.einsum("i,ik", self._weights, has_label))
        # Scores run along the first axis: NumPy reduces a short last axis slowly.
        self._targets = np.ascontiguousarray(((1 - smoothing) * has_label + smoothing * priors).T)
        self._sharpness = 0.0

    def fit(self, scores: Floats, precision: float = 1e-7) -> float:
        """Set `link` to the best temperature for these scores, and return the loss there."""
        z = np.multiply(scores.T, self.link.scale, order="C")
        if self.link.kind == "softmax":
            z -= z.max(axis=0)
        size = self._shards.sum(float(np.einsum("ki,i->", np.abs(z), self._weights))) / len(z)
        if not size > 0:
            return self._measure(z, 1.0)[0]
        # Newton's method on 1 / temperature, inside a bracket that always holds the minimum.
        low, high = 1e-6 / size, 1e3 / size
        sharpness = min(max(self._sharpness or 2 / size, low), high)
        for _ in range(60):
            loss, slope, curvature = self._measure(z, sharpness)
            low, high = (low, sharpness) if slope > 0 else (sharpness, high)
            proposal = sharpness - slope / curvature if curvature > 0 else -1.0
            if not low <= proposal <= high:
                proposal = (low * high) ** 0.5
            step, sharpness = proposal - sharpness, proposal
            if abs(step) <= precision * sharpness:
                break
        self._sharpness = sharpness
        self.link = replace(self.link, temperature=1 / sharpness)
        return loss + step * (slope + step * curvature / 2)

    def _measure(self, z: Floats, sharpness: float) -> list[float]:
        """Return the mean loss, and its first two derivatives in the sharpness."""
        targets, sharp = self._targets, sharpness * z
        if self.link.kind == "clipped":
            excess = (sharp.clip(-1, 1) + 1) / 2 - targets
            moving = z * (np.abs(sharp) < 1)
            terms = excess**2, excess * moving, moving**2 / 2
        elif self.link.kind == "logistic":
            lesser = np.exp(-np.minimum(np.abs(sharp), 500))
            loss = np.log1p(lesser) + np.maximum(sharp, 0) - targets * sharp
            lesser /= 1 + lesser
            chances = np.where(sharp > 0, 1 - lesser, lesser)
            terms = loss, (chances - targets) * z, lesser * (1 - lesser) * z * z
        else:
            odds = np.exp(np.maximum(sharp, -500))
            total, wanted = odds.sum(axis=0), (targets * z).sum(axis=0)
            odds *= z
            mean = odds.sum(axis=0) / total
            spread = (odds * z).sum(axis=0) / total - mean**2
            terms = np.log(total) - sharpness * wanted, mean - wanted, spread
        means = np.array([np.einsum("...i,i", term, self._weights).mean() for term in terms])
        return self._shards.sum(means).tolist()
