"""Patches as the rows of a cascade's stages, and fitted stages as a detector's nodes."""

import numpy as np

from stumpwise.boosting.cascade import CascadeEnd, Sample, Stage
from stumpwise.boosting.rows import Rows
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.tree import LEAF
from stumpwise.runtime.arrays import Array
from stumpwise.vision.cascade import NODE, Cascade
from stumpwise.vision.haar import FeatureSet, HaarTable
from stumpwise.vision.mining import Backgrounds
from stumpwise.vision.scanner import scan_patches
from stumpwise.vision.settings import Settings

_FEWEST_NEGATIVES = 50  # a stage trained on fewer would stop those and little else


class PatchSurvivors:
    """The positive patches and background windows that pass `cascade`, which grows.

    Every choice depends on the seed and the cascade alone, so training can resume from a file.
    """

    def __init__(
        self,
        cascade: Cascade,
        positives: Array,
        backgrounds: Backgrounds,
        settings: Settings,
        n_threads: int,
    ) -> None:
        self.cascade, self.pass_rate, self.n_negatives = cascade, 1.0, 0
        self._backgrounds, self._settings, self._n_threads = backgrounds, settings, n_threads
        self._feature_set = FeatureSet(cascade.window)
        self._features = self._feature_set[np.arange(0)]
        self._positives, self._n_positives = positives, len(positives)
        self._sift()

    @property
    def recall(self) -> float:
        return len(self._positives) / self._n_positives

    def draw(self) -> Sample | CascadeEnd:
        settings = self._settings
        negatives, self.pass_rate = self._backgrounds.draw(self.cascade, settings.n_samples)
        self.n_negatives = len(negatives)
        is_first = not len(self.cascade.stages)
        if len(negatives) < (1 if is_first else min(_FEWEST_NEGATIVES, settings.n_samples)):
            return CascadeEnd.NO_NEGATIVES
        if self.pass_rate <= settings.false_positive_rate and not is_first:
            return CascadeEnd.TARGET_REACHED

        rng = np.random.default_rng([settings.random_state, len(self.cascade.stages)])
        n_all = len(self._feature_set)
        drawn = rng.choice(n_all, min(n_all, settings.n_features or n_all), replace=False)
        self._features = self._feature_set[np.sort(drawn)]
        # A quarter of the fitted positives are those that the last stage came nearest to losing.
        hardest_first = np.lexsort([rng.random(len(self._scores)), self._scores])
        rng.shuffle(hardest_first[settings.n_samples // 4 :])
        fitted = self._positives[hardest_first[: settings.n_samples]]
        table = HaarTable(np.concatenate([negatives, fitted]), self._features)
        sizes = np.array([len(negatives), len(fitted)])
        y = np.arange(2).repeat(sizes)
        return Sample(
            Rows.of(table, y, 1 / sizes[y], 2, self._n_threads),
            HaarTable(self._positives, self._features),  # the unfitted ones keep it honest
            table.take(np.arange(len(negatives))),
        )

    def admit(self, stage: Stage) -> None:
        nodes = nodes_of(stage.ensemble, self._features)
        self.cascade = self.cascade.with_stage(nodes, stage.threshold)
        self._sift()

    def _sift(self) -> None:
        hits = scan_patches(self.cascade, self._positives, self._n_threads)
        self._positives, self._scores = self._positives[hits["tile"]], hits["score"]


def nodes_of(ensemble: Ensemble, features: Array) -> Array:
    """Return the NODE rows of trees that were fitted to a HaarTable of those features."""
    trees = []
    for member, coef in enumerate(ensemble.coefs):
        source, values, _ = ensemble.member(member)
        is_split = source["feature"] != LEAF
        splits = source[is_split]
        nodes = np.zeros(max(len(splits), 1), NODE)
        trees.append(nodes)
        if not len(splits):  # a constant: both sides of any test
            nodes["feature"], nodes["leaves"] = features[0], coef * values[0, 0]
            continue
        nodes["feature"] = features[splits["feature"]]
        # A tree sends x <= t left, and a cascade x < t, so take the first float32 above t.
        nearest = splits["threshold"].astype(np.float32)
        above = np.nextafter(nearest, np.float32(np.inf))
        nodes["threshold"] = np.where(nearest > splits["threshold"], nearest, above)
        children = splits["child"][:, None] + [0, 1]
        inner = is_split[children]
        steps = (is_split.cumsum() - 1)[children] - np.arange(len(splits))[:, None]
        nodes["children"] = steps * inner
        nodes["leaves"][~inner] = coef * values[source["child"][children[~inner]], 0]
    return np.concatenate(trees)
