"""Telling the user something, apart from a command's results."""

import sys
from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Return text from a file with nothing left in it that a terminal would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    """Write one line to standard error."""
    print(printable(" ".join(message.splitlines())), file=sys.stderr)


def note(remarks: Iterable[str]) -> None:
    for remark in remarks:
        say(f"note: {remark}")


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """Write rows of cells to standard output, lined up in columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(40, max(map(len, column))) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
