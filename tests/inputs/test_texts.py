import random

import pyarrow as pa
import pytest

from stumpwise.inputs.frames import from_arrow
from stumpwise.inputs.texts import few_texts


def decoded(cells):
    return [None if code < 0 else cells.values[code] for code in cells.array]


@pytest.mark.parametrize("seed", range(5))
def test_texts_that_differ_in_one_byte_anywhere_stay_apart(seed):
    rng = random.Random(seed)
    texts = [None, "é", *("a" * n for n in range(27))]
    texts += ["a" * i + c + "a" * (n - i - 1) for n in range(27) for i in range(n) for c in "b\0"]
    column = rng.choices(texts, k=5000) + rng.choices(texts[:10], k=3)
    array = pa.array(column)
    assert decoded(few_texts(array)) == column
    assert decoded(few_texts(array[7:-9])) == column[7:-9]
    assert decoded(few_texts(pa.chunked_array([array[:100], array[100:]]))) == column


@pytest.mark.parametrize("form", ["{}", "the same start {:03} and the same end", ""])
def test_a_column_that_the_kernel_declines_is_still_coded(form):
    column = [form.format(i % 3000) for i in range(12_000)]
    assert few_texts(pa.array(column)) is None
    assert decoded(from_arrow(pa.array(column))) == column
