"""Telling the user something, apart from a command's results."""

import sys


def printable(text: str) -> str:
    """Return text from a file with nothing left in it that a terminal would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    """Write one line to standard error."""
    print(printable(" ".join(message.splitlines())), file=sys.stderr)
