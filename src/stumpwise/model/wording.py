"""Columns, cells and trees in the user's own words."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stumpwise.inputs.schema import Column
from stumpwise.model.abilities import trees_for
from stumpwise.model.model import Model
from stumpwise.model.target import Target
from stumpwise.model.tree import LEAF, Tree


def plain_text(value: Any) -> str:
    """Return a name or a label with nothing in it that a terminal would act on."""
    text = str(value)
    return text if text and text.isprintable() else repr(text)


def column_name(column: Column) -> str:
    return plain_text(column.name) if isinstance(column.name, str) else f"x{column.name}"


def cell_text(column: Column, cell: float, digits: int = 6) -> str:
    """Return an encoded cell, or a threshold, as the user would write it."""
    if math.isnan(cell):
        return "missing"
    if column.kind == "category" and 0 <= cell < len(column.categories) and cell % 1 == 0:
        return plain_text(column.categories[int(cell)])
    if column.kind == "date" and abs(cell) < 2**43:
        return str(np.datetime_as_string(np.datetime64(round(cell * 1e6), "us"), unit="auto"))
    whole_digits = len(f"{abs(cell):.0f}") if abs(cell) < 1e17 else 0
    return f"{cell:.{min(max(digits, whole_digits + 2), 17)}g}"


def threshold_texts(column: Column, thresholds: Sequence[float]) -> list[str]:
    """Return distinct thresholds with enough digits to tell them apart."""
    for digits in 6, 10, 17:
        texts = [cell_text(column, threshold, digits) for threshold in thresholds]
        if len(set(texts)) == len(texts):
            break
    return texts


def score_names(target: Target) -> list[str]:
    """Return what each score speaks for."""
    if target.kind == "number":
        return [plain_text(target.name or "target")]
    return [plain_text(label) for label in target.classes[target.scored[-target.n_outputs :]]]


def tree_text(model: Model, member: int = 0) -> str:
    ensemble = trees_for("printing", model)
    if not -len(ensemble) <= member < len(ensemble):
        raise ValueError(f"there is no member {member}: the model has {len(ensemble)}")
    member %= len(ensemble)
    tree, names = ensemble.member(member), score_names(model.target)
    lines = [f"member {member}, coefficient {ensemble.coefs[member]:.4g}"]
    pending = [(0, "", "", "")]
    while pending:
        index, start, indent, condition = pending.pop()
        node = tree.nodes[index]
        if node["feature"] == LEAF:
            values = enumerate(tree.values[node["child"]], node["output"])
            outputs = ", ".join(f"{names[output]} {value:+.4g}" for output, value in values)
            lines.append(f"{start}{condition or 'always'}: {outputs}")
            continue
        if index:
            lines.append(start + condition)
        left, right = _conditions(model.schema.columns[node["feature"]], tree, node)
        pending.append((node["child"] + 1, indent + "└─ ", indent + "   ", right))
        pending.append((node["child"], indent + "├─ ", indent + "│  ", left))
    return "\n".join(lines)


def _conditions(column: Column, tree: Tree, node: Any) -> tuple[str, str]:
    name, threshold = column_name(column), float(node["threshold"])
    if math.isnan(threshold):
        codes = tree.categories[node["set_start"] : node["set_stop"]].tolist()
        listed = ", ".join(cell_text(column, code) for code in codes)
        inside, outside = f"{name} in {{{listed}}}", f"{name} is anything else"
        return (outside, inside) if node["missing_left"] else (inside, outside)
    if threshold == math.inf and not node["missing_left"]:
        return f"{name} is not missing", f"{name} is missing"
    left, right = (f"{name} {sign} {cell_text(column, threshold)}" for sign in ("<=", ">"))
    return (f"{left} or missing", right) if node["missing_left"] else (left, f"{right} or missing")
