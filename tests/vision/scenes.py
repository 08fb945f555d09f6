"""Generated scenes: a sign, twice as wide as high, on photographs."""

import numpy as np
import skimage.data
from PIL import Image, ImageDraw

SMALL = {"n_samples": 300, "n_features": 400, "verbose": False}


def backgrounds():
    return [skimage.data.camera()[::2, ::2], skimage.data.coins(), skimage.data.text()]


def scenes(count, seed):
    """Return images with one sign each, and their boxes."""
    rng, photographs, images, boxes = np.random.default_rng(seed), backgrounds(), [], []
    for number in range(count):
        top, left, x, y, h = rng.integers([0, 0, 2, 2, 20], [70, 130, 50, 60, 33]).tolist()
        image = Image.fromarray(photographs[number % 3][top : top + 100, left : left + 120].copy())
        pen, (dark, light) = ImageDraw.Draw(image), rng.integers([0, 150], [90, 256]).tolist()
        pen.ellipse((x, y, x + 2 * h, y + h), fill=light, outline=dark, width=h // 8)
        pen.rectangle((x + h // 2, y + h // 3, x + h, y + 2 * h // 3), fill=dark)
        images.append(np.clip(image + rng.normal(0, 12, (100, 120)), 0, 255).astype(np.uint8))
        boxes.append([[x, y, 2 * h, h]])
    return images, boxes
