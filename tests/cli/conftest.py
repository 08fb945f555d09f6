from types import SimpleNamespace

import pytest

from stumpwise.cli import main


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run a command in a scratch folder, and check its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        capfd.readouterr()
        actual = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        assert actual == code, err
        return SimpleNamespace(out=out, err=err)

    return run
