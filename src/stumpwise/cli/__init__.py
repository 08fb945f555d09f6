"""The command line: one file for each command."""

from stumpwise.cli.app import main

__all__ = ["main"]
