"""Time the command line, start-up included: python -m benchmarks.command_line."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv

STUMPWISE = [sys.executable, "-m", "stumpwise"]
ROUNDS, DEPTH, COLUMNS = 200, 3, 28
FIT_IN_PYTHON = f"""
import sys
import pandas
from stumpwise import AdaBoostClassifier

X = pandas.read_csv(sys.argv[1], engine=sys.argv[2])
y = X.pop("label")
AdaBoostClassifier(n_estimators={ROUNDS}, max_depth={DEPTH}).fit(X, y).save(sys.argv[3])
"""


def write_table(path: Path, n_rows: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(COLUMNS, n_rows)).round(5)
    signal = X[0] * X[1] + np.sin(2 * X[2]) + X[3:8].sum(axis=0) / 2 + rng.normal(size=n_rows) / 2
    columns = {f"x{j}": cells for j, cells in enumerate(X)}
    pyarrow.csv.write_csv(pa.table(columns | {"label": np.where(signal > 0, "yes", "no")}), path)


def median_times(commands: dict[str, list], repeats: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            times[name].append(time.perf_counter() - began)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        large, test, small, model = (
            Path(name, f) for f in ("large.csv", "test.csv", "small.csv", "model")
        )
        write_table(large, arguments.rows, seed=0)
        write_table(test, 50_000, seed=1)
        write_table(small, 100, seed=2)
        train = [*STUMPWISE, "train", f"--rounds={ROUNDS}", f"--depth={DEPTH}", "-o", model]
        subprocess.run([*train, test], check=True, capture_output=True)  # compiles, the first time
        fits = {"stumpwise train": [*train, large]}
        for engine in ("c", "pyarrow"):
            command = [sys.executable, "-c", FIT_IN_PYTHON, large, engine, Path(name, engine)]
            fits[f"Python, read_csv(engine={engine!r})"] = command
        times = median_times(fits, arguments.repeats)
        print(f"{arguments.rows:,} rows x {COLUMNS}, {large.stat().st_size / 1e6:.0f} MB")
        for (title, seconds), saved in zip(times.items(), (model, "c", "pyarrow"), strict=True):
            command = [*STUMPWISE, "evaluate", Path(name, saved), test, "--json"]
            accuracy = json.loads(subprocess.check_output(command))["accuracy"]
            ratio = times["stumpwise train"] / seconds
            print(
                f"{title:40}{seconds:6.2f} s   accuracy {accuracy:.2%}   train takes {ratio:.2f}x"
            )
        quick = {
            "stumpwise --help": [*STUMPWISE, "--help"],
            "stumpwise predict, 100 rows": [*STUMPWISE, "predict", model, small],
        }
        whole = {"stumpwise predict, all rows": [*STUMPWISE, "predict", model, large]}
        times = median_times(quick, 2 * arguments.repeats + 1) | median_times(
            whole, arguments.repeats
        )
        for title, seconds in times.items():
            print(f"{title:40}{seconds:6.2f} s")


if __name__ == "__main__":
    main()
