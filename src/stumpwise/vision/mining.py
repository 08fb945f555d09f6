"""Hard negatives: windows of the backgrounds that the stages so far take for objects."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from stumpwise.runtime.arrays import Array
from stumpwise.runtime.threads import map_in_threads
from stumpwise.vision import pyramid
from stumpwise.vision.cascade import Cascade
from stumpwise.vision.images import to_grey
from stumpwise.vision.pyramid import TILE, Grid, Size
from stumpwise.vision.scanner import scan

MAX_PIXELS = 500_000_000  # held in memory, turned copies included
_SCALE_FACTOR = 1.15
_TILE_COLUMNS, _TILE_ROWS = 48, 24
_PER_TILE = 2  # windows of one tile resemble each other
_TILES_AT_ONCE = 256, 2048  # at first, and at most
# Row step, column step and transposition. Backgrounds are turned only once they are used up.
_TURNS = [
    (rows, columns, flip) for flip in (False, True) for rows in (1, -1) for columns in (1, -1)
]


class Draw(NamedTuple):
    patches: Array
    pass_rate: float  # the share of the windows that get through the cascade


class Backgrounds:
    """Every window of every image at every scale, in small tiles that are visited in one order.

    A draw depends only on the seed and the cascade, so a resumed run sees what an unbroken one
    would. A tile without hits is not scanned again, since the cascade only grows.
    """

    def __init__(self, sources: Sequence[Any], window: Size, seed: int, n_threads: int) -> None:
        share = max(MAX_PIXELS // max(len(sources), 1), 4 * window[0] * window[1])
        greys = map_in_threads(lambda source: _within(to_grey(source), share), sources, n_threads)
        if not any(grey.shape[1] >= window[0] and grey.shape[0] >= window[1] for grey in greys):
            raise ValueError(f"no background is as large as the {window[0]} x {window[1]} window")
        self._window, self._seed, self._n_threads = window, seed, n_threads
        self._views = [_View(greys, window, [seed, 0])]
        self.pixels = self._views[0].pixels
        self._n_views = int(np.clip(MAX_PIXELS // len(self.pixels), 1, len(_TURNS)))

    def draw(self, cascade: Cascade, count: int) -> Draw:
        """Return `count` windows that pass the cascade, or all of them if there are fewer."""
        per_tile = _PER_TILE
        while True:
            rng = np.random.default_rng([self._seed, len(cascade.stages), per_tile])
            patches, n_hits, n_windows = [], 0, 0.0
            wanted = count
            for view in self._each_view():
                picks, hits, windows = view.pick(cascade, wanted, per_tile, rng, self._n_threads)
                patches.append(pyramid.cut_patches(view.pixels, picks, self._window))
                wanted, n_hits, n_windows = wanted - len(picks), n_hits + hits, n_windows + windows
                if not wanted:
                    break
            if not wanted or n_hits == count - wanted:
                return Draw(np.concatenate(patches), n_hits / n_windows)
            per_tile *= 3

    def _each_view(self) -> Iterator["_View"]:
        for number, (rows, columns, transposed) in enumerate(_TURNS[: self._n_views]):
            if number == len(self._views):
                images = [image[::rows, ::columns] for image in self._views[0].images]
                turned = [image.T if transposed else image for image in images]
                self._views.append(_View(turned, self._window, [self._seed, number]))
            yield self._views[number]


class _View:
    """The backgrounds, turned one way."""

    def __init__(self, images: list[Array], window: Size, seed: list[int]) -> None:
        self.pixels = np.empty(sum(image.size for image in images), np.uint8)
        self.images, levels, start = [], [], 0
        for image in images:
            self.images.append(self.pixels[start : start + image.size].reshape(image.shape))
            self.images[-1][:] = image
            size = image.shape[1], image.shape[0]
            levels.append(pyramid.levels(size, window, pyramid.scales(size, window, _SCALE_FACTOR)))
            levels[-1]["image_start"] = start
            start += image.size
        whole = np.concatenate(levels)
        self._grid = Grid(whole, _TILE_COLUMNS, _TILE_ROWS)
        self._n_windows = int((whole["n_columns"] * whole["n_rows"]).sum())
        self._order = np.random.default_rng(seed).permutation(len(self._grid))
        self._has_hits = np.ones(len(self._grid), bool)

    def pick(
        self, cascade: Cascade, count: int, per_tile: int, rng: np.random.Generator, n_threads: int
    ) -> tuple[Array, int, float]:
        """Return up to `count` hits as tiles, and how many hits and windows it took to get them."""
        phases = rng.random(len(self._grid), np.float32)
        live = np.flatnonzero(self._has_hits)
        picks, n_hits, start, size = [np.zeros(0, TILE)], 0, 0, _TILES_AT_ONCE[0]
        while start < len(live):
            places = live[start : start + size]
            tiles = self._grid.tiles(self._order[places])
            hits = scan(cascade, self.pixels, tiles, n_threads, skips=False)
            counts = np.bincount(hits["tile"], minlength=len(tiles))
            self._has_hits[places] = counts > 0
            chosen = hits[_spread(counts, per_tile, phases[places])[:count]]
            picks.append(tiles[chosen["tile"]])
            picks[-1]["x"], picks[-1]["y"] = chosen["x"], chosen["y"]
            count -= len(chosen)
            if not count:
                last = chosen["tile"][-1]
                visited = (places[last] + 1) / len(self._grid)
                n_hits += counts[: last + 1].sum()
                return np.concatenate(picks), int(n_hits), visited * self._n_windows
            n_hits += len(hits)
            start, size = start + size, min(2 * size, _TILES_AT_ONCE[1])
        return np.concatenate(picks), n_hits, self._n_windows


def _spread(counts: Array, most: int, phases: Array) -> Array:
    """Return up to `most` evenly spaced indices in each of the runs that have those lengths."""
    taken = np.minimum(counts, most)
    run = np.repeat(np.arange(len(counts)), taken)
    rank = np.arange(len(run)) - (taken.cumsum() - taken)[run]
    within = ((rank + phases[run]) * counts[run]).astype(np.int64) // taken[run]
    return (counts.cumsum() - counts)[run] + within


def _within(image: Array, max_pixels: int) -> Array:
    """Return an image, shrunk if it has more than that many pixels."""
    if image.size <= max_pixels:
        return image
    factor = np.array([min((image.size / max_pixels) ** 0.5, *image.shape)], np.float32)
    tiles = pyramid.levels((image.shape[1], image.shape[0]), (1, 1), factor)
    size = int(tiles["level_width"][0]), int(tiles["level_height"][0])
    return pyramid.cut_patches(image.reshape(-1), tiles, size)[0]
