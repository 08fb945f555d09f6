from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from numpy.lib.stride_tricks import sliding_window_view

from stumpwise.vision import Detector, mining
from stumpwise.vision.haar import norms
from stumpwise.vision.mining import Backgrounds
from tests.vision.peers import random_cascade

IMAGES = [skimage.data.camera()[100:300, 150:330], skimage.data.gravel()[:90, :200]]
CASCADE = random_cascade(np.random.default_rng(3), "haar", 1, n_stages=8)


def first(n_stages):
    stop = CASCADE.stages["stop"][n_stages - 1] if n_stages else 0
    return replace(CASCADE, nodes=CASCADE.nodes[:stop], stages=CASCADE.stages[:n_stages])


def passes(cascade, patches):
    detector = Detector(cascade)
    return np.array([len(detector.detect(patch, 2, 0)) for patch in patches], bool)


def test_mined_patches_are_false_positives_and_the_rate_is_right():
    backgrounds = Backgrounds(IMAGES, CASCADE.window, 0, 1)
    anything, mined = backgrounds.draw(first(0), 1000), backgrounds.draw(first(3), 300)
    assert (len(anything.patches), len(mined.patches)) == (1000, 300)
    assert passes(first(3), mined.patches).all()
    share = passes(first(3), anything.patches).mean()
    assert mined.pass_rate / anything.pass_rate == pytest.approx(share, abs=0.07)


def test_a_draw_depends_on_neither_earlier_draws_nor_threads():
    used = Backgrounds(IMAGES, CASCADE.window, 0, 1)
    for n_stages in range(8):
        used.draw(first(n_stages), 400)
    fresh = Backgrounds(IMAGES, CASCADE.window, 0, 3).draw(CASCADE, 400)
    again = used.draw(CASCADE, 400)
    assert len(fresh.patches) > 0
    assert np.array_equal(again.patches, fresh.patches)
    assert again.pass_rate == fresh.pass_rate


def test_few_backgrounds_give_every_window_in_every_turn_once():
    image = np.random.default_rng(0).integers(0, 256, (21, 21), dtype=np.uint8)
    turns = [np.rot90(side, k) for side in (image, image.T) for k in range(4)]
    windows = np.reshape([sliding_window_view(turn, (20, 20)) for turn in turns], (-1, 20, 20))
    assert norms(windows).all()
    draw = Backgrounds([image], (20, 20), 0, 1).draw(CASCADE.empty((20, 20)), 1000)
    assert sorted(map(bytes, draw.patches)) == sorted(map(bytes, windows))
    assert draw.pass_rate == 1


def test_backgrounds_are_shrunk_to_fit_in_memory(monkeypatch):
    monkeypatch.setattr(mining, "MAX_PIXELS", 20_000)
    backgrounds = Backgrounds(IMAGES, (20, 20), 0, 1)
    assert len(backgrounds.pixels) == pytest.approx(20_000, rel=0.02)
    assert len(backgrounds.draw(CASCADE.empty((20, 20)), 50).patches) == 50
