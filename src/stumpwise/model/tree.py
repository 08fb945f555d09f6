"""One fitted tree."""

from typing import NamedTuple

import numpy as np

from stumpwise.runtime.arrays import Array, Floats

LEAF = -1

# Node 0 is the root, and children come after their parent. Indices count from the tree's start.
NODE = np.dtype(
    [
        ("threshold", np.float64),  # x <= threshold goes left; NaN marks a split on categories
        ("cover", np.float64),  # the share of the round's weight that reached the node
        ("gain", np.float64),  # the split's part of the training loss that its round removed
        ("feature", np.int32),  # LEAF at a leaf
        ("child", np.int32),  # the left child, with the right one next; at a leaf, its number
        ("set_start", np.int32),  # the node's part of `categories`
        ("set_stop", np.int32),
        ("output", np.int32),  # at a leaf, the first of the scores that its values add to
        ("missing_left", np.bool_),
    ],
    align=True,
)


class Tree(NamedTuple):
    """A leaf adds its row of `values` to that many scores, from the node's `output` on.

    So a vote for one of K classes is a single number, and a Hamming tree's leaf is K of them.
    A split on categories lists, in ascending order, the codes that go the *other* way from
    missing values; every other code goes with them.
    """

    nodes: Array  # (n_nodes,) of NODE
    values: Floats  # (n_leaves, width), leaves numbered in the order of their nodes
    categories: Array  # int32 codes
