"""A cascade against a single model, at 1% positives.

    python -m benchmarks.cascade --data DIR [--recall 0.9]

DIR holds NAME.csv.gz files with the label in `target`. One class is thinned to 1% of the training
rows and of the timed rows; recall is measured on all its test rows. The single model is fitted on
all the training rows, and its threshold is set on the test rows, to the cascade's recall there.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.corrective import first_split
from benchmarks.timing import median_seconds
from stumpwise import AdaBoostClassifier, CascadeClassifier

POSITIVE_CLASSES = {"census_kdd": 1, "hflights": 1, "covertype_sample": 2, "adult": 1}
SHARE, N_TIMED = 0.01, 200_000


def simulated(n_rows, share, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, 20)), rng.random(n_rows) < share
    X[y, :6] += 1.3
    X[y, 6:9] *= 1.8
    return pd.DataFrame(X), y


def thinned(X, y):
    kept = ~y | (y.cumsum() <= (~y).sum() * SHARE / (1 - SHARE))
    return X[kept], y[kept]


def problems(folder):
    yield "simulated", *simulated(200_000, SHARE, 0), *simulated(100_000, 0.1, 1)
    for name, positive in POSITIVE_CLASSES.items():
        X, y, X_test, y_test = first_split(folder, name)
        yield name, *thinned(X, y == positive), X_test, y_test == positive


def precision(found, y):
    true, false = SHARE * found[y].mean(), (1 - SHARE) * found[~y].mean()
    return true / (true + false)


def compare(X, y, X_test, y_test, options):
    single = AdaBoostClassifier(algorithm="gentle", max_depth=3, learning_rate=0.2)
    single.set_params(n_estimators=options.members, class_weight="balanced", n_jobs=options.threads)
    cascade = CascadeClassifier(single, min_recall=options.recall, random_state=0)
    found = cascade.set_params(n_jobs=options.threads).fit(X, y).predict(X_test)
    scores, recall = single.fit(X, y).decision_function(X_test), found[y_test].mean()
    threshold = np.quantile(scores[y_test], 1 - recall)
    shifted = replace(single.model_.ensemble, intercept=np.array([-threshold]))
    single.model_ = replace(single.model_, ensemble=shifted)
    timed, _ = thinned(X_test, y_test)
    timed = timed.iloc[np.arange(N_TIMED) % len(timed)].copy()
    jobs = {"single": lambda: single.predict(timed), "cascade": lambda: cascade.predict(timed)}
    slow, fast = median_seconds(jobs, options.repeats).values()
    members = cascade.members_evaluated(timed).mean()
    return (
        f"{recall:.1%} | {precision(found, y_test):.1%}"
        f" | {precision(scores > threshold, y_test):.1%}"
        f" | {members:.1f} | {len(single) / members:.0f}x | {fast * 1e3:.1f} | {slow / fast:.1f}x"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--recall", type=float, nargs="+", default=[0.9, 0.95])
    parser.add_argument("--members", type=int, default=300)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    print("| table | asked | recall | precision | single's | members | fewer | ms | quicker |")
    recalls = options.recall
    for name, *problem in problems(options.data):
        for options.recall in recalls:
            print(f"| {name} | {options.recall:.0%} | {compare(*problem, options)} |", flush=True)


if __name__ == "__main__":
    main()
