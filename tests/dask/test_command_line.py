"""`stumpwise train` on a folder of Parquet files."""

import multiprocessing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import stumpwise
from stumpwise.cli import main
from stumpwise.dask import parquet
from tests.dask.tables import assert_same, mixed

SETTINGS = ["--target", "y", "--rounds", "5", "--depth", "2"]


@pytest.fixture
def table():
    X, y = mixed(3000)
    X["user_id"], X["price"] = np.arange(3000), X.pop("e").map("${:.2f}".format, "ignore")
    return X.assign(y=y.where(X.index % 100 > 0), w=1 + X.index % 3)


def write_folder(table, folder):
    """Each file has its own classes, and only the last has any date."""
    for number, rows in enumerate(np.array_split(np.arange(len(table)), 3)):
        (folder / f"part={number}").mkdir(parents=True)
        cells = pa.Table.from_pandas(table.iloc[rows], preserve_index=True)
        pyarrow.parquet.write_table(cells, folder / f"part={number}" / "0.parquet", 300)
    (folder / "_SUCCESS").touch()
    return str(folder)


def test_a_folder_gives_the_model_of_one_file(client, table, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(parquet, "_CELLS_IN_A_CHUNK", 8000)
    table["split"] = np.where(table.index % 7 == 3, "test", "train")
    table.to_parquet(tmp_path / "one.parquet")
    flags = [*SETTINGS, "--weight", "w", "-o"]
    assert main(["train", str(tmp_path / "one.parquet"), *flags, str(tmp_path / "local")]) == 0
    local = capsys.readouterr().out
    cluster = ["--scheduler", client.scheduler.address, "--ignore", "part"]
    folder = write_folder(table, tmp_path / "rows")
    assert main(["train", folder, *cluster, *flags, str(tmp_path / "dask")]) == 0
    out, err = capsys.readouterr()
    assert out.split("Quality")[1].split("Saved")[0] == local.split("Quality")[1].split("Saved")[0]
    assert "for want of a target: 30" in err
    ours, expected = (stumpwise.load(tmp_path / name).model_ for name in ("dask", "local"))
    assert ours.schema == expected.schema
    assert_same(ours, expected, table.assign(price=table["a"]))
    assert main(["predict", str(tmp_path / "dask"), str(tmp_path / "one.parquet")]) == 0


def test_a_local_cluster_is_started_and_stopped(table, tmp_path, capsys, monkeypatch):
    """The sample is tiny, but shows every class and every column that has a value."""
    monkeypatch.setattr(parquet, "_CELLS_IN_THE_SAMPLE", 1)
    table.loc[5, "y"], table["when"] = "single", table["when"].where(table.index == 2950)
    folder, before = write_folder(table, tmp_path / "rows"), set(multiprocessing.active_children())
    assert main(["train", folder, "--workers", "1", *SETTINGS, "-o", str(tmp_path / "m")]) == 0
    assert set(multiprocessing.active_children()) <= before
    assert "held-out rows, which took no part" in capsys.readouterr().out
    model = stumpwise.load(tmp_path / "m")
    assert "single" in model.classes_
    assert {"when", "part"} <= set(model.feature_names_in_)


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({}, [], "there is none here"),
        ({"a": {"x": [1]}}, ["-a", "auto"], "AutoBoostClassifier cannot be fitted on Dask"),
        ({"a": {"x": [1]}}, ["--workers", "2", "--scheduler", "127.0.0.1:1"], "give only one"),
        ({"a": {"x": [1]}, "b": {"x": [1], "z": [1]}}, [], "has 'z'"),
        ({"a": {"x": [1]}, "b": {"x": ["one"]}}, [], "incompatible types"),
        ({"a": {"x": [1]}, "b": None}, [], "b.parquet"),
    ],
)
def test_mistakes_are_found_before_a_cluster_starts(files, flags, message, tmp_path, capsys):
    for name, columns in files.items():
        path = tmp_path / f"{name}.parquet"
        pd.DataFrame(columns).to_parquet(path) if columns else path.write_text("cut short")
    assert main(["train", str(tmp_path), *flags]) == 1
    assert message in capsys.readouterr().err
