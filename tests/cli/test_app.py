import subprocess
import sys

from stumpwise.cli import main


def test_a_mistake_in_the_arguments_is_one_line(capsys):
    assert main(["fly"]) == 2
    assert capsys.readouterr().err == "error: No such command 'fly'.\n"


def test_help_imports_no_heavy_library():
    code = "import sys; from stumpwise.cli import main; main([]); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "Usage:" in words
    assert not {"numpy", "numba", "pyarrow", "rich", "sklearn"} & set(words)
