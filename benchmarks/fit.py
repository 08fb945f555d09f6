"""Fitting time beside LightGBM, XGBoost, CatBoost and scikit-learn, with held-out quality.

    python -m benchmarks.fit --data DIR [PART ...]

DIR holds the real tables as NAME.csv.gz (see docs/published-results.md); without it they are left
out. Every contender runs once, then ours and the fastest peer take turns, and medians are shown.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
from sklearn import ensemble
from sklearn.base import is_regressor
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import stumpwise
from benchmarks.fit_peers import peers
from benchmarks.problems import generated, read_table, word_counts
from stumpwise.runtime.threads import thread_count

ROUNDS, DEPTHS = 200, (1, 3, 6)
TABLES = (
    *("pendigits", "mammography", "magic", "letter", "bank_marketing", "adult", "shuttle"),
    *("covertype_sample", "census_kdd", "hflights"),
)


def seconds(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def quality(model, X, y):
    predictions = np.ravel(model.predict(X))
    return r2_score(y, predictions) if y.dtype.kind == "f" else (predictions == y).mean()


def race(label, ours, others, data, options, scale=1):
    """Print a row for each of `ours`, and return their ratios. Peers' times count `scale`-fold."""
    X, X_test, y, y_test = data
    others = {name: model for name, model in others.items() if name not in options.without}
    for model in ours.values():
        model.set_params(n_jobs=options.threads).fit(X[:3000], y[:3000])  # compiles
    times = {name: [seconds(model, X, y)] for name, model in (ours | others).items()}
    fastest = min(others, key=times.get)
    for _ in range(options.repeats - 1):
        for name, model in (ours | {fastest: others[fastest]}).items():
            times[name].append(seconds(model, X, y))
    median = {name: statistics.median(runs) for name, runs in times.items()}
    fastest = min(others, key=median.get)
    listed = ", ".join(f"{name} {median[name] * scale:.3g}" for name in others)
    theirs = quality(others[fastest], X_test, y_test) if scale == 1 else np.nan
    ratios = [median[fastest] * scale / median[name] for name in ours]
    for (name, model), ratio in zip(ours.items(), ratios, strict=True):
        scores = f"{quality(model, X_test, y_test):.3f} | {theirs:.3f}"
        print(f"| {label}, {name} | {median[name]:.3g} | {listed} | {ratio:.1f}x | {scores} |")
    return ratios


def generated_data(n_rows, regression=False, n_columns=28):
    (X, y), (X_test, y_test) = generated(n_rows, n_columns), generated(20_000, n_columns, seed=1)
    return (X, X_test, y, y_test) if regression else (X, X_test, 1 * (y > 0), 1 * (y_test > 0))


def table_data(folder, name):
    """Text is given to everyone as pandas categories, with gaps as one more: CatBoost needs it."""
    X, labels, split = read_table(folder, name)
    y, text = np.unique(labels, return_inverse=True)[1], X.select_dtypes(exclude="number").columns
    X[text] = X[text].fillna("missing").astype("category")
    train, test = split or train_test_split(np.arange(len(y)), test_size=0.2, random_state=0)
    return X.iloc[train], X.iloc[test], y[train], y[test]


def main_rows(options, n_rows=100_000):
    data = generated_data(n_rows)
    for depth in options.depths:
        ours = {
            algorithm: stumpwise.AdaBoostClassifier(
                algorithm=algorithm, n_estimators=ROUNDS, max_depth=depth, learning_rate=0.5
            )
            for algorithm in ("discrete", "real", "gentle")
        }
        others = peers(ROUNDS, depth, options.threads, rate=0.5)
        race(f"{n_rows:,} rows, depth {depth}", ours, others, data, options)


def scikit_learn(options):
    """scikit-learn's AdaBoost takes minutes on 100,000 rows, so two of its rounds are timed."""
    data = generated_data(100_000)
    for depth in options.depths:
        ours = stumpwise.AdaBoostClassifier(n_estimators=ROUNDS, max_depth=depth)
        theirs = ensemble.AdaBoostClassifier(
            DecisionTreeClassifier(max_depth=depth), n_estimators=2
        )
        label = f"100,000 rows, depth {depth}"
        race(label, {"discrete": ours}, {"AdaBoost": theirs}, data, options, ROUNDS / 2)
    ours, theirs = stumpwise.AdaBoostClassifier(), ensemble.AdaBoostClassifier()
    data = generated_data(500, n_columns=30)
    race("500 x 30", {"50 stumps": ours}, {"AdaBoost": theirs}, data, options)


def deep(options):
    tree = DecisionTreeClassifier(max_depth=12, max_features="sqrt")
    ours, theirs = (
        module.AdaBoostClassifier(tree, n_estimators=400, random_state=0)
        for module in (stumpwise, ensemble)
    )
    data = table_data(options.data, "letter")
    race("letter", {"400 trees of depth 12": ours}, {"AdaBoost": theirs}, data, options)


def family(options):
    for depth in options.depths:
        same = {"n_estimators": ROUNDS, "max_depth": depth, "learning_rate": 0.1}
        classifiers = {
            "LogitBoost": stumpwise.LogitBoostClassifier(**same),
            "MH": stumpwise.AdaBoostMHClassifier(**same),
            "BrownBoost": stumpwise.BrownBoostClassifier(**same),
        }
        for ours in classifiers, {"R2": stumpwise.AdaBoostRegressor(keep_best=False, **same)}:
            regression = any(map(is_regressor, ours.values()))
            others = peers(ROUNDS, depth, options.threads, regression, rate=0.1)
            data = generated_data(100_000, regression)
            race(f"100,000 rows, depth {depth}", ours, others, data, options)
            assert all(model.n_rounds_ == ROUNDS for model in ours.values()), "a fit ended early"


def sparse(options):
    data = train_test_split(*word_counts(110_000, 100_000), test_size=10_000, random_state=0)
    for depth in options.depths:
        same = {"n_estimators": 50, "max_depth": depth, "learning_rate": 0.5}
        ours = {"gentle": stumpwise.AdaBoostClassifier(algorithm="gentle", **same)}
        others = peers(50, depth, options.threads, sparse=True, rate=0.5)
        race(f"100,000 x 100,000 sparse, depth {depth}", ours, others, data, options)


def tables(options):
    ratios = []
    for name in options.tables:
        data = table_data(options.data, name)
        categories = data[0].select_dtypes("category").columns
        for depth in options.depths:
            ours = stumpwise.AdaBoostClassifier(n_estimators=ROUNDS, max_depth=depth)
            others = peers(ROUNDS, depth, options.threads, categories=categories)
            label = f"{name}, depth {depth}"
            (ratio,) = race(label, {"discrete": ours}, others, data, options)
            if ours.n_rounds_ == ROUNDS:
                ratios.append(ratio)
            else:
                print(
                    f"| {label} ended after {ours.n_rounds_} rounds, and is not counted | | | | | |"
                )
    mean, least = statistics.geometric_mean(ratios), min(ratios)
    print(f"| real tables: geometric mean, least | | | {mean:.1f}x, {least:.1f}x | | |")


PARTS = {
    "100k": main_rows,
    "1m": lambda options: main_rows(options, 1_000_000),
    "scikit-learn": scikit_learn,
    "family": family,
    "sparse": sparse,
    "deep": deep,
    "tables": tables,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--depths", nargs="+", type=int, default=DEPTHS)
    parser.add_argument("--without", nargs="+", default=(), help="peers to leave out")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=thread_count())
    options = parser.parse_args()
    print(
        "| work | ours, s | peers, s | ratio | our quality | fastest peer's |\n" + "|---" * 6 + "|"
    )
    with threadpool_limits(options.threads):
        for part in options.parts or PARTS:
            if options.data or part not in ("deep", "tables"):
                PARTS[part](options)


if __name__ == "__main__":
    main()
