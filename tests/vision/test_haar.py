import numpy as np
import skimage.data
from skimage.feature import haar_like_feature_coord

from stumpwise.vision import Detector
from stumpwise.vision.cascade import NODE, Cascade
from stumpwise.vision.haar import FeatureSet, HaarTable, norms
from tests.vision.peers import opencv_boxes

PATCHES = skimage.data.camera()[100:400, 200:312].reshape(30, 10, 8, 14).transpose(0, 2, 1, 3)
PATCHES = PATCHES.reshape(-1, 10, 14)
PATCHES = PATCHES[norms(PATCHES) > 0]


def every_feature(window):
    features = FeatureSet(window)
    return features[np.arange(len(features))]


def test_the_features_are_viola_and_joness():
    assert len(FeatureSet((24, 24))) == 162_336
    features = every_feature((9, 6))
    assert len({feature.tobytes() for feature in features}) == len(haar_like_feature_coord(9, 6)[0])
    areas = features["rects"][..., 2:].prod(axis=2)
    assert ((areas * features["weights"]).sum(axis=1) == 0).all()
    assert (features["rects"][..., :2] + features["rects"][..., 2:] <= (9, 6)).all()


def test_a_cell_is_the_weighted_pixels_over_the_inner_deviation():
    features = every_feature((14, 10))[::97]
    masks = np.zeros((len(features), 10, 14))
    for mask, feature in zip(masks, features, strict=True):
        for (x, y, w, h), weight in zip(feature["rects"], feature["weights"], strict=True):
            mask[y : y + h, x : x + w] += weight
    expected = np.einsum("nyx,fyx->nf", PATCHES, masks)
    expected /= 8 * 12 * PATCHES[:, 1:-1, 1:-1].std(axis=(1, 2))[:, None]
    table = HaarTable(PATCHES, features)
    assert np.allclose(table.block(slice(None)), expected, rtol=1e-6)
    rows, columns = np.array([5, 1, 40]), np.array([7, 3])
    assert np.allclose(table.block(rows, columns), expected[np.ix_(rows, columns)], rtol=1e-6)
    assert np.allclose(table.take(rows).block(slice(1, 3)), expected[rows[1:]], rtol=1e-6)


def test_a_cell_is_opencvs_value_to_the_bit(tmp_path):
    features = every_feature((14, 10))[::997]
    cells = HaarTable(PATCHES, features).block(slice(None))
    for index, feature in enumerate(features):
        value = cells[index, index]
        for threshold, n_boxes in ((value, 1), (np.nextafter(value, np.float32(9)), 0)):
            node = np.array([(feature, threshold, 0, 0, (-1, 1))], NODE)
            Detector(Cascade.empty((14, 10)).with_stage(node, 0)).save(tmp_path / "one.xml")
            assert len(opencv_boxes(tmp_path / "one.xml", PATCHES[index], 2, 0)) == n_boxes
