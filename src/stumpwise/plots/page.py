"""One self-contained HTML page of tables and plots.

Every function escapes the text that it is given, and returns `Html`, which the others keep as is.
"""

import base64
import html
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from stumpwise.plots.style import SIZE

# Were escaping ever to fail, the page could still run no script and fetch nothing.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Html(str):
    """Markup, as opposed to text."""


def tag(name: str, /, *children: Any, **attributes: str) -> Html:
    """Return an element. An attribute's trailing underscore is dropped, as in `class_`."""
    spelt = "".join(f' {key.rstrip("_")}="{html.escape(v)}"' for key, v in attributes.items())
    if name in ("img", "meta"):
        return Html(f"<{name}{spelt}>")
    inner = "".join(c if isinstance(c, Html) else html.escape(str(c)) for c in children)
    return Html(f"<{name}{spelt}>{inner}</{name}>")


def page(title: str, *body: Html) -> bytes:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        tag("title", title),
        tag("style", Html(files("stumpwise.plots").joinpath("page.css").read_text("utf-8"))),
    )
    whole = tag("html", head, tag("body", tag("main", tag("h1", title), *body)), lang="en")
    return f"<!doctype html>\n{whole}\n".encode(errors="backslashreplace")


def section(title: str, remark: str, *cards: Html) -> Html:
    """Return a heading and cards, side by side as far as there is room."""
    return tag("section", tag("h2", title), tag("p", remark), tag("div", *cards, class_="cards"))


def table(title: str, header: Sequence[Any], rows: Iterable[Sequence[Any]], wide: bool) -> Html:
    """Return a card with a table, in which each row's first cell names it."""

    def cell(content: Any) -> Html:
        return content if isinstance(content, Html) else tag("td", content)

    head = tag("tr", *(tag("th", name, scope="col") for name in header))
    body = [tag("tr", tag("th", name, scope="row"), *map(cell, rest)) for name, *rest in rows]
    scrolled = tag("div", tag("table", tag("thead", head), tag("tbody", *body)), class_="scrolls")
    return tag("div", tag("h3", title), scrolled, class_="card wide" if wide else "card")


def picture(description: str, draw: Callable[[Any], Any]) -> Html:
    """Return a card with what `draw(ax)` draws."""
    figure, svg = Figure(figsize=SIZE, layout="constrained"), io.BytesIO()
    # The browser sets the text, so it does not matter which letters Matplotlib's font lacks.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return tag("div", tag("img", src=source, alt=description), class_="card")
