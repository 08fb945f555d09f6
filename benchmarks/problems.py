"""Generated tables, and real ones from a folder of NAME.csv.gz files."""

import numpy as np
import pandas as pd
import scipy.sparse


def generated(n_rows, n_columns=28, seed=0):
    """Return float32 columns and a noisy number, whose sign is the label."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    curved = (X[:, :10] ** 2).sum(axis=1) - 9.34 + 3 * X[:, 10] * X[:, 11]
    return X, curved + 0.7 * X[:, 12:20].sum(axis=1) + 2 * rng.standard_normal(n_rows)


def word_counts(n_rows, n_words, words_per_row=100):
    """Return counts of words that follow Zipf's law, and a label that a thousand of them decide."""
    rng = np.random.default_rng(0)
    chances = 1 / np.arange(10, n_words + 10)
    words = rng.choice(n_words, n_rows * words_per_row, p=chances / chances.sum())
    rows = np.arange(n_rows).repeat(words_per_row)
    X = scipy.sparse.csr_matrix((np.ones(len(words), np.float32), (rows, words)), (n_rows, n_words))
    signal = X[:, :1000] @ rng.standard_normal(1000)
    return X, (signal > np.median(signal)).astype(int)


def read_table(folder, name):
    """Return the columns, the target, and the standard (train, test) rows if there are any."""
    frame = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    y, split = frame.pop("target").to_numpy(), None
    if "split" in frame:
        is_train = frame.pop("split").to_numpy() == "train"
        split = np.flatnonzero(is_train), np.flatnonzero(~is_train)
    return frame, y, split
