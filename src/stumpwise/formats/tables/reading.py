"""What reading for training and reading for a model share."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from stumpwise.formats.tables.opening import PlainFile
from stumpwise.formats.tables.options import ReadOptions
from stumpwise.formats.tables.sheet import Batch, Sheet
from stumpwise.formats.tables.words import CellError, clean, name_key, suggestion


def sheet_of(file: PlainFile, options: ReadOptions, expected: Collection[str]) -> Sheet:
    """Open any format but LIBSVM. Each format's library loads only for a file that needs it."""
    if file.format == "parquet":
        from stumpwise.formats.tables.parquet import parquet_sheet

        return parquet_sheet(file)
    if file.format == "arff":
        from stumpwise.formats.tables.arff_file import arff_sheet

        return arff_sheet(file)
    if file.format == "spreadsheet":
        from stumpwise.formats.tables.spreadsheet import spreadsheet_sheet

        return spreadsheet_sheet(file, options, expected)
    from stumpwise.formats.tables.delimited import delimited_sheet

    return delimited_sheet(file, options, expected)


def match_names(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Return each wanted name's column: the one spelt alike, or else the only one like it."""
    exact = {name: j for j, name in enumerate(names)}
    places = [exact.get(clean(name)) for name in wanted]
    if None in places:
        alike: dict[str, list[int]] = {}
        for j in sorted(set(range(len(names))) - set(places)):
            alike.setdefault(name_key(names[j]), []).append(j)
        for i, name in enumerate(wanted):
            if places[i] is None and len(alike.get(name_key(name), ())) == 1:
                places[i] = alike.pop(name_key(name))[0]
    return places


def find_column(choice: str, names: Sequence[str]) -> int:
    """Return the column that a user means: by name, by its number from 1, or "first" or "last"."""
    place = match_names([choice], names)[0]
    if place is None:
        place = {"first": 0, "last": len(names) - 1}.get(choice.lower())
    if place is None and choice.isdecimal() and 1 <= int(choice) <= len(names):
        place = int(choice) - 1
    if place is None:
        raise ValueError(f"there is no column {choice!r}; {suggestion(choice, names)}")
    return place


def find_columns(choices: Sequence[str], names: Sequence[str]) -> list[int]:
    """Do the same for several, where a choice that is no name may list names between commas."""
    lists = [[c] if match_names([c], names) != [None] else c.split(",") for c in choices]
    return [find_column(choice, names) for listed in lists for choice in listed]


@contextmanager
def placing_errors(sheet: Sheet, batch: Batch, column: int) -> Iterator[None]:
    """Add the line and the column to the message about a faulty cell."""
    try:
        yield
    except CellError as error:
        place = sheet.place(int(batch.rows[error.index]))
        raise ValueError(f"{place}, column {sheet.names[column]!r}: {error}") from None
