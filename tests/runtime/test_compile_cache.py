import os
import subprocess
import sys

import pytest

PROGRAM = """
from stumpwise.runtime.jit import kernel

@kernel
def answer():
    return {}

print(answer())
"""


@pytest.fixture
def start(tmp_path):
    def start(answer=42, cache=tmp_path / "cache"):
        script, text = tmp_path / "program.py", PROGRAM.format(answer)
        if not script.exists() or script.read_text() != text:
            script.write_text(text)
        return subprocess.Popen(
            [sys.executable, script],
            env=os.environ | {"STUMPWISE_CACHE_DIR": str(cache)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


def outcome(process):
    """Return the answer, and whether it had to be compiled."""
    output, notes = process.communicate()
    assert process.returncode == 0, notes
    return int(output), "compiling" in notes


def test_it_compiles_once_and_again_after_damage_or_a_change(start, tmp_path):
    assert [outcome(process)[0] for process in (start(), start())] == [42, 42]
    assert outcome(start()) == (42, False)
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert outcome(start()) == (42, True)
    assert outcome(start(answer=43)) == (43, True)


def test_it_works_where_nothing_can_be_written(start, tmp_path):
    (tmp_path / "file").touch()
    assert outcome(start(cache=tmp_path / "file" / "cache")) == (42, True)
