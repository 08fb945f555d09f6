import numpy as np

from stumpwise.vision.samples import examples, natural_window, patches

IMAGE = np.random.default_rng(0).integers(0, 256, (40, 60), dtype=np.uint8)


def test_a_box_of_the_windows_size_is_cut_and_mirrored_exactly():
    ((plain, mirrored),) = patches(examples([IMAGE], [[7, 5, 12, 9]]), (12, 9), True, 0, 0, 1)
    assert np.array_equal(plain, IMAGE[5:14, 7:19])
    assert np.array_equal(mirrored, plain[:, ::-1])


def test_a_patch_is_shrunk_and_trimmed_to_the_window():
    ((patch,),) = patches(examples([IMAGE], None), (20, 20), False, 0, 0, 1)
    assert np.abs(patch - IMAGE[:, 10:50].reshape(20, 2, 20, 2).mean(axis=(1, 3))).max() <= 0.5


def test_jitter_moves_an_object_a_little_in_every_direction():
    y, x = np.indices((60, 60)) - 29.5
    spot = 255 * np.exp(-(x**2 + y**2) / 50)
    (copies,) = patches(examples([spot], [[6, 6, 48, 48]]), (24, 24), False, 50, 0, 1)
    copies = copies > 100
    centres = np.einsum("nyx,cyx->nc", copies, np.indices((24, 24)) - 11.5)
    centres /= copies.sum(axis=(1, 2))[:, None]
    assert len(copies) == 51
    assert np.allclose(centres[0], 0)
    assert (centres.min(axis=0) < -0.4).all() and (centres.max(axis=0) > 0.4).all()
    assert np.abs(centres).max() < 1.5  # a pixel, turned and grown, and the pull of the shade


def test_the_window_takes_the_objects_shape_and_never_enlarges_them():
    assert natural_window(examples([np.zeros((40, 100))], None)) == (38, 15)
    assert natural_window(examples([np.zeros((19, 19))], None)) == (19, 19)
    assert natural_window(examples([IMAGE], [[[0, 0, 30, 30], [0, 0, 40, 40]]])) == (24, 24)
