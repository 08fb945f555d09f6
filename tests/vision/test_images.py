import cv2
import numpy as np
import pytest
from PIL import Image

from stumpwise.vision import images
from stumpwise.vision.images import image_files, to_grey
from tests.vision.peers import grey_portrait, portrait

GREY, COLOUR = grey_portrait(), portrait()
OPAQUE = np.dstack([COLOUR, np.full_like(GREY, 255)])


def test_colour_becomes_opencvs_grey():
    colours = np.random.default_rng(0).integers(0, 256, (500, 500, 3), dtype=np.uint8)
    assert np.array_equal(to_grey(colours), cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY))
    assert np.array_equal(to_grey(colours[..., ::-1]), cv2.cvtColor(colours, cv2.COLOR_BGR2GRAY))


@pytest.mark.parametrize(
    "image",
    [
        GREY[..., None],
        np.asfortranarray(GREY),
        GREY.tolist(),
        GREY / 255,
        GREY.astype(np.float32),
        GREY.astype(np.uint16) * 257,
        (GREY.astype(np.uint16) * 257).astype(">u2"),
        np.rint(GREY / 255 * 4095).astype(np.uint16),
        np.dstack([GREY, OPAQUE[..., 3]]),
        COLOUR.astype(np.uint16) * 257,
        OPAQUE,
        OPAQUE.astype(np.uint16) * 257,
        OPAQUE / 255,
        Image.fromarray(COLOUR),
    ],
)
def test_every_form_of_an_array_gives_the_same_grey(image):
    assert np.array_equal(to_grey(image), GREY)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
@pytest.mark.parametrize("pixels", [GREY, COLOUR[..., ::-1], OPAQUE[..., [2, 1, 0, 3]]])
def test_every_form_of_a_file_gives_the_same_grey(pixels, depth, suffix, tmp_path):
    path = tmp_path / f"image{suffix}"
    cv2.imwrite(str(path), pixels.astype(depth) * depth(np.iinfo(depth).max // 255))
    assert np.array_equal(to_grey(path), GREY)


def test_what_is_transparent_is_white(tmp_path):
    ink = np.dstack([np.zeros_like(COLOUR), 255 - GREY])
    assert np.array_equal(to_grey(ink), GREY)
    palette = Image.fromarray(np.array([[0, 1]], np.uint8)).convert("P")
    palette.save(tmp_path / "palette.png", transparency=1)
    assert to_grey(tmp_path / "palette.png").tolist() == [[0, 255]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_turned_as_its_exif_says(orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(COLOUR).save(tmp_path / "photo.jpg", exif=exif)
    expected = cv2.cvtColor(cv2.imread(str(tmp_path / "photo.jpg")), cv2.COLOR_BGR2GRAY)
    # Two JPEG decoders may round differently.
    assert np.abs(to_grey(tmp_path / "photo.jpg") - expected.astype(int)).max() <= 2


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "cv2.imread"),
        (np.zeros(9), "shape"),
        (np.zeros((3, 40, 40)), "shape"),
        (np.full((4, 4), np.nan), "scale them"),
        (np.array([[-1.0, 1.0]]), "scale them"),
        (np.array([[0, 10**6]]), "scale them"),
        (np.array([["a"]]), "holds numbers"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "limit"),
        (np.zeros((1, 70_000)), "limit"),
    ],
)
def test_a_bad_array_is_refused(image, cause):
    with pytest.raises(ValueError, match=cause):
        to_grey(image)


@pytest.mark.parametrize("side", [13_300, 60_000])
def test_a_huge_file_is_refused_from_its_header(side, tmp_path):
    assert side * side > images.MAX_PIXELS
    (tmp_path / "huge.pgm").write_bytes(f"P5 {side} {side} 255\n".encode())
    with pytest.raises(ValueError, match=r"huge\.pgm.*limit"):
        to_grey(tmp_path / "huge.pgm")


@pytest.mark.parametrize("length", [0, 10, 5000])
def test_a_broken_file_is_named(length, tmp_path):
    Image.fromarray(GREY).save(path := tmp_path / "cut.png")
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"cannot read the image .*cut\.png"):
        to_grey(path)


def test_a_folder_gives_its_images_only(tmp_path):
    for name in ["b.JPG", "more/a.png", "Thumbs.db", "._b.JPG", ".cache/c.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert image_files(tmp_path) == [tmp_path / "b.JPG", tmp_path / "more/a.png"]
