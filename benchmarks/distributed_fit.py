"""Fitting on a local Dask cluster of two one-thread workers: python -m benchmarks.distributed_fit.

speed    against our own two-thread fit, xgboost.dask and lightgbm.dask
traffic  the exchanges and bytes of a round, and the time of an exchange
memory   a table larger than the workers' memory, generated a partition at a time
"""

import argparse
import logging
import resource
import statistics
import sys
import time

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from stumpwise import AdaBoostClassifier, AdaBoostMHClassifier, LogitBoostClassifier
from stumpwise import dask as on_dask

COLUMNS, PARTITION_ROWS = 28, 250_000


def features(n_rows, seed):
    return np.random.default_rng(seed).standard_normal((n_rows, COLUMNS))


def labels(X):
    noise = np.random.default_rng(X[0].view(np.uint64)).standard_normal(len(X)) / 2
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:8].sum(axis=1) / 2
    return (signal + noise > 0).astype(np.int8)


def lazy_table(n_rows):
    height = min(PARTITION_ROWS, n_rows // 2)
    parts = [dask.delayed(features)(height, 1 + seed) for seed in range(n_rows // height)]
    X = da.concatenate([da.from_delayed(part, (height, COLUMNS), float) for part in parts])
    return X, X.map_blocks(labels, drop_axis=1, meta=np.empty(0, np.int8))


def accuracy(predict):
    X = features(100_000, seed=0)
    return np.mean(predict(X) == labels(X))


def contenders(client, X, y, in_memory, rounds, depth):
    """Each fits, and returns a function that predicts."""
    ours = AdaBoostClassifier(algorithm="gentle", n_estimators=rounds, max_depth=depth)

    def with_xgboost():
        from xgboost.collective import Config
        from xgboost.dask import DaskXGBClassifier

        loopback = Config(tracker_host_ip="127.0.0.1")
        model = DaskXGBClassifier(n_estimators=rounds, max_depth=depth, n_jobs=1, coll_cfg=loopback)
        model.client = client
        booster = model.fit(X, y).get_booster()
        return lambda rows: booster.inplace_predict(rows) > 0.5

    def with_lightgbm():
        from lightgbm import DaskLGBMClassifier

        shape = {"max_depth": depth, "num_leaves": 2**depth}
        model = DaskLGBMClassifier(n_estimators=rounds, **shape, client=client, verbose=-1)
        return model.fit(X, y).to_local().predict

    return {
        "stumpwise": lambda: on_dask.fit(ours.set_params(n_jobs=1), X, y, client).predict,
        "local": lambda: ours.set_params(n_jobs=2).fit(*in_memory).predict,
        "xgboost": with_xgboost,
        "lightgbm": with_lightgbm,
    }


def dealt_out(client, n_rows):
    """Return X and y with half of the rows on each worker, and the same rows in memory.

    The peers fit only on workers that hold rows, so where those lie is not left to chance.
    """
    in_memory, workers = (
        dask.compute(*lazy_table(n_rows), scheduler="threads"),
        [*client.nthreads()],
    )

    def scattered(whole):
        parts = np.array_split(whole, max(2, n_rows // PARTITION_ROWS))
        futures = [
            client.scatter(part, [workers[k % 2]], hash=False) for k, part in enumerate(parts)
        ]
        pairs = zip(futures, parts, strict=True)
        return da.concatenate([da.from_delayed(f, part.shape, part.dtype) for f, part in pairs])

    return *map(scattered, in_memory), in_memory


def speed(client, arguments):
    warm_ups = contenders(client, *dealt_out(client, 100_000), 2, 3)
    for name in arguments.only:  # imports, and loads the kernels
        warm_ups[name]()
    X, y, in_memory = dealt_out(client, arguments.rows or 5_000_000)
    for depth in arguments.depths:
        fits = contenders(client, X, y, in_memory, arguments.rounds, depth)
        times, scores = {name: [] for name in arguments.only}, {}
        for _ in range(arguments.repeats):
            for name, seconds in times.items():
                began = time.perf_counter()
                predict = fits[name]()
                seconds.append(time.perf_counter() - began)
                scores[name] = accuracy(predict)
                print(f"  {name} {seconds[-1]:.2f} s", file=sys.stderr)
        for name, seconds in times.items():
            median = statistics.median(seconds)
            print(
                f"depth {depth} {name:10} {median:7.2f} s  accuracy {scores[name]:.2%}", flush=True
            )


def traffic(client, arguments):
    """Take the difference of two fits, on so few rows that the exchanges are all of the time."""
    X, y, _ = dealt_out(client, arguments.rows or 10_000)
    counts, log = [], logging.getLogger("stumpwise.dask")
    log.setLevel(logging.INFO)
    log.addFilter(lambda record: counts.append(record.args[1:]))

    def cost(estimator, rounds):
        began = time.perf_counter()
        assert (
            on_dask.fit(estimator.set_params(n_estimators=rounds), X, y, client).n_rounds_ == rounds
        )
        return np.array([*counts[-1], time.perf_counter() - began])

    for kind in (AdaBoostClassifier, LogitBoostClassifier, AdaBoostMHClassifier):
        for depth in arguments.depths:
            estimator = kind(max_depth=depth)
            cost(estimator, 1)
            extra = cost(estimator, 1 + arguments.rounds) - cost(estimator, 1)
            exchanges, n_bytes, seconds = extra / arguments.rounds
            print(
                f"{kind.__name__:21} depth {depth}: {exchanges:.1f} exchanges, "
                f"{n_bytes / 1000:,.0f} kB sent by each worker and {1000 * seconds:.1f} ms a round",
                flush=True,
            )


def memory(client, arguments):
    X, y = lazy_table(arguments.rows or 50_000_000)
    workers, began = set(client.nthreads()), time.perf_counter()
    model = AdaBoostClassifier(algorithm="gentle", n_estimators=arguments.rounds, max_depth=3)
    on_dask.fit(model, X, y, client)
    seconds = time.perf_counter() - began
    usage = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF)[:3]).values()
    print(
        f"{X.nbytes / 1e9:.1f} GB of rows, {model.n_rounds_} rounds in {seconds:.0f} s "
        f"({sum(user + system for user, system, _ in usage):.0f} s of the workers' CPU time), "
        f"accuracy {accuracy(model.predict):.2%}, {len(workers - set(client.nthreads()))} workers "
        f"lost, peak memory {' + '.join(f'{peak * 1024 / 1e9:.2f}' for *_, peak in usage)} GB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["speed", "traffic", "memory"])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--depths", type=int, nargs="+", default=[1, 3, 6])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=["stumpwise", "local", "xgboost", "lightgbm"])
    arguments = parser.parse_args()
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="3 GB" if arguments.job == "memory" else "6 GB",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or it still takes port 8787
    )
    with cluster, Client(cluster) as client:
        {"speed": speed, "traffic": traffic, "memory": memory}[arguments.job](client, arguments)


if __name__ == "__main__":
    main()
