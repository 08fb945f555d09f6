"""Growing one tree after another on the same binned rows."""

import numpy as np

from stumpwise.model import tree
from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.crew import Crew
from stumpwise.runtime.shards import Shards
from stumpwise.trees.allocation import enlarge
from stumpwise.trees.edges import MANY_CATEGORIES
from stumpwise.trees.histograms import measure, sum_squares
from stumpwise.trees.leaves import add_to_rows, rescale, weigh_leaf, write_tree
from stumpwise.trees.nodes import add_nodes
from stumpwise.trees.partition import partition
from stumpwise.trees.planning import choose_splits, plan_searches
from stumpwise.trees.sampling import choose_rows
from stumpwise.trees.search import search
from stumpwise.trees.settings import SQUARED, TreeSettings
from stumpwise.trees.workspace import NONE, Workspace

_NO_CODES = np.empty(0, np.int32)
_TRIMMING_SAMPLE = 4096


class Grower:
    """All but `grow` concern the tree that was grown last."""

    def __init__(
        self, space: Workspace, settings: TreeSettings, crew: Crew, shards: Shards
    ) -> None:
        self.space, self._settings, self._crew, self._shards = space, settings, crew, shards
        self._n_stripes = len(space.stripes)
        self._n_channels = space.n_groups * space.used_lanes
        self._sampled = settings.subsample < 1 or settings.trimming > 0
        # Subtraction keeps a part's whole weight accurate, but not that of each of its labels.
        self._weighs_leaves = self._sampled or space.weight_lanes > 1
        self._n_carry_tasks = space.carrying * space.n_groups * space.carry_chunks
        self._n_all_rows = int(shards.sum(float(space.bins.n_rows)))
        if shards.several and settings.subsample < 1:
            space.places = shards.places(space.bins.n_rows)
        features = space.bins.features
        self._needs_heft = (features["n_bins"][features["categorical"]] > MANY_CATEGORIES + 1).any()

    def grow(self, seed: int) -> tuple[Array, Array, Floats]:
        """Return the nodes, their category codes, and the masses as (leaves, channels)."""
        space, run = self.space, self._crew.run
        space.seed, space.n_nodes = seed, 0
        if self._sampled:
            space.trim_below = self._trimming_threshold()
            run(choose_rows, self._n_stripes, space)
        if self._needs_heft:
            space.heft = self._heft()
        while True:
            run(measure, add_nodes(space), space)
            if self._shards.several:
                self._share_new_nodes()
            run(search, plan_searches(space), space)
            if self._shards.several and space.criterion == SQUARED:
                self._drop_pointless_splits()
            if not choose_splits(space):
                return self._write()
            run(partition, self._n_stripes, space)
            if space.cramped:
                enlarge(space)

    def rescale(self, factors: Floats) -> None:
        """Multiply each row's lanes by the (leaves, channels) factors."""
        space = self.space
        self._fill_leaf_table(factors)
        self._crew.run(rescale, 2 * max(self._n_stripes, self._n_carry_tasks), space)
        space.carried = space.carrying

    def add_to_rows(self, out: Floats, values: Floats) -> None:
        """Add to each row's cell of `out` the value of its leaf."""
        self.space.row_out = out
        self._fill_leaf_table(values.reshape(-1, 1))
        self._crew.run(add_to_rows, self._n_stripes, self.space)

    def leaf_nodes(self) -> Array:
        return self.space.nodes[self.space.leaf_nodes[: self.space.n_leaves]]

    def vote_masses(self) -> Floats:
        """Return the masses whose majorities are a Hamming tree's votes: each leaf's own less its
        sibling's, since a cut has one vote vector; only its own where no cut beat that."""
        space = self.space
        leaves = space.leaf_nodes[: space.n_leaves]
        paired = (leaves > 0) & (space.nodes["settled"][leaves] == 0)
        siblings = np.where(paired, leaves + 2 * (leaves % 2) - 1, 0)
        mass = space.all_mass[:, : space.used_lanes]
        parts = space.nodes["part"]
        return mass[parts[leaves]] - paired[:, None] * mass[parts[siblings]]

    def _write(self) -> tuple[Array, Array, Floats]:
        space = self.space
        nodes = np.zeros(space.n_nodes, tree.NODE)
        mass, codes = np.zeros((space.n_leaves, self._n_channels)), _NO_CODES
        if n_codes := write_tree(space, nodes, mass, codes):
            codes = np.empty(n_codes, np.int32)
            write_tree(space, nodes, mass, codes)
        if self._weighs_leaves:
            self._fill_leaf_table(mass)
            self._crew.run(weigh_leaf, len(mass), space)
            mass = self._shards.sum(space.leaf_table[: len(mass)].copy())
        return nodes, codes, mass

    def _fill_leaf_table(self, table: Floats) -> None:
        n_leaves, width = table.shape
        if len(self.space.leaf_table) < n_leaves:
            self.space.leaf_table = np.empty((2 * n_leaves, self._n_channels))
        self.space.leaf_table[:n_leaves, :width] = table

    def _row_stats(self) -> Floats:
        return self.space.stats.reshape(-1, self.space.lanes)

    def _trimming_threshold(self) -> float:
        """Return the weight below which rows hold, by a sample, the share that may be trimmed."""
        if not self._settings.trimming:
            return 0.0
        places = np.arange(0, self._n_all_rows, 1 + self._n_all_rows // _TRIMMING_SAMPLE)
        sample = self._row_stats()[self._shards.rows_at(places), : self.space.weight_lanes]
        weights = np.sort(self._shards.join(sample.sum(axis=1)))
        below = weights.cumsum()
        return float(weights[below.searchsorted(self._settings.trimming * below[-1])]) * (1 - 1e-9)

    def _heft(self) -> float:
        self._crew.run(sum_squares, self._n_stripes, self.space)
        squares, total = self._shards.sum(self.space.heft_sums.sum(axis=0))
        return float(squares / total)

    def _drop_pointless_splits(self) -> None:
        """Keep a split that gains nothing only if some machine's rows in its node are mixed."""
        space = self.space
        jobs = space.searches[space.first_search : space.n_searches]
        if jobs["gainless"].any():
            mixed = self._shards.sum(jobs["mixed"].astype(np.float64))
            jobs["split"]["feature"][(jobs["gainless"] != 0) & (mixed == 0)] = NONE

    def _share_new_nodes(self) -> None:
        """Add up the new nodes' counts, masses and planes over all machines, in one exchange."""
        space = self.space
        first = space.nodes[space.first_new_node]
        new = slice(first["part"], space.n_parts)
        parts, mass = space.parts[new], space.mass[new]
        searched = first["depth"] < space.max_depth and space.n_leaves < space.max_leaves
        planes = space.pool[: 2 * space.max_planes * space.plane_size].reshape(-1, space.plane_size)
        own = planes[parts["plane"]] if searched else np.empty((len(parts), 0))
        summed = self._shards.sum(np.hstack([parts["count"][:, None], mass, own]))
        parts["all_count"], space.all_mass[new] = summed[:, 0], summed[:, 1 : 1 + space.lanes]
        if searched:
            parts["all_plane"] = space.max_planes + np.arange(len(parts))
            planes[parts["all_plane"]] = summed[:, 1 + space.lanes :]
