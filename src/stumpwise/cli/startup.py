"""Shortening the start and the exit of a process that runs nothing but one command."""

import atexit
import gc
import sys
from typing import Any

# Arrow and Numba load these where they are installed, which takes longer than predicting does.
UNUSED_IN_PREDICT = ("pandas", "scipy.linalg")


class _Absent:
    """An import hook under which those modules are not installed."""

    def find_spec(self, name: str, *_: Any) -> None:
        if name in UNUSED_IN_PREDICT:
            raise ModuleNotFoundError(name=name)


def tune_process(arguments: list[str]) -> None:
    # Imports make many objects that live to the end, which the collector would keep visiting.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if arguments[:1] == ["predict"]:
        sys.meta_path.insert(0, _Absent())
