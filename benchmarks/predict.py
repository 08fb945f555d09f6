"""Prediction and TreeSHAP against XGBoost, CatBoost and scikit-learn, on generated rows.

python -m benchmarks.predict
"""

import argparse

import catboost
import numpy as np
import xgboost
from sklearn import ensemble, tree

from benchmarks.timing import median_seconds
from stumpwise import AdaBoostClassifier

SHAPES = {1: 500, 3: 500, 6: 200, 12: 100}  # depth: trees
N_TRAIN, N_TEST, N_COLUMNS = 20_000, 200_000, 28


def generated(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, N_COLUMNS), np.float32)
    signal = (X[:, :10] ** 2).sum(axis=1) + X[:, 0] * X[:, 10] + X[:, 10:].sum(axis=1) / 2
    return X, (signal + rng.normal(size=n_rows) > 9.5).astype(int)


def fit_all(depth, n_trees, threads):
    X, y = generated(N_TRAIN, seed=0)
    models = {
        "Stumpwise": AdaBoostClassifier(
            algorithm="gentle", learning_rate=0.3, max_depth=depth, n_estimators=n_trees
        ).set_params(n_jobs=threads),
        # XGBoost's default least weight would stop its deep trees well short of our size.
        "XGBoost": xgboost.XGBClassifier(
            max_depth=depth, n_estimators=n_trees, min_child_weight=0, n_jobs=threads
        ),
    }
    if depth <= 6:
        models["CatBoost"] = catboost.CatBoostClassifier(
            n_trees, 0.3, depth, thread_count=threads, verbose=0, allow_writing_files=False
        )
    return {name: model.fit(X, y) for name, model in models.items()}


def batch(models, depth, options):
    """Time the full scores, so that no early exit flatters us."""
    X, y = generated(N_TEST, seed=1)
    ours, theirs = models["Stumpwise"], models["XGBoost"].get_booster()
    jobs = {
        "Stumpwise": lambda: ours.decision_function(X),
        "XGBoost": lambda: theirs.inplace_predict(X, predict_type="margin"),
    }
    if cat := models.get("CatBoost"):
        jobs["CatBoost"] = lambda: cat.predict(X, "RawFormulaVal", thread_count=options.threads)
    seconds = median_seconds(jobs, options.repeats)
    leaves = {
        "Stumpwise": len(ours.model_.ensemble.values) / len(ours),
        "XGBoost": np.mean([text.count("leaf") for text in theirs.get_dump()]),
        "CatBoost": 2**depth,
    }
    for name, job in jobs.items():
        error = np.mean((job() > 0) != y)
        cells = f"{leaves[name]:.0f} | {error:.1%} | {seconds[name] * 1e3:.1f}"
        ratio = seconds[name] / seconds["Stumpwise"]
        print(f"| {len(ours)} of depth {depth} | {name} | {cells} | {ratio:.1f}x |", flush=True)


def explanations(models, depth, options):
    X, _ = generated(2000 if depth < 6 else 100, seed=1)
    matrix, theirs = xgboost.DMatrix(X), models["XGBoost"].get_booster()
    jobs = {
        "ours": lambda: models["Stumpwise"].explain(X),
        "theirs": lambda: theirs.predict(matrix, pred_contribs=True),
    }
    ours, peer = (seconds / len(X) * 1e6 for seconds in median_seconds(jobs, 3).values())
    print(f"| {SHAPES[depth]} of depth {depth} | {ours:,.1f} | {peer:,.1f} | {peer / ours:.1f}x |")


def one_row(repeats, calls=200):
    X, y = generated(1000, seed=0)
    row, as_dict = X[:1], dict(enumerate(X[0].tolist()))
    peer = ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=3), n_estimators=200)
    ours = AdaBoostClassifier(max_depth=3, n_estimators=200).fit(X, y)
    peer.fit(X, y)
    jobs = {
        "Stumpwise, an array": lambda: [ours.predict(row) for _ in range(calls)],
        "Stumpwise, a dict": lambda: [ours.predict(as_dict) for _ in range(calls)],
        "scikit-learn": lambda: peer.predict(row),
    }
    seconds = median_seconds(jobs, repeats)
    print(
        "\n| one row, 200 trees of depth 3 | microseconds | scikit-learn's over it |\n|---|---|---|"
    )
    for name, total in seconds.items():
        each = total / (1 if name == "scikit-learn" else calls)
        print(f"| {name} | {each * 1e6:,.1f} | {seconds['scikit-learn'] / each:,.0f}x |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    fitted = {depth: fit_all(depth, size, options.threads) for depth, size in SHAPES.items()}
    print("| trees | library | leaves a tree | test error | ms | its time over ours |")
    print("|---|---|---|---|---|---|")
    for depth, models in fitted.items():
        batch(models, depth, options)
    one_row(4 * options.repeats)
    print("\n| TreeSHAP | Stumpwise, microseconds a row | XGBoost | ratio |\n|---|---|---|---|")
    for depth, models in fitted.items():
        explanations(models, depth, options)


if __name__ == "__main__":
    main()
