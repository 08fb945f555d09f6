"""`stumpwise detector train`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from stumpwise.cli.detect import parse_size, size_option
from stumpwise.cli.messages import say
from stumpwise.vision.settings import Algorithm, Settings

detector = typer.Typer(help="Train an object detector.", rich_markup_mode=None)


@detector.command()
def train(
    positives: Annotated[
        Path, Argument(help="A folder of images of the object, or a CSV of file,x,y,w,h.")
    ],
    backgrounds: Annotated[Path, Argument(help="A folder of images without the object.")],
    output: Annotated[
        Path,
        Option("--output", "-o", help="Saved after each stage; a name in .xml suits OpenCV too."),
    ],
    boxes: Annotated[
        Path | None, Option(metavar="CSV", help="Where the objects are in the folder's images.")
    ] = None,
    window: Annotated[str | None, size_option("By default, the objects' own shape.")] = None,
    mirror: Annotated[bool, Option("--mirror", help="Learn mirror images too.")] = False,
    jitter: Annotated[
        int | None, Option(help="Slightly moved copies of each object. By default, enough.")
    ] = None,
    false_positive_rate: Annotated[
        float, Option(help="Stop when this share of the backgrounds' windows passes.")
    ] = Settings.false_positive_rate,
    stages: Annotated[int, Option(help="Stop after this many stages.")] = Settings.n_stages,
    stage_recall: Annotated[
        float, Option(help="The share of positives that a stage keeps.")
    ] = Settings.stage_recall,
    stage_false_positive_rate: Annotated[
        float, Option(help="The share of negatives that a stage may keep.")
    ] = Settings.stage_false_positive_rate,
    samples: Annotated[
        int, Option(help="The most positives, and negatives, that a stage fits.")
    ] = Settings.n_samples,
    features: Annotated[
        int, Option(help="Features drawn for each stage to choose from; 0 for all.")
    ] = Settings.n_features or 0,
    rounds: Annotated[int, Option(help="The most trees in a stage.")] = Settings.n_estimators,
    depth: Annotated[int, Option(help="Of each tree.")] = Settings.max_depth,
    algorithm: Algorithm = Settings.algorithm,
    seed: Annotated[int, Option(help="For every random choice.")] = Settings.random_state,
    jobs: Annotated[int | None, Option(help="Threads; by default, one for each core.")] = None,
) -> None:
    """Train a Viola-Jones detector. Run the same command again to resume."""
    from stumpwise.vision import Detector

    try:
        Detector.train(
            positives,
            backgrounds,
            boxes=boxes,
            window=parse_size(window, "--window"),
            checkpoint=output,
            n_jobs=jobs,
            mirror=mirror,
            jitter=jitter,
            false_positive_rate=false_positive_rate,
            n_stages=stages,
            stage_recall=stage_recall,
            stage_false_positive_rate=stage_false_positive_rate,
            n_samples=samples,
            n_features=features or None,
            n_estimators=rounds,
            max_depth=depth,
            algorithm=algorithm,
            random_state=seed,
        )
    except KeyboardInterrupt:
        if output.exists():
            say(f"{output} holds the finished stages; the same command goes on from there.")
        raise
    say(f"Saved {output}.")
