"""The look that all plots share. It changes none of Matplotlib's global settings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stumpwise.model.wording import plain_text
from stumpwise.runtime.arrays import Integers

try:
    from matplotlib import pyplot
except ImportError:
    raise ImportError("plots need Matplotlib: pip install matplotlib") from None

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#6b7280"
SIZE = (5.0, 3.5)  # inches
_LONGEST_LABEL = 28


def dressed(ax: Any, title: str, xlabel: str = "", ylabel: str = "") -> Any:
    """Return `ax`, or new axes if it is None, with those labels."""
    if ax is None:
        ax = pyplot.figure(figsize=SIZE, layout="constrained").subplots()
    ax.set_title(title, loc="left", fontsize=11, fontweight="bold")
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e5e7eb", linewidth=0.8)
    return ax


def panels(n_panels: int, n_across: int, size: tuple[float, float]) -> tuple[Any, list[Any]]:
    """Return a new figure, and that many axes of that size in rows."""
    n_across = max(1, min(n_panels, n_across))
    n_down = max(1, -(-n_panels // n_across))
    figure = pyplot.figure(figsize=(size[0] * n_across, size[1] * n_down), layout="constrained")
    return figure, [figure.add_subplot(n_down, n_across, i + 1) for i in range(n_panels)]


def legend(ax: Any, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    """Labels are set afterwards, since Matplotlib may drop one that starts with an underscore."""
    shown = ax.legend(handles, ["-"] * len(labels), frameon=False, fontsize=9, **options)
    for text, label in zip(shown.get_texts(), labels, strict=True):
        text.set_text(label)


def literal(name: Any) -> str:
    """Return the user's text, short enough for a label and safe from being read as mathematics."""
    text = plain_text(name)
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    return text.replace("$", r"\$")


def some_rows(n_rows: int, most: int) -> Integers:
    """Return all the rows, or always the same random choice of them."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))
