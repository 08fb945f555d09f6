"""The contenders of `benchmarks.auto`, at their defaults, each given categories in its own way."""

import numpy as np
import pandas as pd


def stumpwise(train, test, threads):
    from stumpwise import AutoBoostClassifier

    return AutoBoostClassifier(n_jobs=threads, random_state=0), train, test


def catboost(train, test, threads):
    from catboost import CatBoostClassifier

    names = list(train.select_dtypes("category"))
    model = CatBoostClassifier(
        cat_features=names, thread_count=threads, verbose=False, allow_writing_files=False
    )
    as_text = dict.fromkeys(names, object), dict.fromkeys(names, "(missing)")
    return model, *(part.astype(as_text[0]).fillna(as_text[1]) for part in (train, test))


def lightgbm(train, test, threads):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=threads, verbose=-1), train, test


def xgboost(train, test, threads):
    from xgboost import XGBClassifier

    return XGBClassifier(n_jobs=threads, enable_categorical=True), train, test


def forest(train, test, threads):
    from sklearn.ensemble import RandomForestClassifier

    one_hot = (pd.get_dummies(part).to_numpy(np.float32) for part in (train, test))
    return RandomForestClassifier(n_jobs=threads, random_state=0), *one_hot


CONTENDERS = {make.__name__: make for make in (stumpwise, catboost, lightgbm, xgboost, forest)}
