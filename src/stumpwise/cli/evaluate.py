"""`stumpwise evaluate`."""

from typing import Annotated

from typer import Option

from stumpwise.cli.messages import note
from stumpwise.cli.table_flags import KnownTarget, ModelPath, TableFile, reads_tables
from stumpwise.formats.tables.options import ReadOptions


@reads_tables
def evaluate(
    model_path: ModelPath,
    file: TableFile,
    reading: ReadOptions,
    target: KnownTarget = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measure a model on a table whose true values are known."""
    import json

    from stumpwise.cli.quality import measure, print_classes, print_quality
    from stumpwise.formats.model_file import read_model
    from stumpwise.formats.tables.for_model import ModelFile

    model = read_model(model_path)
    source = ModelFile(file, model, reading)
    table, y = source.labelled(target, only_test_rows=True)
    quality = measure(model, table, y)
    note([*source.remarks, *quality.remarks])
    if as_json:
        print(json.dumps({"rows": len(y), **quality.model, "baseline": quality.baseline}, indent=2))
        return
    print_quality(quality, f"Quality on {len(y):,} rows:")
    print_classes(quality)
